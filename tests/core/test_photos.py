from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from navinerf_core import photos
from navinerf_core.photos import Photo, PhotoError, list_photos

UPRIGHT = Image.new("RGB", (48, 64), (20, 40, 200))
UPRIGHT.paste((220, 30, 30), (0, 0, 24, 32))
T = Image.Transpose
STORED_AS = {2: T.FLIP_LEFT_RIGHT, 3: T.ROTATE_180, 5: T.TRANSPOSE, 6: T.ROTATE_90, 8: T.ROTATE_270}


def read(path):
    photo = Photo(path.name, path)
    return photo.read(photo.size()).astype(int)


def is_upright(rgba):
    return rgba.shape == (64, 48, 4) and np.abs(rgba[..., :3] - np.array(UPRIGHT)).mean() < 6


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_a_photo_is_turned_upright_once(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    UPRIGHT.transpose(STORED_AS[orientation]).save(tmp_path / f"a{suffix}", exif=exif, quality=95)
    assert is_upright(read(tmp_path / f"a{suffix}"))


def test_heic_is_read_upright_with_its_focal_length():
    path = Path(__file__).parents[1] / "files" / "turned.heic"
    assert is_upright(read(path))
    assert Photo("", path).lens()[1] == pytest.approx(26 / 43.27, abs=1e-3)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", "jpg"), ("CMYK", "jpg"), ("P", "png"), ("LA", "png"), ("I;16", "png")],
)
def test_grey_is_the_same_in_every_mode(tmp_path, mode, suffix):
    grey = Image.new(mode, (8, 8), 102 * 257) if mode == "I;16" else Image.new("L", (8, 8), 102)
    grey.convert(mode).save(tmp_path / f"a.{suffix}")
    assert np.abs(read(tmp_path / f"a.{suffix}") - (102, 102, 102, 255)).max() <= 1


def test_colours_are_brought_to_srgb_and_alpha_stays(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    Image.new("RGBA", (4, 4), (200, 50, 10, 128)).save(tmp_path / "a.png", icc_profile=swapped)
    assert np.abs(read(tmp_path / "a.png") - (10, 50, 200, 128)).max() <= 2


def test_other_files_are_counted_and_masks_found(tmp_path):
    folder = tmp_path / "fotos é 写真"
    (folder / "masks").mkdir(parents=True)
    for name in ("a (402).jpg", "B.JPG"):
        UPRIGHT.save(folder / name)
    for name in (".DS_Store", "._B.JPG", "database.db"):
        (folder / name).write_bytes(b"\0\5\x16\7")
    mask = Image.new("L", (24, 32), 255)
    mask.paste(0, (0, 0, 24, 8))
    mask.save(folder / "masks" / "B.JPG.png")
    found, others = list_photos(folder)
    assert ([photo.name for photo in found], others) == (["B.JPG", "a (402).jpg"], 3)
    assert [photo.usable((48, 64)).mean() for photo in found] == [0.75, 1]


def test_a_bad_photo_gives_its_reason(tmp_path, monkeypatch):
    Image.effect_noise((300, 300), 50).save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:9000])
    (tmp_path / "empty.heic").touch()
    for name, reason in {
        "cut.jpg": "damaged",
        "empty.heic": "damaged",
        "no.png": "missing",
    }.items():
        with pytest.raises(PhotoError, match=f"{name}: the file is {reason}"):
            read(tmp_path / name)
    monkeypatch.setattr(photos, "MAX_PIXELS", 1000)
    with pytest.raises(PhotoError, match="over 1,000 pixels"):
        read(tmp_path / "whole.jpg")
