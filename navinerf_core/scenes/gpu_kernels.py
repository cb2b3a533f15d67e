"""CUDA kernels with the functions of `plain`, which documents them. Each ray is a thread.

A thread has no room for its samples, so it walks its ray twice. What lies behind a sample is then
the total of the first walk, less what the second has passed.
"""

import math
from collections.abc import Callable
from typing import Any

from numba import cuda, float32
from torch import Tensor

from ..devices import idle
from ..fields import Rays
from ..gpu import inline, kernel, launch, routine
from ..vectors import f32
from .gpu_traversal import advance, begin
from .voxels import (
    CHANNELS,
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
    Batch,
    Grid,
    LearningGrid,
    Lesson,
    Penalties,
)


def trace(grid: Grid, rays: Rays) -> Tensor:
    seen = rays.origins.new_empty(len(rays.origins), 5)
    launch(trace_kernel, len(seen), grid.links, grid.corners, grid.cells, *rays, seen)
    return seen


def learn(
    grid: LearningGrid, batch: Batch, penalties: Penalties, meanwhile: Callable[[], object] = idle
) -> Lesson:
    lesson = Lesson(*batch.origins.new_zeros(len(Lesson._fields), len(batch.origins), 3))
    field = (grid.links, grid.corners, grid.cells, grid.touched, grid.tally)
    launch(learn_kernel, len(batch.origins), *field, tuple(map(f32, penalties)), *batch, *lesson)
    meanwhile()
    return lesson


def descend(grid: LearningGrid, rates: Tensor, memory: float, floor: float) -> None:
    state = (grid.cells, grid.power, grid.touched)
    launch(descend_kernel, len(grid.cells), *state, tuple(rates.numpy()), f32(memory), f32(floor))


@inline
def _shares(corner: Any, crossing: Any) -> Any:
    """A corner's share of a sample along each axis."""
    u, v, w = crossing[:3]
    one = f32(1)
    return u if corner & 4 else one - u, v if corner & 2 else one - v, w if corner & 1 else one - w


@inline
def _basis(direction: Any) -> Any:
    x, y, z = direction[0], direction[1], direction[2]
    return x, y, z, z * z - f32(1 / 3)


@routine
def _sample(corners: Any, cells: Any, leaf: Any, crossing: Any, basis: Any, value: Any) -> Any:
    """Optical depth. `value` gets the cell there, then its colour, then that colour's slope."""
    for channel in range(CHANNELS):
        value[channel] = f32(0)
    for corner in range(8):
        a, b, c = _shares(corner, crossing)
        for channel in range(CHANNELS):
            value[channel] += a * b * c * cells[corners[leaf, corner], channel]
    shine = value[4] * basis[0] + value[5] * basis[1] + value[6] * basis[2] + value[7] * basis[3]
    for channel in range(3):
        x = value[1 + channel] + shine
        inverse = f32(1) / f32(math.sqrt(x * x + f32(1)))
        value[8 + channel] = f32(0.5) + f32(COLOUR_REACH) * x * inverse
        value[11 + channel] = f32(COLOUR_REACH) * inverse * inverse * inverse
    return f32(math.exp(min(value[0], f32(MAX_LOG_DENSITY)))) * crossing[4]


@kernel
def trace_kernel(
    links: Any,
    corners: Any,
    cells: Any,
    origins: Any,
    directions: Any,
    starts: Any,
    ends: Any,
    seen: Any,
) -> None:
    ray = cuda.grid(1)
    if ray >= len(origins):
        return
    value = cuda.local.array(14, float32)
    line, first = begin(origins[ray], directions[ray], starts[ray], ends[ray])
    basis = _basis(directions[ray])
    red = green = blue = alpha = place = f32(0)
    for again in range(2):  # the second walk ends where half of the light has been met
        state, light = first, f32(1)
        for _ in range(MAX_CROSSINGS):
            state, leaf, crossing = advance(links, line, state)
            if leaf < 0 or light < f32(LEAST_LIGHT):
                break
            weight = -light * f32(
                math.expm1(-_sample(corners, cells, leaf, crossing, basis, value))
            )
            light -= weight
            if not again:
                red, green = red + weight * value[8], green + weight * value[9]
                blue, alpha = blue + weight * value[10], f32(1) - light
            elif f32(1) - light > f32(0.5) * alpha:
                beyond = (f32(1) - light - f32(0.5) * alpha) / weight
                place = crossing[3] + crossing[4] * (f32(1) - beyond)
                break
    seen[ray, 0], seen[ray, 1], seen[ray, 2] = red, green, blue
    seen[ray, 3], seen[ray, 4] = alpha, place


@routine
def _scatter(
    corners: Any,
    cells: Any,
    touched: Any,
    leaf: Any,
    crossing: Any,
    gradient: Any,
    weight: Any,
    penalties: Any,
) -> Any:
    """Add a sample's gradient, and that of its roughness. Returns the slope along each axis."""
    x = y = z = f32(0)
    for channel in range(CHANNELS):
        mean = squares = f32(0)
        for corner in range(8):
            mean += f32(0.125) * cells[corners[leaf, corner], channel]
        for corner in range(8):
            apart = cells[corners[leaf, corner], channel] - mean
            squares += apart * apart
        rough = penalties[4] if channel == 0 else penalties[5] if channel < 4 else penalties[6]
        rough *= weight / f32(math.sqrt(squares + f32(0.01)))
        for corner in range(8):
            cell, (a, b, c) = corners[leaf, corner], _shares(corner, crossing)
            apart = cells[cell, channel] - mean
            step = gradient[channel] * a * b * c + rough * apart
            cuda.atomic.add(cells, (cell, CHANNELS + channel), step)
            slope = gradient[channel] * apart
            x += (slope if corner & 4 else -slope) * b * c
            y += (slope if corner & 2 else -slope) * a * c
            z += (slope if corner & 1 else -slope) * a * b
            touched[cell] = 1
    return x, y, z


