"""CPU kernels that render a voxel field and take the loss's gradient. `plain` is their twin.

A row of `cells` is 8 values; in training their 8 gradients follow, in the same line of the cache.
Threads add to gradients without locks: the rare sum that is lost is less than the batch's noise.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..vectors import f32, lane, lanes, load, prefetch, root, store, total
from .beams import BEAM_RAYS, beam_scratch, clear_until
from .octree import Floats
from .traversal import OPTIONS, Ints, advance, begin, scratch
from .voxels import (
    COLOUR_REACH,
    ERROR,
    FOOTPRINT,
    LEAST_LIGHT,
    LIGHT,
    MAX_CROSSINGS,
    MAX_LOG_DENSITY,
    PEAK,
    POSE_LIGHT,
    ROBUST_FROM,
    SKETCH_REACH,
    TALLY_LIGHT,
    Penalties,
)

_kernel = njit(cache=True, **OPTIONS)
_inline = njit(forceinline=True, _nrt=False, **OPTIONS)  # these count no references to arrays

# What the forward pass notes of a sample. Its colour is in lanes 1 to 3, as in a cell.
_COLOUR, _SLOPE, _SCALARS = range(3)


@_inline
def _rgb(array: Floats, row: int) -> Any:
    return lanes((0, array[row, 0], array[row, 1], array[row, 2]))


@_inline
def _put_rgb(array: Floats, row: int, colour: Any) -> None:
    for channel in range(3):
        array[row, channel] = lane(colour, channel + 1)


@_inline
def _view_basis(directions: Floats, ray: int) -> Any:
    x, y, z = directions[ray, 0], directions[ray, 1], directions[ray, 2]
    return lanes((0, 0, 0, 0, x, y, z, z * z - f32(1 / 3)))


@_inline
def _corners(corners: Ints, cells: Floats, leaf: int) -> Any:
    at = np.uint64(leaf)
    return (
        load(cells, corners[at, 0], 0),
        load(cells, corners[at, 1], 0),
        load(cells, corners[at, 2], 0),
        load(cells, corners[at, 3], 0),
        load(cells, corners[at, 4], 0),
        load(cells, corners[at, 5], 0),
        load(cells, corners[at, 6], 0),
        load(cells, corners[at, 7], 0),
    )


@_inline
def _within(crossings: Floats, crossing: int, directions: Floats, ray: int) -> Any:
    """A sample's place in its leaf, and its distance along the ray."""
    along = crossings[crossing, 4] * f32(0.5)
    step = along * crossings[crossing, 5]
    return (
        crossings[crossing, 0] + step * directions[ray, 0],
        crossings[crossing, 1] + step * directions[ray, 1],
        crossings[crossing, 2] + step * directions[ray, 2],
        crossings[crossing, 3] + along,
    )


@_inline
def _interpolate(c: Any, u: float, v: float, w: float) -> Any:
    """The value, and its slopes along x, y and z."""
    z0, z1, z2, z3 = c[1] - c[0], c[3] - c[2], c[5] - c[4], c[7] - c[6]
    e0, e1, e2, e3 = c[0] + z0 * w, c[2] + z1 * w, c[4] + z2 * w, c[6] + z3 * w
    y0, y1 = e1 - e0, e3 - e2
    low, high = e0 + y0 * v, e2 + y1 * v
    z_low, z_high = z0 + (z1 - z0) * v, z2 + (z3 - z2) * v
    return low + (high - low) * u, high - low, y0 + (y1 - y0) * u, z_low + (z_high - z_low) * u


@_inline
def _exp(x: float) -> float:
    """To 3 parts in a million. A call to the C library's would push every vector to memory."""
    power = max(x, f32(-30)) * f32(math.log2(math.e))
    whole = np.rint(power)
    y = (power - whole) * f32(math.log(2))
    high = f32(1 / 6) + y * f32(1 / 24) + y * y * f32(1 / 120)
    series = f32(1) + y + y * y * (f32(0.5) + y * high)
    return series * np.int32(np.int32(whole) + 127 << 23).view(np.float32)


@_inline
def _shade(value: Any, basis: Any, length: float) -> Any:
    """Optical depth, colour, and the colour's slope in what it is made from."""
    depth = _exp(min(lane(value, 0), f32(MAX_LOG_DENSITY))) * length
    only_rgb = lanes((0, 1, 1, 1))
    x = value + total(value * basis)
    inverse = only_rgb / root(x * x + 1)
    reach = inverse * COLOUR_REACH
    return depth, only_rgb * 0.5 + x * reach, reach * inverse * inverse


@_kernel
def trace(
    children: Ints,
    corners: Ints,
    cells: Floats,
    origins: Floats,
    directions: Floats,
    starts: Floats,
    ends: Floats,
    seen: Floats,
) -> None:
    """Fill rows of `seen` with colour times alpha, alpha, and where half of the light is."""
    room = scratch()
    _, leaves, crossings = room
    alphas, beam_room, clear = np.zeros(MAX_CROSSINGS + 1, np.float32), beam_scratch(), 0.0
    for ray in range(len(origins)):
        if ray % BEAM_RAYS == 0:
            beam = slice(ray, ray + BEAM_RAYS)
            clear = clear_until(children, origins[beam], directions[beam], beam_room)
        line, state = begin(origins, directions, ray, max(starts[ray], clear), ends[ray])
        basis = _view_basis(directions, ray)
        colour, light, done, found = lanes((0,)), f32(1), 0, 0
        while light >= f32(LEAST_LIGHT):
            if done == found:
                state, found = advance(children, corners, cells, line, state, room, done)
                if done == found:
                    break
            u, v, w, _t = _within(crossings, done, directions, ray)
            value = _interpolate(_corners(corners, cells, leaves[done]), u, v, w)[0]
            depth, shade, _slope = _shade(value, basis, crossings[done, 4])
            after = light * _exp(-depth)
            colour += shade * (light - after)
            light = after
            done += 1
            alphas[done] = f32(1) - light
        _put_rgb(seen, ray, colour)
        seen[ray, 3], seen[ray, 4] = alphas[done], 0
        half = alphas[done] / 2
        for at in range(done):
            if alphas[at + 1] > half:
                part = (half - alphas[at]) / (alphas[at + 1] - alphas[at])
                seen[ray, 4] = crossings[at, 3] + crossings[at, 4] * part
                break


