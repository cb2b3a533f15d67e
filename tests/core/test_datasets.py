"""Each kind of data set, written here by its own conventions, gives the same cameras."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pycolmap
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from navinerf_core.capture import course_npz
from navinerf_core.capture.datasets import read_dataset
from navinerf_core.capture.shots import Capture, Shot
from navinerf_core.errors import InputError
from navinerf_core.photos import Photo
from tests import studio

CAMERAS = studio.ring(4, (64, 48))
FOCAL = CAMERAS[0].fx
OPENCV_POSES = np.array([camera.world_from_camera @ np.diag((1, -1, -1, 1)) for camera in CAMERAS])


@pytest.fixture
def folder(tmp_path):
    studio.write_photos(tmp_path / "images", CAMERAS)
    return tmp_path


def assert_same(shots, cameras=CAMERAS):
    for shot, camera in zip(shots, cameras, strict=True):
        assert np.allclose(shot.camera.world_from_camera, camera.world_from_camera, atol=1e-6)
        assert np.allclose(shot.camera.matrix, camera.matrix, atol=1e-4)
        assert np.abs(shot.straightened().rgba - studio.photograph(camera).astype(int)).mean() < 1


def frames(names):
    poses = (camera.world_from_camera.tolist() for camera in CAMERAS * 2)
    return [{"file_path": n, "transform_matrix": p} for n, p in zip(names, poses, strict=False)]


def write_colmap(folder, count, lens=f"SIMPLE_PINHOLE 64 48 {FOCAL} 32 24"):
    folder.mkdir(parents=True)
    lines = []
    for index, pose in enumerate(np.linalg.inv(OPENCV_POSES[:count])):
        numbers = [*Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True), *pose[:3, 3]]
        lines.append(f"{index + 1} {' '.join(map(str, numbers))} 1 {index:02d}.png\n1 2 -1\n")
    (folder / "images.txt").write_text("".join(lines))
    (folder / "cameras.txt").write_text(f"# a comment\n1 {lens}\n")
    (folder / "points3D.txt").touch()


def test_blenders_dialect_with_a_missing_photo_and_splits(folder):
    lens = {"camera_angle_x": 2 * np.arctan(32 / FOCAL)}
    names = [".\\images\\00", "./images/01", "images/02", "images/03", "images/lost"]
    for split, own in (("train", names), ("val", names[:1]), ("test", names[:2])):
        (folder / f"transforms_{split}.json").write_text(json.dumps(lens | {"frames": frames(own)}))
    capture = read_dataset(folder)
    assert_same(capture.shots)
    assert_same(capture.held_out, CAMERAS[:1])
    assert capture.dropped == [("lost", "the file is missing")]


def test_nerfstudios_dialect_with_lenses_for_larger_photos_a_mask_and_a_split(folder):
    listed = frames([f"images/{index:02d}.png" for index in range(4)])
    for frame in listed:
        frame |= {"w": 256, "h": 192, "fl_x": 4 * FOCAL, "fl_y": 4 * FOCAL, "cx": 128, "cy": 96}
    listed[0]["mask_path"] = "mask.png"
    Image.new("1", (64, 48), 0).save(folder / "mask.png")
    content = {"camera_model": "OPENCV", "frames": listed, "test_filenames": ["images/03.png"]}
    (folder / "transforms.json").write_text(json.dumps(content))
    capture = read_dataset(folder)
    assert_same(capture.shots, CAMERAS[:3])
    assert [shot.straightened().usable.all() for shot in capture.shots] == [False, True, True]


@pytest.mark.parametrize("binary", [False, True])
def test_the_largest_colmap_model_is_used(folder, binary):
    write_colmap(folder / "sparse" / "0", 1)
    write_colmap(model := folder / "sparse" / "1", 3)
    if binary:
        pycolmap.Reconstruction(model).write_binary(model)
        for text in model.glob("*.txt"):
            text.unlink()
    capture = read_dataset(folder)
    assert_same(capture.shots, CAMERAS[:3])
    assert capture.dropped == [("03.png", "COLMAP gave it no camera")]
    assert_same(read_dataset(model).shots, CAMERAS[:3])
    if binary:
        (model / "images.bin").write_bytes((model / "images.bin").read_bytes()[:120])
        with pytest.raises(InputError, match="damaged"):
            read_dataset(folder)


def test_colmap_text_as_an_editor_saves_it_with_spaces_in_a_name(folder):
    write_colmap(folder / "sparse", 4)
    (folder / "images" / "01.png").rename(folder / "images" / "01 (é).png")
    (folder / "sparse" / "points3D.txt").unlink()
    listing = folder / "sparse" / "images.txt"
    text = listing.read_text().replace("01.png\n", "01 (é).png\n" + "1 2 3 " * 5)[:-8]
    listing.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert_same(read_dataset(folder).shots)


def test_given_cameras_go_with_the_stored_pixels_unless_only_upright_ones_fit(folder):
    write_colmap(folder / "sparse", 4)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for name, turn in (("00.png", 0), ("01.png", 90)):
        path = folder / "images" / name
        Image.open(path).rotate(turn, expand=True).save(path, exif=exif)
    Image.new("RGB", (50, 50)).save(folder / "images" / "03.png")
    capture = read_dataset(folder)
    assert_same(capture.shots, CAMERAS[:3])
    assert capture.dropped == [("03.png", "it is 50x50, but its camera is 64x48")]


def test_llff(folder):
    rows = []
    for camera in CAMERAS:
        right, up, back, position = camera.world_from_camera[:3].T
        rows.append(
            [*np.column_stack([-up, right, back, position, (192, 256, 4 * FOCAL)]).flat, 1, 2]
        )
    np.save(folder / "poses_bounds.npy", rows)
    assert_same(read_dataset(folder).shots)
    (folder / "images" / "01.png").unlink()
    with pytest.raises(InputError, match=r"4 cameras.*3 photos"):
        read_dataset(folder)


def test_the_courses_npz_is_read_and_written(tmp_path):
    images = np.array([studio.photograph(camera)[..., :3] for camera in CAMERAS])
    arrays = {"images_train": images[:3], "c2ws_train": OPENCV_POSES[:3], "focal": FOCAL}
    arrays |= {"images_val": images[3:], "c2ws_val": OPENCV_POSES[3:], "c2ws_test": OPENCV_POSES}
    np.savez(tmp_path / "in.npz", **arrays)
    capture = read_dataset(tmp_path / "in.npz")
    assert_same(capture.shots + capture.held_out)
    course_npz.write(capture, CAMERAS, tmp_path / "out.npz", 64)
    with np.load(tmp_path / "out.npz") as written:
        assert set(written) == set(arrays)
        assert all(np.allclose(written[key], arrays[key]) for key in arrays)


@given(st.floats(-0.15, 0.15), st.floats(-0.03, 0.03), st.floats(-0.003, 0.003))
def test_a_distorted_cameras_rays_project_back_as_opencv_has_it(k1, k2, p1):
    camera = replace(CAMERAS[0], world_from_camera=np.eye(4), distortion=(k1, k2, p1, 0))
    pixels = camera.pixel_centres()[::5, ::5].reshape(-1, 2)
    points = camera.rays(pixels)[1] * (1, -1, -1)
    back = cv2.projectPoints(
        points, np.zeros(3), np.zeros(3), camera.matrix, np.array(camera.distortion)
    )[0]
    assert np.abs(back[:, 0] - pixels).max() < 0.01


@pytest.mark.parametrize("k1", [-0.15, 0.15])
def test_a_straightened_photo_is_what_its_pinhole_camera_sees(k1):
    camera = studio.ring(1, (320, 240), distortion=(k1, 0, 0.002, 0), cx=170)[0]
    bent = studio.photograph(camera)
    pinhole, rgba, _ = Shot(Photo("", bent), camera).straightened()
    truth = studio.photograph(pinhole).astype(int)
    assert np.abs(rgba - truth).mean() < 2 < 8 < np.abs(bent - truth).mean()


def test_holding_out_takes_every_nth():
    capture = Capture(list(range(7))).holding_out(3)
    assert (capture.shots, capture.held_out) == ([1, 2, 4, 5], [0, 3, 6])


def test_errors_name_the_cause(folder):
    def refused(path, cause):
        with pytest.raises(InputError, match=cause):
            read_dataset(path)

    refused(folder / "nowhere", "There is no")
    np.savez(folder / "a.npz", images_train=np.array([{}]), c2ws_train=1, focal=1)
    refused(folder / "a.npz", "not a data set of the course's kind")
    np.savez(folder / "a.npz", images=1)
    refused(folder / "a.npz", "no array `images_train`")
    write_colmap(folder / "sparse", 4, "OPENCV_FISHEYE 64 48 50 50 32 24 0 0 0 0")
    refused(folder, "OPENCV_FISHEYE cameras are not supported")
    (folder / "sparse" / "images.txt").unlink()
    refused(folder, "lacks one of")
    content = {"fl_x": 50, "frames": frames(["images/00", "a.png", "b.png"])}
    (folder / "transforms.json").write_text(json.dumps(content))
    refused(folder, r"only 1 usable.*a\.png, b\.png \(the file is missing\)")


def test_real_sets_are_read(data):
    fox, fern, lego = (read_dataset(data / name) for name in ("fox", "fern", "lego"))
    assert (len(fox.shots), len(fox.dropped), len(fox.shots[0].camera.distortion)) == (50, 17, 5)
    assert (len(fern.shots), round(fern.shots[0].camera.fx, 2)) == (20, 815.13)
    assert (len(lego.shots), len(lego.held_out)) == (100, 10)
