import shutil
from pathlib import Path

import bpy
import numpy as np
import pytest
from blender import PACKAGE, activate, module, pixels, slider, still

HEADS = Path(__file__).parents[2] / "navinerf_core" / "assets" / "heads.navinerf"


def test_seed_truncation_and_sliders_each_change_the_picture_and_reset_undoes_it(head, camera):
    pictures = [still()]
    for owner, name, value in (
        (head.navinerf, "seed", 3),
        (head.navinerf, "truncation", 0.2),
        (slider(head, "smile"), "value", 1),
        (slider(head, "beard"), "value", 1),
    ):
        setattr(owner, name, value)
        pictures.append(still())
        assert (pictures[-1] != pictures[-2]).any()
    bpy.ops.navinerf.reset_sliders(index=[s.key for s in head.navinerf.sliders].index("beard"))
    np.testing.assert_array_equal(still(), pictures[3])
    bpy.ops.navinerf.reset_sliders()
    np.testing.assert_array_equal(still(), pictures[2])


def test_keyframes_and_drivers_reach_the_frame_range(scene, head, camera):
    smile, beard = slider(head, "smile"), slider(head, "beard")
    expected = []
    for smile.value, beard.value in ((-1, 0), (1, 1)):
        expected.append(still())
    for frame, smile.value in ((1, -1), (3, 1)):
        smile.keyframe_insert("value", frame=frame)
    beard.driver_add("value").driver.expression = "(frame - 1) / 2"
    smile.name = "Grin"
    scene.frame_end, scene.frame_step = 3, 2
    scene.frame_set(7)
    bpy.ops.navinerf.render(animation=True)
    files = sorted(Path(scene.navinerf.folder).iterdir())
    assert [file.name for file in files] == ["Orbit 00_0001.png", "Orbit 00_0003.png"]
    np.testing.assert_array_equal([pixels(file) for file in files], expected)
    assert scene.frame_current == 7
    scene.frame_set(3)
    smile.value = -1  # not keyed, so it holds until the frame changes
    assert (still() != expected[1]).any()


def test_a_duplicate_has_its_own_settings_and_hides_what_is_behind_it(head, camera):
    alone = still()
    activate(head)
    bpy.ops.object.duplicate()
    twin = bpy.context.object
    twin.navinerf.seed, slider(twin, "smile").value = 5, 1
    twin.location = (0.1, 0.5, 0)
    both, solid = still(), alone[..., 3] == 1
    assert (head.navinerf.seed, slider(head, "smile").value) == (0, 0)
    np.testing.assert_allclose(both[solid], alone[solid], atol=0.005)
    assert both[..., 3].sum() > 1.1 * alone[..., 3].sum()
    twin.hide_render = True
    np.testing.assert_array_equal(still(), alone)
    head.scale = (0, 0, 0)
    assert not still().any()


def test_undo_and_redo(head, camera):
    plain = still()
    bpy.ops.ed.undo_push()
    slider(head, "smile").value = 1
    bpy.ops.ed.undo_push()
    smiling = still()
    bpy.ops.ed.undo()
    np.testing.assert_array_equal(still(), plain)
    bpy.ops.ed.redo()
    np.testing.assert_array_equal(still(), smiling)
    assert (plain != smiling).any()


def test_a_saved_scene_opens_whole_after_its_folder_has_moved(head, camera, tmp_path):
    (tmp_path / "shot é").mkdir()
    shutil.copy(HEADS, tmp_path / "shot é" / "mine.navinerf")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot é" / "a.blend"))
    head.navinerf.model, head.navinerf.seed = "//mine.navinerf", 9
    slider(head, "smile").value, slider(head, "smile").name = 0.6, "Grin"
    before = still()
    bpy.ops.wm.save_mainfile()
    (tmp_path / "shot é").rename(tmp_path / "moved")
    bpy.ops.preferences.addon_disable(module=PACKAGE)
    bpy.ops.preferences.addon_enable(module=PACKAGE)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "moved" / "a.blend"))
    assert bpy.data.objects["heads"].navinerf.sliders["Grin"].key == "smile"
    np.testing.assert_array_equal(still(), before)


