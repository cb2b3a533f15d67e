"""Brings a closed mesh down to a budget of faces, by quadric edge collapse (Garland and Heckbert).

Shape keys need a manifold with no slivers, which would flip at the least move. The
fast-simplification package keeps neither.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..progress import Progress, silent
from .geometry import Faces, Vertices, at_vertices, crossed

_Doubles = NDArray[np.float64]

_EVENNESS = 2e-3  # the cost of sliding along the surface, beside that of leaving it
_TRIED = 0.3  # the cheapest share of the edges, in a pass
_FAIR = 0.25  # a collapse may not bring a face's quality below this; 1 is equilateral


def decimate(
    vertices: Vertices, faces: Faces, budget: int, progress: Progress = silent
) -> tuple[Vertices, Faces]:
    """A shape with many holes or pieces may keep more."""
    centre, size, first = vertices.mean(0), np.ptp(vertices, axis=0).max(), len(faces)
    points, faces = (vertices.astype(np.float64) - centre) / size, faces.copy()
    quadrics, share = _quadrics(points, faces), _TRIED
    while (before := len(faces)) > budget:
        progress((first - before) / (first - budget), "Decimating")
        edges = np.column_stack([faces.ravel(), np.roll(faces, 1, 1).ravel()])
        edges = edges[edges[:, 0] < edges[:, 1]]
        best = _best_places(quadrics, edges)
        order = best[:, 3].argsort()[: round(share * len(edges))]
        degrees = np.bincount(faces.ravel(), minlength=len(points))
        fans = (np.append(0, degrees.cumsum()), faces.ravel().argsort(kind="stable") // 3)
        _collapse(points, quadrics, faces, *fans, edges[order], best[order], before - budget)
        faces = faces[faces[:, 0] >= 0]
        if len(faces) == before and share == 1:
            break
        share = min(1, 2 * share) if len(faces) > 0.98 * before else share
    used, corners = np.unique(faces, return_inverse=True)
    vertices = (points[used] * size + centre).astype(np.float32)
    return vertices, corners.reshape(-1, 3).astype(np.int32)


def _quadrics(points: _Doubles, faces: Faces) -> _Doubles:
    """[V, 4, 4]: the squared distances from a vertex's faces, and a little of that from itself."""
    a, normals = points[faces[:, 0]], crossed(points, faces)
    areas = np.linalg.norm(normals, axis=1) + 1e-20
    planes = np.column_stack([normals, -(normals * a).sum(1)]) / areas[:, None]

    def summed(values: _Doubles) -> NDArray[Any]:
        return at_vertices(areas * values, faces, len(points))

    quadrics, pull = np.empty((len(points), 4, 4)), summed(np.array(_EVENNESS))
    for i, j in np.ndindex(4, 4):
        quadrics[:, i, j] = summed(planes[:, i] * planes[:, j])
    for axis in range(3):
        quadrics[:, axis, axis] += pull
        quadrics[:, axis, 3] = quadrics[:, 3, axis] = quadrics[:, axis, 3] - pull * points[:, axis]
    quadrics[:, 3, 3] += pull * np.square(points).sum(1)
    return quadrics


def _best_places(quadrics: _Doubles, edges: Faces) -> _Doubles:
    """[edges, 4]: where each would best collapse to, and the cost."""
    parts = []
    for some in np.array_split(edges, 1 + len(edges) // 20_000):
        q = quadrics[some[:, 0]] + quadrics[some[:, 1]]
        places = np.linalg.solve(q[:, :3, :3], -q[:, :3, 3:])[..., 0]
        parts.append(np.column_stack([places, q[:, 3, 3] + (q[:, 3, :3] * places).sum(1)]))
    return np.concatenate(parts)


@njit(cache=True, nogil=True, error_model="numpy")
def _shape(a: _Doubles, b: _Doubles, c: _Doubles) -> tuple[float, float, float, float]:
    """A face's unit normal, and its quality."""
    ux, uy, uz, vx, vy, vz = (
        b[0] - a[0],
        b[1] - a[1],
        b[2] - a[2],
        c[0] - a[0],
        c[1] - a[1],
        c[2] - a[2],
    )
    x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
    area = (x * x + y * y + z * z) ** 0.5 + 1e-30
    sides = ux * (ux - vx) + uy * (uy - vy) + uz * (uz - vz) + vx * vx + vy * vy + vz * vz
    return x / area, y / area, z / area, 3**0.5 * area / (sides + 1e-20)


@njit(cache=True, nogil=True, error_model="numpy")
def _collapse(
    points: _Doubles,
    quadrics: _Doubles,
    faces: Faces,
    starts: NDArray[np.int64],
    fans: NDArray[np.int64],
    edges: Faces,
    places: _Doubles,
    surplus: int,
) -> None:
    """In place; a face that goes gets the corner -1. `fans` lists each vertex's faces."""
    moved, seen = np.zeros(len(points), np.bool_), np.full(len(points), -1)
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        if moved[a] or moved[b] or surplus <= 0:
            continue
        shared, left, folds, worst_before, worst_after = 0, 0, False, _FAIR, 1.0
        for end in (a, b):
            for face in fans[starts[end] : starts[end + 1]]:
                if faces[face, 0] < 0:
                    continue
                at = 0 if faces[face, 0] == end else 1 if faces[face, 1] == end else 2
                p, q = faces[face, (at + 1) % 3], faces[face, (at + 2) % 3]
                shared += seen[p] == edge
                seen[p] = edge
                x, y, z, before = _shape(points[end], points[p], points[q])
                worst_before = min(worst_before, before)
                if p != a and p != b and q != a and q != b:
                    u, v, w, after = _shape(places[edge], points[p], points[q])
                    folds |= before > 0.05 and x * u + y * v + z * w < 0.3
                    worst_after, left = min(worst_after, after), left + 1
        # With a third neighbour in common, the surface would pinch.
        if shared != 2 or left < 3 or folds or worst_after < worst_before:
            continue
        for face in fans[starts[b] : starts[b + 1]]:
            if faces[face, 0] == a or faces[face, 1] == a or faces[face, 2] == a:
                faces[face, 0] = -1
            for corner in range(3):
                if faces[face, corner] == b:
                    faces[face, corner] = a
        for i in range(4):
            for j in range(4):
                quadrics[a, i, j] += quadrics[b, i, j]
        for axis in range(3):
            points[a, axis] = places[edge, axis]
        moved[a] = moved[b] = True
        surplus -= 2
