"""Writes objects in the layouts that `navinerf train-generator` and `evaluate --truth` read."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from navinerf_core.cameras import Camera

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
    """The transforms.json comes last, so a folder that has one is complete."""
    folder.mkdir(parents=True, exist_ok=True)
    if factors:
        (folder / "factors.json").write_text(json.dumps(factors), encoding="utf-8")
    frames = []
    for view, camera in enumerate(cameras):
        rgba, depth = take(camera)
        picture = Image.fromarray(np.round(rgba * 255).astype(np.uint8))
        picture.save(folder / f"{view}.png", compress_level=1)
        np.save(folder / f"{view}.npy", depth)
        frames.append(
            {
                "file_path": f"{view}.png",
                "depth_file_path": f"{view}.npy",
                "w": camera.width,
                "h": camera.height,
                "fl_x": camera.fx,
                "transform_matrix": camera.world_from_camera.tolist(),
            }
        )
    (folder / "transforms.json").write_text(json.dumps({"frames": frames}), encoding="utf-8")
