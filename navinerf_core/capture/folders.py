"""Takes whatever the user has to a posed capture, and writes that as a folder of its own."""

import hashlib
import tempfile
from dataclasses import replace
from pathlib import Path

from PIL import Image
from pydantic import BaseModel, ValidationError

from ..errors import InputError
from ..files import atomic, check_writable, write_text
from ..photos import SUFFIXES, Photo, PhotoError, Pixels, list_photos
from ..progress import Progress, portion
from ..transforms_json import write_frames
from . import video
from .datasets import read_dataset
from .posing import PoseSettings, find_cameras
from .shots import Capture, Dropped, check_count

NPZ = "dataset.npz"

_RECORD = "poses.json"


class _Record(BaseModel, extra="forbid"):
    """Marks a folder as ours to write in, and says what its transforms.json was made from."""

    made_from: str = ""  # a digest; empty until the folder is complete
    notes: list[str] = []
    dropped: list[Dropped] = []


def open_capture(source: Path, cache: Path, settings: PoseSettings, progress: Progress) -> Capture:
    """The given cameras, or else ones that are found and kept in `cache` for the next time."""
    return _given(source, settings) or write_poses(source, cache, settings, progress)


def write_poses(source: Path, out: Path, settings: PoseSettings, progress: Progress) -> Capture:
    """Write OUT/transforms.json with upright, undistorted copies of the photos; read it back."""
    given = _given(source, settings)
    found = source if given else _find_pictures(source)
    record, made_from = _claim(out, found), _digest(found, settings)
    if given or record.made_from != made_from or not (out / "transforms.json").exists():
        with tempfile.TemporaryDirectory(prefix="navinerf-") as work:
            capture = given or _posed(found, settings, Path(work), portion(progress, 0, 0.95))
            _save_record(out, _Record())
            dropped = _write(capture, out, portion(progress, 0.95, 1))
        record = _Record(made_from=made_from, notes=capture.notes, dropped=dropped)
        _save_record(out, record)
    written = read_dataset(out / "transforms.json")
    assert written
    return replace(written, dropped=record.dropped + written.dropped, notes=record.notes)


def save_copy(folder: Path, name: str, rgba: Pixels, taken: set[str]) -> str:
    """Write a copy of a photo, with no metadata, under a name like its own that is not `taken`."""
    opaque = bool(rgba[..., 3].min() == 255)
    suffixes = (".jpg", ".jpeg", ".png") if opaque else (".png",)
    if Path(name).suffix.lower() not in suffixes:
        name = Path(name).stem + suffixes[0]
    while name.casefold() in taken:
        name = f"{Path(name).stem}+{Path(name).suffix}"
    taken.add(name.casefold())
    with atomic(folder / name) as draft:
        picture = Image.fromarray(rgba[..., :3] if opaque else rgba)
        picture.save(draft, quality=97, subsampling=0, compress_level=3)
    return name


def _given(source: Path, settings: PoseSettings) -> Capture | None:
    capture = read_dataset(source)
    if capture and settings != PoseSettings():
        raise InputError(
            f"{source} has its cameras already, and keeps their scale. Leave out the tag size and "
            "calibration, or give the folder of its photos to have the cameras found afresh."
        )
    return capture


def _find_pictures(source: Path) -> Path:
    """A video, or a folder of photos."""
    if source.is_file():
        if source.suffix.lower() not in video.SUFFIXES:
            raise InputError(
                f"{source} is not a video or a data set. For photos, give their folder."
            )
        return source
    for folder in (source, source / "images"):
        if folder.is_dir() and list_photos(folder)[0]:
            return folder
    inside = [path for path in sorted(source.iterdir()) if not path.name.startswith(".")]
    films = [path for path in inside if path.suffix.lower() in (*video.SUFFIXES, ".npz")]
    choices = films + [path for path in inside[:100] if path.is_dir() and list_photos(path)[0]]
    advice = (
        f"Give one of: {', '.join(map(str, choices[:8]))}"
        if choices
        else "JPEG, PNG and HEIC are read"
    )
    raise InputError(f"{source} has no photos. {advice}.")


def _posed(found: Path, settings: PoseSettings, work: Path, progress: Progress) -> Capture:
    photos: list[Photo]
    if found.is_file():
        photos, others = video.extract_frames(found, work, portion(progress, 0, 0.1)), 0
    else:
        photos, others = list_photos(found)
    check_count(len(photos), found)
    capture = find_cameras(photos, settings, work, portion(progress, 0.1 * found.is_file(), 1))
    if others:
        capture.notes.append(f"Files skipped as they are not photos: {others}")
    return capture


def _claim(out: Path, source: Path) -> _Record:
    """Make sure that writing in `out` replaces nothing of the user's."""
    ours = (out / "images", out / "masks", out / "transforms.json", out / NPZ, out / _RECORD)
    try:
        record = _Record.model_validate_json(ours[-1].read_bytes())
    except (FileNotFoundError, ValidationError):
        record = _Record()
        if theirs := [path for path in ours if path.exists()]:
            raise InputError(f"{theirs[0]} is in the way. Choose a new or empty folder.") from None
    if source.resolve() in (path.resolve() for path in (out, *ours)):
        raise InputError(f"{out} holds the source itself. Choose a new or empty folder.")
    check_writable(ours[-1])
    return record


def _digest(source: Path, settings: PoseSettings) -> str:
    folders = [source, source / "masks", source.parent / "masks", settings.calibration]
    listed = sorted(path for d in folders if d and d.is_dir() for path in d.iterdir())
    paths = [source] if source.is_file() else [p for p in listed if p.suffix.lower() in SUFFIXES]
    stamps = [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in paths if p.exists()]
    return hashlib.sha256(
        ascii((stamps, settings.tag_size_m, settings.tags_only)).encode()
    ).hexdigest()


def _save_record(out: Path, record: _Record) -> None:
    write_text(out / _RECORD, record.model_dump_json(indent=1))


def _write(capture: Capture, out: Path, progress: Progress) -> list[Dropped]:
    shots, dropped = capture.shots + capture.held_out, list(capture.dropped)
    frames, held_out, taken = [], [], set[str]()
    (out / "transforms.json").unlink(missing_ok=True)
    for index, shot in enumerate(shots):
        progress(index / len(shots), "Writing the photos")
        try:
            camera, rgba, usable = shot.straightened()
        except PhotoError as error:
            dropped.append(Dropped(shot.photo.name, error.reason))
            continue
        name = save_copy(out / "images", shot.photo.name, rgba, taken)
        files, mask = {"file_path": f"images/{name}"}, f"masks/{name}.png"
        (out / mask).unlink(missing_ok=True)
        if not usable.all():
            files["mask_path"] = mask
            with atomic(out / mask) as draft:
                Image.fromarray(usable).convert("L").save(draft)
        frames.append((camera, files))
        held_out += [files["file_path"]] * (index >= len(capture.shots))
    if not frames:
        raise InputError(f"No photo can be read. {dropped[-1].name}: {dropped[-1].reason}.")
    write_frames(out / "transforms.json", frames, held_out)
    return dropped
