"""The photos of a folder or a zip, as squares of the size to be learned."""

import hashlib
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from torch import Tensor

from ..devices import in_threads
from ..errors import InputError
from ..metrics import on_white
from ..photos import SUFFIXES, Photo, PhotoError, Pixels
from ..progress import Progress

FEWEST_PHOTOS, MOST_PHOTOS = 16, 2_000_000
_MOST_ZIPPED_BYTES = 256 << 20  # of one photo


class Album:
    """Each part of a batch draws from its own shelf, so that a process reads only its share.

    The pixels are kept in a nameless file in `scratch`, as they may be more than memory holds.
    """

    def __init__(
        self,
        data: Path,
        side_px: int,
        parts: int,
        own: Sequence[int],
        scratch: Path,
        progress: Progress,
    ) -> None:
        with (
            _listed(data) as (photos, self.fingerprint),
            tempfile.TemporaryFile(dir=scratch) as file,
        ):
            self.count = len(photos)
            fewest = max(FEWEST_PHOTOS, parts)
            if not fewest <= self.count <= MOST_PHOTOS:
                raise InputError(
                    f"{data} holds {self.count} photos, and training needs from {fewest} to "
                    f"{MOST_PHOTOS:,}. A family of objects needs a transforms.json in each folder."
                )
            shelves = [photos[part::parts] for part in own]
            wanted = [photo for shelf in shelves for photo in shelf]
            for square in in_threads(
                lambda p: _square(p, side_px), wanted, progress, "Reading photos"
            ):
                file.write(square.tobytes())
            file.flush()
            self.pixels = np.memmap(file, np.uint8, "r", shape=(len(wanted), side_px, side_px, 3))
        ends = np.cumsum([len(shelf) for shelf in shelves])
        self._shelves = dict(zip(own, np.split(self.pixels, ends[:-1]), strict=True))

    def draw(self, part: int, count: int) -> Tensor:
        """[count, 3, side, side] from -1 to 1, half of them mirrored."""
        shelf = self._shelves[part]
        chosen = torch.from_numpy(shelf[torch.randint(len(shelf), (count,)).numpy()])
        photos = chosen.permute(0, 3, 1, 2) / 127.5 - 1
        return photos.where(torch.rand(count, 1, 1, 1) < 0.5, photos.flip(-1))


@contextmanager
def _listed(data: Path) -> Iterator[tuple[list[Photo], str]]:
    """Those in sub-folders too, but no sample sheets; and a digest of their names and sizes."""
    if data.is_dir():
        paths = {path.relative_to(data).as_posix(): path for path in data.rglob("*")}
        reports = tuple(
            n.removesuffix("curves.png") for n in paths if n.endswith("_files/curves.png")
        )
        names = [name for name in sorted(paths) if _is_photo(name) and not name.startswith(reports)]
        names = [name for name in names if paths[name].is_file()]
        sizes = [(name, paths[name].stat().st_size) for name in names]
        yield [Photo(name, paths[name]) for name in names], _digest(sizes)
        return
    try:
        archive = zipfile.ZipFile(data)
    except zipfile.BadZipFile as error:
        raise InputError(f"{data} is neither a folder nor a whole zip file.") from error
    with archive:
        members = [member for member in archive.infolist() if _is_photo(member.filename)]
        sizes = sorted((member.filename, member.file_size) for member in members)
        for member in members:
            if member.flag_bits & 1:
                raise InputError(f"{data} has a password. Unpack it, and give the folder.")
            if member.file_size > _MOST_ZIPPED_BYTES:
                raise PhotoError(member.filename, f"it is over {_MOST_ZIPPED_BYTES >> 20} MB")
        yield [Photo(name, zipfile.Path(archive, name)) for name, _ in sizes], _digest(sizes)


def _is_photo(name: str) -> bool:
    path = PurePosixPath(name)
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in path.parts)
    return path.suffix.lower() in SUFFIXES and not hidden and not name.endswith("/")


def _digest(sizes: list[tuple[str, int]]) -> str:
    return hashlib.sha256(repr(sizes).encode()).hexdigest()


def _square(photo: Photo, side_px: int) -> Pixels:
    """The middle of it, on white."""
    return np.round(255 * on_white(photo.square(side_px) / 255)).astype(np.uint8)
