"""Rough depths for photos whose cameras are known, from features that three of them agree on."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import Delaunay, QhullError

from ..cameras import Camera
from ..capture.shots import Straightened
from ..progress import Progress, portion
from ..surfaces.geometry import unit

Doubles = NDArray[np.floating]

SKETCH_PX = 160

_PHOTOS_MATCHED = 80
_SIDE_PX = 900
_FEATURES = 3000
_PARTNERS = 5
_EPIPOLAR = 0.002  # radians off the plane through both cameras
_AGREEMENT = 0.01  # of the depth
_BEND, _NOISE = 0.02, 0.003  # of a flat patch: over its width, and over its distance
_LEAST_FACING = 0.15  # triangles seen more edge-on than this span a gap between two things


class _Features(NamedTuple):
    rays: Doubles  # [N, 3] of length 1
    marks: torch.Tensor  # [N, 128] of length 1


def matched_points(photos: list[Straightened], progress: Progress) -> dict[int, Doubles]:
    """For the photos, or an even share of many, the points [N, 3] that each is known to show."""
    numbers = np.unique(np.linspace(0, len(photos) - 1, _PHOTOS_MATCHED).round().astype(int))
    cameras, features = [photos[number].camera for number in numbers], []
    for index, number in enumerate(numbers):
        portion(progress, 0, 0.6)(index / len(numbers), "Surveying the scene")
        features.append(_features(photos[number]))
    positions = np.array([camera.position for camera in cameras])
    backs = np.array([camera.world_from_camera[:3, 2] for camera in cameras])
    spread, points = np.linalg.norm(positions.std(0)), {}
    for index, own in enumerate(features):
        portion(progress, 0.6, 1)(index / len(numbers), "Surveying the scene")
        # Partners look the same way, from far enough off to tell depth.
        apart = np.linalg.norm(positions - positions[index], axis=1) / spread
        unlike = abs(np.log(np.maximum(apart, 1e-6) / 0.3)) + 4 * (1 - backs @ backs[index])
        partners = [other for other in unlike.argsort() if other != index][:_PARTNERS]
        found = [_distances(own, features[p], positions[p] - positions[index]) for p in partners]
        ordered = np.sort(found, 0)
        gaps = np.nan_to_num(np.diff(ordered, axis=0) / ordered[1:], nan=np.inf)
        distances = (ordered[1:] + ordered[:-1])[gaps.argmin(0), np.arange(len(own.rays))] / 2
        agreed = gaps.min(0) < _AGREEMENT
        points[int(numbers[index])] = (positions[index] + distances[:, None] * own.rays)[agreed]
    return points


def sketch(camera: Camera, points: Doubles) -> NDArray[np.float32]:
    """[SKETCH_PX, SKETCH_PX]: distances to facets between `points`, or 0 where unknown.

    A facet counts only if those round it lie in its plane. That fills in a blank wall or a sheet
    of paper, and stretches no skin from a thing to what is behind it.
    """
    small = camera.resized(SKETCH_PX, SKETCH_PX)
    pixels, offsets = small.project(points)[0], points - camera.position
    try:
        mesh = Delaunay(pixels)
    except (QhullError, ValueError):  # too few points
        return np.zeros((SKETCH_PX, SKETCH_PX), np.float32)
    around = np.where(mesh.neighbors < 0, np.arange(len(mesh.neighbors))[:, None], mesh.neighbors)
    patches = offsets[mesh.simplices[around].reshape(len(around), -1)]
    centres = patches.mean(1)
    spreads = np.linalg.svd(patches - centres[:, None], compute_uv=False) / patches.shape[1] ** 0.5
    a, b, c = offsets[mesh.simplices.T]
    normals = unit(np.cross(b - a, c - a))
    flat = spreads[:, 2] < _BEND * spreads[:, 1] + _NOISE * np.linalg.norm(centres, axis=1)
    flat &= abs((normals * unit(a)).sum(1)) > _LEAST_FACING

    facet = np.full((SKETCH_PX, SKETCH_PX), -1, np.int32)
    sixteenths = np.round((pixels - 0.5) * 16).astype(np.int32)
    for number in np.flatnonzero(flat).tolist():
        cv2.fillConvexPoly(facet, sixteenths[mesh.simplices[number]], number, shift=4)
    facing = (unit(small.rays(small.pixel_centres())[1]) * normals[facet]).sum(-1)
    known = (facet >= 0) & (abs(facing) > _LEAST_FACING)
    # A sliver is flat by chance as often as not.
    known &= ndimage.binary_opening(ndimage.binary_closing(known), iterations=4)
    return ((a * normals).sum(1)[facet] / np.where(known, facing, np.inf)).astype(np.float32)


def _features(photo: Straightened) -> _Features:
    small = photo.camera.within(_SIDE_PX)
    size = (small.width, small.height)
    rgba = cv2.resize(photo.rgba, size, interpolation=cv2.INTER_AREA)
    usable = cv2.resize(photo.usable.view(np.uint8), size, interpolation=cv2.INTER_NEAREST)
    finder = cv2.SIFT.create(_FEATURES, contrastThreshold=0.008, edgeThreshold=15)
    keys, marks = finder.detectAndCompute(
        cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY), usable * (rgba[..., 3] > 250)
    )
    if not keys:
        return _Features(np.empty((0, 3)), torch.empty(0, 128))
    rays = small.rays(np.array([key.pt for key in keys]) + 0.25)[1]  # SIFT is a quarter pixel off
    return _Features(
        unit(rays), torch.from_numpy(np.sqrt(marks / (marks.sum(1, keepdims=True) + 1e-6)))
    )


def _distances(own: _Features, other: _Features, between: Doubles) -> Doubles:
    """How far along each of `own` rays its match in `other` is, or NaN."""
    if min(len(own.rays), len(other.rays)) < 2:
        return np.full(len(own.rays), np.nan)
    planes = torch.from_numpy(unit(np.cross(own.rays, between))).float()
    off_plane = (planes @ torch.from_numpy(other.rays).float().T).numpy()
    likeness = (own.marks @ other.marks.T).numpy()
    likeness *= np.abs(off_plane, out=off_plane) < _EPIPOLAR
    match = likeness.argmax(1)
    u, v, best = own.rays, other.rays[match], likeness[np.arange(len(match)), match]
    cosine = (u * v).sum(1)
    sine_squared = np.maximum(1 - cosine**2, 1e-12)
    here = (u @ between - cosine * (v @ between)) / sine_squared
    there = (cosine * (u @ between) - v @ between) / sine_squared
    sound = (best > 0.9) & (here > 0) & (there > 0) & (sine_squared > 0.01**2)
    return np.where(sound, here, np.nan)
