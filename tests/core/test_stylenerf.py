"""A StyleNeRF generator as a field: through any camera, cut out, and as a mesh."""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub.constants
import numpy as np
import pytest
import torch
import trimesh
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from navinerf_core import model_file
from navinerf_core.cameras import look_at
from navinerf_core.cli import main
from navinerf_core.errors import InputError
from navinerf_core.fields import Cropped
from navinerf_core.generators.stylenerf import checkpoint
from navinerf_core.generators.stylenerf.download import fetch
from navinerf_core.generators.stylenerf.synthesis import Frames
from navinerf_core.meshing import MeshSettings, extract
from navinerf_core.models import Model
from navinerf_core.progress import silent
from navinerf_core.rendering import render
from tests.checkpoints import BALL_RADIUS, ball_generator, dumps, small_generator

BALL = Model(ball_generator())


def ball(background=False):
    return BALL.generator.field(BALL.sample(0), BALL.background(0) if background else None)


@pytest.mark.parametrize("mode", ["nn_cat", "pixelshuffle"])
@pytest.mark.parametrize("normalised", [False, True])
def test_every_style_has_a_gradient_that_predicts_the_picture(mode, normalised, device):
    field = {"hidden_size": 8, "n_blocks": 2, "normalized_feat": normalised}
    options = {"upsample_mode": mode, "foreground_kwargs": field, "no_residual_img": normalised}
    generator = small_generator(**options).to(device)
    generator.synthesis.fg_nerf.sigma_out.bias += 5
    styles = Model(generator).sample(1)[None].clone().requires_grad_()
    rest = torch.zeros(1, 4, device=device), Frames(generator.random_backs(1), 1.0)

    def brightness(styles):
        return generator.synthesis(styles, *rest)[0].mean()

    (gradient,) = torch.autograd.grad(brightness(styles), styles)
    assert (gradient[0].norm(dim=1) > 0).all()
    step = 0.01 * gradient / gradient.norm()
    rise = brightness(styles + step) - brightness(styles - step)
    assert rise.item() == pytest.approx(0.02 * gradient.norm().item(), rel=0.1)


@pytest.mark.parametrize("mode", ["nn_cat", "pixelshuffle"])
def test_a_picture_made_in_strips_is_the_one_made_whole(mode):
    synthesis = small_generator(upsample_mode=mode, resolution_vol=12, img_resolution=48).synthesis
    values, styles = torch.randn(2, 12, 12, 9), torch.randn(2, 9, 12)
    whole = synthesis.upsample(values, styles)
    with torch.no_grad():
        torch.testing.assert_close(synthesis.upsample(values, styles), whole)


@settings(max_examples=8, phases=[Phase.generate])
@given(st.floats(0, 360), st.floats(-90, 90), st.floats(0.35, 5), st.floats(-3, 3), st.booleans())
def test_alpha_and_depth_are_those_of_the_ball_through_any_camera(turn, rise, away, roll, ortho):
    camera = look_at((0, 0, 0), 0.25, turn, rise, (72, 48), np.degrees(2 * np.arctan(0.125 / away)))
    pose = camera.world_from_camera.copy()
    pose[:3, :3] = pose[:3, :3] @ Rotation.from_rotvec((0.02 / away, 0, roll)).as_matrix()
    camera = replace(camera, world_from_camera=pose, cx=30)
    camera = replace(camera, orthographic=True, fx=190, fy=190) if ortho else camera
    picture = render(ball(), camera)
    origins, directions = camera.rays(camera.pixel_centres())
    miss = np.linalg.norm(np.cross(origins, directions), axis=-1)
    miss /= np.linalg.norm(directions, axis=-1)
    assert (picture.rgba[miss < BALL_RADIUS - 0.005, 3] > 0.95).all()
    assert (picture.rgba[miss > BALL_RADIUS + 0.005, 3] < 0.05).all()
    points = (origins + picture.depth[..., None] * directions)[miss < BALL_RADIUS - 0.01]
    assert np.abs(np.linalg.norm(points, axis=1) - BALL_RADIUS).max() < 0.004


def test_another_lens_at_the_same_place_shows_the_same_colours():
    own = BALL.generator.camera(10, (64, 64))
    pose = own.world_from_camera.copy()
    pose[:3, :3] = pose[:3, :3] @ Rotation.from_rotvec((0.02, -0.01, 0.7)).as_matrix()
    other = replace(own, world_from_camera=pose, fx=900, fy=700, cx=20)
    origins, directions = other.rays(other.pixel_centres())
    pixels, _ = own.project(origins + directions)
    whole, part = (render(ball(True), camera).rgba for camera in (own, other))
    expected = map_coordinates(whole[..., 0], np.moveaxis(pixels, -1, 0)[::-1] - 0.5)
    assert np.abs(part[..., 0] - expected).mean() < 0.05 * expected.std()


def test_the_background_fills_the_trained_frame_and_changes_nothing_of_the_subject():
    camera = look_at((0, 0, 0), 0.42, 90, 0, (64, 64), 23.7)
    shown, cut = render(ball(True), camera), render(ball(), camera)
    assert (shown.rgba[17:47, 17:47, 3] == 1).all() and not shown.rgba[:15].any()
    assert shown.depth[18, 18] == pytest.approx(1.12, abs=0.005) and cut.rgba[18, 18, 3] == 0
    np.testing.assert_allclose(shown.rgba[29:35, 29:35], cut.rgba[29:35, 29:35], atol=0.01)
    np.testing.assert_allclose(shown.depth[29:35, 29:35], cut.depth[29:35, 29:35], atol=1e-4)
    upper = render(Cropped(ball(), ((-1, -1, 0), (1, 1, 1))), camera).rgba[..., 3]
    assert upper[:31].any() and not upper[33:].any()


