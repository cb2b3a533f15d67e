"""The headless script, in the Blender program."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import psutil
import pytest
import trimesh
from PIL import Image

from addon.wire import addresses, launch
from navinerf_core.cli import main
from scripts.run import ROOT

SCRIPT = ROOT / "scripts" / "batch_render.py"
MAKE_SHOT = """
import bpy
bpy.ops.extensions.package_install_files(filepath={zip!r}, repo="user_default")
bpy.ops.wm.save_userpref()
bpy.ops.navinerf.add_model()
scene, head = bpy.context.scene, bpy.context.object
scene.render.resolution_x, scene.render.resolution_y, scene.frame_end = 40, 48, 2
bpy.ops.navinerf.add_orbit_rig(count=2)
scene.camera = bpy.data.objects["Orbit 00"]
sliders = {{slider.key: slider for slider in head.navinerf.sliders}}
for frame, sliders["smile"].value in ((1, -1), (2, 1)):
    sliders["smile"].keyframe_insert("value", frame=frame)
sliders["beard"].driver_add("value").driver.expression = "frame / 2"
head.navinerf.seed, scene.navinerf.folder = 6, "//panel"
bpy.ops.wm.save_as_mainfile(filepath={blend!r})
bpy.ops.navinerf.render(animation=True)

bpy.data.objects.remove(bpy.data.objects["Cube"])
scene.render.engine, scene.render.film_transparent, scene.cycles.samples = "CYCLES", True, 8
scene.cycles.use_denoising, scene.cycles.pixel_filter_type = False, "BOX"
bpy.ops.wm.save_as_mainfile(filepath=bpy.path.abspath("//baked.blend"))
bpy.ops.navinerf.bake()
bpy.ops.wm.save_mainfile()
"""


def run(command, resources):
    env = os.environ | {"BLENDER_USER_RESOURCES": str(resources)}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300, cwd=ROOT)


def pictures(folder):
    return {path.name: np.asarray(Image.open(path)) for path in sorted(folder.glob("*.png"))}


@pytest.fixture
def batch(blender, server, tmp_path):
    def call(*options, blend=(), resources=tmp_path / "no add-on"):
        resources.mkdir(exist_ok=True)
        out = ["--out", tmp_path / "out"]
        return run([blender, "-b", *blend, "-P", SCRIPT, "--", *out, *options], resources)

    return call


@pytest.fixture(scope="module")
def shot(blender, server, extension_zip, tmp_path_factory):
    """A folder with an installed add-on, an animated shot.blend, and the panel's render of it."""
    folder = tmp_path_factory.mktemp("shot")
    code = MAKE_SHOT.format(zip=str(extension_zip), blend=str(folder / "shot.blend"))
    made = run([blender, "-b", "--python-exit-code", "1", "--python-expr", code], folder)
    assert made.returncode == 0, made.stdout + made.stderr
    return folder


def test_with_no_file_it_renders_an_orbit_and_a_mesh(batch, tmp_path):
    mesh = tmp_path / "head.ply"
    result = batch("--views", "3", "--size", "32x48", "--set", "smile=1", "--mesh", mesh)
    assert result.returncode == 0, result.stderr
    views = pictures(tmp_path / "out")
    assert [rgba.shape for rgba in views.values()] == [(48, 32, 4)] * 3
    assert all(rgba[..., 3].mean() > 30 for rgba in views.values())
    assert trimesh.load(mesh).is_watertight


@pytest.mark.parametrize("installed", [True, False])
def test_a_file_renders_as_it_does_from_the_panel(batch, shot, tmp_path, installed):
    blend = shot / "shot.blend"
    saved = blend.read_bytes()
    where = {"resources": shot} if installed else {}
    result = batch("--selected-cameras", "--animation", blend=[blend], **where)
    assert result.returncode == 0, result.stderr
    expected = pictures(shot / "panel")
    assert len({rgba.tobytes() for rgba in expected.values()}) == 4
    np.testing.assert_equal(pictures(tmp_path / "out"), expected)
    assert blend.read_bytes() == saved


def test_options_win_over_the_files_animation(batch, shot, tmp_path):
    options = ["--frames", "1", "--set", "smile=1", "--set", "beard=1"]
    assert batch(*options, blend=[shot / "shot.blend"]).returncode == 0
    (picture,) = pictures(tmp_path / "out").values()
    np.testing.assert_equal(picture, pictures(shot / "panel")["Orbit 00_0002.png"])


