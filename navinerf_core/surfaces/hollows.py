"""Fills the space that cannot be seen from outside.

A generator learns from views, so what lies behind them is noise. One gap, as between lips, would
otherwise join all that to the mesh.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

_CELLS = 112  # whatever the mesh's resolution, so that every one has the same hollows
_SLOPES = (-1, -0.5, 0, 0.5, 1)
_BLUR_CELLS = 1.2
_SEEN = 0.6  # directions, on average over the blur


def fill_unseen(excess: NDArray[np.float32]) -> None:
    """In place. `excess` is positive in matter, and has an empty border."""
    scale = min(1, _CELLS / max(excess.shape))
    picks = [np.linspace(0, n - 1, max(4, round(n * scale))) for n in excess.shape]
    coarse = excess[np.ix_(*(pick.round().astype(int) for pick in picks))]
    seen = ndimage.gaussian_filter(_open_directions(coarse <= 0), _BLUR_CELLS)
    hidden = np.log(_SEEN / (seen + 1e-3))
    steepness = np.percentile(np.abs(np.diff(coarse[1:-1, 1:-1, 1:-1], axis=0)), 90)
    # Linear interpolation along each axis, as a matrix.
    x, y, z = (
        np.maximum(0, 1 - np.abs(np.arange(n)[:, None] - pick) / pick[1]).astype(np.float32)
        for n, pick in zip(excess.shape, picks, strict=True)
    )
    for plane, weights in zip(excess[1:-1, 1:-1, 1:-1], x[1:-1], strict=True):
        here = y[1:-1] @ np.tensordot(weights[weights > 0], hidden[weights > 0], 1) @ z[1:-1].T
        np.maximum(plane, steepness * here, out=plane, where=here > -1)


def _open_directions(empty: NDArray[np.bool_]) -> NDArray[np.float32]:
    """For each cell, along how many of 150 straight lines the way out is clear."""
    total = np.zeros(empty.shape, np.float32)
    for axis, way in product(range(3), (1, -1)):
        planes = np.ascontiguousarray(np.moveaxis(empty, axis, 0)[::way])
        counts, (height, width) = np.zeros(planes.shape, np.uint8), planes.shape[1:]
        for slopes in product(_SLOPES, repeat=2):
            lit = np.ones((height + 2, width + 2), bool)
            steps = 1 + np.diff(np.floor(np.outer(range(len(planes) + 1), slopes)), axis=0)
            for plane, count, (i, j) in zip(
                planes, counts, steps.astype(int).tolist(), strict=True
            ):
                lit[1:-1, 1:-1] = clear = lit[i : i + height, j : j + width] & plane
                count += clear
        total += np.moveaxis(counts[::way], 0, axis)
    return total
