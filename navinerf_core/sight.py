"""A field as one camera sees it: from places in the picture to rays, and to what they meet."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from .acceleration import has_gpu_kernels
from .cameras import Camera
from .devices import cores_left_to_kernels
from .fields import Field, Quality, Rays, clip_rays
from .progress import Progress

Floats = NDArray[np.float32]

LEAST_ALPHA = 1 / 512  # less counts as empty

_SIDE = 4  # pixels are traced in bundles this many square
_BUNDLE = np.stack(np.meshgrid(np.arange(_SIDE), np.arange(_SIDE)), -1).reshape(-1, 2)
_RAYS_AT_ONCE, _GPU_RAYS_AT_ONCE = 1 << 16, 1 << 21


class Sight:
    """A *sample* is 5 numbers: sRGB, alpha and depth. All are 0 where a ray met nothing."""

    def __init__(self, field: Field, camera: Camera, quality: Quality, progress: Progress) -> None:
        self._field, self._camera, self._rays = field, camera, _RayMaker(field, camera)
        self.tracer = field.facing(camera, quality, progress)

    def lattice(
        self, corner: tuple[int, int], shape: tuple[int, int], stride: int, progress: Progress
    ) -> Floats:
        """Samples [rows, columns, 5] at every `stride`th pixel's centre, from a top left one."""
        down, across = (np.arange(0, count, _SIDE) * stride for count in shape)
        corners = np.stack(np.meshgrid(across, down), -1).reshape(-1, 2) + corner
        with cores_left_to_kernels():  # they are put in order on the field's device
            samples = torch.cat(list(self._traced(corners, _BUNDLE * stride + 0.5, progress, None)))
            blocks = samples.view(len(down), len(across), _SIDE, _SIDE, 5).transpose(1, 2)
            return blocks.reshape(len(down) * _SIDE, -1, 5)[: shape[0], : shape[1]].cpu().numpy()

    def samples(
        self,
        corners: NDArray[Any],
        offsets: NDArray[Any],
        progress: Progress,
        clear_to: Floats | None = None,
    ) -> Iterator[Floats]:
        """Batches [corners, offsets, 5]. A corner's rays may be known to be clear to a depth."""
        return (batch.cpu().numpy() for batch in self._traced(corners, offsets, progress, clear_to))

    def _traced(
        self,
        corners: NDArray[Any],
        offsets: NDArray[Any],
        progress: Progress,
        clear_to: Floats | None,
    ) -> Iterator[torch.Tensor]:
        device, depth = self._field.device, self._rays.depth
        at_once = (_GPU_RAYS_AT_ONCE if has_gpu_kernels(device) else _RAYS_AT_ONCE) // len(offsets)
        within = torch.from_numpy(offsets).float().to(device)
        for first in range(0, len(corners), at_once):
            progress(first / len(corners), "Rendering")
            batch = slice(first, first + at_once)
            with torch.no_grad(), cores_left_to_kernels():
                rays = self._rays(
                    torch.from_numpy(corners[batch, None]).float().to(device) + within
                )
                if clear_to is not None:
                    clear = torch.from_numpy(clear_to[batch, None] - depth)
                    rays.start.clamp_(min=clear.to(device))
                colour, alpha, t = self.tracer.trace(rays)
                samples = torch.cat([colour, alpha[..., None], t[..., None] + depth], -1)
                samples = torch.where(alpha[..., None] > LEAST_ALPHA, samples, 0)
            yield samples


def camera_rays(field: Field, camera: Camera, places: ArrayLike) -> Rays:
    """Rays through pixel positions [..., 2], clipped to the field's box."""
    return _RayMaker(field, camera)(torch.as_tensor(places))


def footprint(field: Field, camera: Camera) -> NDArray[np.int64]:
    """The top left and bottom right of the pixels that the field's box can cover."""
    size = (camera.width, camera.height)
    pixels, depths = camera.project(_corners(field))
    if depths.max() <= camera.near:
        return np.zeros((2, 2), np.int64)
    if camera.distortion or (depths.min() <= 0 and not camera.orthographic):
        return np.array([(0, 0), size])
    return np.clip([pixels.min(0) - 1, pixels.max(0) + 2], 0, size).astype(np.int64)


def pixel_width(camera: Camera, depth: Any) -> Any:
    """In the field's units, at a depth or at an array of them."""
    scale = float(np.linalg.norm(camera.world_from_camera[:3, 0])) / camera.fx
    return scale * (1 if camera.orthographic else abs(depth))


def grain_px(field: Field, camera: Camera) -> float:
    """The size of the field's finest detail in the picture."""
    pixel = pixel_width(camera, camera.project(field.bounds.mean(0))[1])
    return field.grain / max(float(pixel), 1e-30)


class _RayMaker:
    """A ray's t is 0 at `depth`, just before the box: single precision then serves from afar."""

    def __init__(self, field: Field, camera: Camera) -> None:
        self._camera = camera
        self.depth = max(camera.near, float(camera.project(_corners(field))[1].min()))
        self._extent = torch.tensor(field.extent, dtype=torch.float32).to(field.device)
        middle = np.array([camera.width, camera.height]) / 2
        known = self._exact(middle + np.array([(0, 0), (1, 0), (0, 1)]))
        self._middle, self._central, self._slopes = (
            self._extent.new_tensor(each) for each in (middle, known[0], known[1:] - known[0])
        )

    def __call__(self, pixels: torch.Tensor) -> Rays:
        if self._camera.distortion:
            rays = self._extent.new_tensor(self._exact(np.asarray(pixels.cpu())))
        else:  # rays are then affine in the pixels, and can be made on the device
            offsets = (pixels.to(self._extent) - self._middle).view(-1, 2)
            # With the axes outermost, what follows runs along rows, several times as quickly.
            rays = torch.addmm(self._central[:, None], self._slopes.T, offsets.T).T
            rays = rays.unflatten(0, pixels.shape[:-1])
        length = self._camera.far - self.depth
        clipped = clip_rays(rays[..., :3], rays[..., 3:], self._extent, length)
        return Rays(*(part.contiguous() for part in clipped))

    def _exact(self, pixels: NDArray[Any]) -> NDArray[np.float64]:
        origins, directions = self._camera.rays(pixels)
        return np.concatenate([origins + self.depth * directions, directions], -1)


def _corners(field: Field) -> NDArray[np.float64]:
    return np.array(list(product(*field.extent.T)))
