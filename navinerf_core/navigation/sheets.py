"""A contact sheet for each slider."""

from pathlib import Path

from ..generators.stylenerf.generator import StyleNerfGenerator
from ..models import Model
from ..progress import Progress, silent
from ..rendering import render
from ..sheets import STEPS, save_sheet

_ROWS = ((0, 0), (1, 25), (2, -50))  # seed and turn
_SIZE = (256, 256)


def save_contact_sheets(model: Model, folder: Path, progress: Progress = silent) -> None:
    """From -1 to 1, on three subjects, each from its own angle. StyleNeRF is slow, and has one."""
    generator = model.generator
    slow = isinstance(generator, StyleNerfGenerator)
    for index, slider in enumerate(model.sliders):
        progress(index / len(model.sliders), "Drawing contact sheets")
        rows = []
        for seed, turn in _ROWS[: 1 if slow else None]:
            camera = generator.camera(turn, _SIZE)
            edits = [model.edit(model.sample(seed), {slider.name: step}) for step in STEPS]
            fields = [generator.field(styles, model.background(seed)) for styles in edits]
            rows.append((f"seed {seed}", [render(f, camera, not slow).rgba8() for f in fields]))
        save_sheet(rows, [f"{step:+g}" for step in STEPS], folder / f"{slider.name}.png")
