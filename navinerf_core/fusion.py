"""A solid, fused from the depths that cameras see of a field.

A radiance field is a thin, soft shell with nothing known behind it, so no level of its density is
a closed surface. Where the cameras' rays stop is one, and a floater that few of them meet is
outvoted (Curless and Levoy, 1996).
"""

import math
from functools import partial
from itertools import product

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

from .cameras import Camera
from .devices import across_cores
from .fields import Box, Field
from .progress import Progress
from .projection import projected
from .rendering import render
from .sight import Floats

_VIEWS = 48
_SIDE_PX = 720
_BAND = 4.0  # the surface's reach in front and behind, in spacings


class FusedViews:
    def __init__(
        self,
        field: Field,
        cameras: list[Camera],
        box: Box,
        spacing: float,
        threshold: float,
        progress: Progress,
    ) -> None:
        self._band, self._threshold = _BAND * max(spacing, field.grain), threshold / _BAND / 1.5
        views = _spread([view for camera in cameras if (view := _onto(camera, box, spacing))])
        starts = np.cumsum([0] + [view.width * view.height for view in views])
        self._frames = np.array(
            [(s, v.width, v.height) for s, v in zip(starts, views, strict=False)], np.int64
        ).reshape(-1, 3)
        self._depths = np.empty(starts[-1], np.float32)
        self._colours = np.empty((starts[-1], 3), np.uint8)
        self._projections = np.empty((len(views), 3, 4), np.float32)
        for index, view in enumerate(views):
            progress(index / len(views), "Looking from all sides")
            picture, own = render(field, view, antialias=False), slice(*starts[index : index + 2])
            self._depths[own] = np.where(picture.rgba[..., 3] > 0.5, picture.depth, np.inf).ravel()
            self._colours[own] = picture.rgba8()[..., :3].reshape(-1, 3)
            self._projections[index] = view.projection()

    def excess(self, points: Tensor) -> Tensor:
        return (self._fuse(points, 1)[:, 0] - self._threshold) * 10

    def colour(self, points: Tensor) -> Tensor:
        return self._fuse(points, 3)

    def _fuse(self, points: Tensor, columns: int) -> Tensor:
        result = torch.empty(len(points), columns)
        views = (self._projections, self._frames, self._depths, self._colours, self._band)
        across_cores(partial(_fuse, *views), (points.cpu(), result), 1000)
        return result.to(points.device)


def _onto(camera: Camera, box: Box, spacing: float) -> Camera | None:
    """The part of a camera's view that shows `box`, with pixels about half of `spacing` across."""
    pixels, depths = camera.project(list(product(*box.T)))
    if depths.max() <= 0:
        return None
    size = np.array([camera.width, camera.height])
    low, high = (
        np.clip([pixels.min(0), pixels.max(0)], 0, size) if depths.min() > 0 else (0 * size, size)
    )
    if (high - low).min() < 2:
        return None
    width, height = np.round(high - low).astype(int).tolist()
    part = camera.window(low[0], low[1], width, height)
    scale = min(1.5 * abs(depths).mean() / spacing / camera.fx, _SIDE_PX / max(width, height))
    return part.resized(math.ceil(width * scale), math.ceil(height * scale))


def _spread(cameras: list[Camera]) -> list[Camera]:
    """Some that are far apart."""
    positions = np.reshape([camera.position for camera in cameras], (-1, 3))
    chosen, gaps = [], np.full(len(cameras), np.inf)
    for _ in range(min(_VIEWS, len(cameras))):
        chosen.append(cameras[gaps.argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(positions - chosen[-1].position, axis=1))
    return chosen


@njit(cache=True, nogil=True, error_model="numpy")
def _fuse(
    projections: Floats,
    frames: NDArray[np.int64],
    depths: Floats,
    colours: NDArray[np.uint8],
    band: float,
    points: Floats,
    result: Floats,
) -> None:
    """Into a `result` of one column, how far points are inside, in bands; into three, colour."""
    coloured = result.shape[1] == 3
    result[:] = 0
    weights = np.zeros(len(points), np.float32)
    for view in range(len(projections)):
        start, width, height = frames[view]
        for index in range(len(points)):
            x, y, z = points[index, 0], points[index, 1], points[index, 2]
            u, v, depth = projected(projections, view, x, y, z)
            if not (depth > 0 and 0 <= u < width and 0 <= v < height):
                continue
            pixel = start + int(v) * width + int(u)
            behind = (depth - depths[pixel]) / band
            if coloured:
                weight = 1 / (1e-2 + min(behind * behind, 1e4)) ** 2
                for channel in range(3):
                    result[index, channel] += weight * colours[pixel, channel] / 255
                weights[index] += weight
            elif behind < 2:
                weight = min(1, 2 - behind)
                result[index, 0] += weight * min(max(behind, -1), 1)
                weights[index] += weight
    for index in range(len(points)):
        weight = weights[index]
        if coloured:
            result[index] = (result[index] + 0.5e-15) / (weight + 1e-15)
        else:
            # Half a vote for empty space rounds the unseen back off, and drops what one view saw.
            result[index, 0] = (result[index, 0] - 0.5) / (weight + 0.5)
