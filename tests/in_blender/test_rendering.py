from pathlib import Path

import bpy
import numpy as np
import pytest
from blender import pixels, still


def written(scene):
    return sorted(Path(scene.navinerf.folder).iterdir())


@pytest.mark.parametrize("size", [(64, 36), (36, 64)])
def test_an_orbit_rig_frames_the_object_from_every_side(scene, head, size):
    scene.render.resolution_x, scene.render.resolution_y = size
    head.location, head.rotation_euler.z, head.scale = (5, -3, 2), 1, (20, 20, 20)
    bpy.ops.navinerf.add_orbit_rig(count=4)
    bpy.ops.navinerf.render()
    alphas = [pixels(file)[..., 3] for file in written(scene)]
    assert len({alpha.tobytes() for alpha in alphas}) == 4
    for alpha in alphas:
        assert alpha.mean() > 0.1
        assert alpha.sum() == pytest.approx(alpha[1:-1, 1:-1].sum(), abs=1)


def test_renders_go_behind_each_camera_beside_the_users_own_picture(scene, head, camera):
    own = camera.data.background_images.new()
    own.image = bpy.data.images.new("Reference", 4, 4)
    scene.frame_start, scene.frame_end = 4, 5
    bpy.ops.navinerf.render(animation=True)
    user = camera.data.background_images[1].image_user
    assert camera.data.background_images[1].image.source == "SEQUENCE"
    assert (user.frame_start, user.frame_offset, user.frame_duration) == (4, 3, 2)
    head.navinerf.seed = 2
    picture = still()
    reference, render = (slot.image for slot in camera.data.background_images)
    assert reference.name == "Reference"
    np.testing.assert_array_equal(render.pixels[:], picture.ravel())
    assert len(bpy.data.images) == 2


def test_markers_switch_the_camera(scene, head):
    bpy.ops.navinerf.add_orbit_rig(count=2)
    scene.navinerf.cameras, scene.frame_end = "ACTIVE", 2
    for frame, name in ((1, "Orbit 01"), (2, "Orbit 00")):
        scene.timeline_markers.new(name, frame=frame).camera = bpy.data.objects[name]
    bpy.ops.navinerf.render(animation=True)
    assert [file.name for file in written(scene)] == ["Orbit 00_0002.png", "Orbit 01_0001.png"]


def test_camera_names_stay_inside_the_folder_and_apart(scene, head):
    bpy.ops.navinerf.add_orbit_rig(count=3)
    for index, name in enumerate(("../up", "a/b", "A:B")):
        bpy.data.objects[f"Orbit 0{index}"].name = name
    bpy.ops.navinerf.render()
    assert len({file.name.casefold() for file in written(scene)}) == 3


def test_with_no_folder_given_renders_go_beside_the_file(scene, head, camera, tmp_path):
    scene.navinerf.folder = ""
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.navinerf.render()
    assert (tmp_path / "shot_renders" / "Orbit 00_0001.png").is_file()
    assert camera.data.background_images[0].image.filepath.startswith("//")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda scene: setattr(scene.camera.data, "type", "PANO"), "perspective or orthographic"),
        (lambda scene: setattr(scene, "camera", None), "no camera"),
        (lambda scene: setattr(scene.navinerf, "folder", "//out"), "Save it first"),
        (lambda scene: setattr(scene.navinerf, "folder", __file__), "test_rendering.py"),
        (lambda scene: bpy.data.objects.remove(scene.objects["heads"]), "Add a model"),
        (lambda scene: setattr(scene.objects["heads"].navinerf, "model", "/x"), "no model file"),
    ],
)
def test_what_stops_a_render_is_named(scene, head, camera, spoil, cause):
    spoil(scene)
    with pytest.raises(RuntimeError, match=cause):
        still()
