"""Normals and areas of triangle meshes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Vertices = NDArray[np.float32]
Faces = NDArray[np.int32]
Floats = NDArray[np.floating]


def crossed(vertices: Floats, faces: Faces) -> Floats:
    """Each face's normal, as long as twice its area."""
    a, b, c = vertices[faces.T]
    return np.cross(b - a, c - a)


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def at_vertices(values: Floats, faces: Faces, count: int) -> NDArray[Any]:
    return np.bincount(faces.ravel(), np.repeat(values, 3), count)


def vertex_areas(vertices: Floats, faces: Faces) -> Floats:
    return at_vertices(np.linalg.norm(crossed(vertices, faces), axis=1) / 6, faces, len(vertices))


def vertex_normals(vertices: Floats, faces: Faces) -> Floats:
    sums = [at_vertices(axis, faces, len(vertices)) for axis in crossed(vertices, faces).T]
    return unit(np.stack(sums, 1))
