"""A sparse octree of the unit cube, whose leaves share values at their corners.

A cube's code is a 1 followed by three bits (x, y, z) for each level. Sorted codes therefore run
level by level, with neighbours close together. A corner that holds values is a cell.

Branch 0 is the root. A branch's row of `links` has its 8 children: a branch's number, or ~n for
leaf n, or 0 for empty space. Then for each face (+x, -x, +y, ...) it has the smallest branch beyond
it that is no smaller than itself: its number, and in the low bits the log of half its side.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray

from ..vectors import lanes, load, store

MAX_DEPTH = 18
SIDE = 1 << MAX_DEPTH  # in cubes of the deepest level
OCTANTS = np.array([(i >> 2, i >> 1 & 1, i & 1) for i in range(8)])
EMPTY, LEAF, BRANCH = 0, 1, 2
LINKS, FACES, SHIFT_BITS = 16, 8, 5  # a row's length, where its faces begin, and those low bits
SHIFT_MASK = (1 << SHIFT_BITS) - 1

Codes = NDArray[np.int64]
Floats = NDArray[np.float32]
Ints = NDArray[np.int32]


class Octree:
    def __init__(self, codes: Codes) -> None:
        """From its leaves' sorted codes."""
        self.codes = codes
        generations = [np.ones(1, np.int64)]
        while len(codes := _distinct(codes[codes > 15] >> 3)):
            generations.append(codes)
        branches = _distinct(np.sort(np.concatenate(generations)))
        # PyTorch begins it on a line of the cache, so that each row is one.
        self.links = torch.zeros(len(branches), LINKS, dtype=torch.int32).numpy()
        self.children = self.links[:, :FACES]
        for members, numbers in (
            (branches[1:], np.arange(1, len(branches))),
            (self.codes, ~np.arange(len(self.codes))),
        ):
            self.children[np.searchsorted(branches, members >> 3), members & 7] = numbers
        _link_faces(self.links)
        self.corners, self.cell_count = _number_corners(self.codes)  # [leaves, 8]: their cells

    def __len__(self) -> int:
        return len(self.codes)

    def kinds(self) -> NDArray[np.uint8]:
        """[branches, 8] of EMPTY, LEAF or BRANCH: all that `from_kinds` needs."""
        return ((self.children < 0) * LEAF + (self.children > 0) * BRANCH).astype(np.uint8)

    @classmethod
    def from_kinds(cls, kinds: NDArray[Any]) -> "Octree":
        """Raises ValueError unless `kinds` is a whole tree. So no file can mislead a kernel."""
        if len(kinds) >= 1 << 31 - SHIFT_BITS:
            raise ValueError("the tree is too large")
        leaves, branches, used = [], np.ones(1, np.int64), 0
        for _ in range(MAX_DEPTH):
            rows = kinds[used : used + len(branches)]
            if rows.shape != (len(branches), 8):
                break
            used += len(rows)
            codes = children_of(branches)
            leaves.append(codes[rows == LEAF])
            branches = codes[rows == BRANCH]
        if len(branches) or used != len(kinds):
            raise ValueError("the tree is incomplete")
        return cls(np.concatenate(leaves))

    def refined(self, keep: NDArray[np.bool_], split: NDArray[np.bool_]) -> tuple["Octree", Ints]:
        """The tree of the kept leaves, some split in eight, and the leaf that each came from."""
        whole, parents = np.flatnonzero(keep & ~split), np.flatnonzero(keep & split)
        codes = np.concatenate([self.codes[whole], children_of(self.codes[parents]).ravel()])
        order = codes.argsort(kind="stable")
        sources = np.concatenate([whole, parents.repeat(8)]).astype(np.int32)
        return Octree(codes[order]), sources[order]

    def inherit(self, old: "Octree", sources: Ints, values: Floats, into: Floats) -> None:
        """Fill the first 8 columns of this tree's cells from those of the one it came from."""
        _inherit(self.codes, self.corners, into, old.codes, old.corners, values, sources)


def children_of(codes: Codes) -> Codes:
    return codes[:, None] << 3 | np.arange(8)


