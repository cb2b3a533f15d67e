"""Where the scene is, from its cameras and a few matched features, so that nobody is asked."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..cameras import Camera
from ..capture.shots import Straightened
from ..errors import InputError
from ..progress import Progress
from .stereo import SKETCH_PX, matched_points, sketch

Doubles = NDArray[np.float64]

_LEAST_POINTS = 20
_CLEAR_SHARE = 0.5  # of the way to the nearest features is taken to be empty


@dataclass(frozen=True)
class Survey:
    centre: Doubles  # of the subject
    distance: float  # from a typical camera to what it shows
    nears: Doubles  # for each camera, a depth before which there is nothing
    fars: Doubles  # and one behind nearly all of its features
    sketches: NDArray[np.float32]  # and a small picture of rough distances, 0 where unknown


def survey(photos: list[Straightened], progress: Progress) -> Survey:
    cameras = [photo.camera for photo in photos]
    if not np.ptp([camera.position for camera in cameras], axis=0).any():
        raise InputError("All the cameras are in one place. Move between photos: do not only turn.")
    shown = matched_points(photos, progress)
    sketches = np.zeros((len(photos), SKETCH_PX, SKETCH_PX), np.float32)
    for number, own in shown.items():
        sketches[number] = sketch(cameras[number], own)
    points = np.concatenate(list(shown.values()))
    points = points[:: 1 + len(points) // 20_000]
    if len(points) < _LEAST_POINTS:
        centre = focus(cameras)
        depths = np.array([np.linalg.norm(camera.position - centre) for camera in cameras])
        return Survey(centre, float(np.median(depths)), 0.3 * depths, 1.7 * depths, 0 * sketches)
    in_view = [camera.project(points[camera.sees(points)])[1] for camera in cameras]
    everywhere = np.concatenate(in_view)
    spans = [np.quantile(d if len(d) >= 10 else everywhere, (0.02, 0.5, 0.98)) for d in in_view]
    nears, middles, fars = np.transpose(spans)
    ahead = [
        c.position - c.world_from_camera[:3, 2] * d for c, d in zip(cameras, middles, strict=True)
    ]
    return Survey(
        np.mean(ahead, 0), float(np.median(middles)), _CLEAR_SHARE * nears, 1.3 * fars, sketches
    )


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
