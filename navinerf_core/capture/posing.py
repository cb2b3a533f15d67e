"""Finds the cameras of bare photos, from their features and tags, whichever they have."""

import hashlib
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from ..cameras import Camera, shrunk
from ..errors import InputError
from ..limits import DEFAULT_TAG_SIZE_M
from ..photos import Photo, PhotoError, list_photos
from ..progress import Progress, portion
from . import alignment, features, tag_poses
from .features import Picture
from .lenses import USUAL_FOCAL, Lens
from .shots import MAX_SIDE_PX, MIN_PHOTOS, Capture, Dropped, Shot, check_count, named
from .tag_poses import Layout, Tagged
from .tags import Sightings, find_tags

_LEAST_SHARE = 1 / 3  # of the photos must get a camera
_WORST_MISS = 0.03  # of the diagonal, between a tag and where a camera from features expects it


@dataclass(frozen=True)
class PoseSettings:
    calibration: Path | None = None  # a folder of photos of a sheet of tags
    tag_size_m: float | None = None  # if given, there must be tags
    tags_only: bool = False

    def __post_init__(self) -> None:
        if self.tag_size_m is not None and not 0.001 <= self.tag_size_m <= 5:
            raise InputError(
                f"A tag of {self.tag_size_m:g} m is not plausible. Give the side of its black "
                "square in metres, such as 0.1."
            )


def find_cameras(
    photos: list[Photo], settings: PoseSettings, work: Path, progress: Progress
) -> Capture:
    """`work` is an empty folder for working files."""
    dropped: list[Dropped] = []
    notes: list[str] = []
    total, folder = len(photos), work / "photos"
    photos, pictures = _working_copies(photos, folder, dropped, portion(progress, 0, 0.04))
    _check_enough(len(photos), MIN_PHOTOS, total, dropped)
    if settings.calibration:
        pictures = _calibrated(
            pictures, settings.calibration, work, notes, portion(progress, 0.04, 0.1)
        )
    paths = [picture.path for picture in pictures]
    dictionary, sightings = find_tags(paths, portion(progress, 0.1, 0.15))
    if not dictionary and (settings.tags_only or settings.tag_size_m):
        raise InputError(
            "No ArUco tag is seen in 3 or more photos. A tag must be whole, sharp, and have a "
            "white margin. Without one, give no tag size: the scale is then arbitrary."
        )

    found: list[Camera | None] = [None] * len(photos)
    points = np.empty((0, 3))
    if not settings.tags_only:
        found, points = features.reconstruct(
            pictures, folder / "masks", work, portion(progress, 0.15, 1)
        )
    placed = [camera for camera in found if camera]
    layout = alignment.measure_tags(placed, [s for s, c in zip(sightings, found, strict=True) if c])
    by_tags = _by_tags_alone(pictures, sightings, bool(settings.calibration)) if dictionary else []

    cameras: list[Camera | str]
    if layout:
        cameras = _by_both(found, pictures, sightings, layout)
    else:
        frame = alignment.untagged_frame(placed, points) if placed else np.eye(4)
        cameras = [alignment.moved(c, frame) if c else "it matches too few others" for c in found]
    # Features that make no square of the tags are wrong, unless the "tags" were never any.
    alone = _count(by_tags) > (_count(cameras) if layout else max(2, _count(cameras) / 2))
    if alone := alone or settings.tags_only:
        cameras = by_tags
    if layout or alone:
        size = settings.tag_size_m or DEFAULT_TAG_SIZE_M
        metres = np.diag([size, size, size, 1])
        cameras = [c if isinstance(c, str) else alignment.moved(c, metres) for c in cameras]
        source = "tags" if alone else "features, scale and floor from tags"
        assumed = "" if settings.tag_size_m else "assumed to be "
        notes.append(f"Cameras from {source} ({dictionary}, {assumed}{size * 1000:g} mm)")
    elif settings.tag_size_m and placed:
        raise InputError(
            "The tag could not be measured. Lay it flat, and show it from several sides. "
            "Or give no tag size: the scale is then arbitrary."
        )
    else:
        notes.append("Cameras from features. With no tag, the scale is arbitrary")

    pairs = list(zip(photos, cameras, strict=True))
    shots = [Shot(photo, camera) for photo, camera in pairs if isinstance(camera, Camera)]
    dropped += [Dropped(photo.name, why) for photo, why in pairs if isinstance(why, str)]
    _check_enough(len(shots), max(MIN_PHOTOS, _LEAST_SHARE * len(photos)), total, dropped)
    return Capture(shots, dropped=dropped, notes=notes)


def _count(cameras: list[Camera | str]) -> int:
    return sum(isinstance(camera, Camera) for camera in cameras)


def _check_enough(count: int, least: float, total: int, dropped: list[Dropped]) -> None:
    if count < least:
        raise InputError(
            f"Only {count} of {total} photos can be given a camera. Take 30 or more sharp photos "
            "of a still subject, stepping about 10 degrees round it each time, on a patterned "
            "surface or beside a printed tag (`navinerf tags`)."
            + f" Dropped: {named(dropped)}."
            * bool(dropped)
        )


