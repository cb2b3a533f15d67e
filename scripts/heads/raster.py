"""A z-buffer rasteriser for the training pictures and their shadows."""

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(cache=True, fastmath=True)
def rasterise(
    screen: NDArray[np.float32], triangles: NDArray[np.int32], width: int, height: int
) -> tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.float32]]:
    """Draw triangles whose vertices are (x px, y px, nearness), sampling pixel centres.

    Nearness must be positive and linear on the screen: 1 / depth in perspective. Returns it per
    pixel (0 where empty), the triangle seen, and the screen-space weights of its corners.
    """
    nearness = np.zeros((height, width), np.float32)
    seen = np.full((height, width), -1, np.int32)
    weights = np.zeros((height, width, 3), np.float32)
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        ax, bx, cx = screen[a, 0], screen[b, 0], screen[c, 0]
        left = max(int(np.ceil(min(ax, bx, cx) - 0.5)), 0)
        right = min(int(np.floor(max(ax, bx, cx) - 0.5)), width - 1)
        if left > right:
            continue
        ay, by, cy = screen[a, 1], screen[b, 1], screen[c, 1]
        top = max(int(np.ceil(min(ay, by, cy) - 0.5)), 0)
        bottom = min(int(np.floor(max(ay, by, cy) - 0.5)), height - 1)
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if abs(area) < 1e-9:
            continue
        for row in range(top, bottom + 1):
            for column in range(left, right + 1):
                x, y = column + 0.5 - ax, row + 0.5 - ay
                v = (x * (cy - ay) - y * (cx - ax)) / area
                w = (y * (bx - ax) - x * (by - ay)) / area
                u = 1 - v - w
                z = u * screen[a, 2] + v * screen[b, 2] + w * screen[c, 2]
                if min(u, v, w) >= -1e-5 and z > nearness[row, column]:
                    nearness[row, column] = z
                    seen[row, column] = index
                    weights[row, column, 0] = u
                    weights[row, column, 1] = v
                    weights[row, column, 2] = w
    return nearness, seen, weights
