"""Pinhole and orthographic cameras in Blender's convention: they look along -Z with +Y up."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

MAX_SIDE_PX = 16384
MAX_PIXELS = 8192 * 4320


def check_size(width: int, height: int) -> None:
    if min(width, height) < 1 or max(width, height) > MAX_SIDE_PX or width * height > MAX_PIXELS:
        raise InputError(
            f"A {width}x{height} picture is outside the limits: "
            f"1 to {MAX_SIDE_PX} pixels a side and {MAX_PIXELS:,} in all."
        )


def shrunk(size: tuple[int, int], side_px: float) -> tuple[int, int]:
    """`size`, scaled down if a side is over `side_px`."""
    scale = min(1, side_px / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


@dataclass(frozen=True, eq=False)
class Camera:
    """A view of the world.

    Pixel (0, 0) is the top left one and its centre is at (0.5, 0.5). `world_from_camera` may be
    any invertible affine matrix, which is how a scaled or mirrored object is rendered. Depths,
    `near` and `far` run along the camera's axis, in the camera's own units. For an orthographic
    camera `fx` and `fy` are pixels per unit. `distortion` is OpenCV's k1, k2, p1, p2, k3, k4, k5,
    k6, or the first 4 or 5 of them.
    """

    world_from_camera: NDArray[np.float64]
    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
    orthographic: bool = False
    near: float = 0.0
    far: float = 1e9
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        matrix = self.world_from_camera
        if matrix.shape != (4, 4):
            raise InputError(f"A camera matrix must be 4x4, not {matrix.shape}.")
        numbers = [*matrix.flat, self.fx, self.fy, self.cx, self.cy, self.near, self.far]
        if not np.isfinite([*numbers, *self.distortion]).all():
            raise InputError("The camera holds a number that is not finite.")
        if np.linalg.matrix_rank(matrix[:3, :3]) < 3:
            raise InputError("The camera matrix has no inverse. Is a scale zero?")
        if min(self.fx, self.fy) <= 0:
            raise InputError("A camera's focal length must be positive.")
        if self.near >= self.far:
            raise InputError("A camera's near clip must lie before its far clip.")
        check_size(self.width, self.height)

    def resized(self, width: int, height: int) -> "Camera":
        """The same view with another number of pixels."""
        x, y = width / self.width, height / self.height
        return replace(
            self,
            fx=self.fx * x,
            fy=self.fy * y,
            cx=self.cx * x,
            cy=self.cy * y,
            width=width,
            height=height,
        )

    def window(self, left: float, top: float, width: int, height: int) -> "Camera":
        """A part of the picture, which may reach past its edges."""
        return replace(self, cx=self.cx - left, cy=self.cy - top, width=width, height=height)

    def within(self, side_px: float) -> "Camera":
        """The same view, with fewer pixels if a side has more than `side_px`."""
        return self.resized(*shrunk((self.width, self.height), side_px))

    @property
    def position(self) -> NDArray[np.float64]:
        return self.world_from_camera[:3, 3]

    @property
    def matrix(self) -> NDArray[np.float64]:
        """The intrinsics as OpenCV lays them out, though with this class's pixel centres."""
        return np.array([(self.fx, 0, self.cx), (0, self.fy, self.cy), (0, 0, 1)], np.float64)

    def projection(self) -> NDArray[np.float64]:
        """[3, 4]: takes a world point to (column, row, 1) times its depth, for a pinhole."""
        return self.matrix @ np.diag((1, -1, -1)) @ np.linalg.inv(self.world_from_camera)[:3]

    def fields(self) -> dict[str, Any]:
        """As plain values, but for the distortion."""
        fields = asdict(self) | {"world_from_camera": self.world_from_camera.tolist()}
        del fields["distortion"]
        return fields

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Camera":
        lens = dict(fields)
        return cls(np.array(lens.pop("world_from_camera")), **lens)

    def rays(self, pixels: NDArray[np.floating]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Origins and directions [..., 3] through pixel positions [..., 2].

        Directions are scaled so that `origin + depth * direction` is the point at that depth.
        """
        if self.distortion:
            pixels = cv2.undistortPoints(
                pixels.reshape(-1, 1, 2).astype(np.float64),
                self.matrix,
                np.array(self.distortion),
                P=self.matrix,
                criteria=(cv2.TERM_CRITERIA_COUNT + cv2.TERM_CRITERIA_EPS, 40, 1e-3),
            ).reshape(pixels.shape)
        right, up, back, position = self.world_from_camera[:3].T
        across = (pixels[..., :1] - self.cx) / self.fx * right
        across += (self.cy - pixels[..., 1:]) / self.fy * up
        if self.orthographic:
            return position + across, np.broadcast_to(-back, across.shape)
        return np.broadcast_to(position, across.shape), across - back

    def project(self, points: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Pixel positions [..., 2] and depths [...] of world points [..., 3], undistorted."""
        camera_from_world = np.linalg.inv(self.world_from_camera)
        local = np.asarray(points) @ camera_from_world[:3, :3].T + camera_from_world[:3, 3]
        depth = -local[..., 2]
        plane = local[..., :2]
        if not self.orthographic:
            plane = plane / np.maximum(depth, 1e-12)[..., None]
        return plane * (self.fx, -self.fy) + (self.cx, self.cy), depth

    def sees(self, points: ArrayLike) -> NDArray[np.bool_]:
        """Whether each of points [..., 3] is in the frame, hidden or not."""
        pixels, depths = self.project(points)
        return (depths > 0) & ((pixels >= 0) & (pixels < (self.width, self.height))).all(-1)

    def pixel_centres(self) -> NDArray[np.floating]:
        """[height, width, 2]"""
        return np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), -1) + 0.5


