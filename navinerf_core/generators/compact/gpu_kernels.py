"""The synthesis network and `marching` as CUDA kernels. Each ray or point is a thread.

The planes are read in half precision, in which model files store all but the smallest. Sums are in
single precision, as distances must be right to a ten-thousandth of the model.
"""

import math
from typing import Any

import torch
from numba import cuda, float32
from torch import Tensor
from torch.nn.functional import pad

from ...fields import Rays, Seen
from ...gpu import inline, kernel, launch, routine
from ...vectors import f32
from .marching import (
    FIRST_SLOPE,
    LEAST_ALPHA,
    LEAST_SLOPE,
    LONGEST_GUESS,
    MAX_STEPS,
    OVERSHOOT,
    RELAXED,
    SOFTNESS,
    STEEPEST_RISE,
    TOO_DEEP,
)
from .network import OUTPUT_SCALE, WARP_OUTPUTS, Synthesis, Weights
from .plane_kernels import CHANNELS

WIDEST = 128  # values that a thread has room for

_LOG_PEAK = -math.log(SOFTNESS)


class GpuSynthesis:
    def __init__(self, net: Synthesis, weights: Weights) -> None:
        planes = (net.warp_planes, net.shape_planes, net.detail_planes)
        device, at, layers, numbers = net.half_size.device, 0, [], []
        for matrix, bias in weights:  # each output tile has its bias, and then its weights
            rows = pad(torch.cat([bias[0], matrix[0]]), (0, -matrix.shape[2] % 8))
            numbers.append(rows.unflatten(1, (-1, 8)).transpose(0, 1).reshape(-1, 8))
            layers.append((at, matrix.shape[1], rows.shape[1] // 8))
            at += len(numbers[-1])
        self.model = (
            *(each.table.half() for each in planes),
            *(torch.from_numpy(each.layout).int().to(device) for each in planes),
            torch.cat(numbers),
            torch.tensor(layers, dtype=torch.int32).to(device),
            (net.shape_layers.start, net.colour_layers.start, len(layers)),
            tuple(map(f32, net.architecture.half_size)),
        )

    @staticmethod
    def fits(weights: Weights) -> bool:
        return all(max(matrix.shape[1:]) <= WIDEST for matrix, _ in weights)

    def distance(self, points: Tensor) -> Tensor:
        return self._run(points, 1)[:, 0]

    def colour(self, points: Tensor) -> Tensor:
        return self._run(points, 3)

    def trace(self, rays: Rays) -> Seen:
        """In unit space."""
        seen = rays.start.new_zeros(*rays.start.shape, 5)
        flat = (part.flatten(0, 1) for part in (*rays, seen))
        launch(trace_kernel, rays.start.numel(), *flat, self.model)
        return Seen(seen[..., :3], seen[..., 3], seen[..., 4])

    def _run(self, points: Tensor, outputs: int) -> Tensor:
        result = points.new_empty(len(points), outputs)
        launch(evaluate_kernel, len(points), points, result, self.model)
        return result


@inline
def _locate(coordinate: Any, size: Any) -> Any:
    inside = min(coordinate, f32(1)) if coordinate > f32(-1) else f32(-1)  # so NaN is no index
    position = (inside + f32(1)) * f32(0.5) * f32(size - 1)
    cell = min(int(position), size - 2)
    return cell, position - f32(cell)


@routine
def _look_up(table: Any, layout: Any, place: Any, values: Any, at: Any) -> Any:
    """Writes from `at` on, and returns where it ended."""
    for plane in range(len(layout)):
        columns = layout[plane, 3]
        column, u = _locate(place[layout[plane, 1]], columns)
        row, v = _locate(place[layout[plane, 2]], layout[plane, 4])
        cell = layout[plane, 0] + row * columns + column
        for channel in range(CHANNELS):
            a, b = f32(table[cell, channel]), f32(table[cell + 1, channel])
            c, d = f32(table[cell + columns, channel]), f32(table[cell + columns + 1, channel])
            upper, lower = a + u * (b - a), c + u * (d - c)
            values[at + plane * CHANNELS + channel] = upper + v * (lower - upper)
    return at + len(layout) * CHANNELS


@routine
def _network(numbers: Any, layers: Any, first: Any, end: Any, room: Any) -> Any:
    """From row 0 of `room`. Returns the row that has the result."""
    source, sums = 0, cuda.local.array(8, float32)
    for layer in range(first, end):
        at, inputs = layers[layer, 0], layers[layer, 1]
        floor = f32(0) if layer < end - 1 else f32(-math.inf)
        for tile in range(layers[layer, 2]):
            row = at + tile * (inputs + 1)
            for output in range(8):
                sums[output] = numbers[row, output]
            for index in range(inputs):
                value = room[source, index]
                for output in range(8):
                    sums[output] += value * numbers[row + 1 + index, output]
            for output in range(8):
                room[1 - source, 8 * tile + output] = max(sums[output], floor)
        source = 1 - source
    return source


@routine
def _evaluate(point: Any, coloured: Any, model: Any, room: Any) -> Any:
    """The colour if `coloured`; or else the distance, as the first of three."""
    warps, shapes, details, warp_layout, shape_layout, detail_layout = model[:6]
    numbers, layers, ends, half = model[6:]
    place = point[0] / half[0], point[1] / half[1], point[2] / half[2]
    _look_up(warps, warp_layout, place, room[0], 0)
    warp, scale = room[_network(numbers, layers, 0, ends[0], room)], f32(OUTPUT_SCALE)
    x, y, z = point[0] + scale * warp[0], point[1] + scale * warp[1], point[2] + scale * warp[2]
    place, taken = (x / half[0], y / half[1], z / half[2]), len(shape_layout) * CHANNELS
    for output in range(WARP_OUTPUTS):
        room[0, taken + output] = warp[output]
    _look_up(shapes, shape_layout, place, room[0], 0)
    if not coloured:
        return scale * room[_network(numbers, layers, ends[0], ends[1], room), 0], f32(0), f32(0)
    _look_up(details, detail_layout, place, room[0], taken + WARP_OUTPUTS)
    rgb, grey = room[_network(numbers, layers, ends[1], ends[2], room)], f32(0.5)
    return grey + grey * rgb[0], grey + grey * rgb[1], grey + grey * rgb[2]


@kernel
def evaluate_kernel(points: Any, result: Any, model: Any) -> None:
    index, room = cuda.grid(1), cuda.local.array((2, WIDEST), float32)
    if index < len(points):
        point = points[index, 0], points[index, 1], points[index, 2]
        found = _evaluate(point, result.shape[1] == 3, model, room)
        for output in range(result.shape[1]):
            result[index, output] = found[output]


@inline
def _next_step(distance: Any, slope: Any) -> Any:
    clear = max(distance, f32(0))
    known = clear * max(f32(1), f32(RELAXED) / (f32(1) + max(slope, f32(STEEPEST_RISE))))
    return min((clear + f32(OVERSHOOT)) / max(slope, f32(LEAST_SLOPE)), known + f32(LONGEST_GUESS))


@routine
def _segment(before: Any, after: Any, length: Any) -> Any:
    """`fields.segment`, for the distances at the two ends."""
    if min(before, after) > f32(30 * SOFTNESS):
        return f32(0), f32(0)
    start = min(f32(_LOG_PEAK) - before / f32(SOFTNESS), f32(40))
    end = f32(_LOG_PEAK) - after / f32(SOFTNESS)
    rise = end - start if abs(end - start) >= f32(1e-3) else f32(1e-3)
    peak = f32(math.exp(min(max(start, end), f32(60))))
    opacity = -f32(math.expm1(length * peak * f32(math.expm1(-abs(rise))) / abs(rise)))
    half = -f32(math.log1p(f32(-0.5) * opacity))
    reached = f32(math.exp(max(start, f32(-60)))) + rise * half / length
    if reached <= f32(0):
        return opacity, f32(0.5)
    return opacity, min(max((f32(math.log(reached)) - start) / rise, f32(0)), f32(1))


@inline
def _along(origin: Any, direction: Any, t: Any) -> Any:
    return origin[0] + t * direction[0], origin[1] + t * direction[1], origin[2] + t * direction[2]


@kernel
def trace_kernel(
    origins: Any, directions: Any, starts: Any, ends: Any, seen: Any, model: Any
) -> None:
    ray, room = cuda.grid(1), cuda.local.array((2, WIDEST), float32)
    if ray >= len(origins) or not starts[ray] < ends[ray]:
        return
    origin, direction, t, end = origins[ray], directions[ray], starts[ray], ends[ray]
    distance = _evaluate(_along(origin, direction, t), False, model, room)[0]
    step = _next_step(distance, f32(FIRST_SLOPE))
    alpha = heaviest = place = f32(0)
    for _ in range(MAX_STEPS):
        step = min(step, end - t)
        ahead = _evaluate(_along(origin, direction, t + step), False, model, room)[0]
        slope = (distance - ahead) / step
        deep = ahead < f32(TOO_DEEP) and distance > f32(0) and step > f32(4 * OVERSHOOT)
        covered = max(distance, f32(0)) + max(ahead, f32(0)) + f32(1.5 * LONGEST_GUESS)
        if not deep and step <= covered:
            opacity, fraction = _segment(distance, ahead, step)
            weight = opacity * (f32(1) - alpha)
            if weight > heaviest:
                heaviest, place = weight, t + fraction * step
            alpha, t, distance = alpha + weight, t + step, ahead
        step = _next_step(distance, slope)
        if alpha >= f32(1 - LEAST_ALPHA) or t >= end - f32(1e-6):
            break
    seen[ray, 3], seen[ray, 4] = alpha, place
    if alpha > f32(LEAST_ALPHA):
        colour = _evaluate(_along(origin, direction, place), True, model, room)
        for channel in range(3):
            seen[ray, channel] = min(max(colour[channel], f32(0)), f32(1))
