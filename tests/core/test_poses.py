"""Cameras found in photos of a known scene are the cameras that took them."""

import json
import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from navinerf_core.cameras import Camera, look_at
from navinerf_core.capture import printing, tag_poses, tags, video
from navinerf_core.capture.folders import write_poses
from navinerf_core.capture.lenses import Lens
from navinerf_core.capture.posing import PoseSettings
from navinerf_core.cli import main
from navinerf_core.errors import InputError
from navinerf_core.progress import silent
from tests import studio

SIZE = (400, 300)
TAGS_ONLY = PoseSettings(tags_only=True)


def misses_mm(capture, cameras):
    truths = [cameras[int(re.search(r"\d+", shot.photo.name)[0])] for shot in capture.shots]
    pairs = zip(capture.shots, truths, strict=True)
    return np.array([1000 * np.linalg.norm(s.camera.position - t.position) for s, t in pairs])


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    cameras = studio.ring(8, (640, 480))
    folder = tmp_path_factory.mktemp("tagged") / "fotos é"
    studio.write_photos(folder, cameras, ".jpg", tags=(3, 7), dictionary="DICT_6X6_250")
    return folder, cameras


def test_two_tags_of_an_unknown_dictionary_give_metres_and_the_floor(tagged, tmp_path):
    folder, cameras = tagged
    capture = write_poses(folder, tmp_path, TAGS_ONLY, silent)
    assert (len(capture.shots), capture.dropped) == (8, [])
    assert "DICT_6X6" in capture.notes[0]
    assert misses_mm(capture, cameras).max() < 6
    assert capture.shots[0].camera.fx == pytest.approx(cameras[0].fx, rel=0.015)


def test_a_phones_folder_with_features_and_a_tag(tmp_path, capsys):
    """Mixed orientations and sizes, GPS data, stray files, a copy, and photos without the tag."""
    cameras, folder = studio.ring(12, SIZE, 170), tmp_path / "photos é"
    cameras[2] = replace(cameras[2], width=300, height=400, cx=150, cy=200)
    cameras[4] = cameras[4].resized(600, 450)
    folder.mkdir()
    for index, camera in enumerate(cameras):
        picture = Image.fromarray(
            studio.photograph(camera, () if index in (5, 6) else (3,))[..., :3]
        )
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "SECRET PLACE"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 29
        if index == 2:
            picture, exif[ExifTags.Base.Orientation] = picture.rotate(90, expand=True), 6
        picture.save(folder / f"a ({index:02d}).JPG", exif=exif, quality=95)
    shutil.copy(folder / "a (00).JPG", folder / "copy.jpg")
    (folder / "broken.jpg").write_bytes(b"\xff\xd8")
    (folder / ".DS_Store").touch()
    originals = {path: path.read_bytes() for path in folder.iterdir()}

    command = ["poses", str(folder), "--out", str(out := tmp_path / "out"), "--tag-size", "0.1"]
    assert main([*command, "--npz", "100"]) == 0
    said = capsys.readouterr().out
    assert "Dropped broken.jpg: the file is damaged" in said
    assert "Dropped copy.jpg: it is a copy of a (00).JPG" in said
    assert "not photos: 1" in said
    assert originals == {path: path.read_bytes() for path in folder.iterdir()}
    assert b"SECRET PLACE" in originals[folder / "copy.jpg"]
    assert not any(b"SECRET" in path.read_bytes() for path in out.rglob("*.*"))
    assert np.load(out / "dataset.npz")["images_train"].shape == (10, 75, 100, 3)

    def no_work(fraction, stage):
        raise AssertionError(stage)

    capture = write_poses(folder, out, PoseSettings(tag_size_m=0.1), no_work)
    assert len(capture.shots) == 12
    assert misses_mm(capture, cameras).max() < 8


