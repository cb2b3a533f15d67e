"""CPU kernels that render a voxel field and take the loss's gradient. `plain` is their twin.

A row of `cells` is 8 values; in training their 8 gradients follow, in the same line of the cache.
Threads add to gradients without locks: the rare sum that is lost is less than the batch's noise.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..vectors import LANES, f32, lane, lanes, load, prefetch, root, store, total
from .crew import AFTER, DEPTH, Crew, at_corners, interpolate, new_crew, next_ended, note_of, shade
from .octree import Floats
from .traversal import ENTERED, LENGTH, OPTIONS, OVER_SIDE, inline
from .voxels import (
    ERROR,
    FOOTPRINT,
    LIGHT,
    MAX_LOG_DENSITY,
    PEAK,
    POSE_LIGHT,
    ROBUST_FROM,
    SKETCH_REACH,
    TALLY_LIGHT,
    Penalties,
)

_AHEAD = 4  # samples

_kernel = njit(cache=True, **OPTIONS)


@inline
def _rgb(array: Floats, row: int) -> Any:
    return lanes((0, array[row, 0], array[row, 1], array[row, 2]))


@inline
def _put_rgb(array: Floats, row: int, colour: Any) -> None:
    for channel in range(3):
        array[row, channel] = lane(colour, channel + 1)


@_kernel
def trace(field: Any, rays: Any, taken: NDArray[np.int64], seen: Floats) -> None:
    """Fill rows of `seen` with colour times alpha, alpha, and where half of the light is."""
    crew = new_crew()
    while True:
        walker = next_ended(crew, field, rays, taken)
        if walker < 0:
            return
        ray, light = crew.rays[walker], crew.lights[walker]
        _put_rgb(seen, ray, load(crew.colours, walker, 0))
        seen[ray, 3] = f32(1) - light
        seen[ray, 4] = _distance_to(crew, walker, (f32(1) + light) * f32(0.5))


@inline
def _distance_to(crew: Crew, walker: int, light: float) -> Any:
    """Where a ray's light falls below this, or 0."""
    before = f32(1)
    for sample in range(crew.counts[walker]):
        note = note_of(walker, sample)
        after = crew.notes[note, AFTER]
        if after < light:
            part = (before - light) / (before - after)
            return crew.notes[note, ENTERED] + crew.notes[note, LENGTH] * part
        before = after
    return f32(0)


@inline
def _sample(crew: Crew, walker: int, sample: int) -> Any:
    """Its note, its share of the ray's colour, and its distance."""
    note = note_of(walker, sample)
    before = crew.notes[note_of(walker, sample - 1), AFTER] if sample else f32(1)
    t = crew.notes[note, ENTERED] + crew.notes[note, LENGTH] * f32(0.5)
    return note, before - crew.notes[note, AFTER], t


@inline
def _scatter(cells: Floats, cell: int, touched: NDArray[np.uint8], gradient: Any) -> None:
    store(cells, cell, 1, load(cells, cell, 1) + gradient)
    touched[np.uint64(cell)] = 1


@inline
def _roughness_gradient(c: Any, weights: Any) -> Any:
    mean = ((c[0] + c[1]) + (c[2] + c[3]) + ((c[4] + c[5]) + (c[6] + c[7]))) * 0.125
    d0, d1, d2, d3 = c[0] - mean, c[1] - mean, c[2] - mean, c[3] - mean
    d4, d5, d6, d7 = c[4] - mean, c[5] - mean, c[6] - mean, c[7] - mean
    squares = d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3 + (d4 * d4 + d5 * d5 + d6 * d6 + d7 * d7)
    k = weights / root(squares + 0.01)
    return d0 * k, d1 * k, d2 * k, d3 * k, d4 * k, d5 * k, d6 * k, d7 * k


