"""Marches rays through a compact field on the CPU, as `marching` does, without leaving the kernel.

The rays of a few bundles advance together, so that the network always has many points at once.
"""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

from ...devices import across_cores
from ...fields import Rays, Seen
from .fused import FusedSynthesis, evaluate
from .marching import (
    CONE_ROOM,
    CONE_STEPS,
    CONE_TRUST,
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
from .plane_kernels import Floats

Indices = NDArray[np.int64]

_kernel = njit(cache=True, nogil=True, error_model="numpy")
_inline = njit(inline="always", error_model="numpy")

# The columns of a ray, after its origin and direction; and those of what it saw, after colour.
_T, _END, _SCALE = 6, 7, 8
_ALPHA, _PLACE = 3, 4
_RAYS_AT_ONCE = 512
_WIDE = 4  # bundles in the cones that go first


def trace(net: FusedSynthesis, rays: Rays, centre: Tensor, radius: float) -> Seen:
    bundles, size = rays.start.shape
    seen, kernel = torch.zeros(bundles, size, 5), partial(_trace, net.model, centre.numpy(), radius)
    across_cores(kernel, (*rays, seen), max(1, _RAYS_AT_ONCE // size))
    return Seen(seen[..., :3], seen[..., _ALPHA], seen[..., _PLACE])


@_kernel
def _trace(
    model: Any,
    centre: Floats,
    radius: float,
    origins: Floats,
    directions: Floats,
    starts: Floats,
    ends: Floats,
    result: Floats,
) -> None:
    size, rays, seen = (
        starts.shape[1],
        np.empty((starts.size, 9), np.float32),
        result.reshape(-1, 5),
    )
    for i in range(len(rays)):
        bundle, ray = divmod(i, size)
        x, y, z = directions[bundle, ray, 0], directions[bundle, ray, 1], directions[bundle, ray, 2]
        norm = math.sqrt(x * x + y * y + z * z)
        for axis in range(3):
            rays[i, axis] = (origins[bundle, ray, axis] - centre[axis]) / radius
            rays[i, 3 + axis] = directions[bundle, ray, axis] / norm
        rays[i, _SCALE] = scale = norm / radius
        rays[i, _T], rays[i, _END] = starts[bundle, ray] * scale, ends[bundle, ray] * scale
    for bundles in (_WIDE, 1):
        if size > 1:
            _clear(rays, bundles * size, model)
    _march(rays, np.flatnonzero(rays[:, _T] < rays[:, _END]), seen, model)
    met = np.flatnonzero(seen[:, _ALPHA] > LEAST_ALPHA)
    colours = _at(rays, met, seen[:, _PLACE].copy(), 3, model)
    for index in range(len(met)):
        for channel in range(3):
            seen[met[index], channel] = min(max(colours[index, channel], 0), 1)
    for i in range(len(rays)):
        seen[i, _PLACE] /= rays[i, _SCALE]


@_kernel
def _at(rays: Floats, chosen: Indices, t: Floats, outputs: int, model: Any) -> Floats:
    """The network's outputs on the `chosen` rays. `t` has a value for every ray."""
    points = np.empty((len(chosen), 3), np.float32)
    for index, i in enumerate(chosen):
        for axis in range(3):
            points[index, axis] = rays[i, axis] + t[i] * rays[i, 3 + axis]
    result = np.empty((len(chosen), outputs), np.float32)
    evaluate(points, result, model)
    return result


@_kernel
def _clear(rays: Floats, size: int, model: Any) -> None:
    """Move each `size` rays on to where a cone round them nears matter."""
    count = -(-len(rays) // size)
    cones, reach = np.zeros((count, 9), np.float32), np.zeros((count, 2), np.float32)
    cones[:, _T], cones[:, _END] = np.inf, -np.inf
    for cone in range(count):
        members, crossing = range(cone * size, min((cone + 1) * size, len(rays))), 0
        for i in members:
            if rays[i, _T] < rays[i, _END]:
                crossing += 1
                for column in range(6):
                    cones[cone, column] += rays[i, column]
                cones[cone, _T] = min(cones[cone, _T], rays[i, _T])
                cones[cone, _END] = max(cones[cone, _END], rays[i, _END])
        for column in range(6):
            cones[cone, column] /= max(crossing, 1)
        for i in members:
            for part in range(2 if rays[i, _T] < rays[i, _END] else 0):
                square = np.float32(0)
                for column in range(3 * part, 3 * part + 3):
                    square += (rays[i, column] - cones[cone, column]) ** 2
                reach[cone, part] = max(reach[cone, part], math.sqrt(square))
    t = cones[:, _T].copy()
    live = np.flatnonzero(t < cones[:, _END])
    for _ in range(CONE_STEPS):
        distances = _at(cones, live, t, 1, model)
        kept = 0
        for index in range(len(live)):
            cone = int(live[index])
            room = CONE_TRUST * distances[index, 0] - reach[cone, 0] - reach[cone, 1] * t[cone]
            t[cone] += max(room, 0)
            live[kept] = cone
            kept += room > max(CONE_ROOM, 0.3 * reach[cone, 0]) and t[cone] < cones[cone, _END]
        live = live[:kept]
        if not kept:
            break
    for i in range(len(rays)):
        rays[i, _T] = max(rays[i, _T], t[i // size])


@_inline
def _next_step(distance: float, slope: float) -> float:
    clear = max(distance, 0)
    known = clear * max(1, RELAXED / (1 + max(slope, STEEPEST_RISE)))
    return min((clear + OVERSHOOT) / max(slope, LEAST_SLOPE), known + LONGEST_GUESS)


@_inline
def _segment(before: float, after: float, length: float) -> tuple[float, float]:
    """`fields.segment`, for the distances at the two ends."""
    if min(before, after) > 30 * SOFTNESS:
        return 0.0, 0.0
    start = min(-math.log(SOFTNESS) - before / SOFTNESS, 40)
    end = -math.log(SOFTNESS) - after / SOFTNESS
    rise = end - start if abs(end - start) >= 1e-3 else 1e-3
    peak = math.exp(min(max(start, end), 60))
    opacity = -math.expm1(length * peak * math.expm1(-abs(rise)) / abs(rise))
    reached = math.exp(max(start, -60)) - rise * math.log1p(-opacity / 2) / length
    return opacity, min(max((math.log(reached) - start) / rise, 0), 1) if reached > 0 else 0.5


@_kernel
def _march(rays: Floats, live: Indices, seen: Floats, model: Any) -> None:
    t = rays[:, _T].copy()
    distance, step, ahead, heaviest = np.zeros((4, len(rays)), np.float32)
    found = _at(rays, live, t, 1, model)
    for index, i in enumerate(live):
        distance[i], step[i] = found[index, 0], _next_step(found[index, 0], FIRST_SLOPE)
    for _ in range(MAX_STEPS):
        for i in live:
            step[i] = min(step[i], rays[i, _END] - t[i])
            ahead[i] = t[i] + step[i]
        found = _at(rays, live, ahead, 1, model)
        kept = 0
        for index, i in enumerate(live):
            there = found[index, 0]
            slope = (distance[i] - there) / step[i]
            deep = there < TOO_DEEP and distance[i] > 0 and step[i] > 4 * OVERSHOOT
            if not deep and step[i] <= max(distance[i], 0) + max(there, 0) + 1.5 * LONGEST_GUESS:
                opacity, fraction = _segment(distance[i], there, step[i])
                weight = opacity * (1 - seen[i, _ALPHA])
                if weight > heaviest[i]:
                    heaviest[i], seen[i, _PLACE] = weight, t[i] + fraction * step[i]
                seen[i, _ALPHA] += weight
                t[i], distance[i] = ahead[i], there
            step[i] = _next_step(distance[i], slope)
            live[kept] = i
            kept += seen[i, _ALPHA] < 1 - LEAST_ALPHA and t[i] < rays[i, _END] - 1e-6
        live = live[:kept]
        if not kept:
            break
