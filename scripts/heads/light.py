"""A soft studio light with shadows, baked on the vertices. It does not depend on the view."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .raster import rasterise

_SHADOW_PX = 112
_SHADOW_SPAN_CM = 40.0
_DIRECTIONS = 56


def _unit(*vector: float) -> NDArray[np.float32]:
    return (np.array(vector) / np.linalg.norm(vector)).astype(np.float32)


def _studio() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Directions spread evenly over the sphere, and the linear RGB that arrives from each."""
    index = np.arange(_DIRECTIONS) + 0.5
    z = 1 - 2 * index / _DIRECTIONS
    turn = index * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - z * z)
    directions = np.stack([ring * np.cos(turn), ring * np.sin(turn), z], 1)
    radiance = (0.24 + 0.10 * directions[:, 1:2]) * np.array([0.96, 0.99, 1.06])
    for axis, tightness, colour in (
        (_unit(-0.62, 0.52, 0.72), 8.0, (4.6, 4.4, 4.1)),  # key
        (_unit(0.7, -0.05, 0.7), 5.0, (0.62, 0.67, 0.78)),  # fill
        (_unit(0.5, 0.5, -0.8), 5.0, (2.1, 2.1, 2.2)),  # back
    ):
        radiance += np.exp(tightness * (directions @ axis - 1))[:, None] * colour
    return directions.astype(np.float32), (radiance * 4 / _DIRECTIONS).astype(np.float32)


_TOWARDS, _RADIANCE = _studio()


def irradiance(
    points: NDArray[np.float32], normals: NDArray[np.float32], triangles: NDArray[np.int32]
) -> NDArray[np.float32]:
    """Linear RGB [V, 3] by which a diffuse surface's albedo is multiplied."""
    total = np.zeros_like(points)
    scale = _SHADOW_PX / _SHADOW_SPAN_CM
    lifted = points + 0.22 * normals
    for towards, radiance in zip(_TOWARDS, _RADIANCE, strict=True):
        side = _unit(*np.cross(towards, (0.0, 1.0, 0.0)))
        frame = np.stack([side, np.cross(towards, side), towards], 1) * np.float32(scale)
        shadow_map = rasterise(points @ frame + _SHADOW_PX / 2, triangles, _SHADOW_PX, _SHADOW_PX)
        _gather(total, shadow_map[0], lifted @ frame + _SHADOW_PX / 2, normals @ towards, radiance)
    return total


@njit(cache=True, fastmath=True)
def _gather(
    total: NDArray[np.float32],
    shadow_map: NDArray[np.float32],
    screen: NDArray[np.float32],
    facing: NDArray[np.float32],
    radiance: NDArray[np.float32],
) -> None:
    for vertex in range(len(screen)):
        if facing[vertex] <= 0:
            continue
        x = min(max(screen[vertex, 0] - 0.5, 0), _SHADOW_PX - 1.001)
        y = min(max(screen[vertex, 1] - 0.5, 0), _SHADOW_PX - 1.001)
        lit = 0.0
        for row in range(int(y), int(y) + 2):
            for column in range(int(x), int(x) + 2):
                clearance = screen[vertex, 2] - shadow_map[row, column]
                weight = (1 - abs(x - column)) * (1 - abs(y - row))
                lit += weight * min(max(clearance + 1.2, 0), 1)
        for channel in range(3):
            total[vertex, channel] += lit * facing[vertex] * radiance[channel]


def sheen(normals: NDArray[np.float32], tightness: float) -> NDArray[np.float32]:
    """The key light's highlight as the front camera sees it, 0 to 1."""
    return np.exp(tightness * (normals @ _unit(-0.28, 0.27, 0.92) - 1))
