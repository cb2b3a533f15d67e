"""Writes a family of random heads in the layout that `navinerf train-generator` reads."""

import argparse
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


def _write_training_head(source: Path, out: Path, side_px: int, index: int) -> None:
    write_head(source, out, TRAINING, side_px, index)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a clone of ICT-FaceKit")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--count", type=int, default=1600)
    parser.add_argument("--side", type=int, default=144, help="picture size in pixels")
    args = parser.parse_args()
    write = partial(_write_training_head, args.source, args.out, args.side)
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        list(track(pool.map(write, range(args.count)), "Rendering heads", total=args.count))


if __name__ == "__main__":
    main()
