"""The one place where photos are decoded: to upright sRGB with straight alpha, and no metadata."""

import io
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps

from .errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".heic", ".heif", ".webp", ".tif", ".tiff", ".bmp")
MAX_PIXELS = 210_000_000  # the largest that phones take

_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_LONGEST_SHAPE = 20
_SRGB = ImageCms.createProfile("sRGB")

pi_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS

Pixels = NDArray[np.uint8]
_Source = Path | zipfile.Path | Pixels


class PhotoError(InputError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name}: {reason}")
        self.reason = reason


@dataclass(frozen=True, eq=False)
class Photo:
    name: str
    source: _Source
    mask: Path | None = None  # black where the photo is to be ignored
    upright: bool = True  # else as stored, whatever EXIF says, which is how COLMAP reads it

    def size(self) -> tuple[int, int]:
        with self._opened(self.source) as image:
            return image.size[::-1] if self._turned(image) else image.size

    def lens(self) -> tuple[str, float | None]:
        """What EXIF says: a name for the camera and lens, and focal length over the diagonal."""
        with self._opened(self.source) as image:
            exif = image.getexif()
            details = exif.get_ifd(ExifTags.IFD.Exif)
        equivalent = details.get(ExifTags.Base.FocalLengthIn35mmFilm, 0)
        name = f"{exif.get(ExifTags.Base.Model)} {details.get(ExifTags.Base.FocalLength)}"
        known = isinstance(equivalent, int) and equivalent > 0
        return f"{name} {equivalent}", equivalent / _FULL_FRAME_DIAGONAL_MM if known else None

    def read(self, size: tuple[int, int]) -> Pixels:
        """RGBA [height, width, 4], resampled to `size`."""
        with self._opened(self.source) as stored:
            stored.draft(None, size[::-1] if self._turned(stored) else size)
            image = ImageOps.exif_transpose(stored) if self.upright else stored
            profile = image.info.get("icc_profile")
            if image.mode.startswith("I;16"):
                image = image.point(lambda value: value / 257)
            image = image.convert("RGBA").resize(size, Image.Resampling.LANCZOS)
        if profile and profile[16:20] == b"RGB ":
            try:
                ImageCms.profileToProfile(image, io.BytesIO(profile), _SRGB, inPlace=True)
            except ImageCms.PyCMSError as error:
                raise PhotoError(self.name, "its colour profile is damaged") from error
        return np.array(image)

    def square(self, side_px: int) -> Pixels:
        """The largest one in its middle."""
        size = self.size()
        width, height = (round(side * side_px / min(size)) for side in size)
        if max(width, height) > _LONGEST_SHAPE * side_px:
            raise PhotoError(self.name, f"it is over {_LONGEST_SHAPE} times as long as it is wide")
        top, left = (height - side_px) // 2, (width - side_px) // 2
        return self.read((width, height))[top : top + side_px, left : left + side_px]

    def usable(self, size: tuple[int, int]) -> NDArray[np.bool_]:
        """[height, width]: the pixels that the mask leaves in."""
        if not self.mask:
            return np.ones(size[::-1], bool)
        with self._opened(self.mask, "its mask") as mask:
            if not same_shape(mask.size, size):
                raise PhotoError(self.name, "its mask has another shape than the photo")
            return np.array(mask.convert("L").resize(size, Image.Resampling.NEAREST)) > 0

    def _turned(self, image: Image.Image) -> bool:
        sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return self.upright and sideways and image.format != "TIFF"  # whose size is given upright

    @contextmanager
    def _opened(self, source: _Source, what: str = "the file") -> Iterator[Image.Image]:
        try:
            with _image(source) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                yield image
        except PhotoError:
            raise
        except FileNotFoundError as error:
            raise PhotoError(self.name, f"{what} is missing") from error
        except Image.DecompressionBombError as error:
            raise PhotoError(self.name, f"{what} has over {MAX_PIXELS:,} pixels") from error
        except (
            OSError,
            ValueError,
            SyntaxError,
            EOFError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise PhotoError(self.name, f"{what} is damaged, or is not a picture") from error


def _image(source: _Source) -> Image.Image:
    if isinstance(source, np.ndarray):
        return Image.fromarray(source)
    return Image.open(source if isinstance(source, Path) else io.BytesIO(source.read_bytes()))


def same_shape(a: tuple[int, int], b: tuple[int, int]) -> bool:
    """Whether one size is the other one scaled, but for rounding."""
    return abs(a[0] * b[1] - a[1] * b[0]) <= max(*a, *b) * 1.5


def list_photos(folder: Path) -> tuple[list[Photo], int]:
    """The photos in a folder by name, with their masks, and the number of other files.

    The mask of a.jpg is masks/a.jpg.png or masks/a.png, in the folder or beside it.
    """
    files = sorted(path for path in folder.iterdir() if not path.is_dir())
    paths = [p for p in files if p.suffix.lower() in SUFFIXES and not p.name.startswith(".")]
    return [Photo(path.name, path, find_mask(path)) for path in paths], len(files) - len(paths)


def find_mask(photo: Path) -> Path | None:
    folders = [photo.parent / "masks", photo.parent.parent / "masks"]
    names = [folder / f"{name}.png" for folder in folders for name in (photo.name, photo.stem)]
    return next((path for path in names if path.is_file() and path != photo), None)
