"""Reads a family of objects: one folder each, with a transforms.json, RGBA pictures and depth."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import OpenEXR
from numpy.typing import NDArray
from PIL import Image

from ...cameras import Camera
from ...errors import InputError
from ...transforms_json import Frame, read_frames


@dataclass(frozen=True)
class View:
    camera: Camera
    colour: NDArray[np.uint8]  # [H, W, 3] sRGB
    depth: NDArray[np.float32]  # [H, W] along the camera's axis, 0 where empty

    def points(self) -> NDArray[np.float32]:
        """[H, W, 3]; meaningless where empty."""
        origins, directions = self.camera.rays(self.camera.pixel_centres())
        return (origins + directions * self.depth[..., None]).astype(np.float32)


def object_folders(data: Path) -> list[Path]:
    if not data.is_dir():
        raise InputError(f"{data} is not a folder.")
    folders = sorted(path.parent for path in data.glob("*/transforms.json"))
    if len(folders) < 2:
        raise InputError(
            f"{data} holds {len(folders)} sub-folders with a transforms.json. "
            "A generator needs one for each object, and at least two objects."
        )
    return folders


def read_views(folder: Path) -> list[View]:
    views = [_read_view(folder, frame) for frame in read_frames(folder / "transforms.json")]
    if not any(view.depth.any() for view in views):
        raise InputError(f"{folder}: every view is empty (no pixel has both alpha and depth).")
    return views


def _read_view(folder: Path, frame: Frame) -> View:
    if frame.picture is None or frame.depth is None:
        raise InputError(
            f"{folder / 'transforms.json'}: each frame needs `file_path` and `depth_file_path`."
        )
    with Image.open(frame.picture) as image:
        rgba = np.asarray(image.convert("RGBA"))
    depth = _read_depth(frame.depth)
    height, width = rgba.shape[:2]
    if depth.shape != (height, width):
        raise InputError(f"{frame.depth} has shape {depth.shape}; its picture is {width}x{height}.")
    # Renderers mark the background with 0, infinity or a huge number (Blender: 1e10).
    solid = (rgba[..., 3] > 127) & (depth > 0) & (depth < 1e9)
    return View(frame.camera.resized(width, height), rgba[..., :3], np.where(solid, depth, 0))


def _read_depth(path: Path) -> NDArray[np.float32]:
    try:
        if path.suffix.lower() == ".exr":
            channels = OpenEXR.File(str(path), separate_channels=True).channels()
            name = min(channels, key=lambda name: (name[-1] not in "ZV", name[-1] == "A"))
            return np.asarray(channels[name].pixels, np.float32)
        depth = np.asarray(np.load(path), np.float32)
    except (ValueError, RuntimeError, EOFError) as error:
        raise InputError(f"{path} is not a readable .npy or .exr depth map.") from error
    return depth[..., 0] if depth.ndim == 3 else depth
