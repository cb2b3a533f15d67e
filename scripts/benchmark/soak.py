"""Whether a long sitting makes the server grow."""

import shutil

import numpy as np

from addon.wire.messages import Preview, Subject
from navinerf_core import model_file
from navinerf_core.cli.demo import view_of

from .measuring import Bench

_LOADS, _CHANGES_A_LOAD = 100, 100
_SETTLED = 20  # loads, by which the server holds as many models as it ever will


def run(bench: Bench) -> None:
    model, rng, levels = model_file.load_generator("heads"), np.random.default_rng(0), []
    view = view_of(model.generator.camera(15, (48, 48)))
    bench.work.mkdir(parents=True, exist_ok=True)
    with bench.server() as (client, memory):
        for load in range(_LOADS):
            path, seen = bench.work / f"soak {load}.navinerf", len(memory)
            shutil.copy(model_file.BUNDLED["heads"], path)
            for slider in rng.choice([slider.name for slider in model.sliders], _CHANGES_A_LOAD):
                subject = Subject(str(path), load, sliders={slider: rng.uniform(-1, 1)})
                client.call(Preview("", subject, view))
            levels.append(np.median(memory[seen:]))
            path.unlink()
    early, late = np.mean(levels[_SETTLED - 5 : _SETTLED]), np.mean(levels[-5:])
    print(
        f"{_LOADS * _CHANGES_A_LOAD:,} slider changes and {_LOADS} model loads: "
        f"{early / 1e6:.0f} MB at load {_SETTLED}, "
        f"{late / 1e6:.0f} MB at the end ({late / early - 1:+.1%})"
    )
