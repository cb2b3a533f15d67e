"""COLMAP's sparse models, as text or binary files."""

import os
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ..cameras import Camera, from_opencv
from ..errors import InputError
from ..photos import Photo, find_mask, list_photos
from .shots import Capture, Dropped, Shot

_MODEL_FOLDERS = ("sparse/*", "sparse", "colmap/sparse/*", "colmap_text", "*", ".")
# Their distortion coefficients are the first of OpenCV's, in the same order.
_LENSES = ("SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")
# A photo's number, rotation, translation, lens and name. A line of its points has only numbers.
_IMAGE_LINE = re.compile(r"\d+\s+((?:\S+\s+){7})(\d+)\s+(?![-+.\deE\s]*$)(.+)")

pycolmap.logging.minloglevel = pycolmap.logging.FATAL  # its failures reach users as our messages


def read(folder: Path) -> Capture | None:
    """The model with the most photos in or under `folder`, if there is one."""
    for pattern in _MODEL_FOLDERS:
        if files := [f for end in ("bin", "txt") for f in folder.glob(f"{pattern}/cameras.{end}")]:
            break
    else:
        return None
    largest = max(map(_load, sorted({file.parent for file in files})), key=len)
    places = [base / "images" for base in (folder, *folder.absolute().parents[:2])]
    photos = next((place for place in places if place.is_dir()), folder)
    paths = {photos / name.replace("\\", "/"): camera for name, camera in largest.items()}
    shots = [Shot(Photo(p.name, p, find_mask(p)), paths[p]) for p in sorted(paths)]
    unposed = [photo.name for photo in list_photos(photos)[0] if photo.source not in paths]
    return Capture(shots, dropped=[Dropped(name, "COLMAP gave it no camera") for name in unposed])


def cameras(model: pycolmap.Reconstruction) -> dict[str, Camera]:
    """By the names of their photos."""
    return {
        image.name: _camera(image.camera, image.cam_from_world().matrix())
        for image in map(model.image, model.reg_image_ids())
    }


def _camera(lens: pycolmap.Camera, camera_from_world: NDArray[np.float64]) -> Camera:
    """COLMAP puts pixel centres where we do."""
    if lens.model.name not in _LENSES:
        raise InputError(
            f"COLMAP's {lens.model.name} cameras are not supported. "
            "Run `colmap image_undistorter` first."
        )
    if not lens.verify_params():
        raise ValueError("a camera has the wrong number of parameters")
    given = lens.params[list(lens.extra_params_idxs())].tolist()
    return Camera(
        from_opencv(np.linalg.inv(np.vstack([camera_from_world, (0, 0, 0, 1)]))),
        lens.focal_length_x,
        lens.focal_length_y,
        lens.principal_point_x,
        lens.principal_point_y,
        lens.width,
        lens.height,
        distortion=(*given, *[0.0] * (4 - len(given))) if any(given) else (),
    )


def _load(folder: Path) -> dict[str, Camera]:
    """pycolmap's own readers cut names at a space, and fill the memory on a file cut short."""
    try:
        return (_load_binary if (folder / "cameras.bin").exists() else _load_text)(folder)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, OverflowError, OSError, struct.error) as error:
        raise InputError(
            f"The COLMAP model in {folder} is damaged, or lacks one of its files."
        ) from error


def _load_text(folder: Path) -> dict[str, Camera]:
    lenses, found = {}, {}
    for line in map(str.strip, (folder / "cameras.txt").read_text("utf-8-sig").splitlines()):
        if line and not line.startswith("#"):
            number, model, width, height, *params = line.split()
            size = {"width": int(width), "height": int(height)}
            lenses[number] = pycolmap.Camera(model=model, params=list(map(float, params)), **size)
    for line in map(str.strip, (folder / "images.txt").read_text("utf-8-sig").splitlines()):
        if match := _IMAGE_LINE.fullmatch(line):
            found[match[3]] = _camera(lenses[match[2]], _pose(*map(float, match[1].split())))
    return found


def _load_binary(folder: Path) -> dict[str, Camera]:
    def take(layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))

    lenses, found = {}, {}
    with (folder / "cameras.bin").open("rb") as file:
        for _ in range(*take("Q")):
            number, model, width, height = take("IiQQ")
            lens = pycolmap.Camera.create_from_model_id(
                number, pycolmap.CameraModelId(model), 1, width, height
            )
            lens.params = take(f"{len(lens.params)}d")
            lenses[number] = lens
    with (folder / "images.bin").open("rb") as file:
        for _ in range(*take("Q")):
            _, *pose, number = take("I7dI")
            name = b"".join(iter(lambda: take("c")[0], b"\0")).decode()
            found[name] = _camera(lenses[number], _pose(*pose))
            file.seek(24 * take("Q")[0], os.SEEK_CUR)  # past its points
    return found


def _pose(w: float, x: float, y: float, z: float, *shift: float) -> NDArray[np.float64]:
    return np.column_stack([Rotation.from_quat((x, y, z, w)).as_matrix(), shift])
