"""The picture that is to be matched, and the time that there is for it."""

import time

import numpy as np
from numpy.typing import NDArray

from ..cameras import shrunk
from ..errors import InputError
from ..photos import Photo
from ..progress import Progress

Floats = NDArray[np.float32]

_KEPT_PX = 1024
_PLAIN = 0.06  # a background's colours differ by less than this


class Target:
    """Its background is what is clear; or if nothing is, the usual colour of its border."""

    def __init__(self, photo: Photo) -> None:
        self.size, (_, self.focal_per_diagonal) = photo.size(), photo.lens()
        self.rgba = rgba = photo.read(shrunk(self.size, _KEPT_PX))
        self.photo, self.cut_out = Photo(photo.name, rgba), bool((rgba[..., 3] < 128).any())
        if rgba[..., 3].max() < 128:
            raise InputError(f"{photo.name} is clear all over. There is nothing to fit.")
        border = np.concatenate([rgba[0], rgba[:, 0], rgba[:, -1]])[:, :3] / np.float32(255)
        self.behind = np.ones(3, np.float32) if self.cut_out else np.median(border, 0)

    def at(self, size: tuple[int, int]) -> Floats:
        return self.flat(self.photo.read(size) / np.float32(255))

    def flat(self, rgba: NDArray[np.floating]) -> Floats:
        """[H, W, 4]: colour over the background, and alpha as far as the target can judge it."""
        alpha = rgba[..., 3:]
        return np.dstack(
            [self.behind + alpha * (rgba[..., :3] - self.behind), alpha * self.cut_out]
        )

    def outline(self, size: tuple[int, int]) -> Floats:
        """[H, W]: how much of each pixel seems to be the subject."""
        pixels = self.at(size)
        if self.cut_out:
            return pixels[..., 3]
        differs = np.abs(pixels[..., :3] - self.behind).max(-1) > _PLAIN
        return (differs | ~differs.any()).astype(np.float32)


class Clock:
    def __init__(self, minutes: float, progress: Progress) -> None:
        self._began, self._seconds, self._progress = time.monotonic(), 60 * minutes, progress

    def spent(self, stage: str) -> float:
        """The share of the time. Asking reports it, which is how a fit is cancelled."""
        share = (time.monotonic() - self._began) / self._seconds
        self._progress(min(share, 1), stage)
        return share
