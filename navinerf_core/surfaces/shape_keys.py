"""One textured mesh that takes the shape and the colours of each of several fields."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from .. import limits
from ..colour import linear_from_srgb
from ..errors import InputError
from ..fields import Field
from ..generators.compact.field import CompactField
from ..meshing import Extraction, Mesh, MeshSettings, extract
from ..progress import Progress, portion
from .morphing import Morph, gap
from .texturing import Floats

# Changes add up in linear colour to the power 1 / 2.2. This is that, for each byte of sRGB.
_ADDITIVE = (linear_from_srgb(np.arange(256) / 255) ** (1 / 2.2)).astype(np.float32)
_TARGET_RESOLUTION = 128
_CHANGES_PX = 6144


@dataclass(frozen=True)
class ShapeKeys:
    mesh: Mesh
    shapes: Floats  # [keys, V, 3]
    gaps: Floats  # [keys]: each shape's mean distance from its field's surface
    changes: NDArray[np.uint8]  # [rows, columns, side, side, 3]: each key's change of colour


@torch.no_grad()
def bake(
    basis: Field, keys: Sequence[Field], settings: MeshSettings, progress: Progress
) -> ShapeKeys:
    """`changes` has the keys in reading order, and an even width. A byte of 128 is no change."""
    if not 0 < len(keys) <= 2 * limits.MAX_KEYED_SLIDERS:
        raise InputError(f"Shape keys can be made of 1 to {limits.MAX_KEYED_SLIDERS} sliders.")
    columns = 2 * math.ceil(len(keys) ** 0.5 / 2)
    # A change with less detail than the texture would leave traces of what it covers.
    side = min(settings.texture_px or limits.DEFAULT_TEXTURE_PX, _CHANGES_PX // columns)
    first = 4 / (4 + len(keys))
    own = Extraction(basis, replace(settings, texture_px=side), portion(progress, 0, 0.2 * first))
    mesh = own.mesh(portion(progress, 0.2 * first, 0.8 * first))
    assert mesh.texture
    texels, before = mesh.texture.texels, _ADDITIVE[mesh.texture.pixels]

    coarse = min(settings.resolution, _TARGET_RESOLUTION)
    settings = replace(settings, resolution=coarse, faces=None, texture_px=None)
    morph = Morph(mesh, extract(basis, settings, portion(progress, 0.8 * first, first)))
    changes = np.full((math.ceil(len(keys) / columns), columns, side, side, 3), 128, np.uint8)
    shapes, gaps = [], []
    for index, field in enumerate(keys):

        def report(fraction: float, stage: str, index: int = index) -> None:
            done = (index + fraction) / len(keys)
            progress(first + done * (1 - first), f"Shape key {index + 1} of {len(keys)}")

        extraction = Extraction(field, settings, portion(report, 0, 0.2))
        target = extraction.mesh(portion(report, 0.2, 0.6))
        shapes.append(shape := morph.onto(target, _carried(mesh.vertices, basis, field)))
        gaps.append(gap(shape, mesh.faces, target))
        after = _ADDITIVE[texels.picture(texels.colours(shape, extraction.colours))]
        changes[divmod(index, columns)] = 128.5 + 127 * (after - before)
    return ShapeKeys(mesh, np.stack(shapes), np.array(gaps, np.float32), changes)


def _carried(vertices: Floats, basis: Field, field: Field) -> Floats:
    """A compact generator knows which point goes where, even along the surface."""
    if isinstance(basis, CompactField) and isinstance(field, CompactField):
        return basis.carry(torch.from_numpy(vertices).to(basis.device), field).cpu().numpy()
    return vertices
