"""Turns factors into a lit mesh: the scanned shapes, plus hair, a beard and a closed neck."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import facekit, light, regions
from .factors import Factors
from .regions import Values, ramp

SKIN, MOUTH, EYE_SOCKET, GUMS, TEETH, EYEBALL = range(6)

# factor: (shapes and weights above 0, shapes and weights below 0); * stands for both L and R.
_EXPRESSIONS = {
    "smile": (
        {"mouthSmile_*": 0.95, "mouthUpperUp_*": 0.22, "mouthLowerDown_*": 0.25},
        {"mouthFrown_*": 1.3},
    ),
    "jaw": ({"jawOpen": 1.0}, {}),
    "brows": ({"browInnerUp_*": 0.9, "browOuterUp_*": 0.9}, {"browDown_*": 0.9}),
    "blink": ({"eyeBlink_*": 1.08}, {"eyeWide_*": 1.3}),
}


@dataclass(frozen=True)
class Head:
    factors: Factors
    points: NDArray[np.float32]  # [V, 3] centimetres
    normals: NDArray[np.float32]
    irradiance: NDArray[np.float32]
    rest: NDArray[np.float32]  # where each vertex lies on the neutral head
    triangles: NDArray[np.int32]
    parts: NDArray[np.int8]  # [V]
    eye_centres: NDArray[np.float32]  # [2, 3]: the +X eye, then the -X eye
    mouth_centre: NDArray[np.float32]


class Sculptor:
    def __init__(self, source: Path) -> None:
        shapes = {f"identity{mode:03d}" for mode in range(facekit.IDENTITY_MODES)}
        for pair in _EXPRESSIONS.values():
            shapes |= {name for side in pair for pattern in side for name in _sides(pattern)}
        self._kit = kit = facekit.load(source, shapes)
        parts = np.full(len(kit.neutral), -1, np.int8)
        for part, vertices in (
            (SKIN, facekit.SKIN),
            (MOUTH, facekit.MOUTH_SOCKET),
            (EYE_SOCKET, facekit.EYE_SOCKETS),
            (GUMS, facekit.GUMS),
            (TEETH, facekit.TEETH),
            *((EYEBALL, eyeball) for eyeball in facekit.EYEBALLS),
        ):
            parts[vertices] = part
        part_of_triangle = parts[kit.triangles[:, 0]]
        soft = kit.triangles[np.isin(part_of_triangle, (SKIN, MOUTH, EYE_SOCKET))]
        self._refine, refined, edges = _subdivision(soft, len(parts))
        self._triangles = np.concatenate([refined, kit.triangles[part_of_triangle >= GUMS]])
        self._parts = np.concatenate([parts, parts[edges].min(1)])
        self._rest = rest = self._refine @ kit.neutral
        self._corners = _incidence(self._triangles, len(rest))
        self._blur = _row_mean(self._corners @ self._corners.T)
        self._skin = self._parts == SKIN
        self._beard = regions.beard(rest) * self._skin
        self._locks = regions.locks(rest)
        self._nose = regions.blob(rest, (0, 0.2, 12.4), (2.0, 2.1, 2.0)) * self._skin

    def sculpt(self, factors: Factors) -> Head:
        scan = self._scan(factors)
        points = self._refine @ scan
        nose = factors["nose"] * self._nose[:, None] * (self._rest - (0, 1.0, 9.8))
        points = points + nose * (0.3, 0.16, 0.2)
        height = self._hair_cm(factors) + 0.55 * factors["beard"] * self._beard_cm()
        points = self._close_neck(points + height[:, None] * self._normals(points))
        points = points.astype(np.float32)
        normals = self._normals(points).astype(np.float32)
        irradiance = light.irradiance(points, normals, self._triangles)
        return Head(
            factors,
            points,
            normals,
            self._blur @ (self._blur @ irradiance),
            self._rest,
            self._triangles,
            self._parts,
            np.stack([(scan[eye].min(0) + scan[eye].max(0)) / 2 for eye in facekit.EYEBALLS]),
            scan[facekit.TEETH].mean(0) + np.array([0, 0, 2], np.float32),
        )

    def _scan(self, factors: Factors) -> NDArray[np.float32]:
        points = self._kit.neutral.copy()
        for mode in range(facekit.IDENTITY_MODES):
            points += factors[f"shape_{mode + 1}"] * self._kit.offsets[f"identity{mode:03d}"]
        for factor, (above, below) in _EXPRESSIONS.items():
            value = factors[factor]
            for pattern, weight in (above if value > 0 else below).items():
                for name in _sides(pattern):
                    points += abs(value) * weight * self._kit.offsets[name]
        return points

    def _hair_cm(self, factors: Factors) -> Values:
        rest = self._rest
        inside = regions.inside_hair_cm(rest, factors["hairline"])
        on_top = ramp(rest[:, 1], 2.0, 12.0)
        quiff = regions.blob(rest, (0, 13.0, 6.5), (5.0, 4.0, 4.5))
        volume = 0.25 + factors["hair_volume"]
        thickness = 0.2 + volume * (0.65 + 0.85 * on_top + 0.9 * quiff)
        thickness += (0.06 + 0.14 * volume) * self._locks
        rise = 1 - np.exp(-(np.maximum(inside, 0) ** 1.3) / 1.6)
        off_ears = 1 - ramp(regions.blob(rest, (8.6, 1.0, 0.2), (1.7, 3.4, 2.4)), 0.15, 0.45)
        return self._blur @ (thickness * rise * off_ears * self._skin)

    def _beard_cm(self) -> Values:
        off_lips = ramp(regions.inside_lips_cm(self._rest), 0.3, -2.0)
        return self._blur @ (self._beard * off_lips)

    def _close_neck(self, points: Values) -> Values:
        """Fold the open shoulders into a flat underside."""
        below = regions.below_collar_cm(self._rest)
        flat = points.copy()
        flat[:, 1] += below * ramp(below, -0.2, 0.5)
        rim = points[self._skin & (np.abs(below) < 0.3)]
        centre = (rim.min(0) + rim.max(0)) / 2
        closed = flat + np.clip(below / 2.2, 0, 1)[:, None] ** 1.2 * (centre - flat)
        rounding = (ramp(below, -1.2, -0.3) * ramp(below, 2.2, 1.2))[:, None]
        for _ in range(6):
            closed += rounding * (self._blur @ closed - closed)
        return closed

    def _normals(self, points: Values) -> Values:
        a, b, c = (points[corner] for corner in self._triangles.T)
        normals = self._corners @ np.cross(b - a, c - a)
        return normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12)


def _sides(pattern: str) -> set[str]:
    return {pattern.replace("*", side) for side in "LR"}


def _incidence(elements: NDArray[np.int32], vertex_count: int) -> sparse.csr_array:
    """[vertices, elements]: 1 where an edge or triangle uses a vertex."""
    columns = np.repeat(np.arange(len(elements)), elements.shape[1])
    ones = np.ones(elements.size, np.float32)
    return sparse.csr_array((ones, (elements.ravel(), columns)), (vertex_count, len(elements)))


def _row_mean(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(sparse.diags_array(1 / np.maximum(matrix.sum(1), 1)) @ matrix)


def _subdivision(
    triangles: NDArray[np.int32], vertex_count: int
) -> tuple[sparse.csr_array, NDArray[np.int32], NDArray[np.int32]]:
    """Split each triangle in four and round the result off.

    Returns the matrix from old vertices to new ones, the new triangles, and the edges whose
    midpoints follow the old vertices.
    """
    sides = np.sort(triangles[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2), 1)
    edges, index = np.unique(sides, axis=0, return_inverse=True)
    (a, b, c), (ab, bc, ca) = triangles.T, index.reshape(-1, 3).T + vertex_count
    corners = [(a, ab, ca), (b, bc, ab), (c, ca, bc), (ab, bc, ca)]
    refined = np.concatenate([np.stack(corner, 1) for corner in corners]).astype(np.int32)
    keep = sparse.eye_array(vertex_count, dtype=np.float32)
    split = sparse.vstack([keep, _incidence(edges, vertex_count).T / 2])
    touching = _incidence(refined, split.shape[0])
    smooth = _row_mean(touching @ touching.T + sparse.eye_array(split.shape[0]))
    return sparse.csr_array(smooth @ split, dtype=np.float32), refined, edges