def from_opencv(world_from_camera: ArrayLike) -> NDArray[np.float64]:
    """A pose [..., 3 or 4, 4] of a camera that looks along +Z with +Y down, as ours; or back."""
    pose = np.asarray(world_from_camera, np.float64)[..., :3, :] * (1, -1, -1, 1)
    return np.concatenate([pose, np.broadcast_to((0, 0, 0, 1), (*pose.shape[:-2], 1, 4))], -2)


def look_at(
    target: ArrayLike,
    span: float,
    azimuth_deg: float = 0.0,
    elevation_deg: float = 0.0,
    size: tuple[int, int] = (512, 512),
    fov_deg: float = 20.0,
) -> Camera:
    """An upright camera whose shorter side covers `span` units at `target`.

    Azimuth 0 is Blender's front view (from -Y); 90 is from +X.
    """
    azimuth, elevation = math.radians(azimuth_deg), math.radians(elevation_deg)
    right = np.array([math.cos(azimuth), math.sin(azimuth), 0.0])
    flat = math.cos(elevation)
    back = np.array([right[1] * flat, -right[0] * flat, math.sin(elevation)])
    focal = 0.5 / math.tan(math.radians(fov_deg) / 2)
    matrix = np.eye(4)
    matrix[:3] = np.stack([right, np.cross(back, right), back, target + back * span * focal], 1)
    width, height = size
    focal_px = focal * min(size)
    return Camera(matrix, focal_px, focal_px, width / 2, height / 2, width, height)


def framing(
    bounds: ArrayLike,
    azimuth_deg: float = 0.0,
    elevation_deg: float = 5.0,
    size: tuple[int, int] = (512, 512),
) -> Camera:
    """A camera that shows what is in `bounds` [2, 3], from the same distance at every angle."""
    low, high = np.asarray(bounds, dtype=np.float64)
    x, y, z = high - low
    check_size(*size)
    span = min(size) * max(math.hypot(x, y) / size[0], 1.02 * z / size[1])
    return look_at((low + high) / 2, span, azimuth_deg, elevation_deg, size)
