"""Walks one ray through the octree on a GPU, a leaf at a time and in single precision.

Its steps are those of `traversal`.
"""

import math
from typing import Any

import numpy as np

from ..gpu import inline, routine
from ..vectors import f32
from .octree import FACES, SHIFT_BITS, SHIFT_MASK, SIDE

i32: Any = np.int32


@inline
def _mirrored(origin: Any, direction: Any) -> Any:
    """One axis of a ray, turned to run upward: its origin, its pace, and the inverse of that."""
    place = f32(1) - origin if direction < f32(0) else origin
    pace = max(abs(direction), f32(1e-12)) * f32(SIDE)
    return place * f32(SIDE), pace, f32(1) / pace


@inline
def _distance(axis: Any, plane: Any) -> Any:
    return (f32(plane) - axis[0]) * axis[2]


@routine
def begin(origin: Any, direction: Any, start: Any, end: Any) -> Any:
    """A line, and the state of a walk along it: distance; a branch, its centre and half side."""
    a, b = _mirrored(origin[0], direction[0]), _mirrored(origin[1], direction[1])
    c = _mirrored(origin[2], direction[2])
    mirror = 4 * (direction[0] < f32(0)) + 2 * (direction[1] < f32(0)) + (direction[2] < f32(0))
    t = max(start, _distance(a, 0), _distance(b, 0), _distance(c, 0))
    stop = min(end, _distance(a, SIDE), _distance(b, SIDE), _distance(c, SIDE))
    if not math.isfinite(a[0] + b[0] + c[0] + direction[0] + direction[1] + direction[2]):
        stop = t
    half = i32(SIDE // 2)
    return (a, b, c, stop, i32(mirror)), (t, i32(0), half, half, half, half)


@inline
def _along(axis: Any, centre: Any, half: Any, t: Any) -> Any:
    """1 if a ray is in its branch's upper half, else 0; and that half's far plane, and distance."""
    upper = i32(_distance(axis, centre) <= t)
    plane = i32(centre + upper * half)
    return upper, plane, _distance(axis, plane)


@inline
def _within(axis: Any, left: Any, half: Any, mirrored: Any) -> Any:
    """The place in a leaf, from 0 to 1, that is `left` along the ray before its far plane."""
    share = left * axis[1] / f32(half)
    return share if mirrored else f32(1) - share


@routine
def advance(links: Any, line: Any, state: Any) -> Any:
    """The new state; the next leaf, or -1; and its crossing.

    That is the sample's place in the leaf (3 numbers), the distance to where the ray enters, the
    length within, and 1 / side.
    """
    a, b, c, stop, mirror = line
    t, branch, x, y, z, half = state
    leaf, crossing = i32(-1), (t, t, t, t, t, t)
    while leaf < 0 and t < stop:
        upper_x, x, tx = _along(a, x, half, t)
        upper_y, y, ty = _along(b, y, half, t)
        upper_z, z, tz = _along(c, z, half, t)
        octant, out = upper_x << 2 | upper_y << 1 | upper_z, min(tx, ty, tz)
        child, axis = links[branch, octant ^ mirror], 0 if tx == out else 1 if ty == out else 2
        length = min(out, stop) - t
        if child < 0 and length > f32(0):
            middle = t + f32(0.5) * length
            u = _within(a, tx - middle, half, mirror & 4)
            v = _within(b, ty - middle, half, mirror & 2)
            w = _within(c, tz - middle, half, mirror & 1)
            leaf, crossing = i32(~child), (u, v, w, t, length, f32(SIDE) / f32(half))
        if child > 0:
            branch, half, axis = child, i32(half >> 1), -1
        else:
            t = max(t, out)
            if octant & 4 >> axis:
                beyond = links[branch, FACES + 2 * axis + (mirror >> 2 - axis & 1)]
                branch, half = i32(beyond >> SHIFT_BITS), i32(1 << (beyond & SHIFT_MASK))
        x = i32(x - (axis != 0) & -2 * half | half)
        y = i32(y - (axis != 1) & -2 * half | half)
        z = i32(z - (axis != 2) & -2 * half | half)
    return (t, branch, x, y, z, half), leaf, crossing
