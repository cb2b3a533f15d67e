"""A camera path that stays where photos were taken, as only from there a scene looks right."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..cameras import Camera, shrunk
from ..capture.alignment import upright_frame
from .scene import Scene

_WIDEST_GAP = math.radians(100)  # between photos that still count as going round


def level_frame(cameras: Sequence[Camera]) -> NDArray[np.float64]:
    """A rotation that sets a scene upright. None is made if its data has Z up already."""
    frame = upright_frame(cameras)
    return np.eye(3) if frame[2, 2] > math.cos(math.radians(25)) else frame


def tour(
    cameras: Sequence[Camera],
    centre: Sequence[float] | NDArray[np.float64],
    views: int,
    size: tuple[int, int],
) -> list[Camera]:
    """A circle if the cameras go round `centre`, and otherwise a loop within them."""
    frame, turns = level_frame(cameras), np.linspace(0, math.tau, views, endpoint=False)
    offsets = (np.array([camera.position for camera in cameras]) - centre) @ frame.T
    azimuths = np.sort(np.arctan2(offsets[:, 1], offsets[:, 0]))
    if np.diff(azimuths, append=azimuths[0] + math.tau).max() < _WIDEST_GAP:
        radius, height = np.median(np.hypot(*offsets[:, :2].T)), np.quantile(offsets[:, 2], 0.4)
        path = np.column_stack(
            [radius * np.sin(turns), -radius * np.cos(turns), 0 * turns + height]
        )
    else:
        _, spreads, axes = np.linalg.svd(offsets - offsets.mean(0), full_matrices=False)
        reach = axes[:2] * spreads[:2, None] / math.sqrt(len(offsets))
        path = offsets.mean(0) + np.column_stack([np.sin(turns), -np.cos(turns)]) @ reach
        path *= np.median(np.linalg.norm(offsets, axis=1)) / np.linalg.norm(path, axis=1)[:, None]
    # No wider than the photos on either side, so that little comes into view that they missed.
    focal = max(np.median([(c.fx / c.width, c.fy / c.height) for c in cameras], 0) * size)
    stops = []
    for offset in path:
        back = offset / np.linalg.norm(offset)
        right = np.cross((0, 1e-6, 1), back)
        right /= np.linalg.norm(right)
        pose = np.eye(4)
        pose[:3] = frame.T @ np.column_stack([right, np.cross(back, right), back, offset])
        pose[:3, 3] += centre
        stops.append(Camera(pose, focal, focal, size[0] / 2, size[1] / 2, *size))
    return stops


def touring(scene: Scene, views: int, side_px: float) -> list[Camera]:
    """With the shape of the photos, and an even number of pixels a side as video wants."""
    typical = np.median([(camera.width, camera.height) for camera in scene.cameras], 0)
    width, height = shrunk((round(4 * typical[0]), round(4 * typical[1])), side_px / 2)
    return tour(scene.cameras, scene.layout.centre, views, (2 * width, 2 * height))
