"""An imported StyleNeRF model, and slider sets."""

import os
import shutil
from pathlib import Path

import bpy
import numpy as np
import pytest
from blender import activate, module, still, world_vertices

RADIUS = 0.07


@pytest.fixture
def ball(tmp_path):
    """With a camera before it, in a saved file."""
    (tmp_path / "shot").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot" / "a.blend"))
    assert bpy.ops.navinerf.import_checkpoint(filepath=os.environ["BALL_CHECKPOINT"]) == {
        "FINISHED"
    }
    bpy.ops.navinerf.add_orbit_rig(count=1)
    return bpy.context.object


def in_use(obj):
    return [each for _, each in module("sliders").in_use(obj.navinerf)]


def test_an_import_faces_the_front_and_is_cut_out_rendered_and_meshed(ball, scene):
    assert ball.navinerf.model == "//ball é.navinerf" and len(in_use(ball)) == 12
    assert scene.camera.matrix_world.translation[:] == pytest.approx((0, -1, 0), abs=1e-3)
    assert still()[..., 3].min() == 1
    ball.navinerf.background = False
    assert still()[..., 3].mean() == pytest.approx(np.pi * (RADIUS / 0.21) ** 2, abs=0.02)
    ball.navinerf.resolution = 32
    bpy.ops.navinerf.make_mesh()
    assert world_vertices(bpy.context.object)[:, 1].min() == pytest.approx(-RADIUS, abs=0.005)


def test_a_render_from_behind_says_that_it_is_past_the_trained_angles(ball, scene):
    ball.rotation_euler.z += 3
    client = module("link").link.client
    task = module("shots").render_frames(None, None, Path(scene.navinerf.folder), False)
    assert "past what the model was trained on" in module("tasks").run_to_end(task, client)


def test_download_respects_offline_mode_and_uses_a_model_fetched_before(
    ball, monkeypatch, tmp_path
):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert not bpy.app.online_access
    with pytest.raises(RuntimeError, match="Allow online access"):
        bpy.ops.navinerf.download()
    (kept := tmp_path / "NaviNeRF" / "models").mkdir(parents=True)
    shutil.copy(bpy.path.abspath(ball.navinerf.model), kept / "ffhq_256.navinerf")
    assert bpy.ops.navinerf.download() == {"FINISHED"}
    assert bpy.context.object.name == "ffhq_256"


def test_discover_replaces_only_untouched_sliders_and_the_folder_can_move(ball, scene, tmp_path):
    named, moved, keyed = in_use(ball)[:3]
    named.name, moved.value = "Glow", 0.8
    keyed.keyframe_insert("value")
    before, scene.navinerf.discovery_minutes = still(), 0.01
    assert bpy.ops.navinerf.discover() == {"FINISHED"}
    assert [each.source for each in in_use(ball)] == [""] * 3 + ["1"] * 12
    np.testing.assert_array_equal(still(), before)

    in_use(ball)[3].value = 1
    edited = still()
    assert (edited != before).any()
    bpy.ops.wm.save_mainfile()
    (tmp_path / "shot").rename(tmp_path / "moved")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "moved" / "a.blend"))
    np.testing.assert_array_equal(still(), edited)


def test_kept_named_and_flipped_sliders_reach_another_object_through_a_set(ball, head, tmp_path):
    head.hide_render, path = True, tmp_path / "mine.sliders"
    activate(ball)
    plain, first = still(), in_use(ball)[0]
    first.value = -1
    low = still()
    first.name, first.flipped, first.value = "Glow é", True, 1
    np.testing.assert_array_equal(still(), low)
    bpy.ops.navinerf.keep_sliders(kept=False)
    np.testing.assert_array_equal(still(), plain)
    first.kept = True
    assert bpy.ops.navinerf.save_sliders(filepath=str(tmp_path / "mine")) == {"FINISHED"}

    ball.hide_render = True
    bpy.ops.navinerf.add_model(filepath=bpy.path.abspath(ball.navinerf.model))
    bpy.ops.navinerf.load_sliders(filepath=str(path))
    (loaded,) = in_use(bpy.context.object)
    loaded.value = 1
    assert loaded.name == "Glow é"
    np.testing.assert_allclose(still(), low, atol=0.005)
    with pytest.raises(RuntimeError, match="Choose another name"):
        bpy.ops.navinerf.save_sliders(filepath=str(path))
    activate(head)
    with pytest.raises(RuntimeError, match="another model"):
        bpy.ops.navinerf.load_sliders(filepath=str(path))
