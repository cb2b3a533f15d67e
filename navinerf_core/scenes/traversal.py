"""Walks a ray through the octree on the CPU, past empty space, a few leaves at a time."""

from typing import Any

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from ..vectors import prefetch
from .octree import MAX_DEPTH, Floats
from .voxels import MAX_CROSSINGS

STRIDE = 12  # leaves found at once: their cells arrive from memory while the walk goes on

_SIDE = 1 << MAX_DEPTH
OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nsz"}}

Ints = NDArray[np.int32]


@njit(inline="always")
def scratch() -> tuple[Ints, Ints, Floats]:
    """The branch at each level; the leaves crossed; and for each of those, where the ray enters
    it (3 numbers from 0 to 1), how far along the ray that is, the length within, and 1 / side."""
    leaves = np.empty(MAX_CROSSINGS, np.int32)
    return np.zeros(MAX_DEPTH, np.int32), leaves, np.empty((MAX_CROSSINGS, 6), np.float32)


@njit(inline="always")
def _mirrored(origin: float, direction: float) -> tuple[float, float]:
    """One axis of a ray, turned to run upward, in cubes of the deepest level."""
    place = np.float64(origin)
    return (1 - place if direction < 0 else place) * _SIDE, max(abs(direction), 1e-12) * _SIDE


@njit(inline="always")
def begin(origins: Floats, directions: Floats, ray: int, start: float, end: float) -> Any:
    """A line, and the state of a walk along it: distance, position, and the level to look from."""
    ox, dx = _mirrored(origins[ray, 0], directions[ray, 0])
    oy, dy = _mirrored(origins[ray, 1], directions[ray, 1])
    oz, dz = _mirrored(origins[ray, 2], directions[ray, 2])
    mirror = 4 * (directions[ray, 0] < 0) + 2 * (directions[ray, 1] < 0) + (directions[ray, 2] < 0)
    t = max(np.float64(start), -ox / dx, -oy / dy, -oz / dz)
    stop = min(np.float64(end), (_SIDE - ox) / dx, (_SIDE - oy) / dy, (_SIDE - oz) / dz)
    if not (t < stop and np.isfinite(ox + oy + oz + dx + dy + dz)):
        t = stop = 0.0
    x, y, z = (
        min(max(int(ox + t * dx), 0), _SIDE - 1),
        min(max(int(oy + t * dy), 0), _SIDE - 1),
        min(max(int(oz + t * dz), 0), _SIDE - 1),
    )
    return (ox, oy, oz, dx, dy, dz, stop, mirror), (t, x, y, z, 0)


@njit(inline="always", **OPTIONS)
def advance(
    children: Ints, corners: Ints, cells: Floats, line: Any, state: Any, room: Any, first: int
) -> tuple[Any, int]:
    """Add crossings to `room` from number `first`. Returns the new state and number of them."""
    ox, oy, oz, dx, dy, dz, stop, mirror = line
    t, x, y, z, level = state
    branches, leaves, crossings = room
    over_x, over_y, over_z = 1 / dx, 1 / dy, 1 / dz
    count, most = first, min(first + STRIDE, MAX_CROSSINGS)
    while t < stop and count < most:
        child = branches[level]
        while True:
            shift = MAX_DEPTH - 1 - level
            octant = (x >> shift & 1) << 2 | (y >> shift & 1) << 1 | z >> shift & 1
            child = children[np.uint64(child), np.uint64(octant ^ mirror)]
            if child <= 0:
                break
            level += 1
            branches[level] = child
        side = 1 << shift
        high_x, high_y, high_z = (x | side - 1) + 1, (y | side - 1) + 1, (z | side - 1) + 1
        tx, ty, tz = (high_x - ox) * over_x, (high_y - oy) * over_y, (high_z - oz) * over_z
        out = min(tx, ty, tz)
        if child < 0 and out > t:
            prefetch(corners, ~child, 0)
            leaves[count] = ~child
            inverse = 1 / side
            u, v, w = high_x - ox - t * dx, high_y - oy - t * dy, high_z - oz - t * dz
            crossings[count, 0] = u * inverse if mirror & 4 else 1 - u * inverse
            crossings[count, 1] = v * inverse if mirror & 2 else 1 - v * inverse
            crossings[count, 2] = w * inverse if mirror & 1 else 1 - w * inverse
            crossings[count, 3] = t
            crossings[count, 4] = min(out, stop) - t
            crossings[count, 5] = inverse * _SIDE
            count += 1
        elif count > first:
            most = count  # the light may not get past what has been found
        t = max(t, out)
        next_x = high_x if tx == out else max(x, min(int(ox + t * dx), high_x - 1))
        next_y = high_y if ty == out else max(y, min(int(oy + t * dy), high_y - 1))
        next_z = high_z if tz == out else max(z, min(int(oz + t * dz), high_z - 1))
        # The highest bit that changes tells which ancestor holds both cubes.
        level = leading_zeros(next_x ^ x | next_y ^ y | next_z ^ z) - (64 - MAX_DEPTH)
        x, y, z = next_x, next_y, next_z
        if level < 0:
            t = stop
    for crossing in range(first, count):
        for corner in range(8):
            prefetch(cells, corners[np.uint64(leaves[crossing]), corner], 0)
    return (t, x, y, z, level), count
