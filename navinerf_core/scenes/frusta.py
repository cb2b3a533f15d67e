"""Which cameras have a cube in view."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..cameras import Camera
from .octree import Floats


class Frusta:
    def __init__(self, cameras: list[Camera], nears: NDArray[np.float64]) -> None:
        """Each camera has clear space before it, as far as its near."""
        self._planes = np.array([_frustum(camera) for camera in cameras], np.float32)
        self._positions = np.array([camera.position for camera in cameras], np.float32)
        self._nears = nears

    def __len__(self) -> int:
        return len(self._nears)

    def see(
        self, centres: Floats, sides: Floats
    ) -> tuple[NDArray[np.int32], Floats, NDArray[np.bool_]]:
        """For each cube: how many cameras see some of it, the distance of the nearest of those,
        and whether it is in the clear space before one."""
        return _visibility(centres, sides, self._planes, self._positions, self._nears)


def _frustum(camera: Camera) -> NDArray[np.float64]:
    """The inward normals of its four sides, and the way it looks."""
    w, h = camera.width, camera.height
    _, edges = camera.rays(np.array([(0, 0), (w, 0), (w, h), (0, h)], float))
    normals = np.cross(edges, np.roll(edges, -1, 0))
    normals *= np.sign(normals @ edges.mean(0))[:, None] / np.linalg.norm(normals, axis=1)[:, None]
    return np.vstack([normals, -camera.world_from_camera[:3, 2]])


@njit(cache=True, nogil=True)
def _visibility(
    centres: Floats, sides: Floats, frusta: Floats, positions: Floats, nears: NDArray[np.float64]
) -> tuple[NDArray[np.int32], Floats, NDArray[np.bool_]]:
    seen_by, too_near = np.zeros(len(sides), np.int32), np.zeros(len(sides), np.bool_)
    nearest = np.full(len(sides), 2.0, np.float32)
    for cube in range(len(sides)):
        for camera, planes in enumerate(frusta):
            x = centres[cube, 0] - positions[camera, 0]
            y = centres[cube, 1] - positions[camera, 1]
            z = centres[cube, 2] - positions[camera, 2]
            within = np.inf
            for side in range(4):
                within = min(
                    within, planes[side, 0] * x + planes[side, 1] * y + planes[side, 2] * z
                )
            depth = planes[4, 0] * x + planes[4, 1] * y + planes[4, 2] * z
            if min(within, depth) > -0.87 * sides[cube]:
                seen_by[cube] += 1
                nearest[cube] = min(nearest[cube], np.sqrt(x * x + y * y + z * z))
                too_near[cube] |= depth + sides[cube] / 2 < nears[camera]
    return seen_by, nearest, too_near
