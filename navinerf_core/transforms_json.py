"""Reads cameras and file names from a transforms.json."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from .cameras import Camera
from .errors import InputError, first_problem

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


class _Frame(_Lens):
    transform_matrix: list[tuple[float, float, float, float]] = Field(min_length=3, max_length=4)
    file_path: str | None = None
    depth_file_path: str | None = None


class _Transforms(_Lens):
    frames: list[_Frame] = Field(min_length=1)


@dataclass(frozen=True)
class Frame:
    camera: Camera
    picture: Path | None
    depth: Path | None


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
    frames = []
    for index, frame in enumerate(transforms.frames):
        picture = _beside(path, frame.file_path, ".png")
        try:
            camera = _camera(transforms, frame, picture)
        except InputError as error:
            raise InputError(f"{path}, frame {index}: {error}") from error
        frames.append(Frame(camera, picture, _beside(path, frame.depth_file_path, ".npy")))
    return frames


def _beside(transforms: Path, name: str | None, usual_suffix: str) -> Path | None:
    if not name:
        return None
    path = transforms.parent / name.replace("\\", "/")
    completed = Path(f"{path}{usual_suffix}")
    return completed if completed.is_file() else path


def _camera(shared: _Lens, frame: _Frame, picture: Path | None) -> Camera:
    width, height = frame.w or shared.w, frame.h or shared.h
    if width is None or height is None:
        if picture is None or not picture.is_file():
            raise InputError("no size is given and there is no picture. Add `w` and `h`.")
        with Image.open(picture) as image:
            width, height = image.size
    lens = frame if frame.fl_x or frame.camera_angle_x else shared
    if lens.fl_x:
        fx = lens.fl_x
    elif lens.camera_angle_x:
        fx = width / 2 / math.tan(lens.camera_angle_x / 2)
    else:
        raise InputError("no focal length is given. Add `fl_x` or `camera_angle_x`.")
    cx = next(value for value in (frame.cx, shared.cx, width / 2) if value is not None)
    cy = next(value for value in (frame.cy, shared.cy, height / 2) if value is not None)
    matrix = np.array([*frame.transform_matrix[:3], (0, 0, 0, 1)], dtype=np.float64)
    return Camera(matrix, fx, frame.fl_y or lens.fl_y or fx, cx, cy, width, height)
