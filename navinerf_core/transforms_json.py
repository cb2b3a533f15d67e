"""The transforms.json of Blender's NeRF data sets, instant-ngp and nerfstudio."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from .cameras import Camera
from .errors import InputError, first_problem
from .files import write_text
from .photos import SUFFIXES, Photo, PhotoError

MAX_BYTES = 64 << 20


class _Lens(BaseModel):
    """May stand at the top of the file, or in a frame, where it wins."""

    w: int | None = None
    h: int | None = None
    fl_x: float | None = None
    fl_y: float | None = None
    cx: float | None = None
    cy: float | None = None
    camera_angle_x: float | None = Field(default=None, gt=0, lt=math.pi)
    k1: float = 0
    k2: float = 0
    p1: float = 0
    p2: float = 0
    k3: float = 0
    k4: float = 0
    camera_model: str = "OPENCV"
    is_fisheye: bool = False


class _Frame(_Lens):
    transform_matrix: list[tuple[float, float, float, float]] = Field(min_length=3, max_length=4)
    file_path: str | None = None
    depth_file_path: str | None = None
    mask_path: str | None = None


class _Transforms(_Lens):
    frames: list[_Frame] = Field(min_length=1)
    train_filenames: list[str] | None = None
    val_filenames: list[str] = []
    test_filenames: list[str] = []


_PINHOLES = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL")


@dataclass(frozen=True)
class Frame:
    camera: Camera
    picture: Path | None
    depth: Path | None
    mask: Path | None
    split: Literal["train", "val", "test"]


def read_frames(path: Path) -> list[Frame]:
    """Pictures are opened only for their size, and only where the file gives none."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a camera file.")
    try:
        transforms = _Transforms.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    pictures = [_beside(path, frame.file_path, SUFFIXES) for frame in transforms.frames]
    val, test = set(transforms.val_filenames), set(transforms.test_filenames)
    train = set(transforms.train_filenames or ())
    frames = []
    for index, (frame, picture) in enumerate(zip(transforms.frames, pictures, strict=True)):
        try:
            camera = _camera(transforms, frame, picture, pictures)
        except InputError as error:
            raise InputError(f"{path}, frame {index}: {error}") from error
        name = frame.file_path
        trained = name in train if train else name not in val and name not in test
        frames.append(
            Frame(
                camera,
                picture,
                _beside(path, frame.depth_file_path, (".npy",)),
                _beside(path, frame.mask_path, SUFFIXES),
                "train" if trained else "val" if name in val else "test",
            )
        )
    return frames


def write_frames(
    path: Path, frames: Sequence[tuple[Camera, Mapping[str, str]]], held_out: Sequence[str] = ()
) -> None:
    """Each frame is a pinhole camera and its files, such as {"file_path": "images/1.jpg"}."""
    lenses = [
        {"w": c.width, "h": c.height, "fl_x": c.fx, "fl_y": c.fy, "cx": c.cx, "cy": c.cy}
        for c, _ in frames
    ]
    shared: dict[str, Any] = {}
    if all(lens == lenses[0] for lens in lenses):
        angle = 2 * math.atan(lenses[0]["w"] / 2 / lenses[0]["fl_x"])
        shared, lenses = lenses[0] | {"camera_angle_x": angle}, [{}] * len(lenses)
    entries = [
        {**files, **lens, "transform_matrix": camera.world_from_camera.tolist()}
        for (camera, files), lens in zip(frames, lenses, strict=True)
    ]
    if held_out:
        names = [files["file_path"] for _, files in frames]
        shared["train_filenames"] = [name for name in names if name not in held_out]
        shared["val_filenames"] = held_out
    write_text(path, json.dumps(shared | {"frames": entries}, indent=1))


def _beside(transforms: Path, name: str | None, suffixes: Sequence[str]) -> Path | None:
    """The file meant by a name that may lack its suffix."""
    if not name:
        return None
    path = transforms.parent / name.replace("\\", "/")
    spellings = ("", *suffixes, *map(str.upper, suffixes))
    return next((found for end in spellings if (found := Path(f"{path}{end}")).is_file()), path)


def _camera(
    shared: _Lens, frame: _Frame, picture: Path | None, pictures: list[Path | None]
) -> Camera:
    own = frame.model_dump(include=set(_Lens.model_fields), exclude_unset=True, exclude_none=True)
    if own.keys() & {"fl_x", "camera_angle_x"}:
        own = {"fl_x": None, "fl_y": None} | own
    lens = shared.model_copy(update=own)
    if lens.is_fisheye or lens.k4 or lens.camera_model not in _PINHOLES:
        kind = "fisheye" if lens.camera_model in _PINHOLES else lens.camera_model
        raise InputError(f"{kind} cameras are not supported. Undistort the photos first.")
    width, height = lens.w, lens.h
    if width is None or height is None:
        width, height = _size([picture, *pictures[:100]])
    if lens.fl_x:
        fx = lens.fl_x
    elif lens.camera_angle_x:
        fx = width / 2 / math.tan(lens.camera_angle_x / 2)
    else:
        raise InputError("no focal length is given. Add `fl_x` or `camera_angle_x`.")
    distortion = (lens.k1, lens.k2, lens.p1, lens.p2, lens.k3)
    return Camera(
        np.array([*frame.transform_matrix[:3], (0, 0, 0, 1)], dtype=np.float64),
        fx,
        lens.fl_y or fx,
        width / 2 if lens.cx is None else lens.cx,
        height / 2 if lens.cy is None else lens.cy,
        width,
        height,
        distortion=distortion if any(distortion) else (),
    )


def _size(pictures: list[Path | None]) -> tuple[int, int]:
    """Of the first that can be read: a frame whose picture is lost is given another's size."""
    for path in filter(None, pictures):
        with suppress(PhotoError):
            return Photo(path.name, path, upright=False).size()
    raise InputError("no size is given and there is no picture. Add `w` and `h`.")
