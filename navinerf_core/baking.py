"""One frame of a field as EXR files, from which Blender renders it with no server.

docs/formats.md describes each file.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR
from numpy.typing import NDArray
from scipy import ndimage

from .cameras import Camera, check_size
from .colour import linear_from_srgb
from .fields import Field
from .files import atomic
from .meshing import EmptyError, Mesh, MeshSettings, extract
from .normals import normals_of
from .progress import Progress
from .rendering import Picture, render

Plates = dict[str, NDArray[Any]]  # by name; rows run from the top

_FAR = 1e10  # what Cycles gives for the depth of nothing
_SKIRT_PX = 3  # the relief reaches this far past the outline, so that alpha alone draws it
_MOST_VERTICES = 2.3e6
_PROXY = MeshSettings(resolution=96, faces=8000, may_exceed=True)


def empty_plates(width: int, height: int) -> Plates:
    check_size(width, height)
    return {
        "colour": np.zeros((height, width, 4), np.float16),
        "depth": np.full((height, width), _FAR, np.float32),
        "normal": np.zeros((height, width, 3), np.float16),
        "card": np.zeros((2, 2, 3), np.float16),
        "matte": np.zeros((2, 2), np.float16),
        "relief": np.zeros((2, 2, 4), np.float32),
        "proxy": np.zeros((1, 6, 3), np.float32),
    }


def plates_of(
    field: Field, camera: Camera, world_from_model: NDArray[np.float64], progress: Progress
) -> Plates:
    """All but the proxy, which is empty."""
    width, height = camera.width, camera.height
    plates, margin = empty_plates(width, height), _SKIRT_PX + max(width, height) // 100
    # The pixel filter, depth of field and motion blur all look past the frame.
    wide = camera.window(-margin, -margin, width + 2 * margin, height + 2 * margin)
    picture = render(field, wide, True, progress)
    met = picture.rgba[..., 3] > 0
    if not met.any():
        return plates
    used = ndimage.find_objects(ndimage.maximum_filter(met, 2 * _SKIRT_PX + 1).view(np.uint8))[0]
    rows, columns = used
    view = wide.window(columns.start, rows.start, *met[used].shape[::-1])
    plates |= _stand_in(Picture(picture.rgba[used], picture.depth[used]), view)

    normals = np.zeros((*met.shape, 3), np.float16)
    in_world = replace(view, world_from_camera=world_from_model @ view.world_from_camera)
    normals[used] = normals_of(picture.depth[used], met[used], in_world)
    frame = np.s_[margin:-margin, margin:-margin]
    colour, alpha = picture.rgba[frame][..., :3], picture.rgba[frame][..., 3:]
    plates["colour"][:] = np.dstack([linear_from_srgb(colour) * alpha, alpha])
    plates["depth"][:] = np.where(met, picture.depth, _FAR)[frame]
    return plates | {"normal": normals[frame]}


def proxy_of(field: Field, progress: Progress) -> Plates:
    try:
        mesh: Mesh = extract(field, _PROXY, progress)
    except EmptyError:
        return {}
    corners = [mesh.vertices[mesh.faces], linear_from_srgb(mesh.colours)[mesh.faces]]
    return {"proxy": np.concatenate(corners, 1, dtype=np.float32)}


def save(plates: Plates, folder: Path, frame: int) -> None:
    for name, pixels in plates.items():
        channels = "Y" if pixels.ndim == 2 else "RGBA"[: pixels.shape[2]]
        header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
        with atomic(folder / f"{name}_{frame:04d}.exr") as draft:
            OpenEXR.File(header, {channels: np.ascontiguousarray(pixels)}).write(str(draft))


def _stand_in(picture: Picture, camera: Camera) -> Plates:
    """A grid of points at the picture's depths, and the card that is stretched over it."""
    alpha = picture.rgba[..., 3]
    beyond, (rows, columns) = ndimage.distance_transform_edt(alpha == 0, return_indices=True)
    # Apart, since Cycles divides a colour by its alpha when it converts it.
    card, matte = picture.rgba[rows, columns, :3].astype(np.float16), alpha.astype(np.float16)

    scale = min(1, (_MOST_VERTICES / (beyond <= _SKIRT_PX).sum()) ** 0.5)
    steps = [np.linspace(0.5, n - 0.5, max(2, round(n * scale))) for n in alpha.shape[::-1]]
    pixels = np.stack(np.meshgrid(*steps), -1)
    at = pixels[..., 1].astype(int), pixels[..., 0].astype(int)
    depth = picture.depth[rows[at], columns[at]].clip(1.001 * camera.near, 0.999 * camera.far)
    origins, directions = camera.rays(pixels)
    kept = beyond[at] <= _SKIRT_PX / scale
    points = (origins + depth[..., None] * directions) * kept[..., None]
    return {"card": card, "matte": matte, "relief": np.dstack([points, kept]).astype(np.float32)}
