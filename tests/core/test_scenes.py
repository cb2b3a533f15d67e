"""Scenes trained on exact photos of a known ball, through the commands that users run."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
import safetensors.torch
import torch
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from navinerf_core import model_file
from navinerf_core.cameras import look_at
from navinerf_core.capture.datasets import read_dataset
from navinerf_core.capture.shots import Capture, Shot
from navinerf_core.cli import main
from navinerf_core.errors import InputError
from navinerf_core.metrics import on_white, psnr
from navinerf_core.photos import Photo
from navinerf_core.progress import silent
from navinerf_core.rendering import render
from navinerf_core.runs import checkpoint_for, files_of
from navinerf_core.scenes import pixels, plain, trainer
from navinerf_core.scenes.lighting import KNOTS
from navinerf_core.scenes.shading import Shading
from navinerf_core.scenes.survey import survey
from navinerf_core.scenes.tour import level_frame, tour
from navinerf_core.scenes.training import train
from navinerf_core.transforms_json import write_frames
from tests import studio

CPU = torch.device("cpu")
UNSEEN = look_at(studio.TARGET, 0.36, 99, 50, (128, 96), 48)
BOX = [*map(str, studio.BALL - (0.07, 0.07, 0.04)), *map(str, studio.BALL + 0.07)]


def score(rgba, camera, **scene):
    return psnr(
        np.square(on_white(rgba) - on_white(studio.photograph(camera, **scene) / 255)).mean()
    )


def shots_of(cameras, **scene):
    return [
        Shot(Photo(f"{i}.png", studio.photograph(c, **scene)), c) for i, c in enumerate(cameras)
    ]


def trained(shots, folder, steps, device=CPU):
    with studio.clock_of_steps(steps):
        return train(Capture(shots), folder / "a.navinerf", 0.1, "fast", device, silent)[0]


def test_a_new_view_is_rendered_in_the_datas_frame(ball_scene, tmp_path):
    write_frames(tmp_path / "t.json", [(UNSEEN, {})])
    command = [
        "render",
        str(ball_scene),
        "--cameras",
        str(tmp_path / "t.json"),
        "--out",
        str(tmp_path),
    ]
    assert main(command) == 0
    whole = np.array(Image.open(tmp_path / "0000.png")) / 255
    assert score(whole, UNSEEN, tags=(3,)) > 26
    assert whole[..., 3].mean() > 0.995

    assert main([*command, "--crop", *BOX]) == 0
    alpha = np.array(Image.open(tmp_path / "0000.png"))[..., 3] > 127
    ball = studio.photograph(UNSEEN, floor=False)[..., 3] > 127
    assert (alpha & ball).sum() / (alpha | ball).sum() > 0.85


def test_depth_is_true_and_the_air_is_clear(ball_scene):
    scene = model_file.load(ball_scene)
    for camera in tour(scene.cameras, scene.layout.centre, 5, (64, 48)):
        origins, ways = camera.rays(camera.pixel_centres())
        points = origins + render(scene, camera, antialias=False).depth[..., None] * ways
        off = np.minimum(
            abs(points[..., 2]), abs(np.linalg.norm(points - studio.BALL, axis=-1) - studio.RADIUS)
        )
        assert np.median(off) < 0.003
        assert (off > 0.03).mean() < 0.01
    assert (scene.bounds[0] < studio.BALL).all() and (scene.bounds[1] > studio.BALL + 0.045).all()


def test_the_mesh_is_the_ball_at_true_size_and_colour(ball_scene, tmp_path):
    command = ["mesh", str(ball_scene), "--out", str(tmp_path / "a.ply"), "--resolution", "48"]
    assert main([*command, "--crop", *BOX]) == 0
    mesh = trimesh.load(tmp_path / "a.ply", process=False)
    assert mesh.is_watertight
    offsets = mesh.vertices - studio.BALL
    top = (offsets[:, 2] > 0) & ((mesh.vertex_normals * offsets).sum(1) > 0)
    assert top.sum() > 1000
    assert np.median(abs(np.linalg.norm(offsets[top], axis=1) - studio.RADIUS)) < 0.002
    colours = mesh.visual.vertex_colors[top, :3] / 255
    assert np.median(abs(colours - studio.ball_colour(mesh.vertices[top]))) < 0.06


def test_the_run_leaves_its_report(ball_scene, capsys):
    folder = files_of(ball_scene)
    for name in ("curves.png", "progress.png", "rays.png"):
        assert np.array(Image.open(folder / name)).std() > 10
    video = cv2.VideoCapture(str(folder / "orbit.mp4"))
    first, second = (video.read()[1].astype(int) for _ in range(2))
    assert abs(first - second).mean() > 3
    assert not checkpoint_for(ball_scene).exists()
    assert main(["info", str(ball_scene), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["kind"], facts["sliders"]) == ("scene", [])
    names = {viewpoint["name"] for viewpoint in facts["settings"]["viewpoints"]}
    assert names == {f"{n:02d}.png" for n in range(20) if n % 7}
    assert names == {path.name for path in (folder / "photos").iterdir()}


def test_a_scene_is_not_a_generator(ball_scene, tmp_path, capsys):
    assert main(["render", str(ball_scene), "--out", str(tmp_path), "--set", "smile=1"]) == 1
    assert main(["discover", str(ball_scene), "--out", str(tmp_path / "a")]) == 1
    assert capsys.readouterr().err.count("is a scene") == 2


@pytest.mark.parametrize("tensor", ["scene.tree", "scene.cells"])
def test_a_scene_whose_tensors_do_not_fit_is_refused(ball_scene, tmp_path, tensor):
    tensors = safetensors.torch.load_file(ball_scene)
    tensors[tensor] = tensors[tensor][:-1]
    with safetensors.safe_open(ball_scene, "pt") as file:
        safetensors.torch.save_file(tensors, tmp_path / "a", file.metadata())
    with pytest.raises(InputError, match="damaged"):
        model_file.load(tmp_path / "a")


def test_alpha_is_learned_and_masked_pixels_are_ignored(tmp_path, device):
    shots = shots_of(studio.ring(12, (64, 48)), floor=False)
    mask = np.full((48, 64), 255, np.uint8)
    mask[18:30, :40] = 0
    Image.fromarray(mask).save(tmp_path / "mask.png")
    for index in range(0, 12, 2):
        shots[index].photo.source[mask == 0] = (255, 0, 255, 255)
        shots[index] = replace(
            shots[index], photo=replace(shots[index].photo, mask=tmp_path / "mask.png")
        )
    camera = UNSEEN.within(64)
    picture = render(trained(shots, tmp_path, 350, device), camera)
    assert score(picture.rgba, camera, floor=False) > 28
    assert picture.rgba[..., 3].mean() == pytest.approx(
        studio.photograph(camera, floor=False)[..., 3].mean() / 255, rel=0.15
    )


def test_a_wrong_pose_and_exposure_are_corrected(tmp_path):
    cameras = studio.ring(12, (128, 96))
    shots, pose = shots_of(cameras), cameras[3].world_from_camera.copy()
    pose[:3, :3] = pose[:3, :3] @ Rotation.from_euler("y", 0.7, degrees=True).as_matrix()
    shots[3] = replace(shots[3], camera=replace(cameras[3], world_from_camera=pose))
    dark = shots[8].photo.source[..., :3]
    dark[:] = dark * 0.8
    scene = trained(shots, tmp_path, 700)

    def miss_px(camera):
        return np.linalg.norm(
            camera.project(studio.TARGET)[0] - cameras[3].project(studio.TARGET)[0]
        )

    assert miss_px(scene.cameras[3]) < 0.35 * miss_px(shots[3].camera)
    brightness = render(scene, cameras[8]).rgba[..., :3].mean() * 255
    assert brightness / studio.photograph(cameras[8])[..., :3].mean() > 0.92


def test_cancel_keeps_the_scene_so_far_and_a_killed_run_resumes(ball_photos, tmp_path):
    out, calls = tmp_path / "a.navinerf", iter(range(60))

    def cancelling(fraction, stage):
        if stage.startswith("Training") and next(calls, None) is None:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), studio.clock_of_steps(1000):
        train(read_dataset(ball_photos), out, 0.1, "fast", CPU, cancelling)
    assert score(render(model_file.load(out), UNSEEN).rgba, UNSEEN, tags=(3,)) > 17

    def steps():
        return torch.load(checkpoint_for(out))["trainer"]["trainer"]["steps"]

    command = ["train-scene", str(ball_photos), "--out", str(out), "--minutes"]
    program = "from navinerf_core import cli, runs; runs._CHECKPOINT_EVERY_S = 0.2; cli.main()"
    before = steps()
    with subprocess.Popen([sys.executable, "-c", program, *command, "9"]) as process:
        while steps() == before and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    assert steps() > before
    assert main([*command, "9", "--hold-out", "5"]) == 1, "a run on other photos is not resumed"
    assert main([*command, "0.001"]) == 0
    assert score(render(model_file.load(out), UNSEEN).rgba, UNSEEN, tags=(3,)) > 17


def test_the_classic_network_learns_and_is_saved(ball_photos, tmp_path, monkeypatch):
    monkeypatch.setattr("navinerf_core.scenes.classic.SAMPLES", 4)
    out = tmp_path / "a.navinerf"
    capture = Capture(shots_of(studio.ring(4, (32, 24)), floor=False))
    with studio.clock_of_steps(25):
        scene, history = train(capture, out, 0.1, "classic", CPU, silent)
    assert history.training[-1][1] < 0.5 * history.training[0][1]
    camera = UNSEEN.within(16)
    assert (
        np.abs(render(model_file.load(out), camera).over(1) - render(scene, camera).over(1)).max()
        < 0.02
    )


def test_many_pixels_are_scaled_down_to_the_limit(monkeypatch):
    monkeypatch.setattr(pixels, "MAX_PIXELS", 5000)
    assert 4000 < pixels.Pool(shots_of(studio.ring(4, (128, 96))), silent).pixel_count <= 5000


def test_cameras_in_one_place_are_refused(tmp_path):
    with pytest.raises(InputError, match="one place"):
        trained(shots_of(studio.ring(1, (32, 24)) * 3), tmp_path, 1)


@pytest.mark.parametrize("turn_deg", [360, 70])
def test_a_tour_stays_among_the_cameras_in_any_frame(turn_deg):
    tilt = np.eye(4)
    tilt[:3, :3] = Rotation.from_euler("xz", (100, 30), degrees=True).as_matrix()
    cameras = [
        replace(c, world_from_camera=tilt @ c.world_from_camera)
        for c in studio.ring(12, (64, 48), turn_deg)
    ]
    centre = tilt[:3, :3] @ studio.TARGET
    assert (level_frame(cameras) @ tilt[:3, 2])[2] > 0.99
    stops = tour(cameras, centre, 8, (40, 40))
    for stop in stops:
        assert stop.project(centre)[0] == pytest.approx((20, 20))
        assert min(np.linalg.norm(stop.position - c.position) for c in cameras) < 0.12
    assert np.ptp([stop.position for stop in stops], axis=0).max() > 0.1


def test_frequencies_help_an_image_fit(tmp_path, capsys):
    Image.fromarray(studio.photograph(UNSEEN.within(64))).save(tmp_path / "a.png")
    options = ["--widths", "32", "--frequencies", "0", "6", "--steps", "200"]
    assert main(["fit-image", str(tmp_path / "a.png"), "--out", str(tmp_path), *options]) == 0
    table = (tmp_path / "table.md").read_text()
    assert table in capsys.readouterr().out
    without, with_them = map(float, table.splitlines()[2].split("|")[2:4])
    assert with_them > without + 2
    assert all((tmp_path / f"{name}.png").exists() for name in ("grid", "progress", "curves"))


@pytest.mark.parametrize("seed", range(3))
def test_the_shading_kernel_matches_its_plain_twin(seed, device):
    torch.manual_seed(seed)
    cameras = studio.ring(24, (64, 48))
    shading = Shading(cameras, torch.rand(24, KNOTS, KNOTS, 3) - 0.6)
    points = torch.tensor(studio.TARGET) + 0.15 * torch.randn(500, 3)
    eyes = torch.tensor(cameras[seed].position).float() + 0.1 * torch.randn(500, 3)
    directions = torch.nn.functional.normalize(points - eyes)
    gains = shading.gains(points, directions)
    assert gains.std() > 0.05
    plain = shading.plain_gains(points.to(device), directions.to(device))
    torch.testing.assert_close(gains, plain.cpu(), atol=1e-3, rtol=0)


def test_the_plain_twin_trains_too(monkeypatch):
    """It is what a device without kernels runs."""
    monkeypatch.setattr(trainer, "engine_for", lambda device: plain)
    pool = pixels.Pool(shots_of(studio.ring(6, (32, 24))), silent)
    learning = trainer.VoxelTrainer(pool, survey(pool.photos, silent), CPU)
    learning.rays = 256
    errors = [learning.step(0.1) for _ in range(20)]
    assert errors[-1] < 0.7 * errors[0]


def test_given_cameras_refuse_a_tag_size(ball_photos, tmp_path, capsys):
    command = ["train-scene", str(ball_photos), "--out", str(tmp_path / "a"), "--tag-size", "0.2"]
    assert main(command) == 1
    assert "has its cameras already" in capsys.readouterr().err


def test_a_view_past_the_photos_has_no_holes_and_one_of_the_sky_is_empty(ball_scene):
    scene = model_file.load(ball_scene)
    low = look_at(studio.TARGET, 0.4, 10, 25, (32, 24), 48)
    assert render(replace(scene, surround=None), low).rgba[..., 3].min() < 0.5
    assert render(scene, low).rgba[..., 3].min() > 0.9
    upward = look_at((0, 0, 1), 0.1, 0, -80, (8, 8), 30)
    assert not render(scene, upward).rgba.any()
