"""Recognises and reads captures whose cameras are given."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..cameras import Camera, shrunk
from ..errors import InputError
from ..photos import Photo, PhotoError, find_mask, list_photos, same_shape
from ..transforms_json import read_frames
from . import colmap_files, course_npz
from .shots import MAX_SIDE_PX, MIN_PHOTOS, Capture, Dropped, Shot, check_count, named


def read_dataset(path: Path) -> Capture | None:
    """The capture in a file or folder, or None if no cameras are given there."""
    if not path.exists():
        raise InputError(f"There is no {path}. Give a folder of photos, a video or a data set.")
    capture = _read(path)
    if capture is None:
        return None
    check_count(len(capture.shots), path)
    dropped = list(capture.dropped)
    shots, held_out = (_matched(each, dropped) for each in (capture.shots, capture.held_out))
    if len(shots) < MIN_PHOTOS:
        raise InputError(
            f"{path} has only {len(shots)} usable photos with cameras; at least {MIN_PHOTOS} are "
            f"needed, and 30 or more are advisable. {named(dropped)}"
        )
    return Capture(shots, held_out, dropped)


def _read(path: Path) -> Capture | None:
    if path.is_file():
        readers = {".json": _transforms, ".npz": course_npz.read, ".npy": _llff}
        reader = readers.get(path.suffix.lower())
        return reader(path) if reader else None
    for name in ("transforms_train.json", "transforms.json"):
        if (path / name).is_file():
            return _transforms(path / name)
    if capture := colmap_files.read(path):
        return capture
    if (path / "poses_bounds.npy").is_file():
        return _llff(path / "poses_bounds.npy")
    return None


def _transforms(path: Path) -> Capture:
    frames = read_frames(path)
    validation = path.with_name("transforms_val.json")
    if path.name == "transforms_train.json" and validation.is_file():
        frames += [replace(frame, split="val") for frame in read_frames(validation)]
    capture = Capture([])
    for index, frame in enumerate(frames):
        if not frame.picture:
            capture.dropped.append(Dropped(f"frame {index}", "it names no file"))
        elif frame.split != "test":
            mask = frame.mask or find_mask(frame.picture)
            shot = Shot(Photo(frame.picture.name, frame.picture, mask), frame.camera)
            (capture.shots if frame.split == "train" else capture.held_out).append(shot)
    return capture


def _llff(path: Path) -> Capture:
    """A row is [down, right, back, position, (height, width, focal)] as 3 x 5, then two depths."""
    try:
        rows = np.lib.format.open_memmap(path, "r").astype(np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not an array of numbers.") from error
    if rows.ndim != 2 or rows.shape[1] != 17 or not np.isfinite(rows).all():
        raise InputError(f"{path} must have 17 finite numbers for each photo, as LLFF writes it.")
    folders = sorted(folder for folder in path.parent.glob("images*") if folder.is_dir())
    photos = list_photos(folders[0])[0] if folders else []
    if len(photos) != len(rows):
        raise InputError(
            f"{path} has {len(rows)} cameras, but the folder `images` beside it has {len(photos)} "
            "photos. They are paired by order, so the numbers must be the same."
        )
    shots = []
    for photo, row in zip(photos, rows, strict=True):
        down, right, back, position, (height, width, focal) = row[:15].reshape(3, 5).T
        pose = np.vstack([np.column_stack([right, -down, back, position]), (0, 0, 0, 1)])
        camera = Camera(pose, focal, focal, width / 2, height / 2, round(width), round(height))
        shots.append(Shot(photo, camera))
    return Capture(shots)


def _matched(shots: list[Shot], dropped: list[Dropped]) -> list[Shot]:
    """The shots whose photos fit their cameras; the others are added to `dropped`."""
    matched = []
    for shot in shots:
        try:
            matched.append(_match(shot))
        except PhotoError as error:
            dropped.append(Dropped(shot.photo.name, error.reason))
    return matched


def _match(shot: Shot) -> Shot:
    """Tools that write cameras ignore EXIF's turn, so it is made only if the shapes demand it."""
    camera = shot.camera
    for upright in (False, True):
        photo = replace(shot.photo, upright=upright)
        if same_shape(size := photo.size(), (camera.width, camera.height)):
            return Shot(photo, camera.resized(*shrunk(size, MAX_SIDE_PX)))
    raise PhotoError(
        photo.name, f"it is {size[0]}x{size[1]}, but its camera is {camera.width}x{camera.height}"
    )
