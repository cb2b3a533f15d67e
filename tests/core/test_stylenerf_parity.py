"""Against checkpoints that StyleNeRF's own code wrote, and what it computed from them."""

import hashlib
import json
import math

import numpy as np
import pytest
import torch
from PIL import Image

from navinerf_core.cli import main
from navinerf_core.generators.stylenerf import checkpoint, volume
from navinerf_core.generators.stylenerf.synthesis import Frames, Synthesis, grid


@pytest.fixture(scope="module", params=["nncat_128", "pixelshuffle_256"])
def stem(request, stylenerf_data):
    return stylenerf_data / request.param


@pytest.fixture(scope="module")
def generator(stem):
    return checkpoint.read(stem.with_suffix(".pkl"))


def recorded(stem, prefix):
    arrays = np.load(stem.with_suffix(".npz"))
    return {k.removeprefix(prefix): torch.tensor(arrays[k]) for k in arrays if k.startswith(prefix)}


def assert_near(ours, theirs, limit):
    assert ours.shape == theirs.shape
    assert (ours - theirs).abs().max() < limit


def test_every_weight_is_that_of_the_averaged_generator(stem, generator):
    listed = json.loads(stem.with_suffix(".json").read_text())
    assert generator.layer_count == listed["num_ws"]
    assert {
        name: hashlib.sha256(tensor.numpy().tobytes()).hexdigest()[:16]
        for name, tensor in generator.state_dict().items()
    } == {
        name: entry["sha256"]
        for name, entry in listed["tensors"].items()
        if not name.endswith(("resample_filter", "alpha"))
    }


@pytest.mark.parametrize("number", range(4))
def test_each_stage_of_a_picture_matches(stem, generator, number, device):
    case = {k: v.to(device) for k, v in recorded(stem, f"case{number}.").items()}
    assert_near(generator.map(case["z"].cpu()), case["w_raw"].cpu(), 5e-5)
    truncated = generator.typical().lerp(case["w_raw"].cpu(), float(case["psi"]))
    assert_near(truncated.expand_as(case["ws"]), case["ws"].cpu(), 5e-5)

    changed = {"fov": float(case["fov"]), "n_ray_samples": int(case["n_samples"])}
    settings = generator.synthesis.settings.model_copy(update=changed)
    net = Synthesis(settings).requires_grad_(False).to(device)
    net.load_state_dict(generator.synthesis.state_dict())
    cos, sin = math.cos(case["roll"]), math.sin(case["roll"])
    places = grid(net.ray_steps()) @ torch.tensor([[cos, -sin], [sin, cos]], device=device)
    rays = Frames(case["cam2world"][None, :3, 2], 1.0).rays(settings, places)
    assert_near(rays[1][0], case["ray_dirs"], 5e-5)

    styles = case["ws"][None]
    values, samples = net.render(styles, case["z_bg"][None], *rays)
    if not case["use_background"]:  # the farthest sample takes the light that is left
        samples.weights[..., settings.n_ray_samples - 1] += samples.transmittance
        values = samples.gather(net.fg_nerf, styles)
    assert_near(samples.depth[0], case["fg_depth"], 5e-2)
    assert_near(samples.transmittance[0], case["fg_transmittance"], 5e-2)
    expected = torch.cat([case["rgb_low"], case["feature_map"]])
    assert_near(values[0].permute(2, 0, 1), expected, 5e-2)
    if number == 0:
        assert_near(volume.background_points(settings, *rays)[0], case["bg_sample_points"], 5e-5)
        depths, order = samples.depths[0].sort()
        assert_near(depths, case["sample_depths"], 5e-2)
        assert_near(samples.weights[0].gather(-1, order), case["sample_weights"], 5e-2)
        first = net.b64.conv0(values[..., 3:], styles[:, settings.field_styles])[0]
        limit = settings.conv_clamp
        assert_near(first.clamp(-limit, limit).permute(2, 0, 1), case["first_conv0"], 5e-2)
    error = (net.upsample(values, styles)[0].permute(2, 0, 1) - case["image"]).abs()
    assert error.mean() < 2e-4
    assert error.max() < 2e-2


@pytest.mark.parametrize("which", ["fg", "bg"])
def test_the_fields_match_at_given_points(stem, generator, which):
    at, case = recorded(stem, f"{which}."), recorded(stem, "case2.")
    field = generator.synthesis.get_submodule(f"{which}_nerf")
    latents = case["ws" if which == "fg" else "z_bg"][None]
    density, hidden = field(at["points"][None, :, :, None], latents)
    values = field.gather(torch.ones_like(density), hidden, *[latents] * (which == "fg"))
    assert_near(density[0, :, :, 0], at["sigma_raw"], 1e-3)
    assert_near(values[0], torch.cat([at["rgb"], at["feature"]], -1), 1e-3)


def test_import_and_render_give_the_authors_picture_through_their_camera(stem, tmp_path):
    case, model = recorded(stem, "case2."), str(tmp_path / "m.navinerf")
    expected = (127.5 * case["image"] + 128).clamp(0, 255).byte().permute(1, 2, 0).numpy()
    np.savez(tmp_path / "latent.npz", ws=case["ws"], z_bg=case["z_bg"])
    side, angle = len(expected), math.radians(case["fov"])
    frames = [{"transform_matrix": case["cam2world"].tolist()}]
    cameras = {"w": side, "h": side, "camera_angle_x": angle, "frames": frames}
    (tmp_path / "cameras.json").write_text(json.dumps(cameras))
    assert main(["import", str(stem.with_suffix(".pkl")), "--out", model]) == 0
    options = [f"--latent={tmp_path / 'latent.npz'}", f"--cameras={tmp_path / 'cameras.json'}"]
    assert main(["render", model, "--out", str(tmp_path), *options]) == 0
    rgba = np.asarray(Image.open(tmp_path / "0000.png")).astype(int)
    assert (rgba[..., 3] == 255).all()
    assert np.abs(rgba[..., :3] - expected).mean() < 0.03
    assert np.abs(rgba[..., :3] - expected).max() <= 3
