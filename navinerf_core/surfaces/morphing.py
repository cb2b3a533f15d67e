"""Moves the vertices of one mesh onto the surface of another, and flips no face."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import cKDTree

from ..meshing import Mesh
from .geometry import Faces, Floats, crossed, unit, vertex_areas, vertex_normals

_STIFFNESS = (0.08, 0.03, 0.012, 0.005, 0.002)  # of the mesh's size: how far a pull spreads
_ROUNDS = 3
_NORMAL_WEIGHT = 0.4  # of the stiffness; so a thin part's far side is not taken for its near one
_LEAST_COSINE = 0.1  # between a face's normals before and after
_PLAIN = 0.001  # of the size: a vertex farther than this from the coarse surface is on a detail
_TRUSTED = 0.004  # of the size: a guess is smoothed over this


class Morph:
    """Non-rigid closest points: stiff at first, so that parts move whole, and then supple."""

    def __init__(self, mesh: Mesh, coarse: Mesh) -> None:
        """`coarse` is the same surface as the targets will have it.

        Detail that it lacks is carried along, and not pressed flat.
        """
        self._rest, self._faces = mesh.vertices.astype(np.float64), mesh.faces
        self._size, count = float(np.ptp(self._rest, axis=0).max()), len(self._rest)
        ends = (mesh.faces.ravel(), np.roll(mesh.faces, 1, 1).ravel())
        links = sparse.coo_array((np.full(mesh.faces.size, 0.3), ends), (count, count))
        self._links = (links + links.T).tocsr()
        self._areas = vertex_areas(self._rest, mesh.faces)[:, None] + 1e-12 * self._size**2
        bending = sparse.csgraph.laplacian(self._links)
        self._solvers = {
            reach: splu(
                (
                    sparse.diags_array(self._areas[:, 0]) + (reach * self._size) ** 2 * bending
                ).tocsc()
            )
            for reach in (*_STIFFNESS, _TRUSTED)
        }
        pulls, cosines = _Surface(coarse, 0).pulls(self._rest, mesh.faces)
        self._plain = (cosines > 0.9) & (np.linalg.norm(pulls, axis=1) < _PLAIN * self._size)
        self._home = self._landed(coarse, self._rest)

    def onto(self, target: Mesh, guess: Floats) -> NDArray[np.float32]:
        """The vertices on `target`, from a `guess` of where they go."""
        # Less what coarseness alone does, which would add up over many keys.
        return self._unflipped(self._landed(target, guess) - self._home).astype(np.float32)

    def _landed(self, target: Mesh, guess: Floats) -> Floats:
        places = start = self._rest + self._spread(guess - self._rest, _TRUSTED)
        for reach in _STIFFNESS:
            surface = _Surface(target, _NORMAL_WEIGHT * reach * self._size)
            for _ in range(_ROUNDS):
                pulls, cosines = surface.pulls(places, self._faces)
                pulls *= (self._plain & (cosines > 0.6))[:, None]
                places = start + self._spread(places + pulls - start, reach)
        return places

    def _spread(self, moves: Floats, reach: float) -> Floats:
        return self._solvers[reach].solve(self._areas * moves)

    def _unflipped(self, moves: Floats) -> Floats:
        """Smooths the moves round each face that turns over, on the way or at the end."""
        before, degrees = unit(crossed(self._rest, self._faces)), self._links.sum(1)[:, None]
        for attempt in range(60):
            turned = np.zeros(len(before), bool)
            for share in (0.5, 1):
                after = unit(crossed(self._rest + share * moves, self._faces))
                turned |= (before * after).sum(1) < _LEAST_COSINE
            if not (turned := turned & before.any(1)).any():
                return self._rest + moves
            near = np.bincount(self._faces[turned].ravel(), minlength=len(moves)) > 0
            for _ in range(attempt // 8):
                near |= self._links @ near > 0
            links = self._links[near]
            for _ in range(1 + attempt // 2):
                moves[near] = (moves[near] + links @ moves / degrees[near]) / 2
        return self._unflipped(0.8 * moves)


class _Surface:
    def __init__(self, mesh: Mesh, normal_weight: float) -> None:
        self._points, self._normals = mesh.vertices, vertex_normals(mesh.vertices, mesh.faces)
        self._weight = normal_weight
        self._tree = _tree(np.hstack([self._points, normal_weight * self._normals]))

    def pulls(self, vertices: Floats, faces: Faces) -> tuple[Floats, Floats]:
        """From each vertex to the nearest tangent plane, and the cosine between their normals."""
        own = vertex_normals(vertices, faces)
        _, found = self._tree.query(np.hstack([vertices, self._weight * own]), eps=0.5)
        normals = self._normals[found]
        heights = ((self._points[found] - vertices) * normals).sum(1, keepdims=True)
        return heights * normals, (own * normals).sum(1)


def gap(vertices: Floats, faces: Faces, other: Mesh) -> float:
    """The mean distance from one surface to the other, taken both ways, by way of face centres."""
    meshes = [(vertices, faces), (other.vertices, other.faces)]
    centres = [points[corners].mean(1) for points, corners in meshes]
    sides = [crossed(*mesh) for mesh in meshes]
    means = []
    for here, there in ((0, 1), (1, 0)):
        distances, found = _tree(centres[there]).query(centres[here])
        normals, areas = unit(sides[there][found]), np.linalg.norm(sides[there][found], axis=1)
        above = np.abs(((centres[here] - centres[there][found]) * normals).sum(1))
        beside = np.sqrt(np.maximum(distances**2 - above**2, 0)) - 0.6 * np.sqrt(areas)
        distances = np.hypot(above, np.maximum(beside, 0))
        means.append(np.average(distances, weights=np.linalg.norm(sides[here], axis=1)))
    return float(np.mean(means))


def _tree(points: Floats) -> cKDTree:
    return cKDTree(points, balanced_tree=False, compact_nodes=False)
