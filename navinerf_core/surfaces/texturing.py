"""UVs for a mesh, and the colours of a solid painted through them."""

from collections.abc import Callable

import numpy as np
import xatlas
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from .geometry import Faces, Vertices, vertex_normals

Floats = NDArray[np.float32]

_PACKED_FOR_PX = 512  # charts keep their gutters down to this size
_TEXELS_AT_ONCE = 1 << 18


def unwrap(vertices: Vertices, faces: Faces) -> Floats:
    """[F, 3, 2]: for each corner, with v upwards."""
    atlas, packing = xatlas.Atlas(), xatlas.PackOptions()
    packing.resolution, packing.padding = _PACKED_FOR_PX, 1
    # It takes any face under a fixed area for a degenerate one.
    atlas.add_mesh(1000 * (vertices - vertices.mean(0)) / np.ptp(vertices, axis=0).max(), faces)
    atlas.generate(pack_options=packing)
    _, corners, uvs = atlas[0]
    return np.asarray(uvs[corners], np.float32)


class Texels:
    """Where on the mesh each pixel of a square texture lies. Rows run from the top."""

    def __init__(self, faces: Faces, uvs: Floats, side_px: int) -> None:
        corners = (uvs * (1, -1) + (0, 1)) * side_px
        edges = (corners[:, 1:] - corners[:, :1]).swapaxes(1, 2)
        drawn = np.flatnonzero(np.abs(np.linalg.det(edges)) > 1e-6)
        canvas = Image.new("I", (side_px, side_px), -1)
        pen = ImageDraw.Draw(canvas)
        for order, face in enumerate(drawn):
            pen.polygon(corners[face].ravel().tolist(), order)
        owners = np.asarray(canvas)
        covered = owners >= 0
        owners, centres = owners[covered], np.argwhere(covered)[:, ::-1].astype(np.float32) + 0.5
        inverses = np.linalg.inv(edges[drawn]).astype(np.float32)
        centres -= corners[drawn, 0].astype(np.float32)[owners]
        self._shares = np.einsum("nij,nj->ni", inverses[owners], centres)
        self._faces, self._corners = faces, faces[drawn][owners]
        # Gutters repeat the nearest chart, so that filtering shows no seam.
        rows, columns = ndimage.distance_transform_edt(~covered, None, False, True)
        self._nearest = (np.cumsum(covered, dtype=np.int32) - 1).reshape(rows.shape)[rows, columns]

    def colours(self, vertices: Vertices, colour_at: Callable[[Floats, Floats], Floats]) -> Floats:
        """[texels, 3], for the mesh in the shape `vertices`, by point and normal."""
        normals, parts = vertex_normals(vertices, self._faces), []
        values = np.hstack([vertices, normals], dtype=np.float32)
        for first in range(0, len(self._shares), _TEXELS_AT_ONCE):
            some = slice(first, first + _TEXELS_AT_ONCE)
            (a, b, c), shares = values[self._corners[some].T], self._shares[some]
            mixed = a + shares[:, :1] * (b - a) + shares[:, 1:] * (c - a)
            parts.append(colour_at(mixed[:, :3], mixed[:, 3:]))
        return np.concatenate(parts)

    def picture(self, values: NDArray[np.floating]) -> NDArray[np.uint8]:
        """[side, side, 3] of `values` [texels, 3] from 0 to 1."""
        return (values * 255 + 0.5).astype(np.uint8)[self._nearest]
