"""Light that differs between photos: exposure, and broad shading such as a sheen or a shadow.

Unless it is taken out of the photos, the field grows floaters to explain it. A photo times
(1 + exposure + shading) is what the field should show. A new view borrows the shading of the photos
taken from nearly its direction, and what exposure their neighbours have in common.
"""

import math
from functools import partial

import numpy as np
import torch
from numba import njit
from torch import Tensor

from ..cameras import Camera
from ..devices import across_cores
from .octree import Floats
from .pixels import Drawn
from .voxels import Lesson

KNOTS = 28  # a photo's shading is this many values square, interpolated

_STEPS_GATHERED = 8
_DECAY = 0.05  # draws shading to 0, so that the field takes what all photos have in common
_NEAR, _FAR = math.radians(7), math.radians(35)  # a photo's say is a quarter, and is none
_DOUBTED = 0.4  # deeper shading is likely a passing shadow, and has half the say or less
_NEIGHBOURS = 0.35
_LEAST_GAIN, _MOST_GAIN = 0.25, 4.0


class Lighting:
    def __init__(self, photos: int) -> None:
        self.exposure, self.shading = torch.zeros(photos, 3), torch.zeros(photos, KNOTS, KNOTS, 3)
        self._sums = torch.zeros(photos, KNOTS, KNOTS, 6)  # the loss's slope and curvature
        self._gathered = 0

    def evened(self, drawn: Drawn) -> Tensor:
        """The rays' colours without their photos' own light."""
        knots, shares = _knots(drawn)
        around = self.shading.view(-1, 3).index_select(0, knots).view(4, -1, 3)
        gain = 1 + self.exposure.index_select(0, drawn.photo) + (around * shares).sum(0)
        return drawn.colours * gain.clamp(_LEAST_GAIN, _MOST_GAIN).where(drawn.alphas == 1, 1)

    def learn(self, drawn: Drawn, lesson: Lesson, rate: float) -> None:
        """Now and then, a damped Newton step for each value."""
        # The rendered colour stands in for the photo's, or dimming a photo would always pay.
        colours = lesson.colours.cpu() * (drawn.alphas == 1)
        terms = torch.cat([lesson.by_colour.cpu() * colours, colours * colours], 1)
        knots, shares = _knots(drawn)
        self._sums.view(-1, 6).index_add_(0, knots, (shares * terms).flatten(0, 1))
        self._gathered += 1
        if self._gathered % max(_STEPS_GATHERED, len(self.exposure) // 6):
            return
        slope, curvature = self._sums.sum((1, 2)).split(3, -1)
        self.exposure -= 0.3 * rate * slope / (curvature + 3)
        slope, curvature = self._sums.split(3, -1)
        self.shading -= 0.5 * rate * (slope + _DECAY * curvature * self.shading) / (curvature + 0.3)
        self.shading.clamp_(-1, _MOST_GAIN)
        overall = self.shading.mean((1, 2))
        self.shading -= overall[:, None, None]
        self.exposure += overall
        self.exposure -= self.exposure.mean(0)
        self._sums.zero_()

    def to_borrow(self, positions: Tensor) -> Tensor:
        """For `Shading`, given the cameras' positions in distances to the subject.

        A photo's own exposure is left out, so that an orbit does not flicker as it passes.
        """
        says = (
            (1 + (torch.cdist(positions, positions) / _NEIGHBOURS) ** 2).pow(-2).fill_diagonal_(0)
        )
        return (
            self.shading + (says @ self.exposure / (says.sum(1, keepdim=True) + 0.3))[:, None, None]
        )


def _knots(drawn: Drawn) -> tuple[Tensor, Tensor]:
    """The four knots round each ray [4 * N], and their shares in it [4, N, 1]."""
    places = drawn.places * (KNOTS - 1)
    low = places.long()
    u, v = (places - low).T
    first = (drawn.photo * KNOTS + low[:, 1]) * KNOTS + low[:, 0]
    shares = torch.stack([(1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v])
    return torch.cat([first, first + 1, first + KNOTS, first + KNOTS + 1]), shares[..., None]


class Shading:
    def __init__(self, cameras: list[Camera], values: Tensor) -> None:
        if values.shape != (len(cameras), KNOTS, KNOTS, 3):
            raise ValueError("the shading does not fit the cameras")
        self.values = values
        self._positions = np.array([camera.position for camera in cameras], np.float32)
        onto_knots = [camera.resized(KNOTS - 1, KNOTS - 1).projection() for camera in cameras]
        self._projections = np.array(onto_knots, np.float32)

    def gains(self, points: Tensor, directions: Tensor) -> Tensor:
        """[N, 3]: the factors of the field's colour, at points seen along unit directions."""
        gains = torch.zeros(len(points), 3)
        photos = (self._positions, self._projections, self.values.numpy())
        across_cores(partial(_gains, *photos), (points.cpu(), directions.cpu(), gains), 2000)
        return gains.to(points.device)


@njit(cache=True, nogil=True, error_model="numpy")
def _gains(
    positions: Floats,
    projections: Floats,
    values: Floats,
    points: Floats,
    directions: Floats,
    gains: Floats,
) -> None:
    last, least_say = KNOTS - 1, 1 / (1 + (_FAR / _NEAR) ** 2) ** 2
    offered = np.empty(3)
    for ray in range(len(points)):
        x, y, z = points[ray, 0], points[ray, 1], points[ray, 2]
        says = 0.06  # far from every photo, the shading fades to none
        for photo in range(len(positions)):
            a, b, c = x - positions[photo, 0], y - positions[photo, 1], z - positions[photo, 2]
            along = a * directions[ray, 0] + b * directions[ray, 1] + c * directions[ray, 2]
            angle_squared = 2 - 2 * along / math.sqrt(a * a + b * b + c * c)
            if not angle_squared < _FAR**2:
                continue
            p = projections[photo]
            depth = p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3]
            u = (p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]) / depth
            v = (p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]) / depth
            framed = min(1.0, 0.75 + 5 * min(u, v, last - u, last - v) / last)
            if not (depth > 0 and framed > 0 and np.isfinite(u + v)):
                continue
            u, v = min(max(u, 0), last - 1e-3), min(max(v, 0), last - 1e-3)
            i, j = int(u), int(v)
            for channel in range(3):
                a, b = values[photo, j, i, channel], values[photo, j, i + 1, channel]
                c, d = values[photo, j + 1, i, channel], values[photo, j + 1, i + 1, channel]
                upper, lower = a + (u - i) * (b - a), c + (u - i) * (d - c)
                offered[channel] = upper + (v - j) * (lower - upper)
            say = framed * (1 / (1 + angle_squared / _NEAR**2) ** 2 - least_say)
            say /= 1 + ((offered[0] + offered[1] + offered[2]) / 3 / _DOUBTED) ** 2
            says += say
            for channel in range(3):
                gains[ray, channel] += say * offered[channel]
        for channel in range(3):
            gains[ray, channel] = 1 / max(1 + gains[ray, channel] / says, _LEAST_GAIN)
