"""The light that a new view borrows from the photos taken from nearly its direction."""

import math
from functools import partial

import numpy as np
import torch
from numba import njit
from torch import Tensor

from ..cameras import Camera
from ..devices import across_cores
from ..vectors import LANES, f32, lane, lanes, load, total
from .lighting import KNOTS, LEAST_GAIN
from .octree import Floats

_NEAR, _FAR = math.radians(7), math.radians(35)  # a photo's say is a quarter, and is none
_DOUBTED = 0.4  # deeper shading is likely a passing shadow, and has half the say or less


class Shading:
    def __init__(self, cameras: list[Camera], values: Tensor) -> None:
        if values.shape != (len(cameras), KNOTS, KNOTS, 3):
            raise ValueError("the shading does not fit the cameras")
        self._values = torch.nn.functional.pad(values.reshape(-1, 3), (0, LANES - 3)).numpy()
        self._positions = np.array([camera.position for camera in cameras], np.float32).T.copy()
        onto_knots = [camera.resized(KNOTS - 1, KNOTS - 1).projection() for camera in cameras]
        self._projections = np.array(onto_knots, np.float32)

    def gains(self, points: Tensor, directions: Tensor) -> Tensor:
        """[N, 3]: the factors of the field's colour, at points seen along unit directions."""
        gains = torch.zeros(len(points), 3)
        photos = (self._positions, self._projections, self._values)
        across_cores(partial(_gains, *photos), (points.cpu(), directions.cpu(), gains), 1024)
        return gains.to(points.device)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def _gains(
    positions: Floats,
    projections: Floats,
    values: Floats,
    points: Floats,
    directions: Floats,
    gains: Floats,
) -> None:
    """`positions` is [3, photos]; `values` has a row of 8 for each knot, with RGB first."""
    one, last, least_say = f32(1), f32(KNOTS - 1), f32(1 / (1 + (_FAR / _NEAR) ** 2) ** 2)
    squares, near = np.empty(len(projections), np.float32), np.empty(len(projections), np.uint64)
    for ray in range(len(points)):
        x, y, z = points[ray, 0], points[ray, 1], points[ray, 2]
        dx, dy, dz = directions[ray, 0], directions[ray, 1], directions[ray, 2]
        for photo in range(len(squares)):  # of the angle between its line of sight and the ray
            a, b, c = x - positions[0, photo], y - positions[1, photo], z - positions[2, photo]
            cosine = (a * dx + b * dy + c * dz) / np.sqrt(a * a + b * b + c * c)
            squares[photo] = f32(2) * (one - cosine)
        count = 0
        for photo in range(len(squares)):
            near[np.uint64(count)] = photo
            count += squares[photo] < f32(_FAR**2)
        offers, says = lanes((0,)), f32(0.06)  # far from every photo, the shading fades to none
        for index in range(count):
            photo, p = near[index], projections
            depth = p[photo, 2, 0] * x + p[photo, 2, 1] * y + p[photo, 2, 2] * z + p[photo, 2, 3]
            u = (
                p[photo, 0, 0] * x + p[photo, 0, 1] * y + p[photo, 0, 2] * z + p[photo, 0, 3]
            ) / depth
            v = (
                p[photo, 1, 0] * x + p[photo, 1, 1] * y + p[photo, 1, 2] * z + p[photo, 1, 3]
            ) / depth
            framed = min(one, f32(0.75) + f32(5 / last) * min(u, v, last - u, last - v))
            if not (depth > 0 and framed > 0 and np.isfinite(u + v)):
                continue
            u, v = min(max(u, f32(0)), last - f32(1e-3)), min(max(v, f32(0)), last - f32(1e-3))
            knot, u, v = (
                (int(photo) * KNOTS + int(v)) * KNOTS + int(u),
                u - np.floor(u),
                v - np.floor(v),
            )
            upper = load(values, knot, 0) * (one - u) + load(values, knot + 1, 0) * u
            lower = (
                load(values, knot + KNOTS, 0) * (one - u) + load(values, knot + KNOTS + 1, 0) * u
            )
            offered = upper + (lower - upper) * v
            closeness = one / (one + squares[photo] * f32(_NEAR**-2))
            deepness = total(offered) * f32(1 / 3 / _DOUBTED)
            say = framed * (closeness * closeness - least_say) / (one + deepness * deepness)
            offers, says = offers + offered * say, says + say
        for channel in range(3):
            gains[ray, channel] = one / max(one + lane(offers, channel) / says, f32(LEAST_GAIN))
