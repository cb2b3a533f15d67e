"""Photos with their cameras."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..cameras import Camera
from ..errors import InputError
from ..photos import Photo, Pixels

MIN_PHOTOS = 3
MAX_PHOTOS = 2000
MAX_SIDE_PX = 1600  # photos are worked on at this size or less


class Dropped(NamedTuple):
    name: str
    reason: str


class Straightened(NamedTuple):
    camera: Camera  # a pinhole
    rgba: Pixels
    usable: NDArray[np.bool_]


@dataclass(frozen=True)
class Shot:
    photo: Photo
    camera: Camera

    def straightened(self, side_px: float = MAX_SIDE_PX) -> Straightened:
        """The photo without its lens's distortion, and with no side over `side_px`."""
        camera = self.camera.within(side_px)
        size = (camera.width, camera.height)
        rgba, usable = self.photo.read(size), self.photo.usable(size)
        if not camera.distortion:
            return Straightened(camera, rgba, usable)
        pinhole = _widest_pinhole(camera)
        to_opencv = np.array([(1, 0, -0.5), (0, 1, -0.5), (0, 0, 1)])
        lens = (to_opencv @ camera.matrix, np.array(camera.distortion), None)
        maps = cv2.initUndistortRectifyMap(*lens, to_opencv @ pinhole.matrix, size, cv2.CV_32FC1)
        edge = cv2.BORDER_REPLICATE
        rgba = cv2.remap(rgba, *maps, cv2.INTER_LANCZOS4, borderMode=edge)
        usable = cv2.remap(usable.view(np.uint8), *maps, cv2.INTER_NEAREST, borderMode=edge) > 0
        return Straightened(pinhole, rgba, usable)


@dataclass(frozen=True)
class Capture:
    shots: list[Shot]  # to train on
    held_out: list[Shot] = field(default_factory=list)  # only to measure by
    dropped: list[Dropped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # for the user, on how it was made

    def holding_out(self, every: int) -> "Capture":
        """With the first shot, and each `every`th after it, kept out of training."""
        kept = [shot for index, shot in enumerate(self.shots) if index % every]
        return replace(self, shots=kept, held_out=self.held_out + self.shots[::every])


def check_count(count: int, source: object) -> None:
    if count > MAX_PHOTOS:
        raise InputError(f"{source} has {count} photos; the limit is {MAX_PHOTOS}. Use fewer.")


def remarks(notes: list[str], dropped: list[Dropped]) -> list[str]:
    return [*notes, *(f"Dropped {name}: {reason}" for name, reason in dropped)]


def named(dropped: list[Dropped], most: int = 12) -> str:
    """Such as "a.jpg, b.jpg (the file is missing); c.jpg (no tag is seen)"."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in dropped:
        by_reason.setdefault(reason, []).append(name)
    return "; ".join(
        ", ".join(names[:most])
        + f" and {len(names) - most} more" * (len(names) > most)
        + f" ({why})"
        for why, names in by_reason.items()
    )


def _widest_pinhole(camera: Camera) -> Camera:
    """The pinhole camera of the same size and centre whose every pixel is in the photo."""
    pinhole = replace(camera, world_from_camera=np.eye(4), distortion=())
    pixels = camera.pixel_centres()
    sides = (pixels[:, 0], pixels[:, -1], pixels[0], pixels[-1])
    zoom = 0.0
    for side, axis in zip(sides, (0, 0, 1, 1), strict=True):
        _, ways = replace(pinhole, distortion=camera.distortion).rays(side)
        centre = (camera.cx, camera.cy)[axis]
        reach = pinhole.project(ways)[0][:, axis] - centre
        zoom = max(zoom, ((side[:, axis] - centre) / reach).max())
    return replace(camera, fx=camera.fx * zoom, fy=camera.fy * zoom, distortion=())
