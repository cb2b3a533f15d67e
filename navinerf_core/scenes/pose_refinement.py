"""Small corrections to each photo's pose, learned beside the field.

Together they can neither move, turn nor scale the scene: it stays in its data's frame.
"""

from dataclasses import replace

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..cameras import Camera
from .octree import Floats
from .pixels import Drawn
from .voxels import Lesson

_TURN, _SHIFT = slice(0, 3), slice(3, 6)
_RATE = 1e-4
_PULL = 0.7  # toward the given pose, so that noise alone moves no camera
_STEPS_GATHERED = 4


class PoseRefinement:
    def __init__(self, positions: Tensor, distance: float) -> None:
        """For cameras at `positions` [photos, 3], about `distance` from the subject."""
        self.values = torch.zeros(len(positions), 6)  # in radians, and in that distance
        self.values.grad = self._gradient = torch.zeros_like(self.values)
        self._optimiser = torch.optim.Adam([self.values], _RATE, (0.8, 0.99), 1e-12)
        self._positions, self._distance, self._gathered = positions, distance, 0
        self._gauge = _gauge((positions - positions.mean(0)) / distance)

    def rays(self, drawn: Drawn) -> tuple[Tensor, Tensor]:
        """Their origins and directions."""
        origins = self._positions + self.values[:, _SHIFT] * self._distance
        turned = _turned(self.values.numpy(), drawn.photo.numpy(), drawn.directions.numpy())
        return origins.index_select(0, drawn.photo), torch.from_numpy(turned)

    def learn(self, drawn: Drawn, lesson: Lesson, rate: float) -> None:
        parts = (
            self._gradient,
            drawn.photo,
            drawn.directions,
            lesson.by_direction,
            lesson.by_origin,
        )
        _gather(*(part.numpy() for part in parts))
        self._gathered += 1
        if self._gathered % _STEPS_GATHERED == 0:
            self._optimiser.param_groups[0]["lr"] = _RATE * rate
            self._optimiser.step()
            self._gradient.zero_()
            sizes = self.values.norm(dim=1, keepdim=True)
            self.values *= (1 - _PULL * _RATE * rate / (sizes + 1e-12)).clamp(min=0)
            flat = self.values.view(-1)
            flat -= self._gauge @ (flat @ self._gauge)

    def corrected(self, cameras: list[Camera], unit: float) -> list[Camera]:
        """`cameras` in a world where the positions' unit is `unit` long."""
        corrected = []
        for camera, own in zip(cameras, self.values.numpy().astype(np.float64), strict=True):
            pose = camera.world_from_camera.copy()
            pose[:3, :3] = Rotation.from_rotvec(own[_TURN]).as_matrix() @ pose[:3, :3]
            pose[:3, 3] += own[_SHIFT] * self._distance * unit
            corrected.append(replace(camera, world_from_camera=pose))
        return corrected


@njit(inline="always")
def _cross(a: Floats, i: int, b: Floats, j: int, axis: int) -> float:
    """One axis of the cross product of two rows."""
    second, third = (axis + 1) % 3, (axis + 2) % 3
    return float(a[i, second] * b[j, third] - a[i, third] * b[j, second])


@njit(cache=True, nogil=True)
def _turned(values: Floats, photos: NDArray[np.int64], directions: Floats) -> Floats:
    turned = directions.copy()
    for ray, photo in enumerate(photos):
        for axis in range(3):
            turned[ray, axis] += _cross(values, photo, directions, ray, axis)
    return turned


@njit(cache=True, nogil=True)
def _gather(
    gradient: Floats,
    photos: NDArray[np.int64],
    directions: Floats,
    by_turn: Floats,
    by_shift: Floats,
) -> None:
    for ray, photo in enumerate(photos):
        for axis in range(3):
            gradient[photo, axis] += _cross(directions, ray, by_turn, ray, axis)
            gradient[photo, 3 + axis] += by_shift[ray, axis]


def _gauge(positions: Tensor) -> Tensor:
    """An orthonormal basis of the changes that the scene could follow, so that no photo tells."""
    modes = torch.zeros(7, len(positions), 6)
    for axis, unit in enumerate(torch.eye(3)):
        modes[axis, :, _TURN] = unit
        modes[axis, :, _SHIFT] = torch.linalg.cross(unit[None], positions)
        modes[3 + axis, :, _SHIFT] = unit
    modes[6, :, _SHIFT] = positions
    return torch.linalg.qr(modes.flatten(1).T).Q