@_kernel
def learn(
    field: Any,
    rays: Any,
    taken: NDArray[np.int64],
    penalties: Penalties,
    touched: NDArray[np.uint8],
    tally: Floats,
    photographed: Floats,
    backdrops: Floats,
    spreads: Floats,
    sketched: Floats,
    colours: Floats,
    by_origin: Floats,
    by_direction: Floats,
    by_colour: Floats,
) -> None:
    """Render each ray, then go back along it and add the loss's gradient to the cells."""
    crew, (_, corners, cells) = new_crew(), field
    distance, distortion = f32(penalties.distance), f32(penalties.distortion)
    stray_colour, shine = f32(penalties.stray_colour), f32(2 * penalties.shine)
    tint, gloss = penalties.rough_colour, penalties.rough_shine
    rough = lanes((penalties.rough_density, tint, tint, tint, gloss, gloss, gloss, gloss))
    while True:
        walker = next_ended(crew, field, rays, taken)
        if walker < 0:
            return
        ray, light, count = crew.rays[walker], crew.lights[walker], np.int64(crew.counts[walker])
        basis, moment = load(crew.bases, walker, 0), f32(0)
        for sample in range(count):
            note, weight, t = _sample(crew, walker, sample)
            prefetch(corners, crew.leaves[note], 0)
            moment += weight * t / (t + distance)

        wanted, backdrop = _rgb(photographed, ray), _rgb(backdrops, ray)
        colour = load(crew.colours, walker, 0) + backdrop * light
        miss = colour - wanted
        pull = miss / root(miss * miss * ROBUST_FROM**-2 + 1)
        error = math.sqrt(total(miss * miss))
        _put_rgb(colours, ray, colour)
        _put_rgb(by_colour, ray, pull * -1)

        alpha, behind = f32(1) - light, f32(0)
        weight_behind, moment_behind = f32(0), f32(0)
        unsketched = f32(penalties.unsketched) if sketched[ray] > 0 else f32(0)
        sketch = sketched[ray] / (sketched[ray] + distance)
        shift, turn = lanes((0,)), lanes((0,))
        for sample in range(count - 1, -1, -1):
            soon = np.uint64(crew.leaves[note_of(walker, max(sample - _AHEAD, 0))])
            prefetch(tally, soon, 0)
            for corner in range(8):
                prefetch(cells, corners[soon, corner], 0)
            note, weight, t = _sample(crew, walker, sample)
            leaf, noted = np.uint64(crew.leaves[note]), load(crew.notes, note, 0)
            u, v, w = lane(noted, 0), lane(noted, 1), lane(noted, 2)
            values = at_corners(cells, corners, leaf, cells.shape[1] // LANES)
            value, along_x, along_y, along_z = interpolate(values, u, v, w)
            own, slope = shade(value, basis)

            inverse = f32(1) / (t + distance)
            place, width = t * inverse, lane(noted, LENGTH) * distance * inverse * inverse
            apart = place * (alpha - f32(2) * weight_behind) - moment + f32(2) * moment_behind
            by_weight = total(pull * (own - backdrop))
            by_weight += distortion * f32(2) * (apart + weight * width * f32(1 / 3))
            by_weight += unsketched * min(abs(place - sketch) - f32(SKETCH_REACH), f32(0))
            by_depth = by_weight * lane(noted, AFTER) - behind
            behind += by_weight * weight
            weight_behind += weight
            moment_behind += weight * place

            by_shade = (pull + (own - wanted) * stray_colour) * slope * weight
            by_log = by_depth * lane(noted, DEPTH) * (lane(value, 0) < f32(MAX_LOG_DENSITY))
            gradient = by_shade + basis * total(by_shade) + lanes((by_log,))
            gradient += value * lanes((0, 0, 0, 0, 1, 1, 1, 1)) * (shine * weight)
            if weight > f32(POSE_LIGHT):
                slopes = total(gradient * along_x), total(gradient * along_y)
                by_place = lanes((0, *slopes, total(gradient * along_z))) * lane(noted, OVER_SIDE)
                shift += by_place
                turn += by_place * t

            smoothing = _roughness_gradient(values, rough * weight)
            high = gradient * u
            low = gradient - high
            e1, e3 = low * v, high * v
            e0, e2, w0 = low - e1, high - e3, f32(1) - w
            _scatter(cells, corners[leaf, 0], touched, smoothing[0] + e0 * w0)
            _scatter(cells, corners[leaf, 1], touched, smoothing[1] + e0 * w)
            _scatter(cells, corners[leaf, 2], touched, smoothing[2] + e1 * w0)
            _scatter(cells, corners[leaf, 3], touched, smoothing[3] + e1 * w)
            _scatter(cells, corners[leaf, 4], touched, smoothing[4] + e2 * w0)
            _scatter(cells, corners[leaf, 5], touched, smoothing[5] + e2 * w)
            _scatter(cells, corners[leaf, 6], touched, smoothing[6] + e3 * w0)
            _scatter(cells, corners[leaf, 7], touched, smoothing[7] + e3 * w)
            if weight > f32(TALLY_LIGHT):
                tally[leaf, PEAK] = max(tally[leaf, PEAK], weight)
                tally[leaf, LIGHT] += weight
                tally[leaf, ERROR] += weight * error
                tally[leaf, FOOTPRINT] += weight * lane(noted, ENTERED) * spreads[ray]
        _put_rgb(by_origin, ray, shift)
        _put_rgb(by_direction, ray, turn)


@_kernel
def descend(
    cells: Floats,
    power: Floats,
    touched: NDArray[np.uint8],
    rates: Floats,
    memory: float,
    floor: float,
) -> None:
    """A step of RMSProp for the cells that rays have touched, which clears their gradients."""
    rate = load(rates, 0, 0)
    found = np.empty(16384, np.int32)
    for first in range(0, len(touched), len(found)):
        count = 0
        for cell in range(first, min(first + len(found), len(touched))):
            found[np.uint64(count)] = cell
            count += touched[np.uint64(cell)]
        touched[first : first + len(found)] = 0
        for index in range(count):
            cell, soon = found[index], found[min(index + 16, count - 1)]
            prefetch(cells, soon, 0)
            prefetch(power, soon, 0)
            gradient = load(cells, cell, 1)
            mean_square = load(power, cell, 0) * memory + gradient * gradient * (1 - memory) + 1e-30
            store(power, cell, 0, mean_square)
            step = gradient * rate / (root(mean_square) + floor)
            store(cells, cell, 0, load(cells, cell, 0) - step)
            store(cells, cell, 1, 0.0)
