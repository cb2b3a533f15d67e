import json
import os
import shutil
from pathlib import Path

import bpy
import numpy as np
import pytest
from blender import activate, module, pixels, still, world_vertices
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

PHOTOS = Path(os.environ["BALL_PHOTOS"])
BALL, RADIUS = np.array([0.12, 0.02, 0.05]), 0.05


@pytest.fixture
def ball():
    assert bpy.ops.navinerf.add_model(filepath=os.environ["BALL_SCENE"]) == {"FINISHED"}
    return bpy.context.object


def crop_to_the_ball(obj):
    obj.navinerf.use_crop = True
    obj.navinerf.crop_low, obj.navinerf.crop_high = BALL - (0.07, 0.07, 0.04), BALL + 0.07


def test_each_photo_has_a_camera_that_sees_what_is_behind_it(ball, scene):
    assert len(ball.children) == 17
    ball.location, ball.rotation_euler.z = (1, 2, 3), 1
    scene.camera = bpy.data.objects["03.png"]
    scene.render.resolution_x, scene.render.resolution_y = 128, 96
    behind = scene.camera.data.background_images[0].image
    photo = pixels(bpy.path.abspath(behind.filepath))
    assert np.array_equal(photo, pixels(PHOTOS / "images" / "03.png"))
    assert np.abs(still() - photo).mean() < 0.025
    assert scene.camera.data.background_images[0].image == behind


@pytest.mark.parametrize("frame", [(200, 100), (100, 200)])
def test_an_off_centre_lens_is_matched_in_any_frame(scene, frame):
    scene.render.resolution_x, scene.render.resolution_y = frame
    camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    view = module("wire.messages").View(np.eye(4), 90, 90, 50, 70, 80, 120)
    module("photo_cameras").fit_lens(camera.data, view, 1, whole=True)
    x, y, _ = world_to_camera_view(scene, camera, Vector((0.2, -0.1, -1)))
    zoom = min(frame[0] / 80, frame[1] / 120)
    in_photo = np.array([x - 0.5, 0.5 - y]) * frame / zoom + (40, 60)
    assert in_photo == pytest.approx((50 + 18, 70 + 9), abs=0.01)


def test_the_crop_acts_on_the_render_and_on_the_mesh(ball, scene):
    bpy.ops.navinerf.add_orbit_rig(count=5)
    scene.camera = bpy.data.objects["Orbit 02"]
    assert still()[..., 3].mean() > 0.99
    crop_to_the_ball(ball)
    assert 0.02 < still()[..., 3].mean() < 0.15
    activate(ball)
    ball.navinerf.resolution = 32
    bpy.ops.navinerf.make_mesh()
    vertices = world_vertices(bpy.context.object)
    assert np.ptp(vertices[:, :2], axis=0) == pytest.approx(2 * RADIUS, abs=0.012)


def test_metres_stay_metres_in_a_scene_of_centimetres(scene):
    scene.unit_settings.scale_length = 0.01
    bpy.ops.navinerf.add_model(filepath=os.environ["BALL_SCENE"])
    taken_from = json.loads((PHOTOS / "transforms.json").read_text())["frames"][3][
        "transform_matrix"
    ]
    position = bpy.data.objects["03.png"].matrix_world.translation
    assert position[:] == pytest.approx(100 * np.array(taken_from)[:3, 3], abs=0.5)


def test_a_scene_survives_saving(ball, scene, tmp_path):
    crop_to_the_ball(ball)
    before = still()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert np.array_equal(still(), before)


def test_train_makes_an_object_and_replaces_no_model(scene, tmp_path):
    with pytest.raises(RuntimeError, match="Choose a folder"):
        bpy.ops.navinerf.train_scene()
    shutil.copytree(PHOTOS, tmp_path / "shoot")
    (tmp_path / "shoot" / "images" / "05.png").unlink()
    (tmp_path / "shoot.navinerf").write_text("an earlier model")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    scene.navinerf.source, scene.navinerf.minutes = "//shoot/", 0.01
    assert bpy.ops.navinerf.train_scene() == {"FINISHED"}
    obj = bpy.context.object
    assert (obj.name, len(obj.children)) == ("shoot 2", 19)
    assert module("fields").capture_of(obj).remarks == ["Dropped 05.png: the file is missing"]
    assert (tmp_path / "shoot.navinerf").read_text() == "an earlier model"
    assert still()[..., 3].mean() > 0.5
