"""Pictures of a field through a camera."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from scipy import ndimage

from .acceleration import has_gpu_kernels
from .cameras import Camera, check_size
from .colour import linear_from_srgb, srgb_from_linear
from .devices import cores_left_to_kernels
from .fields import AnyView, Field, Rays, Tracer, clip_rays
from .files import atomic
from .progress import Progress, portion, silent

Floats = NDArray[np.float32]

_STAMP = "navinerf"
_SIDE = 4  # pixels are traced in blocks this many square
_BUNDLES_AT_ONCE, _GPU_BUNDLES_AT_ONCE = 4096, 1 << 17
_EDGE_CONTRAST = 0.08
_GRAINS_A_PIXEL = 1.8  # with fewer, more rays would only blur what photos have blurred already
_GRID = np.stack(np.meshgrid(np.arange(_SIDE), np.arange(_SIDE)), -1).reshape(-1, 2) + 0.5
# Eight places in a pixel, no two in one row or column.
_SUBPIXELS = (np.column_stack([np.arange(8), (3 * np.arange(8) + 1) % 8]) + 0.5) / 8


@dataclass(frozen=True)
class Picture:
    """Rows run from the top."""

    rgba: Floats  # [H, W, 4] sRGB, straight alpha
    depth: Floats  # [H, W] along the camera's axis, 0 where empty

    def rgba8(self) -> NDArray[np.uint8]:
        return (self.rgba * 255 + 0.5).astype(np.uint8)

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


@torch.no_grad()
def render(
    field: Field,
    camera: Camera,
    antialias: bool = True,
    progress: Progress = silent,
    draft: bool = False,
) -> Picture:
    """One ray through each pixel's centre; with `antialias`, 8 for each pixel on an edge.

    A `draft` is for scrubbing. It takes short cuts that keep it within 40 dB.
    """
    depth = 1 if camera.orthographic else abs(camera.project(field.bounds.mean(0))[1])
    pixel = depth * np.linalg.norm(camera.world_from_camera[:3, 0]) / camera.fx
    smoothing = antialias and bool(pixel >= _GRAINS_A_PIXEL * field.grain)
    pixels = np.zeros((camera.height, camera.width, 5), np.float32)
    (left, top), (right, bottom) = _footprint(field, camera)
    if left < right and top < bottom:
        window = pixels[top:bottom, left:right]
        corners = np.stack(np.meshgrid(range(left, right, _SIDE), range(top, bottom, _SIDE)), -1)
        tracer = field.facing(camera, antialias, portion(progress, 0, 0.1))
        view = _View(
            field, camera, tracer.drafting() if draft and isinstance(tracer, AnyView) else tracer
        )
        first = portion(progress, 0.1, 0.45 if smoothing else 1)
        blocks = np.concatenate(list(_trace(view, corners.reshape(-1, 2), _GRID, first)))
        blocks = blocks.reshape(*corners.shape[:2], _SIDE, _SIDE, 5).swapaxes(1, 2)
        window[:] = blocks.reshape(len(corners) * _SIDE, -1, 5)[: bottom - top, : right - left]
        if smoothing:
            _smooth_edges(view, window, (left, top), portion(progress, 0.45, 1))
    return Picture(pixels[..., :4], pixels[..., 4])


def camera_rays(field: Field, camera: Camera, places: ArrayLike) -> tuple[Rays, float]:
    """Rays through pixel positions [..., 2], and the depth at which their t is 0.

    They start just before the box, so that single precision is enough from any distance.
    """
    depth = max(camera.near, float(camera.project(_corners(field))[1].min()))
    pixels = torch.as_tensor(places)
    extent = torch.tensor(field.extent, dtype=torch.float32).to(field.device)
    if camera.distortion:
        rays = torch.tensor(_from_depth(camera, np.asarray(pixels.cpu()), depth)).to(extent)
    else:  # rays are then affine in the pixels, and can be made on the device
        middle = np.array([camera.width, camera.height]) / 2
        known = _from_depth(camera, middle + np.array([(0, 0), (1, 0), (0, 1)]), depth)
        central, slopes = (torch.tensor(a).to(extent) for a in (known[0], known[1:] - known[0]))
        offsets = (pixels.to(extent) - extent.new_tensor(middle)).view(-1, 2)
        # With the axes outermost, what follows runs along rows, which is several times as quick.
        rays = torch.addmm(central[:, None], slopes.T, offsets.T).T.unflatten(0, pixels.shape[:-1])
    clipped = clip_rays(rays[..., :3], rays[..., 3:], extent, camera.far - depth)
    return Rays(*(part.contiguous() for part in clipped)), depth


def _from_depth(camera: Camera, pixels: NDArray[Any], depth: float) -> NDArray[np.float64]:
    origins, directions = camera.rays(pixels)
    return np.concatenate([origins + depth * directions, directions], -1)


def _corners(field: Field) -> NDArray[np.float64]:
    return np.array(list(product(*field.extent.T)))


def _footprint(field: Field, camera: Camera) -> NDArray[np.int64]:
    """The top left and bottom right of the pixels that the field's box can cover."""
    size = (camera.width, camera.height)
    pixels, depths = camera.project(_corners(field))
    if depths.max() <= camera.near:
        return np.zeros((2, 2), np.int64)
    if camera.distortion or (depths.min() <= 0 and not camera.orthographic):
        return np.array([(0, 0), size])
    return np.clip([pixels.min(0) - 1, pixels.max(0) + 2], 0, size).astype(np.int64)


class _View(NamedTuple):
    field: Field
    camera: Camera
    tracer: Tracer


def _trace(
    view: _View, corners: NDArray[Any], offsets: NDArray[Any], progress: Progress
) -> Iterator[Floats]:
    """Batches [bundles, rays, 5] of colour, alpha and depth at each corner plus `offsets`."""
    device = view.field.device
    at_once = _GPU_BUNDLES_AT_ONCE if has_gpu_kernels(device) else _BUNDLES_AT_ONCE
    for first in range(0, len(corners), at_once):
        progress(first / len(corners), "Rendering")
        with cores_left_to_kernels():
            parts = (corners[first : first + at_once, None], offsets)
            pixels = torch.add(*(torch.from_numpy(part).float().to(device) for part in parts))
            rays, depth = camera_rays(view.field, view.camera, pixels)
            seen = view.tracer.trace(rays)
            values = torch.cat([seen.colour, seen.alpha[..., None], seen.t[..., None] + depth], -1)
            values = torch.where(seen.alpha[..., None] > 1 / 512, values, 0)
        yield values.cpu().numpy()


def _smooth_edges(view: _View, window: Floats, corner: tuple[int, int], progress: Progress) -> None:
    edge = np.zeros(window.shape[:2], bool)
    cross = ndimage.generate_binary_structure(2, 1)
    for channel in range(4):
        edge |= (
            ndimage.morphological_gradient(window[..., channel], footprint=cross) > _EDGE_CONTRAST
        )
    rows, columns = np.nonzero(edge)
    corners = np.column_stack([columns, rows]) + corner
    means = [average(batch) for batch in _trace(view, corners, _SUBPIXELS, progress)]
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
