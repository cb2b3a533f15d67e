"""Writes objects in the layouts that `navinerf train-generator` and `evaluate --truth` read."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from navinerf_core.cameras import Camera
from navinerf_core.generators.compact.views import View, write_views

Photographer = Callable[[Camera], tuple[NDArray[np.float32], NDArray[np.float32]]]
"""Gives sRGB with alpha [H, W, 4], and depth [H, W]."""


def folder_of(out: Path, index: int) -> Path:
    return out / f"{index:05d}"


def write_object(
    folder: Path,
    take: Photographer,
    cameras: Sequence[Camera],
    factors: Mapping[str, float] | None = None,
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if factors:
        (folder / "factors.json").write_text(json.dumps(factors), encoding="utf-8")
    views = []
    for camera in cameras:
        rgba, depth = take(camera)
        views.append(View(camera, np.round(rgba[..., :3] * 255).astype(np.uint8), depth > 0, depth))
    write_views(folder, views)