@inline
def _depth_terms(crossing: Any, penalties: Any, sketched: Any) -> Any:
    """A sample's distance, its measured depth and width, and the price of light from there."""
    t, distance = crossing[3] + f32(0.5) * crossing[4], penalties[0]
    inverse, price = f32(1) / (t + distance), f32(0)
    if sketched > f32(0):
        astray = abs(t * inverse - sketched / (sketched + distance))
        price = penalties[2] * min(astray - f32(SKETCH_REACH), f32(0))
    return t, t * inverse, crossing[4] * distance * inverse * inverse, price


@kernel
def learn_kernel(
    links: Any,
    corners: Any,
    cells: Any,
    touched: Any,
    tally: Any,
    penalties: Any,
    origins: Any,
    directions: Any,
    photographed: Any,
    backdrops: Any,
    spreads: Any,
    sketched: Any,
    colours: Any,
    by_origin: Any,
    by_direction: Any,
    by_colour: Any,
) -> None:
    ray = cuda.grid(1)
    if ray >= len(origins):
        return
    value = cuda.local.array(14, float32)
    gradient = cuda.local.array(CHANNELS, float32)
    line, first = begin(origins[ray], directions[ray], f32(0), f32(math.inf))
    basis, two = _basis(directions[ray]), f32(2)
    distortion, stray, shine = two * penalties[1], penalties[3], two * penalties[7]

    # `behind` is the sum, over the samples to come, of weight times the loss's slope in it.
    state, light, moment, behind, count = first, f32(1), f32(0), f32(0), 0
    while count < MAX_CROSSINGS and light >= f32(LEAST_LIGHT):
        state, leaf, crossing = advance(links, line, state)
        if leaf < 0:
            break
        weight = -light * f32(math.expm1(-_sample(corners, cells, leaf, crossing, basis, value)))
        _, place, width, price = _depth_terms(crossing, penalties, sketched[ray])
        apart = two * (place * (f32(1) - light) - moment) + weight * width * f32(1 / 3)
        behind += weight * (distortion * apart + price)
        light, moment, count = light - weight, moment + weight * place, count + 1
        for channel in range(3):
            colours[ray, channel] += weight * value[8 + channel]
    alpha, error = f32(1) - light, f32(0)
    for channel in range(3):
        colours[ray, channel] += light * backdrops[ray, channel]
        miss = colours[ray, channel] - photographed[ray, channel]
        pull = miss / f32(math.sqrt(miss * miss * f32(ROBUST_FROM**-2) + f32(1)))
        behind += pull * (colours[ray, channel] - backdrops[ray, channel])
        by_colour[ray, channel], error = -pull, error + miss * miss

    state, light, passed = first, f32(1), f32(0)
    for _ in range(count):
        state, leaf, crossing = advance(links, line, state)
        depth = _sample(corners, cells, leaf, crossing, basis, value)
        weight = -light * f32(math.expm1(-depth))
        t, place, width, price = _depth_terms(crossing, penalties, sketched[ray])
        apart = place * (two * (f32(1) - light) - alpha) + moment - two * passed
        by_weight, by_shine = distortion * (apart + weight * width * f32(1 / 3)) + price, f32(0)
        for channel in range(3):
            pull, shade = -by_colour[ray, channel], value[8 + channel]
            by_weight += pull * (shade - backdrops[ray, channel])
            pull += stray * (shade - photographed[ray, channel])
            gradient[1 + channel] = pull * value[11 + channel] * weight
            by_shine += gradient[1 + channel]
        light, passed, count = light - weight, passed + weight * place, count - 1
        # Nothing is behind the last sample, whose great depth would magnify any rounding.
        behind = behind - by_weight * weight if count else f32(0)
        free = value[0] < f32(MAX_LOG_DENSITY)
        gradient[0] = (by_weight * light - behind) * depth if free else f32(0)
        for part in range(4):
            gradient[4 + part] = basis[part] * by_shine + value[4 + part] * shine * weight
        slopes = _scatter(corners, cells, touched, leaf, crossing, gradient, weight, penalties)
        for axis in range(3 if weight > f32(POSE_LIGHT) else 0):
            by_origin[ray, axis] += slopes[axis] * crossing[5]
            by_direction[ray, axis] += slopes[axis] * crossing[5] * t
        if weight > f32(TALLY_LIGHT):
            cuda.atomic.max(tally, (leaf, PEAK), weight)
            cuda.atomic.add(tally, (leaf, LIGHT), weight)
            cuda.atomic.add(tally, (leaf, ERROR), weight * f32(math.sqrt(error)))
            cuda.atomic.add(tally, (leaf, FOOTPRINT), weight * crossing[3] * spreads[ray])


@kernel
def descend_kernel(
    cells: Any, power: Any, touched: Any, rates: Any, memory: Any, floor: Any
) -> None:
    cell = cuda.grid(1)
    if cell < len(cells) and touched[cell]:
        touched[cell] = 0
        for channel in range(CHANNELS):
            gradient = cells[cell, CHANNELS + channel]
            square = power[cell, channel] * memory + gradient * gradient * (f32(1) - memory)
            power[cell, channel], cells[cell, CHANNELS + channel] = square, f32(0)
            cells[cell, channel] -= gradient * rates[channel] / (f32(math.sqrt(square)) + floor)
