"""Writes random heads: some to train the generator on, and others for the probe that judges it."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from rich.progress import track
from threadpoolctl import threadpool_limits

from ..family import folder_of, write_object
from . import factors
from .photograph import PROBE_CAMERAS, photograph, training_cameras
from .sculpt import Head, Sculptor

# Each purpose draws its heads from its own random stream, so none meets another's.
TRAINING, HELD_OUT, PROBE = range(3)
SIDE_PX = 144

_sculptor = cache(Sculptor)


def random_head(source: Path, stream: int, index: int) -> tuple[Head, np.random.Generator]:
    rng = np.random.default_rng([stream, index])
    return _sculptor(source).sculpt(factors.draw(rng)), rng


def write_head(source: Path, out: Path, stream: int, side_px: int, index: int) -> Head:
    """One object's folder: pictures, depth and cameras. The factors are not written."""
    head, rng = random_head(source, stream, index)
    cameras = training_cameras(head, rng, side_px)
    write_object(folder_of(out, index), partial(photograph, head), cameras)
    return head


def write_training_set(source: Path, out: Path, count: int = 1600) -> None:
    _write_missing(partial(_write_training_head, source, out), out, count)


def write_truth(source: Path, out: Path, count: int = 4000) -> None:
    """Other heads, all through the same cameras and with their factors, for the probe."""
    _write_missing(partial(_write_true_head, source, out), out, count)


def _write_missing(write: Callable[[int], None], out: Path, count: int) -> None:
    missing = [i for i in range(count) if not (folder_of(out, i) / "transforms.json").exists()]
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        list(track(pool.map(write, missing), "Rendering heads", total=len(missing)))


def _write_training_head(source: Path, out: Path, index: int) -> None:
    write_head(source, out, TRAINING, SIDE_PX, index)


def _write_true_head(source: Path, out: Path, index: int) -> None:
    head, _ = random_head(source, PROBE, index)
    write_object(folder_of(out, index), partial(photograph, head), PROBE_CAMERAS, head.factors)
