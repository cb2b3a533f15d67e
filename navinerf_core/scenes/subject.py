"""The box round what a capture is of, found from the trained field."""

import numpy as np
from numpy.typing import NDArray

from ..cameras import Camera
from ..fields import Box
from ..rendering import render
from .scene import Scene

_VIEWS = 24


def surface_seen(scene: Scene, camera: Camera) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """The points [N, 3] and sRGB colours of the pixels that are mostly opaque."""
    picture = render(scene, camera, antialias=False)
    origins, directions = camera.rays(camera.pixel_centres())
    solid = picture.rgba[..., 3] > 0.5
    return (origins + picture.depth[..., None] * directions)[solid], picture.rgba[solid, :3]


def subject_bounds(scene: Scene, side_px: int) -> Box:
    """Of all that is solid if the background is clear; else of what most cameras have in view."""
    cameras = scene.cameras[:: -(-len(scene.cameras) // _VIEWS)]
    found, coverage = [], []
    for camera in (camera.within(side_px) for camera in cameras):
        seen, _ = surface_seen(scene, camera)
        found.append(seen)
        coverage.append(len(seen) / (camera.width * camera.height))
    points = np.concatenate(found)
    if len(points) < 20:
        return scene.bounds
    if np.mean(coverage) < 0.7:
        low, high = np.quantile(points, (0.001, 0.999), axis=0)
    else:
        viewers = np.sum([camera.sees(points) for camera in cameras], 0)
        shared = points[viewers >= 0.6 * np.quantile(viewers, 0.9)]
        low, high = np.quantile(shared, (0.001, 0.999), axis=0)
        # A far background is in every view too.
        reach = 0.8 * np.median([np.linalg.norm(c.position - scene.layout.centre) for c in cameras])
        middle = np.median(shared, 0)
        low, high = np.maximum(low, middle - reach), np.minimum(high, middle + reach)
    margin = 0.08 * (high - low).max() + scene.grain
    return np.array([low - margin, high + margin])
