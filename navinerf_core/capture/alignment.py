"""Puts cameras whose frame is arbitrary upright, and with tags, on the floor at true scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ..cameras import Camera
from .tag_poses import Layout, corners_of
from .tags import LEAST_SIGHTINGS, SQUARE, Sightings

Doubles = NDArray[np.float64]

UNTAGGED_DISTANCE = 2.0  # without tags, the cameras are put about this far from what they show


def moved(camera: Camera, new_from_old: Doubles) -> Camera:
    """`camera` in a frame that may also be scaled."""
    pose = new_from_old @ camera.world_from_camera
    pose[:3, :3] /= np.linalg.norm(pose[:3, :3], axis=0)
    return replace(camera, world_from_camera=pose)


def upright_frame(cameras: Sequence[Camera]) -> Doubles:
    """A rotation to a frame in which Z is up and the cameras, on the whole, look along +Y.

    People tilt a camera freely but seldom roll it, so up is square to the photos' horizontals.
    """
    rights, ups, backs = np.array(
        [camera.world_from_camera[:3, :3] for camera in cameras]
    ).transpose(2, 0, 1)
    up = np.linalg.solve(rights.T @ rights / len(cameras) + 0.01 * np.eye(3), ups.mean(0) + 1e-9)
    up /= np.linalg.norm(up)
    back = backs.mean(0) + 0.2 * backs[0] - 1e-3 * ups[0]
    return Rotation.align_vectors([(0, 0, 1), (0, -1, 0)], [up, back], [np.inf, 1])[0].as_matrix()


def untagged_frame(cameras: Sequence[Camera], points: Doubles) -> Doubles:
    """New from old [4, 4]: upright, with the middle of what the cameras show at the origin."""
    depths = np.array([np.median(c.project(points[c.sees(points)])[1]) for c in cameras])
    poses = np.array([camera.world_from_camera for camera in cameras])
    centre = np.median(poses[:, :3, 3] - depths[:, None] * poses[:, :3, 2], 0)
    return _affine(upright_frame(cameras) * UNTAGGED_DISTANCE / np.median(depths), centre)


def measure_tags(cameras: Sequence[Camera], sightings: Sequence[Sightings]) -> Layout:
    """World from tag, with the tag's side as its scale, for those that prove to be squares."""
    layout = {}
    for number in sorted({number for seen in sightings for number in seen}):
        rays = [c.rays(s[number]) for c, s in zip(cameras, sightings, strict=True) if number in s]
        if len(rays) < LEAST_SIGHTINGS:
            continue
        origins, ways = np.array(rays).transpose(1, 2, 0, 3)
        corners = np.array([_meeting(*each) for each in zip(origins, ways, strict=True)])
        centre = corners.mean(0)
        turn = Rotation.align_vectors(corners - centre, SQUARE)[0]
        side = (turn.apply(SQUARE) * (corners - centre)).sum() / (SQUARE**2).sum()
        pose = np.eye(4)
        pose[:3] = np.column_stack([turn.as_matrix() * side, centre])
        if abs(corners_of(pose) - corners).max() < 0.04 * side:
            layout[number] = pose
    return layout


def floor_frame(layout: Layout) -> Doubles:
    """New from old [4, 4]: the first tag lies at the origin and has side 1.

    Tags of its size give the scale with it, and those in its plane the floor.
    """
    first = next(iter(layout.values()))
    tags: list[Doubles] = [np.linalg.inv(first) @ pose for pose in layout.values()]
    sides = np.array([np.linalg.norm(tag[:3, 0]) for tag in tags])
    level = [
        t for t in tags if abs(corners_of(t)[:, 2]).max() < 0.05 * (1 + np.linalg.norm(t[:3, 3]))
    ]
    corners = np.concatenate([corners_of(tag) for tag in level])
    normal = np.linalg.svd(corners - corners.mean(0), full_matrices=False)[2][2]
    turn = Rotation.align_vectors([(0, 0, 1)], [normal * np.sign(normal[2])])[0].as_matrix()
    return _affine(turn / sides[abs(sides - 1) < 0.05].mean(), np.zeros(3)) @ np.linalg.inv(first)


def _affine(linear: Doubles, origin: Doubles) -> Doubles:
    return np.vstack([np.column_stack([linear, -linear @ origin]), (0, 0, 0, 1)])


def _meeting(origins: Doubles, ways: Doubles) -> Doubles:
    """The point nearest to most of some rays."""
    ways = ways / np.linalg.norm(ways, axis=1, keepdims=True)
    across, weights = np.eye(3) - ways[:, :, None] * ways[:, None], np.ones(len(ways))
    for _ in range(12):
        weighted = across * weights[:, None, None]
        point = np.linalg.pinv(weighted.sum(0)) @ np.einsum("nij,nj->i", weighted, origins)
        misses = np.linalg.norm(np.einsum("nij,nj->ni", across, point - origins), axis=1)
        weights = 1 / (1 + (misses / (2 * np.median(misses) + 1e-12)) ** 2)
    return point