def test_any_split_gives_the_same_data_set_and_a_second_run_only_mends_it(batch, shot, tmp_path):
    blend, out, whole = [shot / "shot.blend"], tmp_path / "out", tmp_path / "whole"
    job = {"seeds": "1-2", "sweep": {"gaze": "-1:1:2"}, "views": 2, "transforms": True}
    (tmp_path / "job.json").write_text(json.dumps(job | {"animation": True}))

    def files(*options):
        result = batch("--job", tmp_path / "job.json", *options, blend=blend)
        assert result.returncode == 0, result.stderr
        return result.stdout, {p.relative_to(out): p.read_bytes() for p in out.glob("*/*")}

    _, expected = files()
    assert len(set(expected.values())) == 16 + 1
    out.rename(whole)
    files("--frames", "2", "--seeds", "2")
    files("--part", "2/3")
    (cut_off := out / "seed=2,gaze=1" / "Orbit 00.001_0002.png").write_bytes(
        cut_off.read_bytes()[:200]
    )
    log, split = files()
    assert split == expected and "Wrote 9 and kept 7" in log
    assert "kept 0" in files("--truncation", "0.5", "--part", "1/16")[0]

    options = ["--seed=1", "--set=gaze=1", "--set=smile=1", "--set=beard=1", f"--out={tmp_path}"]
    cameras = whole / "seed=1,gaze=1" / "transforms.json"
    assert main(["render", "heads", "--cameras", str(cameras), *options]) == 0
    theirs = pictures(cameras.parent)[json.loads(cameras.read_text())["frames"][3]["file_path"]]
    assert np.abs(pictures(tmp_path)["0003.png"].astype(int) - theirs).mean() < 0.1


def test_a_baked_file_renders_with_no_add_on_and_can_be_checked(blender, batch, shot, tmp_path):
    baked = shutil.copytree(shot, tmp_path / "farm") / "baked.blend"
    result = run([blender, "-b", baked, "-o", tmp_path / "#", "-a"], tmp_path)
    assert result.returncode == 0, result.stderr
    for frame in (1, 2):
        expected = pictures(shot / "panel")[f"Orbit 00_000{frame}.png"]
        error = np.abs(pictures(tmp_path)[f"{frame}.png"].astype(int) - expected)
        assert error[expected[..., 3] > 200].mean() < 3
    assert batch("--check-bake", blend=[baked]).returncode == 0
    change = ["--python-expr", "import bpy; bpy.context.scene.camera.data.lens = 30"]
    result = batch("--check-bake", blend=[baked, *change])
    assert result.returncode == 1 and "has changed at frame 1" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--set grin=1", "no slider 'grin'"),
        ("--model missing.navinerf", "no model file"),
        ("--camera Nobody", "no camera named"),
        ("--check-bake", "no bake"),
    ],
)
def test_a_failure_is_named_and_exits_non_zero(batch, tmp_path, options, cause):
    result = batch(*options.split())
    assert result.returncode != 0
    assert cause in result.stderr
    assert not pictures(tmp_path / "out")


def test_with_no_server_running_it_starts_one(bpy_python, tmp_path, monkeypatch):
    monkeypatch.setenv("NAVINERF_HOME", str(tmp_path / "home"))
    options = ["--out", tmp_path / "out", "--views", "1", "--size", "32x32"]
    result = run([bpy_python("5.2"), SCRIPT, "--", *options], tmp_path)
    assert result.returncode == 0, result.stderr
    assert pictures(tmp_path / "out")["Orbit 00_0001.png"].any()
    assert addresses.remembered_python() == sys.executable


def test_a_server_that_is_killed_ends_the_run_and_the_next_run_finishes_it(
    blender, batch, tmp_path, monkeypatch
):
    options = ["--views", "12", "--size", "256x256"]
    with monkeypatch.context() as patch:
        patch.setenv("NAVINERF_HOME", str(tmp_path / "home"))
        doomed = launch.ServerProcess(sys.executable, addresses.shared_folder())
        doomed.wait_for_client().close()
        command = [blender, "-b", "-P", SCRIPT, "--", "--out", tmp_path / "out", *options]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as running:
            next(line for line in running.stdout if line.startswith("Picture 3 "))
            doomed.process.kill()
            assert "connection to the server was lost" in running.communicate(timeout=60)[0]
        doomed.release()
    kept = len(list((tmp_path / "out").glob("[!.]*.png")))
    assert running.returncode == 1 and 2 <= kept < 12
    assert f"Wrote {12 - kept} and kept {kept}" in batch(*options).stdout


def test_two_blenders_share_a_server_and_one_outlives_the_other(blender, batch, server, tmp_path):
    def started(name, seed):
        options = ["--out", tmp_path / name, "--seed", seed, "--views", "12", "--size", "200x200"]
        command = [blender, "-b", "-P", SCRIPT, "--", *options]
        return psutil.Popen(command, stdout=subprocess.PIPE, text=True)

    with started("a", "1") as first, started("b", "2") as second:
        for each in (first, second):
            next(line for line in each.stdout if line.startswith("Picture 3 "))
        ports = [
            {c.raddr.port for c in each.net_connections() if c.raddr} for each in (first, second)
        ]
        first.kill()
        assert ports == [{server.port}] * 2
        assert "Wrote 12 and kept 0" in second.communicate(timeout=120)[0]
    assert (
        batch("--seed", "2", "--views", "12", "--size", "200x200", "--part", "2/6").returncode == 0
    )
    alone, shared = pictures(tmp_path / "out"), pictures(tmp_path / "b")
    assert (
        len(alone) == 2
        and (alone["Orbit 01_0001.png"] != pictures(tmp_path / "a")["Orbit 01_0001.png"]).any()
    )
    np.testing.assert_equal(alone, {name: shared[name] for name in alone})


def test_blenders_validator_passes_the_zip(blender, extension_zip, tmp_path):
    result = run([blender, "--command", "extension", "validate", extension_zip], tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
