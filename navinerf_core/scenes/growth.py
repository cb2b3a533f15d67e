"""Which voxels there are: coarse ones wherever cameras look, then finer ones where they pay.

Lengths are in the cube's units. `distance` is that from a typical camera to the subject.
"""

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray

from .frusta import Frusta
from .octree import MAX_DEPTH, Octree, children_of, cubes
from .voxels import CHANNELS, ERROR, FOOTPRINT, LIGHT, PEAK, LearningGrid

Flags = NDArray[np.bool_]

MAX_LEAVES = 3_000_000

_FIRST_SIDE = 1 / 24  # of the distance
_FIRST_HAZE = 0.05  # optical depth over the distance
_MOST_FIRST_LEAVES = 600_000
_LEAST_PEAK = 0.04  # a leaf is lit if it gave this share of some ray's colour
_LEAST_LIGHT = 2.0  # rays' worth since the last growth, for a leaf to be split
_PIXELS_A_LEAF = 1.2  # and it must be wider than this
_GROWTH = 2.0  # at most this many new leaves for each that is kept
_POWER_KEPT = 0.3  # a finer cell meets fewer rays, and would start with steps too small
_FLOATER_LIGHT, _FLOATER_DISTANCE = 0.003, 0.55  # at most: of all the light, and of the distance


def first_grid(frusta: Frusta, distance: float, device: torch.device) -> LearningGrid:
    """A faint haze in all that the cameras see, coarser with distance."""
    codes, leaves = children_of(np.ones(1, np.int64)).ravel(), list[NDArray[np.int64]]()
    finest = _FIRST_SIDE * distance
    while len(codes):
        centres, sides = cubes(codes)
        seen_by, nearest, too_near = frusta.see(centres, sides)
        wanted = np.minimum(finest * (nearest / distance / 1.2) ** 2, nearest / 4)
        split = (seen_by > 0) & (sides > np.maximum(wanted, finest))
        split &= sum(map(len, leaves)) + 8 * split.sum() <= _MOST_FIRST_LEAVES
        split &= len(leaves) + 1 < MAX_DEPTH
        # Close by, where few cameras look, a floater could explain a photo and never be found out.
        kept = ~too_near & (seen_by >= np.where(nearest < distance, 3, 1))
        leaves.append(codes[kept & ~split])
        codes = children_of(codes[split]).ravel()
    tree = Octree(np.concatenate(leaves))
    values = torch.zeros(tree.cell_count, CHANNELS)
    sides = cubes(tree.codes)[1]
    values[:, 0].numpy()[tree.corners] = np.log(_FIRST_HAZE * _FIRST_SIDE / sides)[:, None]
    return LearningGrid(tree, values.to(device), torch.zeros_like(values).to(device))


def grown(grid: LearningGrid, frusta: Frusta, distance: float, last: bool) -> LearningGrid:
    """Without the leaves that gave no light, and with those split that gave the most error."""
    tree, tally = grid.tree, grid.tally.cpu().numpy()
    lit, light = tally[:, PEAK] > _LEAST_PEAK, tally[:, LIGHT]
    if not lit.any():
        return grid
    # Neighbours stay too, so that a surface can still move.
    beside_lit = np.zeros(tree.cell_count, bool)
    beside_lit[tree.corners[lit]] = True
    keep = beside_lit[tree.corners].any(1)
    floating = _floaters(tree, keep, light, frusta, distance)
    if not last:
        # So do hidden leaves, known by the haze that no ray has cleared from them.
        hazy = grid.values[:, 0].cpu().numpy() > np.log(_FIRST_HAZE / distance / 4)
        keep |= hazy[tree.corners].all(1)
    keep &= ~floating

    sides = cubes(tree.codes)[1]
    worth = keep & lit & (light > _LEAST_LIGHT) & (sides > 2.0**-MAX_DEPTH)
    candidates = np.flatnonzero(worth & (sides * light > _PIXELS_A_LEAF * tally[:, FOOTPRINT]))
    room = min(MAX_LEAVES - keep.sum(), max(_GROWTH * keep.sum(), 100_000))
    split = np.zeros_like(keep)
    split[candidates[np.argsort(-tally[candidates, ERROR])[: max(int(room) // 7, 0)]]] = not last

    new, sources = tree.refined(keep, split)
    cells, power = torch.zeros(new.cell_count, 2 * CHANNELS), torch.empty(new.cell_count, CHANNELS)
    new.inherit(tree, sources, grid.cells.cpu().numpy(), cells.numpy())
    new.inherit(tree, sources, grid.power.cpu().numpy(), power.numpy())
    return LearningGrid(new, cells.to(grid.device), power.mul_(_POWER_KEPT).to(grid.device))


def _floaters(
    tree: Octree, kept: Flags, light: NDArray[np.float32], frusta: Frusta, distance: float
) -> Flags:
    """Leaves of small pieces that touch nothing, and hang close before a camera."""
    piece = _pieces(tree.corners, kept, tree.cell_count)
    faint = np.bincount(piece, light * kept) < _FLOATER_LIGHT * light.sum()
    suspects = np.flatnonzero(kept & faint[piece])
    nearest = frusta.see(*cubes(tree.codes[suspects]))[1]
    return kept & np.isin(piece, piece[suspects[nearest < _FLOATER_DISTANCE * distance]])


@njit(cache=True, nogil=True)
def _pieces(corners: NDArray[np.int32], kept: Flags, cells: int) -> NDArray[np.int32]:
    """A number for each leaf, which kept ones share if they are joined by corners."""
    parents = np.arange(cells, dtype=np.int32)
    for leaf in np.flatnonzero(kept):
        for corner in range(1, 8):
            a, b = _root(parents, corners[leaf, 0]), _root(parents, corners[leaf, corner])
            parents[max(a, b)] = min(a, b)
    return np.array([_root(parents, cell) for cell in corners[:, 0]], np.int32)


@njit(inline="always")
def _root(parents: NDArray[np.int32], cell: int) -> int:
    while parents[cell] != cell:
        parents[cell] = parents[parents[cell]]
        cell = parents[cell]
    return cell