@njit(cache=True, nogil=True)
def cubes(codes: Codes) -> tuple[Floats, Floats]:
    """The centres [N, 3] and sides [N] of cubes."""
    centres, sides = np.empty((len(codes), 3), np.float32), np.empty(len(codes), np.float32)
    for index, code in enumerate(codes):
        x, y, z, side = _place(code)
        for axis, low in enumerate((x, y, z)):
            centres[index, axis] = (low + side / 2) / (1 << MAX_DEPTH)
        sides[index] = side / (1 << MAX_DEPTH)
    return centres, sides


def _distinct(ordered: Codes) -> Codes:
    return ordered[np.diff(ordered, prepend=-1) != 0]


@njit(inline="always")
def _place(code: int) -> tuple[int, int, int, int]:
    """A cube's lowest corner and side, in cubes of the deepest level."""
    x = y = z = level = 0
    while code > 1:
        x |= (code >> 2 & 1) << level
        y |= (code >> 1 & 1) << level
        z |= (code & 1) << level
        code >>= 3
        level += 1
    side = 1 << MAX_DEPTH - level
    return x * side, y * side, z * side, side


@njit(cache=True, nogil=True)
def _link_faces(links: Ints) -> None:
    """The cube is taken to repeat, so there is a branch beyond every face."""
    own = np.empty(len(links), np.int32)  # how a link names each branch
    links[0, FACES:], own[0] = MAX_DEPTH - 1, MAX_DEPTH - 1
    for branch in range(len(links)):
        shift = own[branch] & SHIFT_MASK
        for octant in range(8):
            child = links[branch, octant]
            if child <= 0:
                continue
            own[child] = child << SHIFT_BITS | shift - 1
            for face in range(6):
                bit = 4 >> face // 2
                inward = bool(octant & bit) == bool(face & 1)
                link = own[branch] if inward else links[branch, FACES + face]
                finer = links[link >> SHIFT_BITS, octant ^ bit]
                fits = finer > 0 and link & SHIFT_MASK == shift
                links[child, FACES + face] = finer << SHIFT_BITS | shift - 1 if fits else link


@njit(cache=True, nogil=True)
def _number_corners(codes: Codes) -> tuple[Ints, int]:
    """Number the corners as they are first met, so that neighbours are close in memory."""
    corners = np.empty((len(codes), 8), np.int32)
    places = np.empty(8 * len(codes), np.int64)  # only the part that is written takes memory
    slots = np.full(16, -1, np.int32)
    count = 0
    for leaf, code in enumerate(codes):
        if 2 * (count + 8) > len(slots):
            slots = np.full(max(2 * len(slots), 1 << int(np.log2(4 * len(codes)))), -1, np.int32)
            for cell in range(count):
                slots[_slot(slots, places, places[cell])] = cell
        x, y, z, side = _place(code)
        for corner in range(8):
            place = x + (corner >> 2) * side << 40 | y + (corner >> 1 & 1) * side << 20
            place |= z + (corner & 1) * side
            slot = _slot(slots, places, place)
            if slots[slot] < 0:
                slots[slot], places[count] = count, place
                count += 1
            corners[leaf, corner] = slots[slot]
    return corners, count


@njit(inline="always")
def _slot(slots: Ints, places: Codes, place: int) -> int:
    """Where a hash table has this place's cell, or has room for it."""
    mixed = (place ^ place >> 29) * 0x2545F4914F6CDD1D
    slot = (mixed >> 32 ^ mixed >> 20) & len(slots) - 1
    while slots[slot] >= 0 and places[slots[slot]] != place:
        slot = slot + 1 & len(slots) - 1
    return slot


@njit(cache=True, nogil=True)
def _inherit(
    codes: Codes,
    corners: Ints,
    into: Floats,
    old_codes: Codes,
    old_corners: Ints,
    values: Floats,
    sources: Ints,
) -> None:
    # A cell that leaves of several sizes share takes its value from the smallest.
    giver = np.full(len(into), -1, np.int32)
    for leaf, source in enumerate(sources):
        for corner in range(8):
            cell = corners[leaf, corner]
            if source <= giver[cell]:
                continue
            giver[cell] = source
            # A child's corner is the mean of the parent's corners between it and the octant's.
            octant = corner if codes[leaf] == old_codes[source] else codes[leaf] & 7
            free = octant ^ corner
            share = np.float32(1 / (1 << (free >> 2) + (free >> 1 & 1) + (free & 1)))
            mean = lanes((0,))
            for other in range(8):
                if (other ^ corner) & ~free == 0:
                    mean += load(values, old_corners[source, other], 0) * share
            store(into, cell, 0, mean)