@_inline
def _scatter(cells: Floats, cell: int, touched: NDArray[np.uint8], gradient: Any) -> None:
    store(cells, cell, 1, load(cells, cell, 1) + gradient)
    touched[np.uint64(cell)] = 1


@_inline
def _roughness_gradient(c: Any, weights: Any) -> Any:
    mean = ((c[0] + c[1]) + (c[2] + c[3]) + ((c[4] + c[5]) + (c[6] + c[7]))) * 0.125
    d0, d1, d2, d3 = c[0] - mean, c[1] - mean, c[2] - mean, c[3] - mean
    d4, d5, d6, d7 = c[4] - mean, c[5] - mean, c[6] - mean, c[7] - mean
    squares = d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3 + (d4 * d4 + d5 * d5 + d6 * d6 + d7 * d7)
    k = weights / root(squares + 0.01)
    return d0 * k, d1 * k, d2 * k, d3 * k, d4 * k, d5 * k, d6 * k, d7 * k


@_kernel
def learn(
    children: Ints,
    corners: Ints,
    cells: Floats,
    touched: NDArray[np.uint8],
    tally: Floats,
    penalties: Penalties,
    origins: Floats,
    directions: Floats,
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
    room = scratch()
    _, leaves, crossings = room
    notes = np.empty((MAX_CROSSINGS, 24), np.float32)
    distance, distortion = f32(penalties.distance), f32(penalties.distortion)
    stray_colour, shine = f32(penalties.stray_colour), f32(2 * penalties.shine)
    tint, gloss = penalties.rough_colour, penalties.rough_shine
    rough = lanes((penalties.rough_density, tint, tint, tint, gloss, gloss, gloss, gloss))
    for ray in range(len(origins)):
        line, state = begin(origins, directions, ray, 0.0, np.inf)
        basis = _view_basis(directions, ray)
        colour, light, moment, done, found = lanes((0,)), f32(1), f32(0), 0, 0
        while light >= f32(LEAST_LIGHT):
            if done == found:
                state, found = advance(children, corners, cells, line, state, room, done)
                if done == found:
                    break
            prefetch(tally, leaves[done], 0)
            u, v, w, t = _within(crossings, done, directions, ray)
            value = _interpolate(_corners(corners, cells, leaves[done]), u, v, w)[0]
            depth, shade, slope = _shade(value, basis, crossings[done, 4])
            after = light * _exp(-depth)
            weight, inverse = light - after, f32(1) / (t + distance)
            width = crossings[done, 4] * distance * inverse * inverse
            colour += shade * weight
            moment += weight * t * inverse
            light = after
            store(notes, done, _COLOUR, shade)
            store(notes, done, _SLOPE, slope)
            store(notes, done, _SCALARS, lanes((depth, weight, after, t * inverse, width)))
            done += 1

        wanted, backdrop = _rgb(photographed, ray), _rgb(backdrops, ray)
        colour += backdrop * light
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
        for crossing in range(done - 1, -1, -1):
            shade, noted = load(notes, crossing, _COLOUR), load(notes, crossing, _SCALARS)
            depth, weight, after = lane(noted, 0), lane(noted, 1), lane(noted, 2)
            place, width = lane(noted, 3), lane(noted, 4)
            apart = place * (alpha - f32(2) * weight_behind) - moment + f32(2) * moment_behind
            by_weight = total(pull * (shade - backdrop))
            by_weight += distortion * f32(2) * (apart + weight * width * f32(1 / 3))
            by_weight += unsketched * min(abs(place - sketch) - f32(SKETCH_REACH), f32(0))
            by_depth = by_weight * after - behind
            behind += by_weight * weight
            weight_behind += weight
            moment_behind += weight * place

            leaf, values = np.uint64(leaves[crossing]), _corners(corners, cells, leaves[crossing])
            u, v, w, t = _within(crossings, crossing, directions, ray)
            value, along_x, along_y, along_z = _interpolate(values, u, v, w)
            by_shade = (
                (pull + (shade - wanted) * stray_colour) * load(notes, crossing, _SLOPE) * weight
            )
            by_log = by_depth * depth * (lane(value, 0) < f32(MAX_LOG_DENSITY))
            gradient = by_shade + basis * total(by_shade) + lanes((by_log,))
            gradient += value * lanes((0, 0, 0, 0, 1, 1, 1, 1)) * (shine * weight)
            if weight > f32(POSE_LIGHT):
                slopes = total(gradient * along_x), total(gradient * along_y)
                by_place = lanes((0, *slopes, total(gradient * along_z)))
                shift += by_place * crossings[crossing, 5]
                turn += by_place * (crossings[crossing, 5] * t)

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
                tally[leaf, FOOTPRINT] += weight * crossings[crossing, 3] * spreads[ray]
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
