"""A whole training run: reading the family, a timed and resumable optimisation, the mapping."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ...journal import Journal
from ...progress import Progress, portion, silent
from ...rendering import render
from ...runs import Run, checkpoint_for, files_of
from ...sheets import flatten
from .completion import with_depth
from .generator import CompactGenerator
from .mapping import Mapping
from .network import Architecture
from .objective import Objective
from .samples import architecture_for, collect
from .trainer import Trainer
from .views import fingerprint, object_folders

_CELL_PX, _FOG_PX = 128, 32
_FOG_STEPS = 200  # until then, rays creep through a haze in which there is nothing to see
_SHEET_TURNS_DEG = (20, 110, -130)
_SHEET_OBJECTS = 6


def train(
    data: Path, minutes: float, out: Path, device: torch.device, progress: Progress = silent
) -> CompactGenerator:
    """Train for `minutes` in all, counting the time that the checkpoint beside `out` holds."""
    given = object_folders(data)
    run = Run(checkpoint_for(out), fingerprint(given))
    saved = run.resume()
    folders, share = with_depth(given, files_of(out) / "depth", minutes, device, progress)
    progress, minutes = portion(progress, share, 1), minutes * (1 - share)
    if saved:
        architecture = Architecture.model_validate(saved["architecture"])
    else:
        architecture = architecture_for(folders, portion(progress, 0, 0.02))
    pools = collect(folders, architecture, portion(progress, 0.02, 0.05))
    torch.manual_seed(0)
    objective, journal = Objective(pools, device), Journal(files_of(out), saved)
    trainer, done = Trainer(architecture, objective, device), 0.0
    if saved:
        trainer.load_state_dict(saved)
    else:
        trainer.step(0)  # compiles the kernels, off the clock

    with run.timed(
        minutes,
        lambda: trainer.state_dict() | {"curves": journal.curves},
        lambda: journal.write(done, _sheet(trainer)),
    ) as fractions:
        for done in fractions:
            trainer.step(done)
            if trainer.steps % 10 == 0:
                colour, shape = float(objective.colour_error), float(objective.distance_error)
                journal.note(done, run.seconds, {"Colour error": colour, "Shape error": shape})
                progress(0.05 + 0.94 * done, f"Step {trainer.steps}, colour error {colour:.4f}")
    progress(0.99, "Fitting the mapping network")
    mapping = Mapping.fitted(trainer.codes.values.cpu())
    return CompactGenerator(trainer.synthesis, mapping).to(device)


def _sheet(trainer: Trainer) -> Image.Image:
    """A column for each of a few objects, as learned so far."""
    codes = trainer.codes.values
    generator = CompactGenerator(trainer.copy_of_synthesis(), Mapping(codes.shape[1]))
    columns, side = [], _CELL_PX if trainer.steps > _FOG_STEPS else _FOG_PX
    for code in codes[:: -(-len(codes) // _SHEET_OBJECTS)]:
        field = generator.field(code.expand(generator.layer_count, -1))
        pictures = (
            render(field, generator.camera(t, (side, side)), False) for t in _SHEET_TURNS_DEG
        )
        columns.append(np.concatenate([picture.rgba8() for picture in pictures]))
    return flatten(np.concatenate(columns, 1))