def _working_copies(
    photos: list[Photo], folder: Path, dropped: list[Dropped], progress: Progress
) -> tuple[list[Photo], list[Picture]]:
    """Upright grey copies with plain names, so that OpenCV and COLMAP see the same pixels."""
    (folder / "masks").mkdir(parents=True)
    readable, pictures, names = [], [], dict[bytes, str]()
    for index, photo in enumerate(photos):
        progress(index / len(photos), "Reading the photos")
        try:
            size = shrunk(photo.size(), MAX_SIDE_PX)
            rgba, usable, (lens_name, focal) = photo.read(size), photo.usable(size), photo.lens()
        except PhotoError as error:
            dropped.append(Dropped(photo.name, error.reason))
            continue
        digest = hashlib.sha256(rgba.data).digest()
        if digest in names:
            dropped.append(Dropped(photo.name, f"it is a copy of {names[digest]}"))
            continue
        names[digest], path = photo.name, folder / f"{index:05d}.png"
        Image.fromarray(rgba).convert("L").save(path, compress_level=1)
        mask = Image.fromarray(usable & (rgba[..., 3] > 127)).convert("L")
        mask.save(folder / "masks" / f"{path.name}.png", compress_level=1)
        readable.append(photo)
        shape = f"{lens_name} {max(size) / min(size):.2f}"
        pictures.append(Picture(path, size, shape, Lens(focal or USUAL_FOCAL, known=bool(focal))))
    return readable, pictures


def _calibrated(
    pictures: list[Picture], folder: Path, work: Path, notes: list[str], progress: Progress
) -> list[Picture]:
    """With the lenses that the photos in `folder` show. Their tags may be laid out in any way."""
    photos, dropped = list_photos(folder)[0], list[Dropped]()
    check_count(len(photos), folder)
    _, sheets = _working_copies(photos, work / "calibration", dropped, portion(progress, 0, 0.5))
    notes += [f"Calibration leaves out {named(dropped)}"] * bool(dropped)
    paths = [sheet.path for sheet in sheets]
    sightings = find_tags(paths, portion(progress, 0.5, 1))[1] if sheets else []
    lenses = {}
    for name, (tagged, lens) in _by_lens(sheets, sightings).items():
        if len(tagged) >= MIN_PHOTOS and name in {picture.lens_name for picture in pictures}:
            lenses[name] = lens = tag_poses.adjust(
                tagged, tag_poses.lay_out(tagged, lens), lens, True
            )[1]
            fitted = "fitted" if lens.k1 else "not fitted, as no tag nears the picture's corners"
            focal_px = lens.focal * math.hypot(*tagged[0].size)
            notes.append(
                f"Calibrated on {len(tagged)} photos: focal {focal_px:.0f} px, distortion {fitted}"
            )
    if not lenses:
        raise InputError(
            f"{folder} has no 3 photos of tags with the scan's camera, zoom and picture shape. "
            "Take some, or leave calibration out: it is optional."
        )
    return [p._replace(lens=lenses.get(p.lens_name, p.lens)) for p in pictures]


def _by_lens(
    pictures: list[Picture], sightings: list[Sightings]
) -> dict[str, tuple[list[Tagged], Lens]]:
    groups: dict[str, tuple[list[Tagged], Lens]] = {}
    for picture, seen in zip(pictures, sightings, strict=True):
        if seen:
            groups.setdefault(picture.lens_name, ([], picture.lens))[0].append(
                Tagged(picture.size, seen)
            )
    return groups


def _by_tags_alone(
    pictures: list[Picture], sightings: list[Sightings], calibrated: bool
) -> list[Camera | str]:
    groups = sorted(_by_lens(pictures, sightings).items(), key=lambda group: -len(group[1][0]))
    layout, lenses = tag_poses.lay_out(*groups[0][1]), {}
    for name, (tagged, lens) in groups:
        adjusted, lenses[name] = tag_poses.adjust(tagged, layout, lens, not calibrated)
        layout = adjusted if name == groups[0][0] else layout
    frame = alignment.floor_frame(layout)
    layout = {number: frame @ pose for number, pose in layout.items()}
    return [
        tag_poses.locate(Tagged(picture.size, seen), layout, lenses.get(picture.lens_name, Lens()))
        for picture, seen in zip(pictures, sightings, strict=True)
    ]


def _by_both(
    found: list[Camera | None], pictures: list[Picture], sightings: list[Sightings], layout: Layout
) -> list[Camera | str]:
    """Features give the finer poses. Tags stand in where those failed, or are plainly wrong."""
    frame = alignment.floor_frame(layout)
    layout = {number: frame @ pose for number, pose in layout.items()}
    lenses = {p.lens_name: Lens.of(c) for p, c in zip(pictures, found, strict=True) if c}
    cameras: list[Camera | str] = []
    for camera, picture, seen in zip(found, pictures, sightings, strict=True):
        lens = lenses.get(picture.lens_name, picture.lens)
        by_tags = tag_poses.locate(Tagged(picture.size, seen), layout, lens)
        if not camera:
            cameras.append(
                by_tags
                if isinstance(by_tags, Camera)
                else f"it matches too few others, and {by_tags}"
            )
            continue
        camera = alignment.moved(camera, frame)
        wrong = isinstance(by_tags, Camera) and _miss(camera, seen, layout) > _WORST_MISS
        cameras.append(by_tags if wrong else camera)
    return cameras


def _miss(camera: Camera, seen: Sightings, layout: Layout) -> float:
    pinhole = replace(camera, distortion=())
    misses = [
        pinhole.project(tag_poses.corners_of(layout[n]))[0]
        - pinhole.project(sum(camera.rays(seen[n])))[0]
        for n in seen.keys() & layout.keys()
    ]
    return float(np.median(np.linalg.norm(misses, axis=-1))) / math.hypot(
        camera.width, camera.height
    )
