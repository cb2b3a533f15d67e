"""Writes a family of random heads in the layout that `navinerf train-generator` reads."""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image
from rich.progress import track
from threadpoolctl import threadpool_limits

from . import factors
from .photograph import photograph, training_cameras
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
    folder = out / f"{index:05d}"
    folder.mkdir(parents=True, exist_ok=True)
    frames = []
    for view, camera in enumerate(training_cameras(head, rng, side_px)):
        rgba, depth = photograph(head, camera)
        picture = Image.fromarray(np.round(rgba * 255).astype(np.uint8))
        picture.save(folder / f"{view}.png", compress_level=1)
        np.save(folder / f"{view}.npy", depth)
        frames.append(
            {
                "file_path": f"{view}.png",
                "depth_file_path": f"{view}.npy",
                "fl_x": camera.fx,
                "transform_matrix": camera.world_from_camera.tolist(),
            }
        )
    transforms = {"w": side_px, "h": side_px, "frames": frames}
    (folder / "transforms.json").write_text(json.dumps(transforms), encoding="utf-8")
    return head


def write_training_set(source: Path, out: Path, count: int = 1600) -> None:
    """Heads that are already there are left as they are."""
    missing = [i for i in range(count) if not (out / f"{i:05d}" / "transforms.json").exists()]
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        written = pool.map(partial(_write_training_head, source, out), missing)
        list(track(written, "Rendering heads", total=len(missing)))


def _write_training_head(source: Path, out: Path, index: int) -> None:
    write_head(source, out, TRAINING, SIDE_PX, index)
