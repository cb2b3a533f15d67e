"""Light that differs between photos: exposure, and broad shading such as a sheen or a shadow.

Unless it is taken out of the photos, the field grows floaters to explain it. A photo times
(1 + exposure + shading) is what the field should show.
"""

from typing import Any

import torch
from numba import njit
from torch import Tensor

from ..devices import across_cores
from ..vectors import f32
from .octree import Floats
from .pixels import Drawn
from .voxels import Lesson

KNOTS = 28  # a photo's shading is this many values square, interpolated
LEAST_GAIN, _MOST_GAIN = 0.25, 4.0

_STEPS_GATHERED = 8
_DECAY = 0.05  # draws shading to 0, so that the field takes what all photos have in common
_NEIGHBOURS = 0.35
_SLOPE, _CURVATURE = range(2)  # of the loss

_kernel = njit(cache=True, nogil=True, error_model="numpy")


class Lighting:
    def __init__(self, photos: int) -> None:
        self.exposure, self.shading = torch.zeros(photos, 3), torch.zeros(photos, KNOTS, KNOTS, 3)
        self._sums = torch.zeros(photos, KNOTS, KNOTS, 2, 3)
        self._gathered = 0

    def evened(self, drawn: Drawn) -> Tensor:
        """The rays' colours without their photos' own light."""
        return torch.from_numpy(_even(self.exposure.numpy(), self.shading.numpy(), drawn.arrays()))

    def learn(self, drawn: Drawn, lesson: Lesson, rate: float) -> None:
        taught = (part.numpy() for part in (lesson.colours, lesson.by_colour))
        _gather(self._sums.numpy(), drawn.arrays(), *taught)
        self._gathered += 1
        if self._gathered % max(_STEPS_GATHERED, len(self.exposure) // 6) == 0:
            state = (self.exposure, self.shading, self._sums)
            across_cores(lambda *some: _newton_step(*some, rate), state, 16)
            self.exposure -= self.exposure.mean(0)

    def to_borrow(self, positions: Tensor) -> Tensor:
        """For `Shading`, given the cameras' positions in distances to the subject.

        A photo takes its neighbours' exposure, so that an orbit does not flicker as it passes.
        """
        says = (
            (1 + (torch.cdist(positions, positions) / _NEIGHBOURS) ** 2).pow(-2).fill_diagonal_(0)
        )
        return (
            self.shading + (says @ self.exposure / (says.sum(1, keepdim=True) + 0.3))[:, None, None]
        )


@njit(inline="always")
def _knot(places: Floats, ray: int, corner: int) -> tuple[int, int, float]:
    """The row and column of one of the four knots round a ray, and its share in the ray."""
    u, v = places[ray, 0] * f32(KNOTS - 1), places[ray, 1] * f32(KNOTS - 1)
    row, column = int(v) + (corner >> 1), int(u) + (corner & 1)
    return row, column, (f32(1) - abs(u - f32(column))) * (f32(1) - abs(v - f32(row)))


@_kernel
def _even(exposure: Floats, shading: Floats, drawn: Any) -> Floats:
    photos, _, colours, _, alphas, places = drawn
    evened = colours.copy()
    for ray, photo in enumerate(photos):
        for channel in range(3 if alphas[ray, 0] == 1 else 0):
            gain = f32(1) + exposure[photo, channel]
            for corner in range(4):
                row, column, share = _knot(places, ray, corner)
                gain += share * shading[photo, row, column, channel]
            evened[ray, channel] *= min(max(gain, f32(LEAST_GAIN)), f32(_MOST_GAIN))
    return evened


@_kernel
def _gather(sums: Floats, drawn: Any, colours: Floats, by_colour: Floats) -> None:
    """The rendered colour stands in for the photo's, or dimming a photo would always pay."""
    photos, _, _, _, alphas, places = drawn
    for ray, photo in enumerate(photos):
        for corner in range(4 if alphas[ray, 0] == 1 else 0):
            row, column, share = _knot(places, ray, corner)
            for channel in range(3):
                part = share * colours[ray, channel]
                sums[photo, row, column, _SLOPE, channel] += part * by_colour[ray, channel]
                sums[photo, row, column, _CURVATURE, channel] += part * colours[ray, channel]


@_kernel
def _newton_step(exposure: Floats, shading: Floats, sums: Floats, rate: float) -> None:
    """Damped, for each value of some photos. What a photo's knots share goes to its exposure."""
    for photo in range(len(exposure)):
        knots, own = shading[photo].reshape(-1, 3), sums[photo].reshape(-1, 2, 3)
        for channel in range(3):
            all_slope = all_curvature = overall = f32(0)
            for knot in range(len(knots)):
                slope, curvature = own[knot, _SLOPE, channel], own[knot, _CURVATURE, channel]
                all_slope, all_curvature = all_slope + slope, all_curvature + curvature
                value = knots[knot, channel]
                pull = slope + f32(_DECAY) * curvature * value
                value -= f32(0.5 * rate) * pull / (curvature + f32(0.3))
                knots[knot, channel] = value = min(max(value, f32(-1)), f32(_MOST_GAIN))
                overall += value / f32(KNOTS**2)
            for knot in range(len(knots)):
                knots[knot, channel] -= overall
            exposure[photo, channel] += overall - 0.3 * rate * all_slope / (all_curvature + 3)
        own[:] = 0
