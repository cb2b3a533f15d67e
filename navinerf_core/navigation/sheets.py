"""Pictures of what sliders do."""

from pathlib import Path

from ..cameras import Camera
from ..generators.stylenerf.generator import StyleNerfGenerator
from ..models import Model
from ..photos import Pixels
from ..progress import Progress, silent
from ..rendering import render
from ..sheets import STEPS, save_sheet

_ROWS = ((0, 0), (1, 25), (2, -50))  # seed and turn
_SIZE, _OVERVIEW_SIZE = (256, 256), (128, 128)
_HEADINGS = [f"{step:+g}" for step in STEPS]


def save_contact_sheets(model: Model, folder: Path, progress: Progress = silent) -> None:
    """From -1 to 1, on three subjects, each from its own angle. StyleNeRF is slow, and has one."""
    generator = model.generator
    slow = isinstance(generator, StyleNerfGenerator)
    for index, slider in enumerate(model.sliders):
        progress(index / len(model.sliders), "Drawing contact sheets")
        rows = [
            (
                f"seed {seed}",
                _row(model, slider.name, seed, generator.camera(turn, _SIZE), not slow),
            )
            for seed, turn in _ROWS[: 1 if slow else None]
        ]
        save_sheet(rows, _HEADINGS, folder / f"{slider.name}.png")


def save_overview(model: Model, path: Path, progress: Progress = silent) -> None:
    """A row for each slider, on one subject."""
    camera, rows = model.generator.camera(model.generator.viewing.sweep / 6, _OVERVIEW_SIZE), []
    for index, slider in enumerate(model.sliders):
        progress(index / len(model.sliders), "Drawing the sliders")
        rows.append((slider.name, _row(model, slider.name, 0, camera, False)))
    save_sheet(rows, _HEADINGS, path)


def _row(model: Model, name: str, seed: int, camera: Camera, antialias: bool) -> list[Pixels]:
    edits = [model.edit(model.sample(seed), {name: step}) for step in STEPS]
    fields = [model.generator.field(styles, model.background(seed)) for styles in edits]
    return [render(field, camera, antialias).rgba8() for field in fields]
