"""The .npz data sets of the CS180 course: one size, one focal length, and OpenCV's axes."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..cameras import Camera, from_opencv
from ..errors import InputError
from ..files import atomic
from ..photos import Photo, Pixels
from .shots import Capture, Shot

MAX_BYTES = 1 << 30  # unpacked


def read(path: Path) -> Capture:
    try:
        with path.open("rb") as file:
            archive: Any = np.lib.npyio.NpzFile(file)
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
                raise InputError(f"it unpacks to over {MAX_BYTES >> 30} GB")
            for key in ("images_train", "c2ws_train", "focal"):
                if key not in archive:
                    raise InputError(f"it has no array `{key}`")
            held_out = _shots(archive, "val") if "images_val" in archive else []
            return Capture(_shots(archive, "train"), held_out)
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a data set of the course's kind: {error}") from error


def write(capture: Capture, tour: list[Camera], path: Path, side_px: int) -> None:
    """Photos are resampled to one centred lens that they all fill, and laid over black."""
    cameras = [shot.straightened(side_px).camera for shot in capture.shots + capture.held_out]
    width, height = cameras[0].width, cameras[0].height
    focal = max(
        max(
            camera.fx * width / 2 / min(camera.cx, camera.width - camera.cx),
            camera.fy * height / 2 / min(camera.cy, camera.height - camera.cy),
        )
        for camera in cameras
    )
    common = Camera(np.eye(4), focal, focal, width / 2, height / 2, width, height)
    arrays: dict[str, Any] = {"focal": focal, "c2ws_test": _poses(tour)}
    for split, shots in (("train", capture.shots), ("val", capture.held_out)):
        images = np.zeros((len(shots), height, width, 3), np.uint8)
        for image, shot in zip(images, shots, strict=True):
            image[:] = _through(common, shot, side_px)
        arrays |= {f"images_{split}": images, f"c2ws_{split}": _poses([s.camera for s in shots])}
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)


def _poses(cameras: list[Camera]) -> NDArray[np.float64]:
    return from_opencv(np.reshape([camera.world_from_camera for camera in cameras], (-1, 4, 4)))


def _through(lens: Camera, shot: Shot, side_px: int) -> Pixels:
    camera, rgba, _ = shot.straightened(side_px)
    places = (lens.pixel_centres() - (lens.cx, lens.cy)) / lens.fx * (camera.fx, camera.fy)
    places = np.add(places, (camera.cx - 0.5, camera.cy - 0.5)).astype(np.float32)
    rgba = cv2.remap(rgba, *cv2.split(places), cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return (rgba[..., :3] * (rgba[..., 3:] / 255) + 0.5).astype(np.uint8)


def _shots(archive: Any, split: str) -> list[Shot]:
    images, poses, focal = archive[f"images_{split}"], archive[f"c2ws_{split}"], archive["focal"]
    if not len(images):
        return []
    if images.ndim != 4 or images.shape[3] not in (3, 4):
        raise InputError(f"`images_{split}` has shape {images.shape}, not [photos, H, W, 3]")
    if poses.shape not in ((len(images), 4, 4), (len(images), 3, 4)):
        raise InputError(f"`c2ws_{split}` has shape {poses.shape}, not [{len(images)}, 4, 4]")
    if images.dtype != np.uint8:
        scale = 255 if images.max() < 1.5 else 1
        images = np.nan_to_num(images * scale + 0.5).clip(0, 255).astype(np.uint8)
    if focal.size != 1:
        raise InputError("`focal` must be one number")
    height, width = images.shape[1:3]
    lens = (float(focal.item()), float(focal.item()), width / 2, height / 2, width, height)
    return [
        Shot(Photo(f"{split}_{index:04d}", image), Camera(pose, *lens))
        for index, (image, pose) in enumerate(zip(images, from_opencv(poses), strict=True))
    ]
