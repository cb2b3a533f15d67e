"""COLMAP's sparse models, as text or binary files."""

from pathlib import Path

import numpy as np
import pycolmap

from ..cameras import Camera, from_opencv
from ..errors import InputError
from ..photos import Photo, find_mask, list_photos
from .shots import Capture, Dropped, Shot

_MODEL_FOLDERS = ("sparse/*", "sparse", "colmap/sparse/*", "colmap_text", "*", ".")
_DISTORTION = {  # how many of OpenCV's coefficients a model has, in their order
    "SIMPLE_PINHOLE": 0,
    "PINHOLE": 0,
    "SIMPLE_RADIAL": 1,
    "RADIAL": 2,
    "OPENCV": 4,
    "FULL_OPENCV": 8,
}


def find(folder: Path) -> tuple[pycolmap.Reconstruction, Path] | None:
    """The model with the most photos in or under `folder`, and the folder of those photos."""
    for pattern in _MODEL_FOLDERS:
        if files := [f for end in ("bin", "txt") for f in folder.glob(f"{pattern}/cameras.{end}")]:
            models = [_load(path) for path in sorted({file.parent for file in files})]
            largest = max(models, key=lambda model: model.num_reg_images())
            places = [base / "images" for base in (folder, *folder.absolute().parents[:2])]
            return largest, next((place for place in places if place.is_dir()), folder)
    return None


def read(model: pycolmap.Reconstruction, folder: Path) -> Capture:
    paths = {folder / name.replace("\\", "/"): camera for name, camera in cameras(model).items()}
    shots = [Shot(Photo(p.name, p, find_mask(p)), paths[p]) for p in sorted(paths)]
    unposed = [photo.name for photo in list_photos(folder)[0] if photo.source not in paths]
    return Capture(shots, dropped=[Dropped(name, "COLMAP gave it no camera") for name in unposed])


def cameras(model: pycolmap.Reconstruction) -> dict[str, Camera]:
    """By the names of their photos. COLMAP puts pixel centres where we do."""
    found = {}
    for image in map(model.image, model.reg_image_ids()):
        lens = model.camera(image.camera_id)
        if lens.model.name not in _DISTORTION:
            raise InputError(
                f"COLMAP's {lens.model.name} cameras are not supported. "
                "Run `colmap image_undistorter` first."
            )
        given = [lens.params[i] for i in lens.extra_params_idxs()]
        distortion = np.pad(given, (0, max(0, 4 - _DISTORTION[lens.model.name])))
        found[image.name] = Camera(
            from_opencv(image.cam_from_world().inverse().matrix()),
            lens.focal_length_x,
            lens.focal_length_y,
            lens.principal_point_x,
            lens.principal_point_y,
            lens.width,
            lens.height,
            distortion=tuple(distortion.tolist()) if distortion.any() else (),
        )
    return found


def _load(folder: Path) -> pycolmap.Reconstruction:
    try:
        return pycolmap.Reconstruction(folder)
    except (ValueError, IndexError, RuntimeError, MemoryError) as error:
        raise InputError(
            f"The COLMAP model in {folder} is damaged, or lacks one of its three files."
        ) from error
