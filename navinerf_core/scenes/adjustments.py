"""Small corrections to each photo's pose and exposure, learned beside the field.

Together they can neither move, turn, scale nor tint the scene: it stays in its data's frame.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..cameras import Camera
from .pixels import Drawn
from .voxels import Lesson

_TURN, _SHIFT, _GAIN = slice(0, 3), slice(3, 6), slice(6, 9)
_POSE_RATE = 1e-4  # radians, or distances to the subject
_GAIN_RATE = 1e-3
_STEPS_GATHERED = 4
_PATCHES = 10
_LOCAL_UNTIL = 0.7
_LOCAL_END = 0.0
_LOCAL_DECAY = 0.1


class Adjustments:
    def __init__(self, positions: Tensor, distance: float) -> None:
        """For cameras at `positions` [photos, 3], about `distance` from the subject."""
        self.values = torch.zeros(len(positions), 9)
        self.values.grad = torch.zeros_like(self.values)
        self.optimiser = torch.optim.Adam([self.values], 1.0, (0.8, 0.99), 1e-12)
        self._positions, self._distance, self._gathered = positions, distance, 0
        self._rates = torch.tensor([_POSE_RATE] * 6 + [_GAIN_RATE] * 3)
        self.shading = torch.zeros(len(positions) * _PATCHES**2)
        self._sums = torch.zeros(len(self.shading), 2)
        self._amount = 1.0
        self._gauge = _gauge((positions - positions.mean(0)) / distance)

    def _local(self, photo, places):
        at = places * (_PATCHES - 1)
        low = at.long()
        u, v = (at - low).T
        first = (photo * _PATCHES + low[:, 1]) * _PATCHES + low[:, 0]
        index = first[:, None] + torch.tensor([0, 1, _PATCHES, _PATCHES + 1])
        shares = torch.stack([(1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v], 1)
        self._patch = index, shares
        return (self.shading.take(index) * shares).sum(1, keepdim=True) * self._amount

    def apply(self, drawn: Drawn) -> tuple[Tensor, Tensor, Tensor]:
        """The rays' origins, directions and colours."""
        photo, directions, colours, _, alphas, places = drawn
        own = (self.values * self._rates).index_select(0, photo)
        origins = self._positions.index_select(0, photo) + own[:, _SHIFT] * self._distance
        turned = directions + torch.linalg.cross(own[:, _TURN], directions)
        return (
            origins,
            turned,
            colours * (1 + (own[:, _GAIN] + self._local(photo, places)) * (alphas == 1)),
        )

    def learn(self, drawn: Drawn, lesson: Lesson, rate: float, done: float) -> None:
        photo, directions, _, _, alphas, places = drawn
        colours, by_origin, by_direction, by_colour = (each.cpu() for each in lesson)
        # The rendered colour stands in for the photo's, or dimming a photo would always pay.
        by_gain = by_colour * colours * (alphas == 1)
        gradient = torch.cat([torch.linalg.cross(directions, by_direction), by_origin, by_gain], 1)
        assert self.values.grad is not None
        self.values.grad.index_add_(0, photo, gradient)
        index, shares = self._patch
        self._sums.index_add_(
            0,
            index.flatten(),
            (
                shares[..., None]
                * torch.stack(
                    [by_gain.sum(1), (colours * colours).sum(1) * (alphas[:, 0] == 1)], 1
                )[:, None]
            ).flatten(0, 1),
        )
        self._amount = min(1, max(_LOCAL_END, (_LOCAL_UNTIL - done) / 0.3))
        self._gathered += 1
        if self._gathered % 8 == 0:
            pull, mass = self._sums.T
            self.shading -= 0.3 * (pull + _LOCAL_DECAY * mass * self.shading) / (mass + 3)
            self.shading -= self.shading.mean()
            self._sums.zero_()
        if self._gathered % _STEPS_GATHERED == 0:
            self.optimiser.param_groups[0]["lr"] = rate
            self.optimiser.step()
            self.optimiser.zero_grad(set_to_none=False)
            flat = self.values.view(-1)
            flat -= self._gauge @ (flat @ self._gauge)

    def corrected(self, cameras: list[Camera], unit: float) -> list[Camera]:
        """`cameras` in a world where the positions' unit is `unit` long."""
        corrected = []
        for camera, own in zip(cameras, (self.values * self._rates).numpy(), strict=True):
            pose = camera.world_from_camera.copy()
            pose[:3, :3] = (
                Rotation.from_rotvec(own[_TURN].astype(np.float64)).as_matrix() @ pose[:3, :3]
            )
            pose[:3, 3] += own[_SHIFT] * self._distance * unit
            corrected.append(replace(camera, world_from_camera=pose))
        return corrected


def _gauge(positions: Tensor) -> Tensor:
    """An orthonormal basis of the changes that the scene could follow, so that no photo tells."""
    modes = torch.zeros(10, len(positions), 9)
    for axis, unit in enumerate(torch.eye(3)):
        modes[axis, :, _TURN] = unit
        modes[axis, :, _SHIFT] = torch.linalg.cross(unit[None], positions)
        modes[3 + axis, :, _SHIFT] = unit
        modes[6 + axis, :, _GAIN] = unit
    modes[9, :, _SHIFT] = positions
    return torch.linalg.qr(modes.flatten(1).T).Q
