"""A second family to try discovery on: chairs made of boxes, which differ in eight ways.

    python -m scripts.chairs DIR

DIR/views is for `navinerf train-generator`, and DIR/truth for `navinerf evaluate --truth`.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rich.progress import track

from navinerf_core.cameras import Camera, look_at

from .family import folder_of, write_object

Factors = dict[str, float]
_Triple = tuple[float, float, float]
_Box = tuple[_Triple, _Triple, float, ArrayLike]  # centre, half size, lean, colour

SPREADS = {  # mean and standard deviation; lengths are in metres
    "width": (0.5, 0.06),
    "depth": (0.48, 0.05),
    "seat_height": (0.44, 0.05),
    "leg_thickness": (0.065, 0.013),
    "back_height": (0.42, 0.07),
    "back_lean": (0.14, 0.08),
    "cushion_hue": (0.5, 0.17),
    "wood_shade": (0.62, 0.13),
}

_CENTRE, _SPAN_M = (0, 0.04, 0.55), 1.45
_LIGHT = np.array([-0.35, -0.55, 0.76])
_PROBE_ANGLES = ((20, 20), (90, 5))


def draw(rng: np.random.Generator, gaussian: bool) -> Factors:
    count = len(SPREADS)
    draws = rng.normal(size=count).clip(-2.8, 2.8) if gaussian else rng.uniform(-1, 1, count) * 1.73
    return {name: m + s * x for (name, (m, s)), x in zip(SPREADS.items(), draws, strict=True)}


def photograph(factors: Factors, camera: Camera) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    origins, directions = camera.rays(camera.pixel_centres())
    depth = np.full(origins.shape[:2], np.inf, np.float32)
    rgba = np.zeros((*depth.shape, 4), np.float32)
    for centre, half, lean, colour in _boxes(factors):
        cos, sin = np.cos(lean), np.sin(lean)
        world_from_box = np.array([(1, 0, 0), (0, cos, sin), (0, -sin, cos)])
        start, way = (camera.position - centre) @ world_from_box, directions @ world_from_box
        middle, reach = -start / (way + 1e-12), half / np.abs(way + 1e-12)
        enter = middle - reach
        t = enter.max(-1)
        hit = (t < (middle + reach).min(-1)) & (t < depth)
        normals = -(np.sign(way[hit]) * (enter[hit] == t[hit, None])) @ world_from_box.T
        rgba[hit, :3] = (0.7 + 0.3 * normals @ _LIGHT)[:, None] * colour
        rgba[hit, 3], depth[hit] = 1, t[hit]
    return rgba, np.where(rgba[..., 3] > 0, depth, 0)


def _boxes(factors: Factors) -> Iterator[_Box]:
    width, depth, seat, leg, back, lean, hue, shade = factors.values()
    wood, cloth = shade * np.array([1, 0.75, 0.5]), (0.95 - 0.85 * hue, 0.35, 0.1 + 0.85 * hue)
    for x, y in product((-1, 1), repeat=2):
        foot = (x * (width - leg) / 2, y * (depth - leg) / 2, seat / 2)
        yield foot, (leg / 2, leg / 2, seat / 2), 0, wood
    yield (0, 0, seat), (width / 2, depth / 2, 0.03), 0, wood
    yield (0, -0.02, seat + 0.05), (width / 2 - 0.02, depth / 2 - 0.04, 0.03), 0, cloth
    middle = (0, depth / 2 - 0.03 + np.sin(lean) * back / 2, seat + np.cos(lean) * back / 2)
    yield middle, (width / 2, 0.03, back / 2), lean, wood


def write_chair(out: Path, index: int, gaussian: bool) -> None:
    rng = np.random.default_rng([0, index])
    take = partial(photograph, draw(rng, gaussian))
    heights = rng.permutation([-40, -5, 20, 50]) + rng.uniform(-12, 12, 4)
    turns = rng.uniform(0, 360) + 90 * np.arange(4)
    cameras = [look_at(_CENTRE, _SPAN_M, *a, (128, 128)) for a in zip(turns, heights, strict=True)]
    write_object(folder_of(out, index), take, cameras)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m scripts.chairs",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("out", type=Path, metavar="DIR")
    parser.add_argument(
        "--gaussian", action="store_true", help="factors that independence alone cannot tell apart"
    )
    args = parser.parse_args()
    for index in track(range(300), "Rendering chairs"):
        write_chair(args.out / "views", index, args.gaussian)
    cameras = [look_at(_CENTRE, _SPAN_M, *angles, (80, 80)) for angles in _PROBE_ANGLES]
    for index in track(range(1500), "Rendering chairs for the probe"):
        factors = draw(np.random.default_rng([1, index]), args.gaussian)
        folder = folder_of(args.out / "truth", index)
        write_object(folder, partial(photograph, factors), cameras, factors)


if __name__ == "__main__":
    main()
