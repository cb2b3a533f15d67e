"""The light that a new view borrows from the photos taken from nearly its direction."""

import math
from functools import partial

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn.functional import grid_sample, normalize, pad

from ..cameras import Camera
from ..devices import across_cores
from ..projection import projected
from ..vectors import LANES, f32, lane, lanes, load, total
from .lighting import KNOTS, LEAST_GAIN
from .octree import Floats

_NEAR, _FAR = math.radians(7), math.radians(35)  # a photo's say is a quarter, and is none
_LEAST_SAY = (1 + (_FAR / _NEAR) ** 2) ** -2
_NO_SAY = 0.06  # of no shading at all, to which it fades far from every photo
_AT_EDGE, _FADE = 0.75, 5  # a photo's say at the edge of its frame, and the slope across the frame
_PAIRS_AT_ONCE = 1 << 23  # of a point and a photo
_DOUBTED = 0.4  # deeper shading is likely a passing shadow, and has half the say or less


class Shading:
    def __init__(self, cameras: list[Camera], values: Tensor) -> None:
        if values.shape != (len(cameras), KNOTS, KNOTS, 3):
            raise ValueError("the shading does not fit the cameras")
        self._values = pad(values.reshape(-1, 3), (0, LANES - 3)).numpy()
        self._positions = np.array([camera.position for camera in cameras], np.float32).T.copy()
        onto_knots = [camera.resized(KNOTS - 1, KNOTS - 1).projection() for camera in cameras]
        self._projections = np.array(onto_knots, np.float32, order="F")
        self._plain = values.permute(0, 3, 1, 2)

    def gains(self, points: Tensor, directions: Tensor) -> Tensor:
        """[N, 3]: the factors of the field's colour, at points seen along unit directions."""
        if not points.is_cpu:
            parts = (
                each.split(_PAIRS_AT_ONCE // len(self._plain)) for each in (points, directions)
            )
            return torch.cat(list(map(self.plain_gains, *parts)))
        gains, photos = (
            torch.empty(len(points), 3),
            (self._positions, self._projections, self._values),
        )
        across_cores(partial(_gains, *photos), (points, directions, gains), 1024)
        return gains

    def plain_gains(self, points: Tensor, directions: Tensor) -> Tensor:
        """The same in plain PyTorch, on any device."""
        self._plain = self._plain.to(points.device)
        positions, projections = (
            torch.from_numpy(a).to(points) for a in (self._positions, self._projections)
        )
        squares = 2 - 2 * (normalize(points - positions.T[:, None], dim=2) * directions).sum(2)
        places = pad(points, (0, 1), value=1) @ projections.mT
        depths, places = places[..., 2], 2 * places[..., :2] / places[..., 2:] / (KNOTS - 1) - 1
        places = places.nan_to_num().clamp(-2, 2)
        offers = grid_sample(self._plain, places[:, None], "bilinear", "border", True)[:, :, 0]
        says = (_AT_EDGE + _FADE * (1 - places.abs().amax(2)) / 2).clamp(0, 1) * (depths > 0)
        says *= ((1 + squares / _NEAR**2) ** -2 - _LEAST_SAY).clamp(min=0)
        says /= 1 + (offers.mean(1) / _DOUBTED) ** 2
        shading = (offers * says[:, None]).sum(0) / (says.sum(0) + _NO_SAY)
        return 1 / (1 + shading.T).clamp(min=LEAST_GAIN)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz"})
def _gains(
    positions: Floats,
    projections: Floats,
    values: Floats,
    points: Floats,
    directions: Floats,
    gains: Floats,
) -> None:
    """`positions` is [3, photos]; `values` has a row of 8 for each knot, with RGB first."""
    one, last = f32(1), f32(KNOTS - 1)
    near, found = np.empty(len(projections), np.uint64), np.empty((3, len(projections)), np.float32)
    for ray in range(len(points)):
        x, y, z = points[ray, 0], points[ray, 1], points[ray, 2]
        dx, dy, dz = directions[ray, 0], directions[ray, 1], directions[ray, 2]
        for photo in range(len(near)):  # the compiler makes vectors of this one
            a, b, c = x - positions[0, photo], y - positions[1, photo], z - positions[2, photo]
            cosine = (a * dx + b * dy + c * dz) / np.sqrt(a * a + b * b + c * c)
            closeness = one / (one + (one - cosine) * f32(2 / _NEAR**2))
            u, v, depth = projected(projections, photo, x, y, z)
            framed = min(one, f32(_AT_EDGE) + f32(_FADE / last) * min(u, v, last - u, last - v))
            seen = (depth > 0) & (framed > 0) & (abs(u + v) < f32(np.inf))
            found[0, photo] = min(max(u, f32(0)), last - f32(1e-5))
            found[1, photo] = min(max(v, f32(0)), last - f32(1e-5))
            found[2, photo] = framed * (closeness * closeness - f32(_LEAST_SAY)) if seen else f32(0)
        count = 0
        for photo in range(len(near)):
            near[np.uint64(count)] = photo
            count += found[2, photo] > 0
        offers, says = lanes((0,)), f32(_NO_SAY)
        for index in range(count):
            photo = near[index]
            column, row = int(found[0, photo]), int(found[1, photo])
            u, v = found[0, photo] - f32(column), found[1, photo] - f32(row)
            knot = (int(photo) * KNOTS + row) * KNOTS + column
            left = load(values, knot, 0) * (one - v) + load(values, knot + KNOTS, 0) * v
            right = load(values, knot + 1, 0) * (one - v) + load(values, knot + KNOTS + 1, 0) * v
            offered = left + (right - left) * u
            deepness = total(offered) * f32(1 / 3 / _DOUBTED)
            say = found[2, photo] / (one + deepness * deepness)
            offers, says = offers + offered * say, says + say
        for channel in range(3):
            gains[ray, channel] = one / max(one + lane(offers, channel) / says, f32(LEAST_GAIN))
