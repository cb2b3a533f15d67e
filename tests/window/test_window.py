"""One artist's sitting in the real window. The steps share it, and run in order."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from addon.wire import addresses, launch
from tests.window.remote import HEIGHT, open_window, wait_until

# Places in the sidebar.
TAB, ADD_HEAD, SMILE, MAKE_MESH, CANCEL = (270, 170), (80, 95), (118, 261), (80, 947), (235, 70)
TRAIN, SHOT, DISCOVER_PANEL, DISCOVER = (186, 361), (80, 669), (60, 612), (186, 642)
SMILE_VALUE = "head.navinerf.sliders[0].value"


class Server:
    def __init__(self):
        self.running = launch.ServerProcess(sys.executable, addresses.shared_folder())
        self.running.wait_for_client().close()

    def kill(self):
        self.running.process.kill()
        self.running.process.wait()
        self.running.release()


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAVINERF_HOME", str(tmp_path_factory.mktemp("home")))
        started = [Server()]
        yield started
        started[-1].kill()


@pytest.fixture(scope="module")
def window(need, blender, servers, extension_zip, tmp_path_factory):
    need(shutil.which("Xvfb") and shutil.which("xdotool"), "Xvfb and xdotool are needed")
    with open_window(blender, extension_zip, tmp_path_factory.mktemp("window")) as window:
        window.xdotool("mousemove", 600, 600)
        window.xdotool("key", "n")
        window.wait_for("sidebar.width > 200")
        window.click(*TAB)
        window.click(*ADD_HEAD)
        window.wait_for("head is not None")
        window.ask(
            "bpy.data.objects.remove(bpy.data.objects['Cube'])",
            "space.overlay.show_overlays = False",
            "bpy.ops.view3d.view_axis(type='FRONT')",
            "bpy.ops.ed.undo_push()",
        )
        yield window
    assert "Traceback" not in (window.folder / "log").read_text()


def changed(before, after):
    return np.abs(after - before).max(-1) > 6


def test_dragging_a_slider_redraws_the_head_on_the_way_and_undo_takes_it_back(window):
    plain = window.view()
    window.point(*SMILE)
    window.xdotool("mousedown", 1)
    for right in range(15, 121, 15):
        window.point(SMILE[0] + right, SMILE[1])
    held = window.view()
    window.xdotool("mouseup", 1)
    assert window.ask(SMILE_VALUE) > 0.5
    assert changed(plain, held).sum() > 500
    window.xdotool("mousemove", 100, 900)
    window.xdotool("key", "ctrl+z")
    assert window.ask(SMILE_VALUE) == 0
    assert not changed(plain, window.view()).any()


def test_a_mesh_and_the_field_hide_each_other(window):
    alone = window.view()
    head = changed(alone, alone[0, 0])
    window.ask("bpy.ops.mesh.primitive_plane_add(rotation=(1.5708, 0, 0))")
    shares = []
    for y in (0.3, -0.05, -0.3):  # behind the head, through it, and before it
        window.ask(f"bpy.data.objects['Plane'].location.y = {y}", "None")
        shares.append(1 - changed(alone, window.view())[head].mean())
    window.ask(
        "bpy.data.objects.remove(bpy.data.objects['Plane'])",
        "bpy.context.view_layer.objects.active = head",
        "None",
    )
    assert shares[0] > 0.95 and 0.15 < shares[1] < 0.85 and shares[2] < 0.05


def test_the_viewport_shows_the_colours_that_a_render_has(window, tmp_path):
    shown = window.view()
    window.ask(
        "scene = bpy.context.scene",
        "scene.camera.data.type, scene.camera.data.ortho_scale = 'ORTHO', 0.4",
        "scene.camera.location, scene.camera.rotation_euler = (0, -1, 0), (1.5708, 0, 0)",
        "scene.render.resolution_x = scene.render.resolution_y = 200",
        f"scene.navinerf.folder = {str(tmp_path)!r}",
        "bpy.ops.navinerf.render('INVOKE_DEFAULT')",
    )
    window.wait_for("Job.current is None")
    rendered = np.asarray(Image.open(tmp_path / "Camera_0001.png"))
    means = shown[changed(shown, shown[0, 0])].mean(0), rendered[rendered[..., 3] > 250, :3].mean(0)
    np.testing.assert_allclose(*means, atol=4)


def test_keyframes_play_in_the_viewport(window):
    plain = window.view()
    for frame, value in ((1, 0), (9, 1)):
        key = f"head.navinerf.sliders[0].keyframe_insert('value', frame={frame})"
        window.ask(f"{SMILE_VALUE} = {value}", key)
    window.ask("bpy.context.scene.frame_set(9)")
    assert changed(plain, window.view()).sum() > 500
    window.ask("bpy.context.scene.frame_set(1)")
    assert not changed(plain, window.view()).any()


def test_a_long_job_leaves_the_window_alive_and_can_be_cancelled(window):
    plain = window.view()
    window.ask("head.navinerf.resolution = 768", "None")
    window.click(*MAKE_MESH)
    window.wait_for("Job.current and Job.current.progress[0] > 0")
    window.ask("head.navinerf.seed = 1", "None")
    assert changed(plain, window.view()).sum() > 5000
    window.click(*CANCEL)
    window.wait_for("Job.current is None")
    assert window.ask("'heads Mesh' not in bpy.data.objects and not link.error")


def test_one_button_renders_a_shot(window, tmp_path):
    window.ask(
        f"bpy.ops.wm.save_as_mainfile(filepath={str(tmp_path / 'a.blend')!r})",
        "bpy.context.preferences.view.render_display_type = 'NONE'",
        "scene = bpy.context.scene",
        "scene.render.engine, scene.render.film_transparent = 'CYCLES', True",
        "scene.cycles.samples, scene.cycles.use_denoising = 4, False",
        "bpy.ops.navinerf.render()",
        "None",
    )
    window.click(*SHOT)
    window.wait_for("head.children and not (Job.current or bpy.app.is_job_running('RENDER'))")
    window.ask(f"bpy.data.images['Render Result'].save_render({str(tmp_path / 'shot.png')!r})")
    alone = Path(window.ask("bpy.context.scene.navinerf.folder"), "Camera_0001.png")
    shot, expected = (np.asarray(Image.open(path), int) for path in (tmp_path / "shot.png", alone))
    assert np.abs(shot - expected)[expected[..., 3] == 255].mean() < 3
    assert window.ask("bpy.ops.navinerf.remove_bake()", "link.error") == ""


def test_discover_shows_thumbnails_and_goes_on_after_a_cancel(window, tmp_path):
    def skin_in_sidebar():
        left = window.ask("sidebar.x")
        pixels = np.asarray(window.screenshot().crop((left, 780, left + 250, 1050)), int)
        return (pixels[..., 0] - pixels[..., 2] > 40).sum()

    window.ask(
        f"bpy.ops.wm.save_as_mainfile(filepath={str(tmp_path / 'a.blend')!r})",
        "bpy.context.scene.navinerf.discovery_minutes = 0.08",
        "None",
    )
    window.click(*DISCOVER_PANEL)
    wait_until(lambda: skin_in_sidebar() > 2000, "thumbnails show")
    window.click(*DISCOVER)
    window.wait_for("Job.current and 'Surveying' in Job.current.progress[1]")
    window.click(*CANCEL)
    wait_until(lambda: any(tmp_path.glob("*.checkpoint")), "a checkpoint is left")
    window.click(*DISCOVER)
    window.wait_for("len(head.navinerf.sliders) == 34")
    assert [path.name for path in tmp_path.glob("*.sliders*")] == ["heads directions.sliders"]


def test_the_picture_comes_back_after_a_reload_and_a_server_restart(window, servers, tmp_path):
    before, blend = window.view(), str(tmp_path / "a.blend")
    window.ask(f"bpy.ops.wm.save_as_mainfile(filepath={blend!r})")
    servers[-1].kill()
    window.wait_for("'lost' in link.error")
    window.ask("bpy.app.timers.register(lambda: bpy.ops.wm.revert_mainfile() and None)")
    servers.append(Server())
    window.wait_for("link.client is not None and not link.error")
    assert not changed(before, window.view()).any()


def test_a_missing_model_is_reported_in_the_panel(window):
    window.ask("head.navinerf.model = '/moved.navinerf'", "None")
    window.view()
    (problem,) = window.ask("viewport.problems()")
    assert "/moved.navinerf" in problem


def test_a_stored_path_on_another_computer_is_not_followed_unasked(window):
    window.ask(r"head.navinerf.model = r'\\elsewhere.invalid\share\a.navinerf'", "None")
    window.view()
    (problem,) = window.ask("viewport.problems()")
    assert "is on another computer" in problem


def test_a_scene_sharpens_while_it_trains_and_cancel_keeps_it(window, ball_photos, tmp_path):
    window.ask(
        "bpy.data.objects.remove(head)",
        "settings = bpy.context.scene.navinerf",
        f"settings.source, settings.result = {str(ball_photos)!r}, {str(tmp_path / 'ball')!r}",
        "settings.minutes = 5",
        "None",
    )
    empty = window.view()
    window.click(*TRAIN)
    window.wait_for("ball is not None and Job.current is not None and Job.current.live")
    wait_until(lambda: changed(empty, window.glance()).mean() > 0.9, "the scene shows")
    first = window.glance()
    wait_until(lambda: changed(first, window.glance()).mean() > 0.2, "the scene changes")
    window.click(*CANCEL)
    window.wait_for("Job.current is None")
    assert window.ask("link.error, len(ball.children)") == ["", 20]
    assert (tmp_path / "ball.navinerf").exists()
    assert changed(empty, window.view()).mean() > 0.9

    window.ask(
        "s = ball.navinerf",
        "s.use_crop = True",
        "s.crop_low = 0.05, -0.05, 0.01",
        "s.crop_high = 0.19, 0.09, 0.12",
        "None",
    )
    assert 0.02 < changed(empty, window.view()).mean() < 0.6

    x, y = window.ask(
        "from bpy_extras.view3d_utils import location_3d_to_region_2d as project",
        "x, y = project(region, space.region_3d, (0.19, 0.02, 0.065))",
        f"round(region.x + x), round({HEIGHT} - region.y - y)",
    )
    for words in (("mousemove", x - 2, y), ("mousemove", x, y), ("mousedown", 1)):
        window.xdotool(*words)
    sides = []
    for right in (2, 40):
        window.xdotool("mousemove", x + right, y)
        sides.append(window.ask("ball.navinerf.crop_high.x"))
    window.xdotool("key", "Escape")
    window.xdotool("mouseup", 1)
    assert sides[0] == pytest.approx(0.19, abs=0.002) and sides[1] > 0.195
    assert window.ask("ball.navinerf.crop_high.x") == pytest.approx(0.19)


def test_disabling_the_add_on_during_a_job_keeps_the_work_and_the_window(window, tmp_path):
    out = tmp_path / "again.navinerf"
    window.ask(
        f"bpy.context.scene.navinerf.result = {str(out)!r}",
        "bpy.ops.navinerf.train_scene('INVOKE_DEFAULT')",
    )
    window.wait_for("Job.current is not None and Job.current.live")
    package = "module='bl_ext.user_default.navinerf'"
    window.ask(f"bpy.ops.preferences.addon_disable({package})")
    wait_until(out.exists, "the scene is saved")
    window.ask(f"bpy.ops.preferences.addon_enable({package})")
    window.wait_for("Job.current is None and link.client is not None")
