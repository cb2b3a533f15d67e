"""Takes neighbouring rays through the octree's empty space together, as one widening beam."""

import math
from typing import Any

import numpy as np
from numba import njit

from .octree import MAX_DEPTH, Floats
from .traversal import OPTIONS, Ints

BEAM_RAYS = 16

_FINEST = 1.5  # a branch counts as matter once it is narrower than this many radii of the beam
_WIDEST = 0.05  # radians; rays that spread more are no beam
_SIDE, _MET = 3, 4  # columns of a box, after its lowest corner
# Columns of an axis: the middle ray; and where it enters and leaves each widened half of a box.
_ORIGIN, _INVERSE, _ENTER, _LEAVE = 0, 1, 2, 4


@njit(inline="always")
def beam_scratch() -> tuple[Ints, Any, Any]:
    """The branches that wait, their boxes, and the three axes."""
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
    for axis in range(3):
        (low, high), (least, most) = _range(origins, axis), _range(directions, axis)
        radius, spread = max(radius, (high - low) / 2), max(spread, (most - least) / 2)
        way = (least + most) / 2
        axes[axis, _ORIGIN] = (low + high) / 2
        axes[axis, _INVERSE] = math.copysign(1 / max(abs(way), 1e-12), way)
    if not (spread < _WIDEST and radius < 1):
        return 0.0
    mirror = 4 * (axes[0, _INVERSE] < 0) + 2 * (axes[1, _INVERSE] < 0) + (axes[2, _INVERSE] < 0)
    nearest, waiting = np.inf, 1
    branches[0], boxes[0, _SIDE] = 0, 1
    boxes[0, 0] = boxes[0, 1] = boxes[0, 2] = boxes[0, _MET] = 0
    while waiting:
        waiting -= 1
        if boxes[waiting, _MET] >= nearest:
            continue
        branch, half = branches[waiting], boxes[waiting, _SIDE] / 2
        corner = (boxes[waiting, 0], boxes[waiting, 1], boxes[waiting, 2])
        x, y, z = (
            corner[0] - axes[0, _ORIGIN],
            corner[1] - axes[1, _ORIGIN],
            corner[2] - axes[2, _ORIGIN],
        )
        away = math.sqrt((x + half) ** 2 + (y + half) ** 2 + (z + half) ** 2)
        width = radius + spread * (away + 1.74 * (half + radius)) + 1e-7  # at the box's far corner
        for axis, low in enumerate((x, y, z)):
            for upper in range(2):
                a = (low + upper * half - width) * axes[axis, _INVERSE]
                b = (low + upper * half + half + width) * axes[axis, _INVERSE]
                axes[axis, _ENTER + upper], axes[axis, _LEAVE + upper] = min(a, b), max(a, b)
        for order in range(7, -1, -1):  # the nearest is put on top
            octant = order ^ mirror
            i, j, k = octant >> 2, octant >> 1 & 1, octant & 1
            child = children[np.uint64(branch), np.uint64(octant)]
            enter = max(axes[0, _ENTER + i], axes[1, _ENTER + j], axes[2, _ENTER + k], 0.0)
            leave = min(axes[0, _LEAVE + i], axes[1, _LEAVE + j], axes[2, _LEAVE + k], nearest)
            if (child != 0) & (enter < leave):
                if child < 0 or half < _FINEST * width:
                    nearest = enter
                else:
                    branches[waiting] = child
                    boxes[waiting, _SIDE], boxes[waiting, _MET] = half, enter
                    for axis, upper in enumerate((i, j, k)):
                        boxes[waiting, axis] = corner[axis] + upper * half
                    waiting += 1
    return nearest
