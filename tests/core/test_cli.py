import json

import numpy as np
import pytest
import trimesh
from PIL import Image

from navinerf_core.cameras import framing
from navinerf_core.cli import main


def pictures(folder):
    return {path.name: np.asarray(Image.open(path)) for path in sorted(folder.iterdir())}


def test_info_as_json(capsys):
    assert main(["info", "heads", "--json"]) == 0
    about = json.loads(capsys.readouterr().out)
    assert about["kind"] == "compact"
    assert "smile" in [slider["name"] for slider in about["sliders"]]


def test_views_cameras_seeds_and_latents_agree(heads, tmp_path):
    cameras = [framing(heads.generator.bounds, angle, size=(40, 60)) for angle in (0, 180)]
    frames = [{"transform_matrix": camera.world_from_camera.tolist()} for camera in cameras]
    transforms = tmp_path / "transforms.json"
    transforms.write_text(json.dumps({"w": 40, "h": 60, "fl_x": cameras[0].fx, "frames": frames}))
    np.savez(tmp_path / "seven.npz", ws=heads.sample(7).numpy())
    runs = {
        "views": ["--seed", "7", "--views", "2", "--size", "40x60"],
        "cameras": ["--latent", str(tmp_path / "seven.npz"), "--cameras", str(transforms)],
        "smile": ["--seed", "7", "--set", "smile=-1", "--cameras", str(transforms)],
    }
    for name, options in runs.items():
        assert main(["render", "heads", "--out", str(tmp_path / name), *options]) == 0
    views, same, smile = (pictures(tmp_path / name) for name in runs)
    assert {name: rgba.shape for name, rgba in views.items()} == {
        "0000.png": (60, 40, 4),
        "0001.png": (60, 40, 4),
    }
    np.testing.assert_equal(views, same)
    assert (views["0000.png"] != smile["0000.png"]).any()


def test_mesh_with_a_crop(tmp_path):
    options = ["--resolution", "32", "--crop", "-1", "-1", "0", "1", "1", "1"]
    assert main(["mesh", "heads", "--out", str(tmp_path / "top.ply"), *options]) == 0
    assert trimesh.load(tmp_path / "top.ply").bounds[0, 2] == pytest.approx(0, abs=5e-4)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("info missing.navinerf", "no model file"),
        ("render heads --out x --set grin=1", "no slider 'grin'"),
        ("render heads --out x --set smile=0,5", "not like smile=0.5"),
        ("render heads --out x --size 99999x99999", "limits"),
        ("render heads --out x --size 0x0", "limits"),
        ("render heads --out x --views 0", "whole number"),
        ("render heads --out x --device abacus", "cannot be used"),
        ("render heads --out x --cameras none.json", "none.json"),
        ("mesh heads --out x.stl", ".glb, .ply, .obj"),
        ("discover heads --out x --count 50", "17 sliders, not 50"),
        ("discover heads --out x --ablation w-space", "not an ablation of the method navinerf"),
        ("import faces.pkl --out x", "no file faces.pkl"),
        ("discover heads --out x --minutes nan", "positive number"),
        ("train-generator . --out x", "transforms.json in each folder"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(command, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        status = main(command.split())
    except SystemExit as stop:
        status = stop.code
    (line,) = capsys.readouterr().err.splitlines()
    assert status != 0
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_the_demo_leaves_a_sheet_a_turntable_and_a_mesh(heads, tmp_path):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    assert Image.open(tmp_path / "sliders.png").height > 150 * len(heads.sliders)
    assert Image.open(tmp_path / "turntable.webp").n_frames > 20
    assert len(trimesh.load_mesh(tmp_path / "head.glb").faces) > 100_000
