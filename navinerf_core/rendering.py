"""Pictures of a field through a camera."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from .cameras import Camera, check_size
from .colour import linear_from_srgb, srgb_from_linear
from .fields import Field, Quality
from .files import atomic
from .progress import Progress, portion, silent
from .sight import Floats, Sight, footprint, grain_px

_STAMP = "navinerf"
_EDGE_CONTRAST = 0.08
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_SMOOTHED_GRAIN_PX = 0.55  # with a coarser one, more rays would only blur what photos have blurred
# Eight places in a pixel, no two in one row or column.
_SUBPIXELS = (np.column_stack([np.arange(8), (3 * np.arange(8) + 1) % 8]) + 0.5) / 8


@dataclass(frozen=True)
class Picture:
    """Rows run from the top."""

    rgba: Floats  # [H, W, 4] sRGB, straight alpha
    depth: Floats  # [H, W] along the camera's axis, 0 where empty

    def rgba8(self) -> NDArray[np.uint8]:
        return np.asarray(cv2.convertScaleAbs(self.rgba, alpha=255), np.uint8)

    def over(self, grey: float) -> Floats:
        """sRGB [H, W, 3] on a plain background."""
        alpha = self.rgba[..., 3:]
        return (self.rgba[..., :3] * alpha + grey * (1 - alpha)).astype(np.float32)

    def save(self, path: Path, stamp: str = "") -> None:
        notes = PngInfo()
        if stamp:
            notes.add_text(_STAMP, stamp)
        with atomic(path) as draft:
            Image.fromarray(self.rgba8()).save(draft, "PNG", pnginfo=notes)


def stamp_of(path: Path) -> str:
    """What a whole picture was saved with. Empty for any other file, and for none."""
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            picture.verify()
            return str(picture.info.get(_STAMP, ""))
    except (OSError, SyntaxError):
        return ""


def composite(pictures: Iterable[Picture], width: int, height: int) -> Picture:
    """Lay pictures from one camera over each other, the nearest on top at each pixel."""
    check_size(width, height)
    result = Picture(
        np.zeros((height, width, 4), np.float32), np.zeros((height, width), np.float32)
    )
    for picture in pictures:
        at = picture.rgba[..., 3] > 0
        pair = np.stack([np.column_stack([p.rgba[at], p.depth[at]]) for p in (result, picture)], 1)
        swap = (pair[:, 0, 3] == 0) | (pair[:, 1, 4] < pair[:, 0, 4])
        pair[swap] = pair[swap, ::-1]
        pair[:, 1, 3] *= 1 - pair[:, 0, 3]
        result.rgba[at] = np.column_stack([average(pair)[:, :3], pair[..., 3].sum(1)])
        result.depth[at] = np.where(pair[:, 0, 3] >= pair[:, 1, 3], pair[:, 0, 4], pair[:, 1, 4])
    return result


def render(
    field: Field, camera: Camera, antialias: bool = True, progress: Progress = silent
) -> Picture:
    """One ray through each pixel's centre; with `antialias`, 8 for each pixel on an edge."""
    smoothing = antialias and (field.sharp or grain_px(field, camera) <= _SMOOTHED_GRAIN_PX)
    pixels = np.zeros((camera.height, camera.width, 5), np.float32)
    (left, top), (right, bottom) = footprint(field, camera)
    if left < right and top < bottom:
        quality = Quality.FINE if antialias else Quality.PLAIN
        sight = Sight(field, camera, quality, portion(progress, 0, 0.1))
        window, first = (
            pixels[top:bottom, left:right],
            portion(progress, 0.1, 0.45 if smoothing else 1),
        )
        window[:] = sight.lattice((left, top), (bottom - top, right - left), 1, first)
        if smoothing:
            _smooth_edges(sight, window, (left, top), portion(progress, 0.45, 1))
    return Picture(pixels[..., :4], pixels[..., 4])


def _smooth_edges(
    sight: Sight, window: Floats, corner: tuple[int, int], progress: Progress
) -> None:
    steps = cv2.morphologyEx(window[..., :4], cv2.MORPH_GRADIENT, _CROSS)
    edge = (steps > _EDGE_CONTRAST).any(-1)
    rows, columns = np.nonzero(edge)
    corners = np.column_stack([columns, rows]) + corner
    means = [average(batch) for batch in sight.samples(corners, _SUBPIXELS, progress)]
    if means:
        smooth, centre_depth = np.concatenate(means), window[edge, 4]
        # A mean of depths across an occluding edge lies on neither surface.
        smooth[:, 4] = np.where(centre_depth != 0, centre_depth, smooth[:, 4])
        window[edge] = smooth


def average(samples: Floats) -> Floats:
    """Mix samples [..., N, 5] of sRGB, alpha and depth as light mixes."""
    alpha = samples[..., 3:4]
    share = alpha / np.maximum(alpha.sum(-2, keepdims=True), 1e-9)
    colour = srgb_from_linear((linear_from_srgb(samples[..., :3]) * share).sum(-2))
    return np.concatenate([colour, alpha.mean(-2), (samples[..., 4:] * share).sum(-2)], -1)
