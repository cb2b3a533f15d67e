"""`Camera.project`, for kernels."""

from typing import Any

from numba import njit


@njit(inline="always", error_model="numpy")
def projected(projections: Any, view: int, x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    """A point's column, row and depth, by one of an array of `Camera.projection`s."""
    p = projections
    depth = p[view, 2, 0] * x + p[view, 2, 1] * y + p[view, 2, 2] * z + p[view, 2, 3]
    column = p[view, 0, 0] * x + p[view, 0, 1] * y + p[view, 0, 2] * z + p[view, 0, 3]
    row = p[view, 1, 0] * x + p[view, 1, 1] * y + p[view, 1, 2] * z + p[view, 1, 3]
    return column / depth, row / depth, depth
