"""navinerf evaluate"""

import json
from argparse import Namespace
from itertools import product

from .. import model_file
from ..devices import pick_device
from ..evaluation import report
from ..evaluation.contest import Contest, Scores
from ..evaluation.features import dinov2
from ..evaluation.inception import inception
from ..evaluation.probe import Probe
from ..evaluation.trials import Trial
from ..evaluation.truth import train_probe
from ..files import atomic, check_writable
from ..navigation.methods import EVERY
from ..progress import Progress, portion
from .common import progress_bar

_OWN = "(the model's own)"


def run(args: Namespace) -> None:
    device = pick_device(args.device)
    model = model_file.load_generator(args.model, device)
    check_writable(args.out / "table.md")
    networks = [inception(args.inception, device)] if args.inception else []
    networks.insert(0, dinov2(device))
    methods = [method for method in EVERY if not args.methods or str(method) in args.methods]
    trials = [
        Trial(args.model, method, args.count, args.minutes, seed, device)
        for method, seed in product(methods, range(args.seeds))
    ]
    results: dict[str, list[Scores]] = {}
    with progress_bar() as progress:
        probe = _probe(args, progress)
        contest = Contest(model, probe, networks, args.samples, args.side, args.out)
        for index, trial in enumerate(trials):
            part = portion(progress, index / len(trials), (index + 1) / len(trials))
            scores = contest.enter(trial, _labelled(part, f"{trial.method}, seed {trial.seed}"))
            results.setdefault(str(trial.method), []).append(scores)
        if model.sliders:
            own = _labelled(progress, "The model's own sliders")
            results[_OWN] = [contest.score(model, args.out / "runs" / "own", own)]

    text = "\n".join([report.table(results, networks), "", *report.verdict(results, networks), ""])
    for name, content in (("table.md", text), ("results.json", json.dumps(results, indent=1))):
        with atomic(args.out / name) as draft:
            draft.write_text(content, encoding="utf-8")
    report.save_distances(results, networks, args.out / "distances.png")
    print(f"{text}Wrote that, results.json and distances.png to {args.out}")


def _probe(args: Namespace, progress: Progress) -> Probe | None:
    path = args.probe
    if args.truth:
        path = args.out / "factors.probe"
        train_probe(args.truth, pick_device(args.device), progress).save(path)
    elif not path and args.model in model_file.BUNDLED:
        path = model_file.BUNDLED[args.model].with_suffix(".probe")
    if not path:
        return None
    probe = Probe.load(path)
    worst = int(probe.explained.argmin())
    print(f"The probe's R² is {probe.explained[worst]:.2f} at worst, for {probe.factors[worst]}.")
    return probe


def _labelled(progress: Progress, label: str) -> Progress:
    return lambda fraction, stage: progress(fraction, f"{label}: {stage}")
