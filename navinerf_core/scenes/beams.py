"""Takes neighbouring rays through the octree's empty space together, as one widening beam."""

import math
from typing import Any

import numpy as np
from numba import njit

from .octree import MAX_DEPTH, Floats
from .traversal import OPTIONS, Ints

BEAM_RAYS = 16

_FINEST = 1.5  # a branch counts as matter once it is narrower than this many radii of the beam


@njit(inline="always")
def beam_scratch() -> tuple[Ints, Any, Any]:
    """The branches that wait; each one's corner, side and entry; and a beam's own numbers."""
    return np.empty(8 * MAX_DEPTH, np.int32), np.empty((8 * MAX_DEPTH, 5)), np.empty((3, 6))


@njit(inline="always")
def _range(vectors: Floats, axis: int) -> tuple[float, float]:
    """Of those that are numbers."""
    low, high = np.inf, -np.inf
    for row in range(len(vectors)):
        value = np.float64(vectors[row, axis])
        low, high = value if value < low else low, value if value > high else high
    return low, high


@njit(_nrt=False, **OPTIONS)
def clear_until(children: Ints, origins: Floats, directions: Floats, room: Any) -> float:
    """A distance before which none of these rays meets a leaf: infinite if none ever does."""
    branches, boxes, axes = room
    radius = spread = 0.0
    for axis in range(3):  # each has the middle ray's origin and inverse direction, and 4 spans
        (low, high), (least, most) = _range(origins, axis), _range(directions, axis)
        radius, spread = max(radius, (high - low) / 2), max(spread, (most - least) / 2)
        way = (least + most) / 2
        axes[axis, 0] = (low + high) / 2
        axes[axis, 1] = math.copysign(1 / max(abs(way), 1e-12), way)
    if not (spread < 0.05 and radius < 1):
        return 0.0
    mirror = 4 * (axes[0, 1] < 0) + 2 * (axes[1, 1] < 0) + (axes[2, 1] < 0)
    nearest, waiting = np.inf, 1
    branches[0], boxes[0, 3] = 0, 1
    boxes[0, 0] = boxes[0, 1] = boxes[0, 2] = boxes[0, 4] = 0
    while waiting:
        waiting -= 1
        if boxes[waiting, 4] >= nearest:
            continue
        branch, half = branches[waiting], boxes[waiting, 3] / 2
        corner = (boxes[waiting, 0], boxes[waiting, 1], boxes[waiting, 2])
        x, y, z = corner[0] - axes[0, 0], corner[1] - axes[1, 0], corner[2] - axes[2, 0]
        far = math.sqrt((x + half) ** 2 + (y + half) ** 2 + (z + half) ** 2) + 1.74 * (
            half + radius
        )
        width = radius + spread * far + 1e-7
        for axis, low in enumerate((x, y, z)):
            for upper in range(2):
                a = (low + upper * half - width) * axes[axis, 1]
                b = (low + upper * half + half + width) * axes[axis, 1]
                axes[axis, 2 + upper], axes[axis, 4 + upper] = min(a, b), max(a, b)
        for order in range(7, -1, -1):  # the nearest is put on top
            octant = order ^ mirror
            i, j, k = octant >> 2, octant >> 1 & 1, octant & 1
            child = children[np.uint64(branch), np.uint64(octant)]
            enter = max(axes[0, 2 + i], axes[1, 2 + j], axes[2, 2 + k], 0.0)
            leave = min(axes[0, 4 + i], axes[1, 4 + j], axes[2, 4 + k], nearest)
            if (child != 0) & (enter < leave):
                if child < 0 or half < _FINEST * width:
                    nearest = enter
                else:
                    branches[waiting], boxes[waiting, 3], boxes[waiting, 4] = child, half, enter
                    for axis, upper in enumerate((i, j, k)):
                        boxes[waiting, axis] = corner[axis] + upper * half
                    waiting += 1
    return nearest