def test_a_video_without_tags_comes_out_upright(tmp_path):
    cameras, path = studio.ring(10, SIZE, 130), tmp_path / "clip é.MOV"
    writer = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, SIZE)
    for camera in cameras:
        writer.write(studio.photograph(camera)[..., 2::-1].copy())
    writer.release()
    (tmp_path / "a.avi").rename(path)
    capture = write_poses(path, tmp_path / "out", PoseSettings(), silent)
    assert "scale is arbitrary" in capture.notes[0]
    found = np.array([shot.camera.position for shot in capture.shots])
    found, true = (p - p.mean(0) for p in (found, np.array([c.position for c in cameras])))
    found *= np.linalg.norm(true) / np.linalg.norm(found)
    turn = Rotation.align_vectors(true, found)[0]
    assert np.abs(turn.apply(found) - true).max() < 0.005
    assert turn.apply((0, 0, 1))[2] > np.cos(np.radians(3))


def test_the_sharpest_frames_of_a_video_are_taken(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (64, 48))
    frame = studio.photograph(studio.ring(1, (64, 48))[0])[..., :3].copy()
    for index in range(200):
        writer.write(frame if index % 4 == 2 else cv2.blur(frame, (5, 5)))
    writer.release()
    photos = video.extract_frames(tmp_path / "a.avi", tmp_path, silent)
    assert [photo.name for photo in photos] == [f"frame_{n:06d}.jpg" for n in range(2, 200, 4)]


def test_photos_that_do_not_match_stop_with_advice_and_names(tmp_path):
    (tmp_path / "in").mkdir()
    for index in range(5):
        Image.effect_noise((20, 15), 80).resize((160, 120)).save(tmp_path / "in" / f"{index}.png")
    with pytest.raises(InputError, match=r"Only 0 of 5.*Take 30.*0\.png, 1\.png.*matches too few"):
        write_poses(tmp_path / "in", tmp_path / "out", PoseSettings(), silent)
    with pytest.raises(InputError, match="No ArUco tag"):
        write_poses(tmp_path / "in", tmp_path / "out", PoseSettings(tag_size_m=0.1), silent)


def test_nothing_of_the_users_is_written_over(tagged, tmp_path):
    (tmp_path / "images").mkdir()
    with pytest.raises(InputError, match="images is in the way"):
        write_poses(tagged[0], tmp_path, TAGS_ONLY, silent)
    write_poses(tagged[0], tmp_path / "out", TAGS_ONLY, silent)
    with pytest.raises(InputError, match="holds the source itself"):
        write_poses(tmp_path / "out" / "images", tmp_path / "out", TAGS_ONLY, silent)


def sighted(camera, layout, random, noise_px):
    lens = (camera.matrix, np.array(camera.distortion or (0.0,) * 4))
    sightings = {}
    for number, pose in layout.items():
        local = tag_poses.corners_of(np.linalg.inv(camera.world_from_camera) @ pose) * (1, -1, -1)
        pixels = cv2.projectPoints(local, np.zeros(3), np.zeros(3), *lens)[0][:, 0]
        if ((pixels > 0) & (pixels < (camera.width, camera.height))).all():
            sightings[number] = pixels + random.normal(0, noise_px, (4, 2))
    return tag_poses.Tagged((camera.width, camera.height), sightings)


def test_no_flipped_pose_survives():
    random, layout, kept = np.random.default_rng(0), {0: np.eye(4)}, 0
    for _ in range(300):
        tilt, span = random.uniform(0, 50), random.uniform(3, 20)
        camera = look_at(
            random.normal(0, 0.2, 3), span, random.uniform(0, 360), 90 - tilt, (1000, 750), 50
        )
        found = tag_poses.locate(
            sighted(camera, layout, random, 0.4), layout, Lens(camera.fx / 1250)
        )
        if isinstance(found, Camera):
            kept += 1
            turn = found.world_from_camera[:3, :3].T @ camera.world_from_camera[:3, :3]
            assert np.degrees(Rotation.from_matrix(turn).magnitude()) < 4
    assert kept > 60