def test_the_mesh_lies_on_the_side_that_is_seen():
    mesh = extract(ball(), MeshSettings(64))
    solid = trimesh.Trimesh(mesh.vertices, mesh.faces)
    front = (solid.vertex_normals[:, 0] > 0.5) & (mesh.vertices[:, 0] > 0.03)
    assert solid.is_watertight and front.sum() > 500
    assert np.abs(np.linalg.norm(mesh.vertices[front], axis=1) - BALL_RADIUS).mean() < 0.002
    assert np.ptp(mesh.vertices[:, 1:], axis=0) == pytest.approx([2 * BALL_RADIUS] * 2, abs=0.012)


def test_render_sweeps_the_trained_angles_and_says_when_a_camera_leaves_them(
    ball_model, tmp_path, capsys
):
    command = ["render", str(ball_model), "--out", str(tmp_path), "--set=direction_01=1"]
    assert main([*command, "--views=3", "--size=32x32", "--no-background"]) == 0
    assert not capsys.readouterr().err
    alpha = np.asarray(Image.open(tmp_path / "0002.png"))[..., 3]
    assert (alpha[0, 0], alpha[16, 16]) == (0, 255)

    poses = [look_at((0, 0, 0), 0.2, *at).world_from_camera for at in ((120, 0), (0, 0), (90, 25))]
    frames = [{"transform_matrix": pose.tolist()} for pose in poses]
    (tmp_path / "t.json").write_text(json.dumps({"w": 8, "h": 8, "fl_x": 20, "frames": frames}))
    assert main([*command, "--cameras", str(tmp_path / "t.json")]) == 0
    turned, raised = capsys.readouterr().err.splitlines()
    assert turned.startswith("0001.png") and "34°" in turned
    assert raised.startswith("0002.png") and "-18° to 18°" in raised


@pytest.mark.parametrize("variant", ["likely_official", "repository_config"])
def test_at_full_size_it_has_the_authors_shapes_and_survives_a_file(
    stylenerf_data, tmp_path, variant
):
    listed = json.loads((stylenerf_data / "ffhq_256_full_size.json").read_text())[variant]
    network = torch.nn.Module()
    for name, shape in listed["tensors"].items():
        owner = network
        *path, last = name.split(".")
        for step in path:
            owner = owner._modules.setdefault(step, torch.nn.Module())
        owner.register_buffer(last, torch.randn(shape) if shape else torch.ones(()))
    generator = checkpoint.parse(dumps(network, listed["init_kwargs"]), variant)
    assert sum(p.numel() for p in generator.parameters()) == listed["parameter_count"]
    assert generator.layer_count == listed["num_ws"]
    model_file.save(Model(generator), tmp_path / "m")
    loaded = model_file.load(tmp_path / "m")
    torch.testing.assert_close(
        loaded.generator.state_dict(), generator.state_dict(), rtol=0, atol=0
    )
    field = loaded.generator.field(loaded.sample(0), loaded.background(0))
    picture = render(field, generator.camera(0, (256, 256)), antialias=False)
    assert (picture.rgba[..., 3] == 1).all() and picture.rgba[..., :3].std() > 0.01


@pytest.fixture
def hub(monkeypatch, tmp_path, ball_checkpoint):
    """A stand-in for Hugging Face on this machine, which has ffhq_256.pkl only."""
    content = ball_checkpoint.read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            known = self.path == "/facebook/stylenerf-ffhq-config-basic/resolve/main/ffhq_256.pkl"
            self.send_response(200 if known else 404)
            outcome = {"ETag": "1"} if known else {"X-Error-Code": "EntryNotFound"}
            for header in (outcome | {"X-Repo-Commit": "a" * 40}).items():
                self.send_header(*header)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            server.may_answer.wait(10)
            self.wfile.write(content)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.may_answer = threading.Event()
        url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.may_answer.set()
        server.shutdown()


def test_a_stalled_download_can_be_cancelled_and_tried_again(hub, tmp_path, capsys):
    def cancel(fraction, stage):
        if stage.startswith("Downloading"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch("ffhq_256", cancel)
    hub.may_answer.set()
    assert main(["import", "ffhq_256", "--out", str(tmp_path / "m")]) == 0
    assert "non-commercial" in capsys.readouterr().out
    assert "CC BY-NC" in model_file.load(tmp_path / "m").licence
    with pytest.raises(InputError, match=r"ffhq_512\.pkl could not be downloaded \(404"):
        fetch("ffhq_512", silent)


def test_a_reused_volume_gives_the_picture_that_a_fresh_one_does():
    generator, styles = small_generator(), torch.randn(9, 12)
    cameras = [generator.camera(turn, (32, 32)) for turn in (0, 0, 0, 20)]
    for layer, camera in zip((8, 7, 1, 8), cameras, strict=True):  # the first 4 are the NeRF's
        styles = styles + torch.eye(9)[:, layer, None]
        fresh, reused = (render(g.field(styles), camera) for g in (small_generator(), generator))
        np.testing.assert_array_equal(fresh.rgba, reused.rgba)
