"""A whole discovery run: train the navigator, then rank and calibrate what it found."""

import time
from pathlib import Path

import torch

from ..cameras import framing
from ..errors import InputError
from ..generators.base import Generator
from ..models import Model, Slider
from ..progress import Progress, silent
from ..rendering import render
from ..sheets import STEPS, save_sheet
from .navigator import Navigator
from .probes import spread

_TAIL = 0.01  # share of subjects that lie beyond each end of a slider's range
_SHEET_ROWS = ((0, 0), (1, 25), (2, -50))  # seed and azimuth
_SHEET_PX = (256, 256)


def discover(
    generator: Generator, count: int | None, minutes: float, progress: Progress = silent
) -> tuple[Slider, ...]:
    """The `count` strongest directions, or all of them, strongest first."""
    if count is not None and count > generator.style_size:
        raise InputError(f"This model has {generator.style_size} directions, not {count}.")
    progress(0, "Choosing where to look")
    navigator = Navigator(generator)
    began = time.monotonic()
    while (done := (time.monotonic() - began) / (60 * minutes)) < 1:
        losses = navigator.step(done)
        progress(done, f"Navigating, reconstruction loss {losses['reconstruction']:.2f}")
    return calibrate(navigator)[:count]


@torch.no_grad()
def calibrate(navigator: Navigator) -> tuple[Slider, ...]:
    probes = navigator.probes
    subjects = torch.arange(16, device=probes.styles.device)
    styles = spread(probes.generator, probes.styles[subjects])
    found = []
    for direction, reader in zip(navigator.inner.directions(), navigator.readers(), strict=True):
        readings = navigator.population @ reader
        low, middle, high = (float(readings.quantile(q)) for q in (_TAIL, 0.5, 1 - _TAIL))
        slider = Slider("", direction, reader, low, high)
        if high - middle < middle - low:  # the rarer, more marked end is the positive one
            slider = slider.flipped()
        ends = [torch.stack([s + slider.offset(s, value) for s in styles]) for value in (-1, 1)]
        change = probes.picture(subjects, ends[1]) - probes.picture(subjects, ends[0])
        found.append((float(change.abs().mean()), slider))
    found.sort(key=lambda pair: -pair[0])
    return tuple(
        Slider(f"direction_{rank:02d}", s.direction, s.reader, s.low, s.high)
        for rank, (_, s) in enumerate(found, 1)
    )


def save_contact_sheets(model: Model, folder: Path, progress: Progress = silent) -> None:
    """One picture for each slider: three subjects, each from its own angle, from -1 to 1."""
    generator = model.generator
    for index, slider in enumerate(model.sliders):
        progress(index / len(model.sliders), "Drawing contact sheets")
        rows = []
        for seed, azimuth in _SHEET_ROWS:
            camera = framing(generator.bounds, azimuth, size=_SHEET_PX)
            edits = [model.edit(model.sample(seed), {slider.name: step}) for step in STEPS]
            fields = [generator.field(styles) for styles in edits]
            rows.append((f"seed {seed}", [render(field, camera).rgba8() for field in fields]))
        save_sheet(rows, [f"{step:+g}" for step in STEPS], folder / f"{slider.name}.png")