def test_a_tag_with_a_wrong_corner_is_rejected():
    camera, layout = look_at((0, 0, 0), 3, 20, 45, (1000, 750), 50), {0: np.eye(4)}
    photo = sighted(camera, layout, np.random.default_rng(0), 0)
    photo.sightings[0][1] += (45, -10)
    assert "partly hidden" in tag_poses.locate(photo, layout, Lens(camera.fx / 1250))


@pytest.mark.parametrize(("span", "fitted"), [(14, False), (4.5, True)])
def test_distortion_is_fitted_only_if_tags_reach_the_corners(span, fitted):
    random, layout = np.random.default_rng(0), {n: np.eye(4) for n in range(20)}
    for number, pose in layout.items():
        pose[:2, 3] = np.subtract(divmod(number, 4), (2, 1.5)) * 1.3
    cameras = [
        look_at((*random.normal(0, 0.5, 2), 0), span, 30 * n, 55 + 2 * n, (1000, 750), 50)
        for n in range(12)
    ]
    photos = [sighted(replace(c, distortion=(0.08, 0, 0, 0)), layout, random, 0.2) for c in cameras]
    _, lens = tag_poses.adjust(photos, tag_poses.lay_out(photos, Lens(0.8)), Lens(0.8), True)
    assert lens.focal * 1250 == pytest.approx(cameras[0].fx, rel=0.005 if fitted else 0.03)
    assert lens.k1 == (pytest.approx(0.08, abs=0.015) if fitted else 0)


def test_the_printed_tag_is_100_mm_and_the_sheet_has_others(tmp_path):
    assert main(["tags", "--out", str(tmp_path / "tags.pdf")]) == 0
    boxes = re.findall(rb"/MediaBox \[ 0 0 ([\d.]+)", (tmp_path / "tags.pdf").read_bytes())
    assert len(boxes) == 2
    tag, sheet = (np.array(page.convert("L").reduce(3)) for page in printing.pages())
    mm_a_pixel = float(boxes[0]) / 72 * 25.4 / tag.shape[1]
    assert np.ptp(tags.detect(tag, "DICT_4X4_50")[0], axis=0) * mm_a_pixel == pytest.approx(
        100, abs=0.1
    )
    assert set(tags.detect(sheet, "DICT_4X4_50")) == set(range(1, 13))


def test_real_photos_of_a_tag_with_calibration(data, tmp_path):
    for name, step in (("scan", 1), ("calibration", 4)):
        (tmp_path / name).mkdir()
        for path in sorted((data / "aruco_mouse" / name).iterdir())[::step][:12]:
            shutil.copy(path, tmp_path / name)
    capture = write_poses(
        tmp_path / "scan",
        tmp_path / "out",
        PoseSettings(tmp_path / "calibration", 0.1, True),
        silent,
    )
    assert "distortion not fitted" in capture.notes[0]
    assert {("IMG_4531.jpg", "no tag is seen")} < set(capture.dropped)
    written = json.loads((tmp_path / "out" / "transforms.json").read_text())
    assert (written["w"], written["h"], written["fl_x"]) == (756, 1008, pytest.approx(780, abs=25))
    for shot in capture.shots:
        assert 0.24 < np.linalg.norm(shot.camera.position) < 0.46
        assert shot.camera.position[2] > 0.1


def test_cancel_is_heard_inside_colmap(tmp_path):
    class CancelledError(Exception):
        pass

    def cancelling(fraction, stage):
        if stage == "Placing the cameras":
            raise CancelledError

    studio.write_photos(tmp_path / "in", studio.ring(4, SIZE, 70))
    with pytest.raises(CancelledError):
        write_poses(tmp_path / "in", tmp_path / "out", PoseSettings(), cancelling)
    assert not (tmp_path / "out" / "transforms.json").exists()
