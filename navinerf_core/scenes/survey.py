"""Where the scene is, from its cameras and a few matched features, so that nobody is asked."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..cameras import Camera
from ..capture.shots import Straightened
from ..errors import InputError

Doubles = NDArray[np.float64]

_PHOTOS_MATCHED = 40
_SIDE_PX = 640
_LEAST_POINTS = 20
_CLEAR_SHARE = 0.5  # of the way to the nearest features is taken to be empty


@dataclass(frozen=True)
class Survey:
    centre: Doubles  # of the subject
    distance: float  # from a typical camera to what it shows
    nears: Doubles  # for each camera, a depth before which there is nothing
    fars: Doubles  # and one behind nearly all of its features

    def saved(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> "Survey":
        centre, nears, fars = (np.array(saved[name]) for name in ("centre", "nears", "fars"))
        return cls(centre, saved["distance"], nears, fars)


def survey(photos: list[Straightened]) -> Survey:
    cameras = [photo.camera for photo in photos]
    if not np.ptp([camera.position for camera in cameras], axis=0).any():
        raise InputError("All the cameras are in one place. Move between photos: do not only turn.")
    points = _triangulated(photos)
    if len(points) < _LEAST_POINTS:
        centre = focus(cameras)
        depths = np.array([np.linalg.norm(camera.position - centre) for camera in cameras])
        return Survey(centre, float(np.median(depths)), 0.3 * depths, 1.7 * depths)
    in_view = [camera.project(points[camera.sees(points)])[1] for camera in cameras]
    everywhere = np.concatenate(in_view)
    spans = [np.quantile(d if len(d) >= 10 else everywhere, (0.02, 0.5, 0.98)) for d in in_view]
    nears, middles, fars = np.transpose(spans)
    ahead = [c.position - c.world_from_camera[:3, 2] * d for c, d in zip(cameras, middles, strict=True)]
    return Survey(np.mean(ahead, 0), float(np.median(middles)), _CLEAR_SHARE * nears, 1.3 * fars)


def focus(cameras: list[Camera]) -> Doubles:
    """The point nearest to all the cameras' axes; if they do not meet ahead, a point ahead."""
    positions = np.array([camera.position for camera in cameras])
    ways = -np.array([camera.world_from_camera[:3, 2] for camera in cameras])
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    across = np.eye(3) - ways[:, :, None] * ways[:, None]
    guess = positions.mean(0) + ways.mean(0) * 5 * np.linalg.norm(positions.std(0))
    pull = 1e-3 * np.eye(3)
    point = np.linalg.solve(
        across.mean(0) + pull, (across @ positions[..., None]).mean(0)[:, 0] + pull @ guess
    )
    return point if np.median(((point - positions) * ways).sum(1)) > 0 else guess


def _triangulated(photos: list[Straightened]) -> Doubles:
    cameras = [photo.camera for photo in photos]
    positions = np.array([camera.position for camera in cameras])
    backs = np.array([camera.world_from_camera[:3, 2] for camera in cameras])
    spread = np.linalg.norm(positions.std(0))
    found: dict[int, tuple[Doubles, NDArray[np.float32]]] = {}
    points = [np.empty((0, 3))]
    for first in range(0, len(photos), -(-len(photos) // _PHOTOS_MATCHED)):
        # A partner that looks the same way, from far enough off to tell depth.
        apart = np.linalg.norm(positions - positions[first], axis=1) / spread
        unlike = abs(np.log(np.maximum(apart, 1e-6) / 0.35)) + 4 * (1 - backs @ backs[first])
        second = int(unlike.argmin())
        for index in {first, second} - found.keys():
            found[index] = _features(photos[index])
        (here, marks), (there, other_marks) = found[first], found[second]
        if min(len(here), len(there)) >= 2:
            matches = cv2.BFMatcher().knnMatch(marks, other_marks, 2)
            pairs = [(a.queryIdx, a.trainIdx) for a, b in matches if a.distance < 0.75 * b.distance]
            i, j = np.reshape(pairs, (-1, 2)).astype(int).T
            points.append(_meetings(cameras[first], here[i], cameras[second], there[j]))
    return np.concatenate(points)


def _features(photo: Straightened) -> tuple[Doubles, NDArray[np.float32]]:
    small = photo.camera.within(_SIDE_PX)
    size = (small.width, small.height)
    rgba = cv2.resize(photo.rgba, size, interpolation=cv2.INTER_AREA)
    usable = cv2.resize(photo.usable.view(np.uint8), size, interpolation=cv2.INTER_NEAREST)
    grey = cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY)
    keys, marks = cv2.SIFT.create(1500).detectAndCompute(grey, usable * (rgba[..., 3] > 250))
    pixels = np.reshape([key.pt for key in keys], (-1, 2)) + 0.5
    return pixels * photo.camera.width / small.width, marks


def _meetings(a: Camera, in_a: Doubles, b: Camera, in_b: Doubles) -> Doubles:
    """The points where pairs of rays meet ahead, closely and at an angle that fixes the depth."""
    u, v = (w / np.linalg.norm(w, axis=1, keepdims=True) for w in (a.rays(in_a)[1], b.rays(in_b)[1]))
    cosine, between = (u * v).sum(1), b.position - a.position
    sine_squared = np.maximum(1 - cosine**2, 1e-12)
    s = (u @ between - cosine * (v @ between)) / sine_squared
    t = (cosine * (u @ between) - v @ between) / sine_squared
    on_a, on_b = a.position + s[:, None] * u, b.position + t[:, None] * v
    close = np.linalg.norm(on_a - on_b, axis=1) < 0.004 * np.minimum(s, t)
    return ((on_a + on_b) / 2)[close & (sine_squared > 0.01**2)]
