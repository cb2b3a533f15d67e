"""Time and memory at the usual numbers of pixels, photos and objects, and at ten times those."""

import os
from collections.abc import Callable
from functools import partial

import numpy as np

from navinerf_core import model_file
from navinerf_core.capture.shots import Capture
from navinerf_core.generators.compact.objective import Objective
from navinerf_core.generators.compact.samples import architecture_for, collect
from navinerf_core.generators.compact.trainer import Trainer
from navinerf_core.progress import silent
from navinerf_core.rendering import render
from navinerf_core.scenes.training import train

from .. import chairs
from .measuring import Bench, alone, dataset, memory_samples, milliseconds, row

_CHAIRS, _STEPS = 30, 50


def run(bench: Bench) -> None:
    for index in range(_CHAIRS):
        chairs.write_chair(bench.work / "chairs", index, gaussian=False)
    row("Work", "Amount", "Time", "Peak memory")
    for name, (work, usual) in _WORK.items():
        for amount in (usual, 10 * usual):
            row(name, f"{amount:,}", *alone(_measured, work, bench, amount))


def _measured(work: Callable[[Bench, int], None], bench: Bench, amount: int) -> tuple[str, str]:
    with memory_samples(os.getpid()) as memory:
        took = milliseconds(partial(work, bench, amount))
    return f"{took / 1000:.1f} s", f"{max(memory) / 1e9:.1f} GB"


def _pixels(bench: Bench, count: int) -> None:
    model, side = model_file.load_generator("heads", bench.device), round(count**0.5)
    render(model.generator.field(model.sample(0)), model.generator.camera(15, (side, side)))


def _photos(bench: Bench, count: int) -> None:
    """fern's, over and over."""
    shots = dataset(bench.data / "fern").shots
    capture = Capture([shots[index] for index in np.arange(count) % len(shots)])
    train(
        capture, bench.work / "crowd.navinerf", 0.1, "fast", bench.device, silent, with_report=False
    )


def _objects(bench: Bench, count: int) -> None:
    folders = sorted((bench.work / "chairs").iterdir()) * (count // _CHAIRS)
    architecture = architecture_for(folders)
    trainer = Trainer(
        architecture, Objective(collect(folders, architecture), bench.device), bench.device
    )
    for _ in range(_STEPS):
        trainer.step(0)


_WORK = {
    "Loading `heads`, and an antialiased frame: pixels": (_pixels, 1024**2),
    "A scene with 6 s of training: photos": (_photos, 50),
    f"A family with {_STEPS} steps of training: objects": (_objects, 300),
}
