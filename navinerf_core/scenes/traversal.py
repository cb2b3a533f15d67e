"""Walks many rays through the octree at once on the CPU, a ray to each lane of a vector.

A step looks at the octant that a ray is in, and goes down into it or on past it. Both are worked
out and one is chosen, so no ray waits for another. Each axis is mirrored to make the ray run
upward, and measured in cubes of the deepest level.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..vectors import LANES, as_floats, f32, gather, load, prefetch, store, where
from .octree import FACES, LINKS, SHIFT_BITS, SHIFT_MASK, SIDE, Floats, Ints

WALKERS = 64  # enough that what one has asked of memory arrives before its next step
STEPS = 4  # in a round. With more, rays would walk farther past where their light ends
SLOTS = STEPS * WALKERS

OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "nsz"}}
inline = njit(forceinline=True, _nrt=False, **OPTIONS)  # these count no references to arrays

# Rows of a line, the first four for three axes each; and of a place, whose centre has three.
_ORIGIN, _INVERSE, _DIRECTION, _FAR_FACE, _T, _STOP = 0, 3, 6, 9, 12, 13
_CENTRE, _HALF, _BRANCH, _MIRROR = 0, 3, 4, 5
# Rows of a crossing, after its middle's place in the leaf (3 numbers from 0 to 1).
ENTERED, LENGTH, OVER_SIDE = 3, 4, 5


class Walk(NamedTuple):
    """Each has a column for each walker, or for each slot: one step of one walker."""

    lines: Floats
    places: Ints  # the branch that the walker is in
    leaves: Ints  # one row: the leaf that a step crossed, or else a number below 0
    crossings: Floats


@njit(inline="always")
def new_walk() -> Walk:
    return Walk(
        np.zeros((_STOP + 1, WALKERS), np.float32),
        np.zeros((_MIRROR + 1, WALKERS), np.int32),
        np.empty((1, SLOTS), np.int32),
        np.empty((OVER_SIDE + 1, SLOTS), np.float32),
    )


@inline
def begin(walk: Walk, walker: int, rays: Any, ray: int) -> None:
    origins, directions, starts, ends = rays
    t, stop, mirror, check = starts[ray], ends[ray], 0, f32(0)
    for axis in range(3):
        origin, direction = origins[ray, axis], directions[ray, axis]
        origin = (f32(1) - origin if direction < 0 else origin) * f32(SIDE)
        pace = max(abs(direction), f32(1e-12))
        inverse = f32(1 / SIDE) / pace
        t, stop = max(t, -origin * inverse), min(stop, (f32(SIDE) - origin) * inverse)
        mirror, check = 2 * mirror + (direction < 0), check + origin + direction
        walk.lines[_ORIGIN + axis, walker], walk.lines[_INVERSE + axis, walker] = origin, inverse
        walk.lines[_DIRECTION + axis, walker] = -pace if direction < 0 else pace
        walk.lines[_FAR_FACE + axis, walker] = direction >= 0
        walk.places[_CENTRE + axis, walker] = SIDE // 2
    walk.lines[_T, walker], walk.lines[_STOP, walker] = t, stop if np.isfinite(check) else t
    walk.places[_HALF, walker], walk.places[_BRANCH, walker] = SIDE // 2, 0
    walk.places[_MIRROR, walker] = mirror


@inline
def walking(walk: Walk, walker: int) -> bool:
    return bool(walk.lines[_T, walker] < walk.lines[_STOP, walker])


@inline
def halt(walk: Walk, walker: int) -> None:
    walk.lines[_STOP, walker] = walk.lines[_T, walker]


@inline
def advance(walk: Walk, links: Ints, corners: Ints, slots: NDArray[np.uint32]) -> int:
    """Take a round of steps. Lists the slots that crossed a leaf, and returns their number."""
    count = 0
    for part in range(SLOTS // LANES):
        group = part % (WALKERS // LANES)
        _step(walk, links, group, part)
        for lane in range(LANES):
            slot = np.uint64(LANES * part + lane)
            prefetch(links, np.uint32(walk.places[_BRANCH, np.uint64(LANES * group + lane)]), 0)
            prefetch(corners, max(walk.leaves[0, slot], 0), 0)
            slots[np.uint64(count)] = slot
            count += walk.leaves[0, slot] >= 0
    return count


@inline
def _least(a: Any, b: Any) -> Any:
    return where(a < b, a, b)


@inline
def _along(walk: Walk, group: int, axis: int, t: Any, half: Any) -> Any:
    """Whether a ray is in its branch's upper half; and that half's far plane, and distance."""
    centre = load(walk.places, _CENTRE + axis, group)
    origin = load(walk.lines, _ORIGIN + axis, group)
    inverse = load(walk.lines, _INVERSE + axis, group)
    upper = (as_floats(centre) - origin) * inverse <= t
    plane = centre + where(upper, half, 0)
    return upper, plane, (as_floats(plane) - origin) * inverse


@inline
def _step(walk: Walk, links: Ints, group: int, part: int) -> None:
    lines, places, leaves, crossings = walk
    t, half = load(lines, _T, group), load(places, _HALF, group)
    branch, mirror = load(places, _BRANCH, group), load(places, _MIRROR, group)
    upper_x, x, tx = _along(walk, group, 0, t, half)
    upper_y, y, ty = _along(walk, group, 1, t, half)
    upper_z, z, tz = _along(walk, group, 2, t, half)
    out = _least(_least(tx, ty), tz)
    by_x, by_y, by_z = tx <= out, (out < tx) & (ty <= out), out < _least(tx, ty)
    octant = where(upper_x, 4, 0) | where(upper_y, 2, 0) | where(upper_z, 1, 0)
    face = where(by_x, mirror >> 2, where(by_y, 2 + (mirror >> 1 & 1), 4 + (mirror & 1)))
    child = gather(links, branch * LINKS + (octant ^ mirror))
    beyond = gather(links, branch * LINKS + FACES + face)

    length, over_side = _least(out, load(lines, _STOP, group)) - t, SIDE / as_floats(half)
    store(leaves, 0, part, where(length > 0, -1 - child, -1))
    store(crossings, ENTERED, part, t)
    store(crossings, LENGTH, part, length)
    store(crossings, OVER_SIDE, part, over_side)

    on, leaving = child <= 0, by_x & upper_x | by_y & upper_y | by_z & upper_z
    half = where(on, where(leaving, 1 << (beyond & SHIFT_MASK), half), half >> 1)
    store(places, _HALF, group, half)
    store(places, _BRANCH, group, where(on, where(leaving, beyond >> SHIFT_BITS, branch), child))
    store(lines, _T, group, where(on & (out > t), out, t))
    for axis, (plane, distance, by) in enumerate(((x, tx, by_x), (y, ty, by_y), (z, tz, by_z))):
        within = plane - where(on & by, 0, 1)  # the next branch
        store(places, _CENTRE + axis, group, within & -2 * half | half)
        left = (distance - t - length * 0.5) * load(lines, _DIRECTION + axis, group) * over_side
        store(crossings, axis, part, load(lines, _FAR_FACE + axis, group) - left)
