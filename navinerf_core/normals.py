"""The normals of a surface that is known only by its depths."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cameras import Camera


def normals_of(depth: NDArray[Any], met: NDArray[np.bool_], camera: Camera) -> NDArray[np.floating]:
    """[H, W, 3], toward the camera, and 0 where nothing was `met`.

    They come from each pixel's nearer neighbours, so that none spans an occluding edge.
    """
    origins, directions = camera.rays(camera.pixel_centres())
    points = np.where(met[..., None], origins + depth[..., None] * directions, np.nan)
    tangents = []
    for axis in (0, 1):
        steps = np.diff(points, axis=axis, prepend=np.nan, append=np.nan).astype(np.float32)
        before, after = np.delete(steps, -1, axis), np.delete(steps, 0, axis)
        lengths = [np.nan_to_num(np.linalg.norm(s, axis=-1), nan=np.inf) for s in (before, after)]
        tangents.append(np.where((lengths[0] < lengths[1])[..., None], before, after))
    normals = np.cross(tangents[0], tangents[1]).astype(np.float64)
    normals = np.where(np.isnan(normals), -directions, normals)
    normals *= -np.sign((normals * directions).sum(-1, keepdims=True))
    return normals * (met / np.maximum(np.linalg.norm(normals, axis=-1), 1e-300))[..., None]
