"""Turns each object's views into pools of points whose distance and colour are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from torch import Tensor

from ...devices import in_threads
from ...normals import normals_of
from ...progress import Progress, silent
from .network import REACH, Architecture
from .views import View, read_views

Floats = NDArray[np.float32]

FIXED_ONE = 16384  # pools hold 16-bit fixed point, which is finer than half floats near 1
_POOL_POINTS = 100_000_000  # over all objects: 2 GB
_MARGIN = 0.04
_WARP_PLANES, _SHAPE_PLANES, _DETAIL_PLANES = (16, 80), (40, 256), (448,)  # at their finest
_EDGE_PX = 9


@dataclass(frozen=True)
class Pools:
    """Rows are shuffled, so any run of them is a fair sample."""

    surface: Tensor  # [objects, N, 9]: position, normal, colour
    volume: Tensor  # [objects, M, 4]: position, signed distance


def architecture_for(folders: Sequence[Path], progress: Progress = silent) -> Architecture:
    corners, finest_pixels = [], []
    for index, folder in enumerate(folders):
        progress(index / len(folders), "Measuring the objects")
        views = [view for view in read_views(folder) if view.depth.any()]
        points = np.concatenate([view.points()[view.depth > 0] for view in views]).T.copy()
        corners += [points.min(1), points.max(1)]
        finest_pixels.append(min(v.depth[v.depth > 0].mean() / v.camera.fx for v in views))
    return architecture_of(np.array(corners), float(np.median(finest_pixels)))


def architecture_of(points: NDArray[np.floating], pixel: float) -> Architecture:
    """A box round the points, with planes no finer than pixels of that size can fill."""
    low, high = points.min(0), points.max(0)
    longest = float((high - low).max())
    share = min(1.0, 1.5 * longest / pixel / _DETAIL_PLANES[-1])

    def scaled(planes: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(max(6, round(cells * max(share, 0.12))) for cells in planes)

    return Architecture(
        bounds=((low - _MARGIN * longest).tolist(), (high + _MARGIN * longest).tolist()),
        warp_planes=scaled(_WARP_PLANES),
        shape_planes=scaled(_SHAPE_PLANES),
        detail_planes=scaled(_DETAIL_PLANES),
    )


def collect(
    folders: Sequence[Path], architecture: Architecture, progress: Progress = silent
) -> Pools:
    count = max(8192, min(65536, _POOL_POINTS // len(folders)))
    pools = Pools(
        torch.empty(len(folders), count, 9, dtype=torch.int16),
        torch.empty(len(folders), count // 4, 4, dtype=torch.int16),
    )

    def fill(index: int) -> None:
        rng = np.random.default_rng(index)
        views = read_views(folders[index])
        surface = _surface(views, architecture, count, rng)
        volume = _volume(views, architecture, surface, count // 4, rng)
        for pool, rows in ((pools.surface, surface), (pools.volume, volume)):
            pool[index] = torch.from_numpy(np.round(rows.clip(-1.9, 1.9) * FIXED_ONE))

    list(in_threads(fill, range(len(folders)), progress, "Reading the views"))
    return pools


def _surface(
    views: list[View], architecture: Architecture, count: int, rng: np.random.Generator
) -> Floats:
    """Seen points, favouring those at colour edges and those that stand for more surface."""
    rows, weights = [], []
    for view in views:
        solid = view.depth > 0
        points = view.points()
        colour = view.colour / np.float32(255)
        contrast = np.hypot(*np.gradient(colour[..., 1]))
        unit = (points - architecture.centre) / architecture.radius
        normals = normals_of(view.depth, solid, view.camera)
        rows.append(np.concatenate([unit, normals, colour], -1)[solid])
        weights.append((view.depth / view.camera.fx * (0.03 + contrast.clip(0, 0.12)))[solid])
    # The smallest exponential keys are a weighted draw without replacement.
    weight = np.concatenate(weights)
    kept = np.argsort(rng.exponential(size=len(weight)) / weight)[:count]
    return np.concatenate(rows, dtype=np.float32)[rng.permutation(np.resize(kept, count))]


def _volume(
    views: list[View],
    architecture: Architecture,
    surface: Floats,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Points near the surface, in openings and all through the box: floaters have no hiding."""
    half_size = np.array(architecture.half_size)
    points = surface[:count, :3] + rng.normal(size=(count, 3)) * rng.uniform(0.01, 0.07, (count, 1))
    anywhere = rng.random(count) < 0.4
    points[anywhere] = rng.uniform(-half_size, half_size, (anywhere.sum(), 3))
    beside = np.concatenate([_beside_edges(view, architecture, rng) for view in views])
    beside = beside[rng.permutation(len(beside))[: count * 2 // 3]]
    points[: len(beside)] = beside
    points = points.clip(-half_size, half_size)

    tree = KDTree(surface[:, :3], 32, balanced_tree=False, compact_nodes=False)
    gaps, neighbours = tree.query(points, [1, 4], eps=0.2)
    nearest = surface[neighbours[:, 0]]
    height = np.einsum("nc,nc->n", points - nearest[:, :3], nearest[:, 3:6])
    # Samples lie to the side of the nearest surface point, and the square of the gap to the k-th
    # grows evenly with k. Carried back to k = 0, it is that of the gap to the surface.
    distance = np.sqrt(np.maximum(gaps**2 @ (4 / 3, -1 / 3), height**2))
    world = points * architecture.radius + architecture.centre
    outside = _seen_through(views, world) | (
        height > np.where(gaps[:, 0] < 0.05, 0, gaps[:, 0] / 2)
    )
    outside[: len(beside)] = True
    signed = np.where(outside, distance, -distance).clip(-REACH, REACH)
    return np.column_stack([points, signed])[rng.permutation(count)]


def _beside_edges(view: View, architecture: Architecture, rng: np.random.Generator) -> Floats:
    """Empty points on the rays that just pass an occluding edge, level with it or behind it.

    Without them, a narrow opening such as a mouth grows a skin.
    """
    depth = np.where(view.depth > 0, view.depth, np.inf)
    edge = ndimage.minimum_filter(depth, _EDGE_PX)
    at = edge + 0.06 * architecture.radius < depth
    behind = rng.normal(0.02, 0.04, at.sum()) * architecture.radius
    chosen = np.minimum(edge[at] + behind, depth[at] - 0.01 * architecture.radius)
    origins, directions = view.camera.rays(view.camera.pixel_centres()[at])
    points = origins + chosen[:, None] * directions
    # Openings are rarer than outlines, and far more often wrong.
    kept = np.isfinite(depth[at]) | (rng.random(len(points)) < 0.3)
    return (points[kept] - architecture.centre) / architecture.radius


def _seen_through(views: list[View], points: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Whether some camera saw past each point, with a pixel's margin."""
    empty = np.zeros(len(points), bool)
    for view in views:
        nearest = ndimage.minimum_filter(np.where(view.depth > 0, view.depth, np.inf), 3)
        pixels, depth = view.camera.project(points)
        shown = (depth > 0) & ((pixels >= 0) & (pixels < nearest.shape[::-1])).all(1)
        empty[~shown] |= view.whole
        columns, rows = pixels[shown].astype(int).T
        empty[shown] |= depth[shown] < nearest[rows, columns]
    return empty
