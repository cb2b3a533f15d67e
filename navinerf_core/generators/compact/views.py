"""Reads a family of objects: one folder each, with a transforms.json, pictures and any depth."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import OpenEXR
from numpy.typing import NDArray
from PIL import Image

from ...cameras import Camera
from ...capture.shots import Shot
from ...errors import InputError
from ...photos import Photo
from ...transforms_json import Frame, read_frames, write_frames

_MOST_PX = 384  # a picture without depth is scaled down to this
_LOOKED_AT = 8


@dataclass(frozen=True)
class View:
    camera: Camera
    colour: NDArray[np.uint8]  # [H, W, 3] sRGB
    solid: NDArray[np.bool_]  # [H, W]: the pixels that the object covers
    depth: NDArray[np.float32]  # [H, W] along the camera's axis, 0 where empty or not known

    @property
    def whole(self) -> bool:
        """Whether the object is all within the frame, so that all outside it is empty."""
        return bool(self.solid.any() and self.solid.sum() == self.solid[1:-1, 1:-1].sum())

    def points(self) -> NDArray[np.float32]:
        """[H, W, 3]; meaningless where empty."""
        origins, directions = self.camera.rays(self.camera.pixel_centres())
        return (origins + directions * self.depth[..., None]).astype(np.float32)


def is_family(data: Path) -> bool:
    return any(data.glob("*/transforms.json"))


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


def fingerprint(folders: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for folder in folders:
        digest.update((folder / "transforms.json").read_bytes())
        digest.update(repr(sorted(file.stat().st_size for file in folder.iterdir())).encode())
    return digest.hexdigest()


def is_cut_out(folder: Path) -> bool:
    """Whether any picture has a clear background. One with none may be a close-up."""
    frames = read_frames(folder / "transforms.json")
    return any(not _read_view(folder, frame).solid.all() for frame in frames[:_LOOKED_AT])


def read_views(folder: Path) -> list[View]:
    frames = read_frames(folder / "transforms.json")
    views = [_read_view(folder, frame) for frame in frames if frame.split == "train"]
    if not any(view.solid.any() for view in views):
        raise InputError(f"{folder}: every view is empty (no pixel has both alpha and depth).")
    return views


def write_views(folder: Path, views: Sequence[View]) -> None:
    """The transforms.json comes last, so a folder that has one is complete."""
    folder.mkdir(parents=True, exist_ok=True)
    frames = []
    for index, view in enumerate(views):
        files = {"file_path": f"{index}.png", "depth_file_path": f"{index}.npy"}
        rgba = np.dstack([view.colour, view.solid * np.uint8(255)])
        Image.fromarray(rgba).save(folder / files["file_path"], compress_level=1)
        np.save(folder / files["depth_file_path"], view.depth)
        frames.append((view.camera, files))
    write_frames(folder / "transforms.json", frames)


def _read_view(folder: Path, frame: Frame) -> View:
    if frame.picture is None:
        raise InputError(f"{folder / 'transforms.json'}: each frame needs a `file_path`.")
    photo = Photo(str(frame.picture), frame.picture, upright=False)
    width, height = size = photo.size()
    camera = frame.camera.resized(*size)
    if frame.depth is None:
        camera, rgba, _ = Shot(photo, camera).straightened(_MOST_PX)
        return View(camera, rgba[..., :3], rgba[..., 3] > 127, np.zeros(rgba.shape[:2], np.float32))
    rgba, depth = photo.read(size), _read_depth(frame.depth)
    if depth.shape != (height, width):
        raise InputError(f"{frame.depth} has shape {depth.shape}; its picture is {width}x{height}.")
    # Renderers mark the background with 0, infinity or a huge number (Blender: 1e10).
    solid = (rgba[..., 3] > 127) & (depth > 0) & (depth < 1e9)
    return View(camera, rgba[..., :3], solid, np.where(solid, depth, 0))


def _read_depth(path: Path) -> NDArray[np.float32]:
    try:
        if path.suffix.lower() == ".exr":
            parts = OpenEXR.File(str(path), separate_channels=True).parts
            channels = {name: each for part in parts for name, each in part.channels.items()}
            name = min(channels, key=lambda name: (name[-1] not in "ZV", name[-1] == "A"))
            return np.asarray(channels[name].pixels, np.float32)
        depth = np.asarray(np.load(path), np.float32)
    except (ValueError, RuntimeError, EOFError) as error:
        raise InputError(f"{path} is not a readable .npy or .exr depth map.") from error
    return depth[..., 0] if depth.ndim == 3 else depth
