"""Walks one ray through the octree on a GPU, a leaf at a time and in single precision."""

import math
from typing import Any

import numpy as np

from ..gpu import inline, routine
from ..vectors import f32
from .octree import MAX_DEPTH

i32: Any = np.int32

_SIDE = 1 << MAX_DEPTH


@inline
def _mirrored(origin: Any, direction: Any) -> Any:
    """One axis of a ray, turned to run upward, in cubes of the deepest level."""
    place = f32(1) - origin if direction < f32(0) else origin
    return place * f32(_SIDE), max(abs(direction), f32(1e-12)) * f32(_SIDE)


@inline
def _cube(place: Any, low: Any, high: Any) -> Any:
    return i32(min(max(place, f32(low)), f32(high)))


@routine
def begin(origin: Any, direction: Any, start: Any, end: Any) -> Any:
    """A line, and the state of a walk along it: distance, position, and the level to look from."""
    ox, dx = _mirrored(origin[0], direction[0])
    oy, dy = _mirrored(origin[1], direction[1])
    oz, dz = _mirrored(origin[2], direction[2])
    mirror = 4 * (direction[0] < f32(0)) + 2 * (direction[1] < f32(0)) + (direction[2] < f32(0))
    side = f32(_SIDE)
    t = max(start, -ox / dx, -oy / dy, -oz / dz)
    stop = min(end, (side - ox) / dx, (side - oy) / dy, (side - oz) / dz)
    line = ox, oy, oz, dx, dy, dz, stop, i32(mirror)
    if not (t < stop and math.isfinite(ox + oy + oz + direction[0] + direction[1] + direction[2])):
        return line, (f32(math.inf), i32(0), i32(0), i32(0), i32(-1))
    x, y = _cube(ox + t * dx, 0, _SIDE - 1), _cube(oy + t * dy, 0, _SIDE - 1)
    return line, (t, x, y, _cube(oz + t * dz, 0, _SIDE - 1), i32(0))


@routine
def advance(children: Any, branches: Any, line: Any, state: Any) -> Any:
    """The new state; the next leaf, or -1; and its crossing.

    That is the sample's place in the leaf (3 numbers), the distance to where the ray enters, the
    length within, and 1 / side. `branches` has the branch at each level, and 0 at the first.
    """
    ox, oy, oz, dx, dy, dz, stop, mirror = line
    t, x, y, z, level = state
    while level >= 0 and t < stop:
        child = branches[level]
        while True:
            shift = MAX_DEPTH - 1 - level
            octant = (x >> shift & 1) << 2 | (y >> shift & 1) << 1 | z >> shift & 1
            child = children[child, octant ^ mirror]
            if child <= 0:
                break
            level = i32(level + 1)
            branches[level] = child
        side = 1 << shift
        high_x, high_y, high_z = (x | side - 1) + 1, (y | side - 1) + 1, (z | side - 1) + 1
        tx, ty, tz = (f32(high_x) - ox) / dx, (f32(high_y) - oy) / dy, (f32(high_z) - oz) / dz
        entered, out = t, min(tx, ty, tz)
        t = max(t, out)
        next_x = i32(high_x) if tx == out else _cube(ox + t * dx, x, high_x - 1)
        next_y = i32(high_y) if ty == out else _cube(oy + t * dy, y, high_y - 1)
        next_z = i32(high_z) if tz == out else _cube(oz + t * dz, z, high_z - 1)
        changed = next_x ^ x | next_y ^ y | next_z ^ z
        while changed >> (MAX_DEPTH - level):  # up to the ancestor that holds both cubes
            level = i32(level - 1)
        x, y, z = next_x, next_y, next_z
        if child < 0 and out > entered:
            length, inverse = min(out, stop) - entered, f32(1) / f32(side)
            middle = entered + f32(0.5) * length
            u = (f32(high_x) - ox - middle * dx) * inverse
            v = (f32(high_y) - oy - middle * dy) * inverse
            w = (f32(high_z) - oz - middle * dz) * inverse
            u = u if mirror & 4 else f32(1) - u
            v = v if mirror & 2 else f32(1) - v
            w = w if mirror & 1 else f32(1) - w
            crossing = u, v, w, entered, length, inverse * f32(_SIDE)
            return (t, x, y, z, level), i32(~child), crossing
    return (t, x, y, z, level), i32(-1), (t, t, t, t, t, t)