def test_a_file_of_version_1_shows_what_it_did(head, camera, tmp_path):
    """It has seed 4, a keyframed smile that is named Grin, and a beard."""
    head.navinerf.seed, slider(head, "smile").value, slider(head, "beard").value = 4, 1, 0.5
    upgraded = still()
    head.navinerf.slider_set = "1d9ba8873fbd6e0b"
    head.update_tag()
    expected = still()
    assert 0 < np.abs(upgraded - expected).mean() < 0.003
    bpy.ops.wm.open_mainfile(filepath=str(Path(__file__).parents[1] / "files" / "version_1.blend"))
    settings, scene = bpy.data.objects["heads"].navinerf, bpy.context.scene
    scene.navinerf.folder = str(tmp_path)
    scene.frame_set(9)
    assert (settings.format_version, settings.sliders["Grin"].key) == (1, "smile")
    np.testing.assert_allclose(still(), expected, atol=0.02)
    bpy.ops.navinerf.reload_model()
    assert settings.format_version == 2
    np.testing.assert_allclose(still(), upgraded, atol=0.02)


def test_a_file_of_version_2_shows_what_it_did(tmp_path):
    """It has a fitted subject, a blend, a flipped slider of a set, and a model beside the file."""
    files = Path(__file__).parents[1] / "files"
    bpy.ops.wm.open_mainfile(filepath=str(files / "version_2.blend"))
    bpy.context.scene.navinerf.folder = str(tmp_path)
    expected = pixels(files / "version_2.png")
    assert expected[..., 3].mean() > 0.2 and np.abs(still() - expected).mean() < 0.002


@pytest.mark.parametrize(
    ("path", "computer"),
    [
        (r"\\Farm\share\a", "farm"),
        ("//farm/share/a", "farm"),
        (r"\\?\UNC\farm\share\a", "farm"),
        (r"\\?\C:\a", ""),
        (r"C:\a", ""),
        ("/a/b", ""),
    ],
)
def test_the_computer_of_a_path(path, computer):
    assert module("paths").computer_of(path) == computer


def test_a_file_cannot_name_a_program_to_run_or_a_model_to_download(head, camera, tmp_path):
    (program := tmp_path / "python").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    for named, cause in ((str(program), "not a NaviNeRF model"), ("ffhq_256", "no model file")):
        head.navinerf.model = named
        with pytest.raises(RuntimeError, match=cause):
            still()
    assert not (tmp_path / "ran").exists()


def test_other_sliders_in_the_model_are_noticed_and_reloading_keeps_the_animation(head, camera):
    settings = head.navinerf
    keys = [each.key for each in settings.sliders]
    settings.slider_set, settings.sliders[1].key = "an older set", "gone"
    settings.sliders[1].value = settings.sliders[2].value = 1
    with pytest.raises(RuntimeError, match="Reload Model"):
        still()
    bpy.ops.navinerf.reload_model()
    assert [each.key for each in settings.sliders] == [keys[0], "gone", *keys[2:], keys[1]]
    assert [each.key for each in settings.sliders if each.retired] == ["gone"]
    assert settings.sliders[2].value == 1
    assert still().any()


def test_a_bad_model_adds_nothing_and_the_panel_has_the_cause(tmp_path):
    (tmp_path / "junk.navinerf").write_text("junk")
    with pytest.raises(RuntimeError, match="not a NaviNeRF model"):
        bpy.ops.navinerf.add_model(filepath=str(tmp_path / "junk.navinerf"))
    assert "junk.navinerf" in module("link").link.error
    assert not bpy.data.objects


def test_an_object_from_a_newer_release_is_refused(head, camera):
    head.navinerf.format_version = 99
    for attempt in (still, bpy.ops.navinerf.reload_model):
        with pytest.raises(RuntimeError, match="Update the add-on"):
            attempt()
