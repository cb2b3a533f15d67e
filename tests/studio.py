"""Exact photos of a known scene, in metres: a patterned ball beside tags on a patterned floor."""

import itertools
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from navinerf_core import runs
from navinerf_core.cameras import look_at
from navinerf_core.transforms_json import write_frames

BALL, RADIUS = np.array([0.12, 0.02, 0.05]), 0.05
TAG_SIDE = 0.1
TAGS = {3: (0.0, 0.0), 7: (0.02, 0.16)}  # their centres
TARGET = (0.06, 0.04, 0.02)

_PX_A_METRE, _FLOOR_PX = 1200, 2400


@cache
def _floor(dictionary, numbers):
    random = np.random.default_rng(0)
    grains = (random.random((_FLOOR_PX // size,) * 2 + (3,), np.float32) for size in (10, 24, 80))
    layers = [
        cv2.resize(grain, (_FLOOR_PX,) * 2, interpolation=cv2.INTER_CUBIC) for grain in grains
    ]
    floor = (0.5 + 0.6 * (sum(layers) - 1.5)).clip(0, 1)
    side = round(TAG_SIDE * _PX_A_METRE)
    for number in numbers:
        codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, dictionary))
        tag = np.pad(codes.generateImageMarker(number, side * 7), 7 * 20, constant_values=255)
        tag = cv2.resize(tag, (side + 40,) * 2, interpolation=cv2.INTER_AREA)
        x, y = (
            round(_FLOOR_PX / 2 + v * _PX_A_METRE - len(tag) / 2)
            for v in np.multiply(TAGS[number], (1, -1))
        )
        floor[y : y + len(tag), x : x + len(tag)] = tag[..., None] / 255
    return floor


def photograph(camera, tags=(), dictionary="DICT_4X4_50", floor=True):
    """RGBA. Without the `floor`, the ball stands alone on a clear background."""
    fine = camera.resized(2 * camera.width, 2 * camera.height)
    origins, ways = fine.rays(fine.pixel_centres())
    ways = ways / np.linalg.norm(ways, axis=-1, keepdims=True)
    ground = origins - ways * origins[..., 2:] / np.minimum(ways[..., 2:], -1e-3)
    texels = (ground[..., :2] * (1, -1) * _PX_A_METRE + _FLOOR_PX / 2 - 0.5).astype(np.float32)
    pattern = _floor(dictionary, tuple(tags))
    colours = cv2.remap(pattern, *cv2.split(texels), cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    along = ((BALL - origins) * ways).sum(-1)
    inside = RADIUS**2 - ((BALL - origins) ** 2).sum(-1) + along**2
    ball = inside > 0
    colours[ball] = ball_colour(
        origins[ball] + (along[ball] - inside[ball] ** 0.5)[:, None] * ways[ball]
    )
    alpha = (ball | floor)[..., None].astype(np.float32)
    mean = cv2.resize(np.dstack([colours * alpha, alpha]), None, None, 0.5, 0.5, cv2.INTER_AREA)
    mean[..., :3] /= np.maximum(mean[..., 3:], 1e-6)
    return (mean.clip(0, 1) * 255 + 0.5).astype(np.uint8)


def ball_colour(points):
    cells = np.random.default_rng(1).random((3, 9, 9, 9))
    places = ((points - BALL) / RADIUS * 4 + 4).T
    return np.stack([ndimage.map_coordinates(each, places, order=1) for each in cells], -1)


def ring(count, size, turn_deg=360, **lens):
    """Cameras about 0.45 m from the subject, at two heights."""
    return [
        replace(look_at(TARGET, 0.4, turn_deg * i / count, 42 + 14 * (i % 2), size, 48), **lens)
        for i in range(count)
    ]


def write_photos(folder, cameras, suffix=".png", **scene):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index:02d}{suffix}" for index in range(len(cameras))]
    for path, camera in zip(paths, cameras, strict=True):
        picture = Image.fromarray(photograph(camera, **scene))
        (picture if suffix == ".png" else picture.convert("RGB")).save(path, quality=95)
    return paths


def write_dataset(folder, cameras, **scene):
    paths = write_photos(folder / "images", cameras, **scene)
    files = [{"file_path": f"images/{path.name}"} for path in paths]
    write_frames(folder / "transforms.json", list(zip(cameras, files, strict=True)))
    return folder


@contextmanager
def clock_of_steps(steps):
    """A run of 0.1 minutes takes this many steps, however quick the machine."""
    ticks = itertools.count(step=6 / steps)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
        yield
