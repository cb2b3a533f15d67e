"""A closed, coloured triangle mesh of a field, by marching cubes on its density."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from skimage.measure import marching_cubes

from . import limits
from .devices import cores_left_to_kernels
from .errors import InputError
from .fields import Cropped, Field, Solid
from .progress import Progress, portion, silent

Corner = tuple[float, float, float]


@dataclass(frozen=True)
class MeshSettings:
    resolution: int = limits.DEFAULT_MESH_RESOLUTION  # samples along the longest side
    threshold: float = 0.0  # see Field.solid
    crop: tuple[Corner, Corner] | None = None  # lowest and highest corner, in the field's space
    min_island: float = limits.DEFAULT_MIN_ISLAND  # of the largest piece's area; 0 keeps all

    def __post_init__(self) -> None:
        low, high = limits.MIN_MESH_RESOLUTION, limits.MAX_MESH_RESOLUTION
        if not low <= self.resolution <= high:
            raise InputError(
                f"Mesh resolution must be from {low} to {high}, not {self.resolution}."
            )
        if not abs(self.threshold) <= 5:
            raise InputError(f"The mesh threshold must be from -5 to 5, not {self.threshold}.")
        if not 0 <= self.min_island <= 1:
            raise InputError(f"The smallest island must be from 0 to 1, not {self.min_island}.")


@dataclass(frozen=True)
class Mesh:
    vertices: NDArray[np.float32]  # [V, 3]
    faces: NDArray[np.int32]  # [F, 3], anticlockwise from outside
    colours: NDArray[np.float32]  # [V, 3] sRGB


@torch.no_grad()
def extract(field: Field, settings: MeshSettings, progress: Progress = silent) -> Mesh:
    low, high = box = (Cropped(field, settings.crop) if settings.crop else field).bounds
    spacing = (high - low).max() / settings.resolution
    solid = field.solid(box, spacing, settings.threshold, portion(progress, 0, 0.3))
    counts = np.maximum(2, np.round((high - low) / spacing))
    axes = [
        torch.linspace(a, b, int(n)).to(field.device)
        for a, b, n in zip(low, high, counts, strict=True)
    ]
    excess = _sample(solid, axes, portion(progress, 0.3, 0.85))
    if excess.max() <= 0:
        raise InputError(
            "Nothing in the box is dense enough. Lower the threshold or widen the crop."
        )

    progress(0.85, "Marching cubes")
    cells, faces, _, _ = marching_cubes(excess, 0, gradient_direction="ascent")
    vertices = (low + (cells - 1) * (high - low) / (counts - 1)).astype(np.float32)
    if settings.min_island:
        progress(0.9, "Removing islands")
        vertices, faces = _without_islands(vertices, faces, settings.min_island)
    progress(0.95, "Colouring")
    colours = solid.colour(torch.from_numpy(vertices).to(field.device)).cpu().numpy()
    return Mesh(vertices, faces.astype(np.int32), colours)


@cores_left_to_kernels()
def _sample(solid: Solid, axes: list[torch.Tensor], progress: Progress) -> NDArray[np.float32]:
    """The solid's excess, inside an empty border that caps whatever the box cuts."""
    x, y, z = axes
    excess = np.full((len(x) + 2, len(y) + 2, len(z) + 2), -1e6, np.float32)
    for index in range(len(x)):
        progress(index / len(x), "Sampling the density")
        points = torch.cartesian_prod(x[index : index + 1], y, z)
        values = solid.excess(points).view(len(y), len(z))
        # A sample on the level itself would put several vertices in one place.
        excess[index + 1, 1:-1, 1:-1] = torch.where(values.abs() < 0.02, 0.02, values).cpu().numpy()
    return excess


def _without_islands(
    vertices: NDArray[np.float32], faces: NDArray[np.int32], min_island: float
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Drop small pieces, and sealed hollows, which nobody can see."""
    links = (np.ones(2 * len(faces), bool), (faces[:, :2].ravel(), faces[:, 1:].ravel()))
    graph = sparse.coo_array(links, (len(vertices), len(vertices)))
    _, island = sparse.csgraph.connected_components(graph, directed=False)
    a, b, c = (vertices - vertices.mean(0))[faces.T]
    normals = np.cross(b - a, c - a)
    area = np.bincount(island[faces[:, 0]], np.linalg.norm(normals, axis=1))
    volume = np.bincount(island[faces[:, 0]], (a * normals).sum(1))
    kept = ((area >= min_island * area.max()) & (volume > 0))[island]
    return vertices[kept], (np.cumsum(kept) - 1)[faces[kept[faces[:, 0]]]]
