"""How well a fit to one picture of an unseen head foretells the view from 30 degrees away."""

import tempfile
import time
from pathlib import Path

import numpy as np
from rich.progress import track

from navinerf_core.cameras import look_at
from navinerf_core.fitting.picture import fit
from navinerf_core.generators.base import Generator
from navinerf_core.limits import DEFAULT_FIT_MINUTES
from navinerf_core.metrics import psnr
from navinerf_core.progress import silent
from navinerf_core.rendering import render

from .dataset import HELD_OUT, random_head
from .fidelity import true_picture
from .photograph import CENTRE, SPAN_M

_SIZE = (256, 256)


def fit_scores(generator: Generator, source: Path, count: int) -> list[tuple[float, float, float]]:
    """For each head: PSNR on white, PSNR over the pixels that either head covers, and seconds."""
    scores = []
    for index in track(range(count), "Fitting heads"):
        head, rng = random_head(source, HELD_OUT, index)
        turn, rise, fov = rng.uniform((-90, -15, 15), (90, 25, 35))
        given, other = (
            look_at(CENTRE, SPAN_M, turn + away, rise, _SIZE, fov)
            for away in (0, 30 * (-1) ** index)
        )
        with tempfile.TemporaryDirectory() as folder:
            true_picture(head, given).save(photo := Path(folder, "head.png"))
            began = time.monotonic()
            found = fit(generator, photo, DEFAULT_FIT_MINUTES, silent)
        seconds = time.monotonic() - began
        ours, truth = render(generator.field(found.styles), other), true_picture(head, other)
        covered = np.maximum(ours.rgba[..., 3], truth.rgba[..., 3]) > 0
        errors = np.square(ours.over(1.0) - truth.over(1.0))
        scores.append((psnr(errors.mean()), psnr(errors[covered].mean()), seconds))
    return scores
