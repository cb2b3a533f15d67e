"""The visual hull: the space that no picture of an object shows to be empty."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...errors import InputError
from ...fields import Box
from ...projection import projected
from .views import View

Floats = NDArray[np.floating]

_SEARCH_CELLS = 28
_RAY_STEPS = 160


class Hull:
    def __init__(self, views: Sequence[View]) -> None:
        self._views = views
        masks = [view.solid for view in views]
        starts = np.cumsum([0, *(mask.size for mask in masks)])
        self._pictures = (
            np.array([view.camera.projection() for view in views]),
            np.array([(*v.solid.shape, at, v.whole) for v, at in zip(views, starts, strict=False)]),
            np.concatenate([mask.ravel() for mask in masks]),
        )

    def holds(self, points: Floats) -> NDArray[np.bool_]:
        return _hold(np.ascontiguousarray(points, np.float64), self._pictures)

    def bounds(self, name: object) -> Box:
        """Found by closing in from a cube that has every camera on or in it."""
        cameras = np.array([view.camera.position for view in self._views])
        ways = np.array([view.camera.world_from_camera[:3, 2] for view in self._views])
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)
        across = np.eye(3) - ways[:, :, None] * ways[:, None]
        if np.linalg.eigvalsh(across.mean(0))[0] < 0.02:
            raise InputError(f"{name}: without depth, it needs views from several sides.")
        centre = np.linalg.solve(across.sum(0), np.einsum("nij,nj->i", across, cameras))
        spans = [
            np.linalg.norm(v.camera.position - centre) * max(v.solid.shape) / v.camera.fx
            for v in self._views
        ]
        box = centre + np.outer((-0.75, 0.75), np.full(3, max(spans)))
        for cells in (2 * _SEARCH_CELLS, _SEARCH_CELLS):
            points = np.stack(np.meshgrid(*np.linspace(box[0], box[1], cells).T), -1).reshape(-1, 3)
            if not len(points := points[self.holds(points)]):
                raise InputError(
                    f"{name}: its outlines have no point in common. Check the cameras."
                )
            cell = (box[1] - box[0]) / cells
            box = np.array([points.min(0) - 1.5 * cell, points.max(0) + 1.5 * cell])
        return box

    def stops(self, origins: Floats, directions: Floats, box: Box, count: int) -> Floats:
        """[rays, count]: depths spread evenly over each ray's stretches in the hull; or NaN."""
        with np.errstate(divide="ignore", invalid="ignore"):
            walls = (box[:, None] - origins) / directions
        ends = np.column_stack([np.nanmax(walls.min(0), 1).clip(0), np.nanmin(walls.max(0), 1)])
        rays = (np.ascontiguousarray(part, np.float64) for part in (origins, directions))
        return _stops(*rays, ends, count, self._pictures)


@njit(cache=True, nogil=True, inline="always")
def _holds(x: float, y: float, z: float, pictures: Any) -> bool:
    """A point that fewer than half of the cameras have in their frame is outside too."""
    projections, shapes, masks = pictures
    framed = 0
    for view in range(len(shapes)):
        height, width = shapes[view, 0], shapes[view, 1]
        column, row, depth = projected(projections, view, x, y, z)
        if depth > 0 and 0 <= column < width and 0 <= row < height:
            if not masks[shapes[view, 2] + int(row) * width + int(column)]:
                return False
            framed += 1
        elif shapes[view, 3]:
            return False
    return framed >= max(2, len(shapes) / 2)


@njit(cache=True, nogil=True, error_model="numpy")
def _hold(points: Floats, pictures: Any) -> NDArray[np.bool_]:
    held = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        held[i] = _holds(points[i, 0], points[i, 1], points[i, 2], pictures)
    return held


@njit(cache=True, nogil=True, error_model="numpy")
def _stops(origins: Floats, directions: Floats, ends: Floats, count: int, pictures: Any) -> Floats:
    stops, inside = np.full((len(origins), count), np.nan), np.empty(_RAY_STEPS)
    for i in range(len(origins)):
        o, d, found = origins[i], directions[i], 0
        step = (ends[i, 1] - ends[i, 0]) / _RAY_STEPS
        for number in range(_RAY_STEPS if step > 0 else 0):
            t = ends[i, 0] + (number + 0.5) * step
            if _holds(o[0] + t * d[0], o[1] + t * d[1], o[2] + t * d[2], pictures):
                inside[found] = t
                found += 1
        for stop in range(count if found else 0):
            place = (stop + 0.5) / count * found
            stops[i, stop] = inside[int(place)] + (place % 1 - 0.5) * step
    return stops
