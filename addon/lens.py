"""Blender's view and projection matrices as the server's cameras. Needs no bpy."""

import math
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .wire.messages import View


def view_from_matrices(model_from_camera: Any, projection: Any, size: tuple[int, int]) -> View:
    """`projection` is OpenGL's: from camera space to the cube from -1 to 1."""
    p = np.array(projection, dtype=np.float64)
    width, height = size
    orthographic = bool(p[3, 3])
    centre_x, centre_y = p[:2, 3] if orthographic else -p[:2, 2]
    rows: Any = tuple(map(tuple, np.array(model_from_camera, dtype=np.float64).tolist()))
    return View(
        rows,
        fx=float(p[0, 0] * width / 2),
        fy=float(p[1, 1] * height / 2),
        cx=float((1 + centre_x) * width / 2),
        cy=float((1 - centre_y) * height / 2),
        width=width,
        height=height,
        orthographic=orthographic,
        near=float((p[2, 3] + 1) / p[2, 2] if orthographic else p[2, 3] / (p[2, 2] - 1)),
    )


def in_camera_space(view: View, low: Any, high: Any) -> NDArray[np.float64]:
    """[8, 3]: the corners of a box in the model."""
    corners = np.array([(*corner, 1.0) for corner in product(*zip(low, high, strict=True))])
    return np.linalg.solve(view.world_from_camera, corners.T).T[:, :3]


def cropped(view: View, low: Any, high: Any) -> View | None:
    """The part of `view` that a box in the model can cover, if any."""
    corners = in_camera_space(view, low, high)
    depths = -corners[:, 2:]
    if depths.max() <= view.near:
        return None
    if not view.orthographic and depths.min() <= 0:
        return view
    plane = corners[:, :2] if view.orthographic else corners[:, :2] / depths
    pixels = plane * (view.fx, -view.fy) + (view.cx, view.cy)
    limits = np.clip(
        [np.floor(pixels.min(0)), np.ceil(pixels.max(0))], 0, (view.width, view.height)
    )
    (left, top), (right, bottom) = limits.astype(int).tolist()
    if left == right or top == bottom:
        return None
    return replace(
        view, cx=view.cx - left, cy=view.cy - top, width=right - left, height=bottom - top
    )


def within(view: View, pixels: float) -> View:
    """The same view with about that many pixels at most."""
    scale = min(1.0, math.sqrt(pixels / (view.width * view.height)))
    width, height = max(1, round(view.width * scale)), max(1, round(view.height * scale))
    x, y = width / view.width, height / view.height
    lens = {"fx": view.fx * x, "fy": view.fy * y, "cx": view.cx * x, "cy": view.cy * y}
    return replace(view, width=width, height=height, **lens)  # type: ignore[arg-type]


def corner_rays(view: View) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Origins and directions [4, 3] at the picture's corners, in reading order."""
    right, up, back, position = np.array(view.world_from_camera)[:3].T
    across = np.array(
        [
            (x - view.cx) / view.fx * right + (view.cy - y) / view.fy * up
            for y in (0, view.height)
            for x in (0, view.width)
        ]
    )
    if view.orthographic:
        return position + across, np.tile(-back, (4, 1))
    return np.tile(position, (4, 1)), across - back
