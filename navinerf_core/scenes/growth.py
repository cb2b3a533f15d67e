"""Which voxels there are: coarse ones wherever cameras look, then finer ones where they pay."""

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray

from ..cameras import Camera
from .octree import MAX_DEPTH, Floats, Octree, children_of, cubes
from .voxels import CHANNELS, ERROR, FOOTPRINT, LIGHT, PEAK, LearningGrid

MAX_LEAVES = 3_000_000

_FIRST_SIDE = 1 / 24  # of the distance to the subject
_FIRST_HAZE = 0.05  # optical depth over that distance
_MOST_FIRST_LEAVES = 600_000
_LEAST_PEAK = 0.04
_LEAST_LIGHT = 2.0
_PIXELS_A_LEAF = 1.2
_LEAST_ERROR = 0.0
_GROWTH = 2.0
_POWER_KEPT = 0.3  # a finer cell meets fewer rays, and would start with steps too small
_KEEP_HIDDEN = 1


def first_grid(
    cameras: list[Camera], nears: NDArray[np.float64], distance: float, device: torch.device
) -> LearningGrid:
    """A faint haze in all that the cameras see, coarser with distance. Units are the cube's."""
    frusta = np.array([_frustum(camera) for camera in cameras], np.float32)
    positions = np.array([camera.position for camera in cameras], np.float32)
    codes, leaves = children_of(np.ones(1, np.int64)).ravel(), []
    while len(codes):
        centres, sides = cubes(codes)
        seen_by, nearest, too_near = _visibility(centres, sides, frusta, positions, nears)
        wanted = np.minimum(
            _FIRST_SIDE * distance * np.maximum(1, nearest / distance / 1.2) ** 2, nearest / 4
        )
        split = (seen_by > 0) & (sides > np.maximum(wanted, _FIRST_SIDE * distance))
        if (
            sum(map(len, leaves)) + 8 * split.sum() > _MOST_FIRST_LEAVES
            or len(leaves) + 1 == MAX_DEPTH
        ):
            split[:] = False
        # Close by, where few cameras look, a floater could explain a photo and never be found out.
        kept = ~too_near & (seen_by >= np.where(nearest < distance, 3, 1))
        leaves.append(codes[kept & ~split])
        codes = children_of(codes[split]).ravel()
    tree = Octree(np.concatenate(leaves))
    values = torch.zeros(tree.cell_count, CHANNELS)
    sides = cubes(tree.codes)[1]
    values[:, 0].numpy()[tree.corners] = np.log(_FIRST_HAZE * _FIRST_SIDE / sides)[:, None]
    return LearningGrid(tree, values.to(device), torch.zeros_like(values).to(device))


def grown(grid: LearningGrid, distance: float, may_split: bool) -> LearningGrid:
    """Without the leaves that gave no light, and with those split that gave the most error."""
    tree, tally = grid.tree, grid.tally.cpu().numpy()
    lit = tally[:, PEAK] > _LEAST_PEAK
    if not lit.any():
        return grid
    # Neighbours stay too, so that a surface can still move.
    beside_lit = np.zeros(tree.cell_count, bool)
    beside_lit[tree.corners[lit]] = True
    keep = beside_lit[tree.corners].any(1)
    if may_split and _KEEP_HIDDEN:
        # So do hidden ones, known by the haze that no ray has cleared from them.
        uncleared = grid.values[:, 0].cpu().numpy() > np.log(_FIRST_HAZE / distance / 4)
        keep |= uncleared[tree.corners].all(1)

    sides, light = cubes(tree.codes)[1], tally[:, LIGHT]
    worth = lit & (light > _LEAST_LIGHT) & (sides > 2.0**-MAX_DEPTH)
    worth &= sides * light > _PIXELS_A_LEAF * tally[:, FOOTPRINT]
    worth &= tally[:, ERROR] > _LEAST_ERROR * light
    room = int(min(MAX_LEAVES - keep.sum(), max(_GROWTH * keep.sum(), 100_000))) // 7 * may_split
    candidates = np.flatnonzero(worth)
    split = np.zeros_like(keep)
    split[candidates[np.argsort(-tally[candidates, ERROR])[: max(room, 0)]]] = True

    new, sources = tree.refined(keep, split)
    values, power = torch.empty(new.cell_count, CHANNELS), torch.empty(new.cell_count, CHANNELS)
    new.inherit(tree, sources, grid.cells.cpu().numpy(), values.numpy())
    new.inherit(tree, sources, grid.power.cpu().numpy(), power.numpy())
    power *= _POWER_KEPT
    return LearningGrid(new, values.to(grid.device), power.to(grid.device))


def _frustum(camera: Camera) -> NDArray[np.float64]:
    """The inward normals of its four sides, and the way it looks."""
    w, h = camera.width, camera.height
    _, edges = camera.rays(np.array([(0, 0), (w, 0), (w, h), (0, h)], float))
    normals = np.cross(edges, np.roll(edges, -1, 0))
    normals *= np.sign(normals @ edges.mean(0))[:, None] / np.linalg.norm(normals, axis=1)[:, None]
    return np.vstack([normals, -camera.world_from_camera[:3, 2]])


@njit(cache=True, nogil=True)
def _visibility(
    centres: Floats, sides: Floats, frusta: Floats, positions: Floats, nears: NDArray[np.float64]
) -> tuple[NDArray[np.int32], Floats, NDArray[np.bool_]]:
    """For each cube: the cameras that see some of it, the distance of the nearest of those, and
    whether it is in the clear space before one."""
    seen_by, too_near = np.zeros(len(sides), np.int32), np.zeros(len(sides), np.bool_)
    nearest = np.full(len(sides), 2.0, np.float32)
    for cube in range(len(sides)):
        for camera, planes in enumerate(frusta):
            x = centres[cube, 0] - positions[camera, 0]
            y = centres[cube, 1] - positions[camera, 1]
            z = centres[cube, 2] - positions[camera, 2]
            within = np.inf
            for side in range(4):
                within = min(
                    within, planes[side, 0] * x + planes[side, 1] * y + planes[side, 2] * z
                )
            depth = planes[4, 0] * x + planes[4, 1] * y + planes[4, 2] * z
            if min(within, depth) > -0.87 * sides[cube]:
                seen_by[cube] += 1
                nearest[cube] = min(nearest[cube], np.sqrt(x * x + y * y + z * z))
                too_near[cube] |= depth + sides[cube] / 2 < nears[camera]
    return seen_by, nearest, too_near
