"""The training photos in memory, and random rays through them."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

from ..capture.alignment import moved
from ..capture.shots import MAX_SIDE_PX, MIN_PHOTOS, Dropped, Shot, Straightened, named
from ..errors import InputError
from ..photos import PhotoError
from ..progress import Progress

MAX_PIXELS = 100_000_000  # in all the photos together; more are scaled down to this


class Drawn(NamedTuple):
    photo: Tensor  # [N]
    directions: Tensor  # [N, 3] of length 1, in the world
    colours: Tensor  # [N, 3], laid over the backdrops
    backdrops: Tensor  # [N, 3]. Random ones leave a field no way to match but the photo's alpha.
    alphas: Tensor  # [N, 1]
    places: Tensor  # [N, 2]: across and down the photo, from 0 to 1

    def arrays(self) -> tuple[NDArray[Any], ...]:
        return tuple(part.numpy() for part in self)


class Pool:
    def __init__(self, shots: list[Shot], progress: Progress) -> None:
        """Photos that turn out to be damaged are listed in `dropped`."""
        side = float(MAX_SIDE_PX)
        while (count := _pixel_count(shots, side)) > MAX_PIXELS:
            side *= min(0.99, math.sqrt(MAX_PIXELS / count))
        rgba, usable = np.empty((count, 4), np.uint8), np.empty(count, bool)
        self.photos: list[Straightened] = []
        self.names: list[str] = []
        self.dropped: list[Dropped] = []
        starts = [0]
        for index, shot in enumerate(shots):
            progress(index / len(shots), "Reading the photos")
            try:
                photo = shot.straightened(side)
            except PhotoError as error:
                self.dropped.append(Dropped(shot.photo.name, error.reason))
                continue
            starts.append(starts[-1] + photo.usable.size)
            own_rgba = rgba[starts[-2] : starts[-1]].reshape(photo.rgba.shape)
            own_usable = usable[starts[-2] : starts[-1]].reshape(photo.usable.shape)
            own_rgba[:], own_usable[:] = photo.rgba, photo.usable
            camera = moved(photo.camera, np.eye(4))  # without any scale that its object had
            self.photos.append(Straightened(camera, own_rgba, own_usable))
            self.names.append(shot.photo.name)
        if len(self.photos) < MIN_PHOTOS:
            raise InputError(f"At least {MIN_PHOTOS} photos are needed. {named(self.dropped)}")
        if not any((photo.usable & (photo.rgba[..., 3] > 0)).any() for photo in self.photos):
            raise InputError("Masks and transparency leave nothing of the photos. White is kept.")
        self.cameras = [photo.camera for photo in self.photos]
        self.pixel_count = starts[-1]
        self._rgba, self._usable, self._starts = rgba, usable, np.array(starts)
        self.backdrop = self._plain_backdrop()
        self._sizes = np.array([(camera.width, camera.height) for camera in self.cameras])
        # Each takes (column, row, 1) to a direction.
        lenses = [np.diag((1, -1, -1)) @ np.linalg.inv(c.matrix) for c in self.cameras]
        turns = [camera.world_from_camera[:3, :3] for camera in self.cameras]
        self._world_from_pixel = np.matmul(turns, lenses)

    def draw(self, count: int, random: np.random.Generator) -> Drawn:
        """Up to `count` rays, each through the middle of a random pixel that is not masked."""
        shares = np.arange(count) + random.random(count, np.float32)  # one from each, in order
        pixels = (shares * (self.pixel_count / count)).astype(np.int64)
        pixels = pixels[self._usable.take(pixels)]
        backdrops = random.random((len(pixels), 3), np.float32)
        if self.backdrop is not None:
            backdrops[:] = self.backdrop.numpy()
        photos = (self._starts, self._sizes, self._world_from_pixel)
        return Drawn(*map(torch.from_numpy, _rays(*photos, pixels, self._rgba, backdrops)))

    def _plain_backdrop(self) -> Tensor | None:
        """The one colour behind the subject, if the photos have been cut out and laid on it."""
        rims = [(p.rgba[0], p.rgba[-1], p.rgba[:, 0], p.rgba[:, -1]) for p in self.photos]
        rim = np.concatenate([side for sides in rims for side in sides]).astype(np.int16)
        usual = np.median(rim, 0)
        plain = usual[3] == 255 and (abs(rim - usual).max(1) <= 1).mean() > 0.8
        return torch.tensor(usual[:3] / 255).float() if plain else None


@njit(cache=True, nogil=True, error_model="numpy")
def _rays(
    starts: Any, sizes: Any, world_from_pixel: Any, pixels: Any, rgba: Any, backdrops: Any
) -> tuple[NDArray[Any], ...]:
    """The parts of a `Drawn`, for pixels in rising order."""
    count, photo = len(pixels), 0
    photos, alphas = np.empty(count, np.int64), np.empty((count, 1), np.float32)
    directions, colours = np.empty_like(backdrops), np.empty_like(backdrops)
    places = np.empty((count, 2), np.float32)
    for ray, pixel in enumerate(pixels):  # on its own, this loop waits for many pixels at once
        alphas[ray, 0] = rgba[pixel, 3] / 255
    for ray, pixel in enumerate(pixels):
        while pixel >= starts[photo + 1]:
            photo += 1
        row, column = divmod(pixel - starts[photo], sizes[photo, 0])
        u, v, m = column + 0.5, row + 0.5, world_from_pixel
        x = m[photo, 0, 0] * u + m[photo, 0, 1] * v + m[photo, 0, 2]
        y = m[photo, 1, 0] * u + m[photo, 1, 1] * v + m[photo, 1, 2]
        z = m[photo, 2, 0] * u + m[photo, 2, 1] * v + m[photo, 2, 2]
        scale, alpha = 1 / math.sqrt(x * x + y * y + z * z), alphas[ray, 0]
        for axis, part in enumerate((x, y, z)):
            directions[ray, axis] = part * scale
            colours[ray, axis] = rgba[pixel, axis] / 255 * alpha + backdrops[ray, axis] * (
                1 - alpha
            )
        photos[ray], places[ray, 0], places[ray, 1] = (
            photo,
            u / sizes[photo, 0],
            v / sizes[photo, 1],
        )
    return photos, directions, colours, backdrops, alphas, places


def _pixel_count(shots: list[Shot], side_px: float) -> int:
    return sum(c.width * c.height for c in (shot.camera.within(side_px) for shot in shots))
