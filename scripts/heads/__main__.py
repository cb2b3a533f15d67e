"""Builds the bundled model from a clone of ICT-FaceKit, and measures it.

    python -m scripts.heads ICT-FaceKit --work DIR

Each step leaves its result in DIR and is skipped when that is there, so a run can be resumed. The
results are DIR/heads.navinerf and the probe that judges it, DIR/heads.probe.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from navinerf_core import model_file
from navinerf_core.cli import main as navinerf
from navinerf_core.cli.common import progress_bar
from navinerf_core.devices import pick_device
from navinerf_core.evaluation.factors import match
from navinerf_core.evaluation.probe import Probe
from navinerf_core.evaluation.truth import train_probe
from navinerf_core.generators.compact.generator import CompactGenerator
from navinerf_core.models import Model

from .dataset import write_training_set, write_truth
from .fidelity import held_out_psnr
from .fitting import fit_scores

# factor: (slider name, whether the slider rises with the factor), in the panel's order. The names
# are model-labelled; those of the four scan modes come from looking at the contact sheets.
NAMES = {
    "smile": ("smile", True),
    "jaw": ("jaw_open", True),
    "brows": ("brows", True),
    "blink": ("blink", True),
    "gaze": ("gaze", True),
    "shape_1": ("build", False),
    "shape_2": ("face_width", True),
    "shape_3": ("profile", True),
    "shape_4": ("neck_length", False),
    "nose": ("nose_size", True),
    "skin": ("skin_tone", True),
    "lip_colour": ("lip_colour", True),
    "eye_colour": ("eye_colour", True),
    "hair_colour": ("hair_colour", True),
    "hair_volume": ("hair_volume", True),
    "hairline": ("hairline", True),
    "beard": ("beard", True),
}


def named(model: Model, probe: Probe) -> Model:
    """Give each direction its factor's name and sign. The directions themselves are not touched."""
    matches = {found.factor: found for found in match(model, probe, range(1000, 1004))}
    sliders = []
    for factor, (name, rising) in NAMES.items():
        if found := matches.get(factor):
            slider = found.slider if (found.change > 0) == rising else found.slider.flipped()
            sliders.append(replace(slider, name=name))
    return replace(model, sliders=tuple(sliders))


def report(model: Model, probe: Probe, source: Path) -> None:
    matches = match(model, probe, range(24))
    explained = dict(zip(probe.factors, probe.explained.tolist(), strict=True))
    print("| Slider | Purity | Change | Probe R² |\n|---|---|---|---|")
    for found in matches:
        name, fit = found.slider.name, explained[found.factor]
        print(f"| `{name}` | {found.purity:.2f} | {abs(found.change):.1f} | {fit:.2f} |")
    print(f"Mean purity {sum(found.purity for found in matches) / len(matches):.3f}")
    assert isinstance(model.generator, CompactGenerator)
    whole, on_head = held_out_psnr(model.generator, source, 32)
    print(f"Held-out PSNR {whole:.1f} dB; on the head alone {on_head:.1f} dB")
    for whole, on_head, seconds in fit_scores(model.generator, source, 8):
        print(f"Fitted in {seconds:.0f} s: {whole:.1f} dB; on the head alone {on_head:.1f} dB")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m scripts.heads",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("source", type=Path, help="a clone of ICT-FaceKit")
    parser.add_argument("--work", type=Path, required=True, metavar="DIR")
    parser.add_argument("--minutes", default="100", help="of training (default: %(default)s)")
    parser.add_argument("--measure", metavar="MODEL", help="only measure this model")
    args = parser.parse_args()
    work = args.work
    work.mkdir(parents=True, exist_ok=True)
    result = args.measure or work / "heads.navinerf"

    def step(out: Path, *command: str | Path) -> Path:
        if not out.exists() and navinerf([*map(str, command), "--out", str(out)]):
            raise SystemExit(1)
        return out

    bundled = model_file.BUNDLED["heads"]
    probe = bundled.with_suffix(".probe") if args.measure else work / "heads.probe"
    if not probe.exists():
        write_truth(args.source, work / "truth")
        with progress_bar() as progress:
            train_probe(work / "truth", pick_device("auto"), progress).save(probe)
    if not args.measure and not result.exists():
        write_training_set(args.source, work / "views")
        options = ("--minutes", args.minutes, "--licence", bundled.with_suffix(".LICENSE"))
        trained = step(
            work / "trained.navinerf", "train-generator", work / "views", "--no-sliders", *options
        )
        discovered = step(work / "discovered.navinerf", "discover", trained)
        model_file.save(named(model_file.load_generator(discovered), Probe.load(probe)), result)
    report(model_file.load_generator(result), Probe.load(probe), args.source)


if __name__ == "__main__":
    main()
