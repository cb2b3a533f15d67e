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
from .fields import Cropped, Dense, Field
from .progress import Progress, portion, silent
from .surfaces.decimation import decimate
from .surfaces.geometry import crossed
from .surfaces.hollows import fill_unseen
from .surfaces.sampling import sample
from .surfaces.texturing import Floats, Texels, unwrap

Corner = tuple[float, float, float]

_STEP, _MOST_STEPS = 0.003, 80  # of the search for a texel's surface; the first is of the box


class EmptyError(InputError):
    pass


@dataclass(frozen=True)
class MeshSettings:
    resolution: int = limits.DEFAULT_MESH_RESOLUTION  # samples along the longest side
    threshold: float = 0.0  # see Field.solid
    crop: tuple[Corner, Corner] | None = None  # lowest and highest corner, in the field's space
    min_island: float = limits.DEFAULT_MIN_ISLAND  # of the largest piece's area; 0 keeps all
    faces: int | None = None  # at most; a textured mesh has a default
    texture_px: int | None = None
    may_exceed: bool = False  # `faces`, if the shape has too many holes for them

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
        if self.faces is not None and self.faces < limits.MIN_FACES:
            raise InputError(
                f"The face budget must be {limits.MIN_FACES} or more, not {self.faces}."
            )
        low, high = limits.MIN_TEXTURE_PX, limits.MAX_TEXTURE_PX
        if self.texture_px is not None and not low <= self.texture_px <= high:
            raise InputError(f"A texture must be {low} to {high} px wide, not {self.texture_px}.")
        if self.texture_px and (self.faces or 0) > limits.MAX_TEXTURED_FACES:
            raise InputError(
                f"A textured mesh can have {limits.MAX_TEXTURED_FACES:,} faces at most."
            )


@dataclass(frozen=True)
class Texture:
    uvs: Floats  # [F, 3, 2], with v upwards
    pixels: NDArray[np.uint8]  # [side, side, 3] sRGB, from the top
    texels: Texels


@dataclass(frozen=True)
class Mesh:
    vertices: NDArray[np.float32]  # [V, 3]
    faces: NDArray[np.int32]  # [F, 3], anticlockwise from outside
    colours: NDArray[np.float32]  # [V, 3] sRGB
    texture: Texture | None = None


def extract(field: Field, settings: MeshSettings, progress: Progress = silent) -> Mesh:
    return Extraction(field, settings, portion(progress, 0, 0.3)).mesh(portion(progress, 0.3, 1))


class Extraction:
    """A field as a solid, which can go on giving colours after it has given a mesh."""

    @torch.no_grad()
    def __init__(self, field: Field, settings: MeshSettings, progress: Progress) -> None:
        self._settings, self._device = settings, field.device
        self._box = (Cropped(field, settings.crop) if settings.crop else field).bounds
        self._spacing = np.ptp(self._box, axis=0).max() / settings.resolution
        self._solid = field.solid(self._box, self._spacing, settings.threshold, progress)

    @torch.no_grad()
    @cores_left_to_kernels()
    def colours(self, points: Floats, normals: Floats) -> Floats:
        """Of the surface that each point's normal leads to, where a mesh has strayed from it."""
        places, step = (torch.from_numpy(a).to(self._device) for a in (points.copy(), normals))
        step = step * (_STEP * float(np.ptp(self._box, axis=0).max()))
        above, below = (self._solid.excess(places + way * step) > 0 for way in (1, -1))
        astray = (above == below).nonzero()[:, 0]
        step = torch.where(above[:, None], step, -step)
        for count in range(2, _MOST_STEPS):
            if not len(astray):
                break
            there = places[astray] + count * step[astray]
            met = (self._solid.excess(there) > 0) != above[astray]
            places[astray[met]], astray = (there - step[astray] / 2)[met], astray[~met]
        return self._solid.colour(places).cpu().numpy()

    @torch.no_grad()
    def mesh(self, progress: Progress) -> Mesh:
        settings, texture = self._settings, None
        vertices, faces = self._marched(portion(progress, 0, 0.7))
        if settings.min_island:
            progress(0.75, "Removing islands")
            vertices, faces = _without_islands(vertices, faces, settings.min_island)
        faces = faces.astype(np.int32)
        if budget := settings.faces or (settings.texture_px and limits.DEFAULT_TEXTURED_FACES):
            vertices, faces = decimate(vertices, faces, budget, portion(progress, 0.75, 0.85))
            if len(faces) > budget and not settings.may_exceed:
                raise InputError(
                    f"This shape needs {len(faces):,} faces. Allow more, or lower the resolution."
                )
        if settings.texture_px:
            progress(0.85, "Unwrapping")
            texels = Texels(faces, uvs := unwrap(vertices, faces), settings.texture_px)
            progress(0.9, "Baking the texture")
            texture = Texture(uvs, texels.picture(texels.colours(vertices, self.colours)), texels)
        progress(0.95, "Colouring")
        colours = self._solid.colour(torch.from_numpy(vertices).to(self._device)).cpu().numpy()
        return Mesh(vertices, faces, colours, texture)

    def _marched(self, progress: Progress) -> tuple[Floats, NDArray[np.int32]]:
        low, high = self._box
        counts = np.maximum(2, np.round((high - low) / self._spacing))
        axes = [
            torch.linspace(a, b, int(n)).to(self._device)
            for a, b, n in zip(low, high, counts, strict=True)
        ]
        excess = sample(self._solid, axes, progress)
        if excess.max() <= 0:
            raise EmptyError(
                "Nothing in the box is dense enough. Lower the threshold or widen the crop."
            )
        if self._settings.min_island and isinstance(self._solid, Dense):
            fill_unseen(excess)
        progress(1, "Marching cubes")
        cells, faces, _, _ = marching_cubes(excess, 0, gradient_direction="ascent")
        return (low + (cells - 1) * (high - low) / (counts - 1)).astype(np.float32), faces


def _without_islands(
    vertices: NDArray[np.float32], faces: NDArray[np.int32], min_island: float
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Drop small pieces, and sealed hollows, which nobody can see."""
    links = (np.ones(2 * len(faces), bool), (faces[:, :2].ravel(), faces[:, 1:].ravel()))
    graph = sparse.coo_array(links, (len(vertices), len(vertices)))
    _, island = sparse.csgraph.connected_components(graph, directed=False)
    centred = vertices - vertices.mean(0)
    a, normals = centred[faces[:, 0]], crossed(centred, faces)
    area = np.bincount(island[faces[:, 0]], np.linalg.norm(normals, axis=1))
    volume = np.bincount(island[faces[:, 0]], (a * normals).sum(1))
    kept = ((area >= min_island * area.max()) & (volume > 0))[island]
    return vertices[kept], (np.cumsum(kept) - 1)[faces[kept[faces[:, 0]]]]
