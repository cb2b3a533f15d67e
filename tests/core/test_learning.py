"""Training from end to end, on balls that differ in size and colour."""

import json

import numpy as np
import OpenEXR
import pytest
import torch
from PIL import Image

from navinerf_core import model_file
from navinerf_core.cameras import look_at
from navinerf_core.cli import main
from navinerf_core.errors import InputError
from navinerf_core.generators.compact.generator import CompactGenerator
from navinerf_core.generators.compact.mapping import Mapping
from navinerf_core.generators.compact.samples import architecture_for, collect
from navinerf_core.generators.compact.trainer import Trainer
from navinerf_core.generators.compact.training import train
from navinerf_core.generators.compact.views import object_folders, read_views
from navinerf_core.rendering import render

CENTRE = np.array([10.0, 0, 5])
TRAITS = np.random.default_rng(0).uniform((1.5, 0.1), (2.5, 0.9), (40, 2))  # radius, red


def photograph(camera, radius, red):
    origins, directions = camera.rays(camera.pixel_centres())
    a, b = np.square(directions).sum(-1), (directions * (CENTRE - origins)).sum(-1)
    square = b * b - a * (np.square(CENTRE - origins).sum(-1) - radius**2)
    hit = square > 0
    depth = hit * (b - np.sqrt(square.clip(0))) / a
    return hit[..., None] * (red, 0.5, 0.2, 1), depth.astype(np.float32)


def write_family(data, traits):
    rng = np.random.default_rng(1)
    for index, trait in enumerate(traits):
        folder = data / f"ball {index:02d}"
        folder.mkdir(parents=True)
        frames = []
        for view, elevation in enumerate((-60, -10, 10, 60)):
            camera = look_at(CENTRE, 6, rng.uniform(0, 360), elevation, (48, 48))
            rgba, depth = photograph(camera, *trait)
            Image.fromarray(np.uint8(rgba * 255 + 0.5)).save(folder / f"{view}.png")
            np.save(folder / f"{view}.npy", depth)
            files = {"file_path": str(view), "depth_file_path": f"{view}.npy"}
            frames.append(files | {"transform_matrix": camera.world_from_camera.tolist()})
        (folder / "transforms.json").write_text(json.dumps({"fl_x": camera.fx, "frames": frames}))
    return data


@pytest.fixture
def few(tmp_path):
    return write_family(tmp_path / "data", TRAITS[:3])


def test_a_family_is_learned_in_its_own_frame(tmp_path, device):
    folders = object_folders(write_family(tmp_path, TRAITS[:16]))
    architecture = architecture_for(folders)
    torch.manual_seed(0)
    trainer = Trainer(architecture, collect(folders, architecture), device)
    for step in range(400):
        trainer.step(step / 400)
    codes = trainer.codes.values
    assert codes.shape[1] <= 8 < architecture.style_size
    generator = CompactGenerator(trainer.synthesis, Mapping.fitted(codes.cpu())).to(device)
    camera = look_at(CENTRE, 6, 77, 33, (48, 48))
    for code, trait in zip(codes[:5], TRAITS, strict=False):
        picture = render(generator.field(code.expand(generator.layer_count, -1)), camera, False)
        rgba, depth = photograph(camera, *trait)
        assert np.abs(picture.rgba - rgba).mean() < 0.025
        assert np.median(np.abs(picture.depth - depth)[depth > 0]) < 0.05


def test_an_interrupted_run_goes_on_from_its_checkpoint(few, tmp_path, device):
    checkpoint, stages = tmp_path / "checkpoint", []

    def interrupt(fraction, stage):
        if stage.startswith("Step"):
            stages.append(stage.split(",")[0])
            raise KeyboardInterrupt

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train(few, 10, checkpoint, device, interrupt)
    assert stages == ["Step 10", "Step 20"]
    with pytest.raises(InputError, match="other data"):
        train(write_family(tmp_path / "other", TRAITS[5:9]), 10, checkpoint, device)


def test_train_generator_leaves_a_model_and_no_checkpoint(few, tmp_path):
    trained = tmp_path / "balls.navinerf"
    assert main(["train-generator", str(few), "--out", str(trained), "--minutes", "0.03"]) == 0
    assert model_file.load(trained).generator.bounds.mean(0) == pytest.approx(CENTRE, abs=0.2)
    assert not list(tmp_path.glob("*.checkpoint"))


def test_blenders_exr_depth_reads_like_npy(few):
    folder = few / "ball 00"
    expected = read_views(folder)[0].depth
    OpenEXR.File({}, {"Z": np.where(expected > 0, expected, np.float32(1e10))}).write(
        str(folder / "0.exr")
    )
    transforms = folder / "transforms.json"
    transforms.write_text(transforms.read_text().replace("0.npy", "0.exr"))
    np.testing.assert_array_equal(read_views(folder)[0].depth, expected)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("1.npy", b"junk", "1.npy is not a readable"), ("2.png", b"junk", "2.png")],
)
def test_a_broken_view_is_named(few, tmp_path, capsys, name, content, cause):
    (few / "ball 01" / name).write_bytes(content)
    assert main(["train-generator", str(few), "--out", str(tmp_path / "m")]) == 1
    assert cause in capsys.readouterr().err
