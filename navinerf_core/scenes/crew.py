"""Follows light along rays on one CPU thread, many at once. A walker that ends takes a new ray.

The time would go in waiting for memory, so each stage of a round is done for every sample before
the next stage begins, and asks early for what it will read.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..vectors import LANES, claim, f32, lane, lanes, load, prefetch, root, store, total
from .octree import Floats, Ints
from .traversal import (
    LENGTH,
    OVER_SIDE,
    SLOTS,
    WALKERS,
    Walk,
    advance,
    begin,
    halt,
    inline,
    new_walk,
    walking,
)
from .voxels import COLOUR_REACH, LEAST_LIGHT, MAX_CROSSINGS, MAX_LOG_DENSITY

# A note of a sample has the numbers of its crossing, its optical depth, and the light past it.
DEPTH, AFTER = 6, 7

_AHEAD = 24  # samples, whose cells are on their way from memory
_CLAIMED = 64  # rays that a thread takes at once, so that neighbours stay together
_NEXT, _END, _ENDED, _UNREAD = range(4)


class Crew(NamedTuple):
    """Colours are in lanes 1 to 3, as in a cell."""

    walk: Walk
    turn: NDArray[np.int64]  # the next of its claimed rays, and their end; counts of `ended`
    ended: NDArray[np.uint32]  # walkers
    # For each walker:
    rays: NDArray[np.int64]  # or -1
    bases: Floats
    colours: Floats
    lights: Floats
    counts: NDArray[np.uint32]
    # For each sample of each walker; see `note_of`:
    leaves: Ints
    notes: Floats
    # For each sample of a round:
    slots: NDArray[np.uint32]
    parts: Ints  # of the cells, where its corners' values are
    shades: Floats
    depths: Floats  # the log density, and then the optical depth
    lengths: Floats
    shares: Floats  # of the light, that get through


@njit(inline="always")
def new_crew() -> Crew:
    samples = (MAX_CROSSINGS + 1) * WALKERS
    return Crew(
        new_walk(),
        np.array([0, 0, WALKERS, 0]),
        np.arange(WALKERS, dtype=np.uint32),
        np.full(WALKERS, -1),
        np.zeros((WALKERS, LANES), np.float32),
        np.zeros((WALKERS, LANES), np.float32),
        np.zeros(WALKERS, np.float32),
        np.zeros(WALKERS, np.uint32),
        np.empty(samples, np.int32),
        np.empty((samples, LANES), np.float32),
        np.empty(SLOTS, np.uint32),
        np.zeros((SLOTS + _AHEAD, LANES), np.int32),
        np.empty((SLOTS, LANES), np.float32),
        np.empty(SLOTS, np.float32),
        np.empty(SLOTS, np.float32),
        np.empty(SLOTS, np.float32),
    )


@inline
def note_of(walker: int, sample: int) -> Any:
    return np.uint64(np.int64(sample) * WALKERS + np.int64(walker))


@inline
def next_ended(crew: Crew, field: Any, rays: Any, taken: NDArray[np.int64]) -> int:
    """A walker whose ray has ended, to be read before the next call; or -1 if no ray is left.

    `taken` counts the rays that any thread has claimed.
    """
    if not crew.turn[_UNREAD]:
        crew.turn[_ENDED] = crew.turn[_UNREAD] = _go_on(crew, field, rays, taken)
    crew.turn[_UNREAD] -= 1
    return crew.ended[crew.turn[_UNREAD]] if crew.turn[_ENDED] else -1


@inline
def _go_on(crew: Crew, field: Any, rays: Any, taken: NDArray[np.int64]) -> int:
    """Until some rays end, or none is left. Returns how many walkers `ended` lists."""
    links, corners, cells = field
    for index in range(crew.turn[_ENDED]):
        _take(crew, crew.ended[index], rays, taken)
    while True:
        _shine(crew, corners, cells, advance(crew.walk, links, corners, crew.slots))
        ended = busy = 0
        for walker in range(WALKERS):
            crew.ended[np.uint64(ended)] = walker
            going = walking(crew.walk, walker) & _lit(crew, walker)
            ended += (crew.rays[walker] >= 0) & (not going)
            busy += crew.rays[walker] >= 0
        if ended or not busy:
            return ended


@inline
def _lit(crew: Crew, walker: int) -> Any:
    return (crew.lights[walker] >= f32(LEAST_LIGHT)) & (crew.counts[walker] < MAX_CROSSINGS)


@inline
def _take(crew: Crew, walker: int, rays: Any, taken: NDArray[np.int64]) -> None:
    turn, directions = crew.turn, rays[1]
    if turn[_NEXT] == turn[_END]:
        turn[_NEXT] = claim(taken, _CLAIMED)
        turn[_END] = turn[_NEXT] + _CLAIMED
    ray = turn[_NEXT]
    if ray >= len(directions):
        crew.rays[walker] = -1
        halt(crew.walk, walker)
        return
    turn[_NEXT] += 1
    begin(crew.walk, walker, rays, ray)
    x, y, z = directions[ray, 0], directions[ray, 1], directions[ray, 2]
    store(crew.bases, walker, 0, lanes((0, 0, 0, 0, x, y, z, z * z - f32(1 / 3))))
    store(crew.colours, walker, 0, 0.0)
    crew.rays[walker], crew.lights[walker], crew.counts[walker] = ray, 1, 0


@inline
def _shine(crew: Crew, corners: Ints, cells: Floats, count: int) -> None:
    """Add a round's samples to their rays."""
    leaves, crossings, samples = crew.walk.leaves, crew.walk.crossings, np.uint64(count)
    for sample in range(samples):
        numbers = load(corners, leaves[0, crew.slots[sample]], 0)
        store(crew.parts, sample, 0, numbers * (cells.shape[1] // LANES))
    for sample in range(min(samples, np.uint64(_AHEAD))):
        for corner in range(8):
            prefetch(cells, 0, crew.parts[sample, corner])
    for sample in range(samples):
        for corner in range(8):
            prefetch(cells, 0, crew.parts[sample + np.uint64(_AHEAD), corner])
        slot = crew.slots[sample]
        values = at_corners(cells, crew.parts, sample, 1)
        value = interpolate(values, crossings[0, slot], crossings[1, slot], crossings[2, slot])[0]
        store(crew.shades, sample, 0, shade(value, load(crew.bases, slot % WALKERS, 0))[0])
        crew.depths[sample], crew.lengths[sample] = lane(value, 0), crossings[LENGTH, slot]
    for sample in range(samples):  # the compiler makes vectors of this one
        depth = _exp(min(crew.depths[sample], f32(MAX_LOG_DENSITY))) * crew.lengths[sample]
        crew.depths[sample], crew.shares[sample] = depth, _exp(-depth)
    for sample in range(samples):
        slot = crew.slots[sample]
        walker = slot % np.uint32(WALKERS)
        light, lit = crew.lights[walker], _lit(crew, walker)
        after = light * max(crew.shares[sample], f32(not lit))
        colour = load(crew.colours, walker, 0) + load(crew.shades, sample, 0) * (light - after)
        store(crew.colours, walker, 0, colour)
        note = note_of(walker, crew.counts[walker])
        crew.lights[walker], crew.leaves[note] = after, leaves[0, slot]
        crew.counts[walker] += lit
        for row in range(OVER_SIDE + 1):
            crew.notes[note, row] = crossings[row, slot]
        crew.notes[note, DEPTH], crew.notes[note, AFTER] = crew.depths[sample], after


@inline
def at_corners(cells: Floats, numbers: Ints, row: int, width: int) -> Any:
    """The values of the 8 cells that a row of `numbers` names, each `width` vectors on."""
    return (
        load(cells, 0, numbers[row, 0] * width),
        load(cells, 0, numbers[row, 1] * width),
        load(cells, 0, numbers[row, 2] * width),
        load(cells, 0, numbers[row, 3] * width),
        load(cells, 0, numbers[row, 4] * width),
        load(cells, 0, numbers[row, 5] * width),
        load(cells, 0, numbers[row, 6] * width),
        load(cells, 0, numbers[row, 7] * width),
    )


@inline
def interpolate(c: Any, u: float, v: float, w: float) -> Any:
    """The value, and its slopes along x, y and z."""
    z0, z1, z2, z3 = c[1] - c[0], c[3] - c[2], c[5] - c[4], c[7] - c[6]
    e0, e1, e2, e3 = c[0] + z0 * w, c[2] + z1 * w, c[4] + z2 * w, c[6] + z3 * w
    y0, y1 = e1 - e0, e3 - e2
    low, high = e0 + y0 * v, e2 + y1 * v
    z_low, z_high = z0 + (z1 - z0) * v, z2 + (z3 - z2) * v
    return low + (high - low) * u, high - low, y0 + (y1 - y0) * u, z_low + (z_high - z_low) * u


@inline
def shade(value: Any, basis: Any) -> Any:
    """The colour, and its slope in what it is made from."""
    only_rgb = lanes((0, 1, 1, 1))
    x = value + total(value * basis)
    inverse = only_rgb / root(x * x + 1)
    reach = inverse * COLOUR_REACH
    return only_rgb * 0.5 + x * reach, reach * inverse * inverse


@inline
def _exp(x: float) -> float:
    """To 3 parts in a million. A call to the C library's could not be done in vectors."""
    power = max(x, f32(-30)) * f32(math.log2(math.e))
    whole = np.rint(power)
    y = (power - whole) * f32(math.log(2))
    high = f32(1 / 6) + y * f32(1 / 24) + y * y * f32(1 / 120)
    series = f32(1) + y + y * y * (f32(0.5) + y * high)
    return series * np.int32(np.int32(whole) + 127 << 23).view(np.float32)
