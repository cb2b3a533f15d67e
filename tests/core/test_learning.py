"""Training from end to end, on balls that differ in size and colour."""

import json

import numpy as np
import OpenEXR
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from navinerf_core import model_file
from navinerf_core.cameras import look_at
from navinerf_core.cli import main
from navinerf_core.errors import InputError
from navinerf_core.generators.compact.completion import with_depth
from navinerf_core.generators.compact.generator import CompactGenerator
from navinerf_core.generators.compact.hulls import Hull
from navinerf_core.generators.compact.mapping import Mapping
from navinerf_core.generators.compact.objective import Objective
from navinerf_core.generators.compact.samples import architecture_for, collect
from navinerf_core.generators.compact.trainer import Trainer
from navinerf_core.generators.compact.training import train
from navinerf_core.generators.compact.views import View, object_folders, read_views
from navinerf_core.progress import silent
from navinerf_core.rendering import render
from tests import studio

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
    trainer = Trainer(architecture, Objective(collect(folders, architecture), device), device)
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
    out, stages = tmp_path / "balls.navinerf", []

    def interrupt(fraction, stage):
        if stage.startswith("Step"):
            stages.append(stage.split(",")[0])
            raise KeyboardInterrupt

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train(few, 10, out, device, interrupt)
    assert stages == ["Step 10", "Step 20"]
    with pytest.raises(InputError, match="other data"):
        train(write_family(tmp_path / "other", TRAITS[5:9]), 10, out, device)


def test_train_generator_leaves_a_model_its_sheets_and_no_checkpoint(few, tmp_path):
    trained = tmp_path / "balls.navinerf"
    assert (
        main(
            [
                "train-generator",
                str(few),
                "--out",
                str(trained),
                "--minutes",
                "0.03",
                "--no-sliders",
            ]
        )
        == 0
    )
    assert model_file.load(trained).generator.bounds.mean(0) == pytest.approx(CENTRE, abs=0.2)
    assert not list(tmp_path.rglob("*.checkpoint"))
    for name in ("samples", "curves"):
        assert np.ptp(Image.open(tmp_path / "balls_files" / f"{name}.png")) > 50


def without_depth(data):
    for path in data.glob("*/transforms.json"):
        transforms = json.loads(path.read_text())
        for frame in transforms["frames"]:
            del frame["depth_file_path"]
        path.write_text(json.dumps(transforms))
    return object_folders(data)


@given(st.floats(1, 2.5), st.integers(0, 999))
@settings(max_examples=12)
def test_the_hull_holds_the_object_and_the_stops_lie_in_it(radius, seed):
    rng, views = np.random.default_rng(seed), []
    for turn in (0, 70, 140, 250):
        camera = look_at(CENTRE, 6, turn, rng.uniform(-50, 50), (48, 48))
        solid = photograph(camera, radius, 0)[1] > 0
        views.append(View(camera, None, solid, None))
    hull, ways = Hull(views), rng.normal(size=(200, 3))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    assert hull.holds(CENTRE + (radius - 0.15) * ways).all()
    assert not hull.holds(CENTRE + 2 * radius * ways).any()
    box = hull.bounds("ball")
    assert (np.abs(box - CENTRE) > radius).all() and (np.abs(box - CENTRE) < 2.2 * radius).all()
    origins, directions = camera.rays(camera.pixel_centres()[solid])
    stops = hull.stops(origins, directions, box, 5)
    points = (origins[:, None] + stops[..., None] * directions[:, None]).reshape(-1, 3)
    assert hull.holds(points[np.isfinite(points[:, 0])]).mean() > 0.95


def test_depth_is_estimated_from_outlines_and_kept(tmp_path, device):
    data = write_family(tmp_path / "data", TRAITS[:8])
    truths = [read_views(folder) for folder in object_folders(data)]
    bare, work = without_depth(data), tmp_path / "work"
    with studio.clock_of_steps(330):
        folders, share = with_depth(bare, work, 0.1, device, silent)
    for folder, truth in zip(folders, truths, strict=True):
        errors = [
            np.abs(a.depth - b.depth)[b.solid]
            for a, b in zip(read_views(folder), truth, strict=True)
        ]
        assert np.median(np.concatenate(errors)) < 0.12  # about a pixel
    assert with_depth(bare, work, 100, device, pytest.fail) == (folders, share)


def test_a_capture_with_a_background_gets_its_depth_from_a_scene(ball_photos, tmp_path):
    with studio.clock_of_steps(700):
        (folder,), _ = with_depth([ball_photos], tmp_path, 0.1, torch.device("cpu"), silent)
    points = np.concatenate([view.points()[view.solid] for view in read_views(folder)])
    above_floor = points[points[:, 2] > studio.RADIUS]
    gaps = np.linalg.norm(above_floor - studio.BALL, axis=1) - studio.RADIUS
    assert len(gaps) > 1000 and np.median(np.abs(gaps)) < 0.15 * studio.RADIUS


def test_views_from_one_side_are_refused_without_depth(few):
    for folder in without_depth(few):
        transforms = json.loads((folder / "transforms.json").read_text())
        transforms["frames"] = transforms["frames"][:1] * 2
        (folder / "transforms.json").write_text(json.dumps(transforms))
    with pytest.raises(InputError, match="ball 00: without depth, it needs views from several"):
        train(few, 1, few / "m", torch.device("cpu"))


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
