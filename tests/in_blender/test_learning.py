"""Families from the user's own objects, and fitting to a picture."""

import json
import os
import time
from pathlib import Path

import bpy
import numpy as np
import pytest
from blender import module, pixels, slider, still


@pytest.fixture
def settings(scene, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    scene.navinerf_learning.side_px = 32
    return scene.navinerf_learning


def cube(location=(0, 0, 0), size=1):
    bpy.ops.mesh.primitive_cube_add(size=size, location=location)
    return bpy.context.object


@pytest.fixture
def box(settings):
    """A keyed shape key widens it, a node input lifts it, and its colour is a node."""
    obj = settings.root = cube((5, 5, 0))
    obj.shape_key_add()
    key = obj.shape_key_add(name='Wide "é"')
    for point in key.data:
        point.co.x *= 2
    key.value = 0.25
    key.keyframe_insert("value")

    tree = bpy.data.node_groups.new("Lift", "GeometryNodeTree")
    for way in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")
    lift = tree.interface.new_socket("Lift", in_out="INPUT", socket_type="NodeSocketFloat")
    lift.min_value, lift.max_value = 0, 1
    kinds = ("NodeGroupInput", "ShaderNodeCombineXYZ", "GeometryNodeTransform", "NodeGroupOutput")
    start, offset, move, end = map(tree.nodes.new, kinds)
    tree.links.new(start.outputs[0], move.inputs[0])
    tree.links.new(start.outputs[1], offset.inputs["Z"])
    tree.links.new(offset.outputs[0], move.inputs["Translation"])
    tree.links.new(move.outputs[0], end.inputs[0])
    obj.modifiers.new("Lift", "NODES").node_group = tree

    material = bpy.data.materials.new("Paint")
    material.use_nodes = True
    nodes = material.node_tree.nodes
    (colour := nodes.new("ShaderNodeRGB")).label = "Tint"
    colour.outputs[0].default_value = (0.8, 0.05, 0.05, 1)
    material.node_tree.links.new(colour.outputs[0], nodes["Principled BSDF"].inputs["Base Color"])
    obj.data.materials.append(material)
    assert bpy.ops.navinerf.list_traits() == {"FINISHED"}
    return obj


def rendered(settings, views=3):
    """Each member's folder."""
    family, request = module("learning").plan(settings)
    for _ in module("families.process").rendering(type(family)(**vars(family) | {"views": views})):
        time.sleep(0.02)
    return sorted(module("paths").chosen(request.source).iterdir())


def aim(folder):
    """The point that a member's cameras look at."""
    frames = json.loads((folder / "transforms.json").read_text())["frames"]
    poses = np.array([frame["transform_matrix"] for frame in frames])
    across = np.eye(3) - poses[:, :3, 2, None] * poses[:, None, :3, 2]
    return np.linalg.solve(across.sum(0), np.einsum("nij,nj->i", across, poses[:, :3, 3]))


@pytest.mark.skipif(bpy.app.version[:2] != (4, 5), reason="slow, and the next test covers the rest")
def test_a_randomised_object_becomes_a_model_with_sliders_and_is_left_as_it_was(
    box, settings, tmp_path
):
    assert [entry.name for entry in settings.ranges if entry.use] == ["Lift", "Paint: Tint"]
    settings.ranges['Wide "é"'].use = True
    settings.count, settings.minutes, saved = 3, 0.03, (tmp_path / "a.blend").read_bytes()
    assert bpy.ops.navinerf.train_generator() == {"FINISHED"}

    made = bpy.context.object.navinerf
    assert made.model == "//Cube.navinerf" and len(made.sliders) >= 1
    family, _ = module("learning").plan(settings)
    shares = [module("families.members").draws(family, index) for index in range(3)]
    lift, _, wide = np.array([list(each.values()) for each in shares]).T
    margin = 0.04 * max(1 + wide.max(), 1 + np.ptp(lift))
    assert made.high[:] == pytest.approx(
        np.array([0.5 + wide.max() / 2, 0.5, 0.5 + lift.max()]) + margin, abs=0.02
    )
    views = sorted((tmp_path / "Cube_files" / "views").glob("*/0.png"))
    reds = [
        picture[picture[..., 3] > 0.9, 0].mean() / picture[picture[..., 3] > 0.9, 1].mean()
        for picture in map(pixels, views)
    ]
    assert np.ptp(reds) > 0.1
    assert {"samples.png", "curves.png", "sliders.png"} <= {
        p.name for p in (tmp_path / "Cube_files").iterdir()
    }

    assert (
        box.data.shape_keys.key_blocks[1].value == 0.25
        and box.data.shape_keys.animation_data.action
    )
    assert len(bpy.data.scenes) == 1 and not bpy.data.cameras and not bpy.data.lights
    assert (
        bpy.data.filepath == str(tmp_path / "a.blend")
        and (tmp_path / "a.blend").read_bytes() == saved
    )


def test_a_randomised_object_is_rendered_for_the_server_to_read(box, settings):
    """test_in_blender.py reads these views, as Blender's Python cannot."""
    settings.ranges['Wide "é"'].use, settings.count = True, 2
    settings.result = os.environ.get("BOX_MODEL", "")
    lift, wide = settings.ranges["Lift"], settings.ranges['Wide "é"']
    (lift.low, lift.high), (wide.low, wide.high) = (0.8, 0.801), (0.6, 0.601)
    assert len(rendered(settings, 6)) == 2


def test_a_collection_is_lined_up_and_only_what_changed_is_rendered_again(
    settings, scene, tmp_path
):
    settings.kind, settings.collection = "COLLECTION", bpy.data.collections.new("Boxes")
    scene.collection.children.link(settings.collection)
    bpy.context.view_layer.active_layer_collection = (
        bpy.context.view_layer.layer_collection.children[0]
    )
    small, _ = cube((10, 0, 0)), cube((0, 20, 3), 2)
    cube((0, 0, 0), 50).hide_render = True
    folders = rendered(settings)
    assert [aim(folder) for folder in folders] == [pytest.approx((0, 0, 0), abs=1e-3)] * 2

    def times():
        return [(folder / "0.png").stat().st_mtime_ns for folder in folders]

    before, checkpoint = times(), tmp_path / "Boxes.navinerf.checkpoint"
    checkpoint.touch()
    assert rendered(settings) == folders and times() == before and checkpoint.exists()
    small.scale.z = 3
    rendered(settings)
    assert times()[0] != before[0] and times()[1] == before[1] and not checkpoint.exists()

    for vertex in small.data.vertices:  # its origin is now far from it
        vertex.co.x += 30
    assert [aim(f) for f in rendered(settings)] == [
        pytest.approx((0, 0, z), abs=1e-3) for z in (1.5, 1)
    ]


def test_a_stopped_scene_of_the_same_name_is_left_alone(box, settings, tmp_path):
    for name in ("Cube.navinerf", "Cube.navinerf.checkpoint"):
        (tmp_path / name).touch()
    family, request = module("learning").plan(settings)
    assert request.path == str(tmp_path / "Cube 2.navinerf") and not family.checkpoint


def test_what_cannot_be_learned_is_named(box, settings):
    box.modifiers.clear()
    with pytest.raises(RuntimeError, match="Cube has no Lift now"):
        bpy.ops.navinerf.train_generator()
    bpy.ops.navinerf.list_traits()
    box.hide_render = True
    with pytest.raises(RuntimeError, match="Cube has no surface that renders"):
        bpy.ops.navinerf.train_generator()
    for kind, cause in (("COLLECTION", "at least two objects"), ("FILES", "a zip of photos")):
        settings.kind = kind
        with pytest.raises(RuntimeError, match=cause):
            bpy.ops.navinerf.train_generator()


def test_a_fitted_subject_takes_sliders_and_outlasts_its_picture(head, camera, scene, tmp_path):
    head.navinerf.seed, head.rotation_euler.z = 5, 0.6
    wanted = still()
    (photo := tmp_path / "photo.png").write_bytes(
        next((tmp_path / "renders").iterdir()).read_bytes()
    )
    head.navinerf.seed, head.rotation_euler.z = 0, 0
    bpy.context.view_layer.objects.active = head
    assert bpy.ops.navinerf.fit(filepath=str(photo), minutes=1) == {"FINISHED"}
    scene.camera = bpy.data.objects["photo.png"]
    fitted = still()
    assert np.abs(fitted - wanted)[wanted[..., 3] == 1].mean() < 0.02

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    photo.unlink()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    np.testing.assert_array_equal(still(), fitted)
    behind = bpy.data.cameras["photo.png"].background_images[0].image
    np.testing.assert_allclose(behind.pixels[:], wanted.ravel(), atol=0.003)
    head = bpy.data.objects["heads"]
    slider(head, "jaw_open").value = 1
    edited = np.abs(still() - fitted).mean()
    head.navinerf.use_latent = False
    assert 0 < edited < np.abs(still() - fitted).mean() / 3


def test_a_phones_photo_stands_upright_behind_its_camera(head):
    photo = Path(__file__).parents[1] / "files" / "turned.heic"
    assert bpy.ops.navinerf.fit(filepath=str(photo), minutes=0.01) == {"FINISHED"}
    behind = bpy.data.cameras["turned.heic"].background_images[0].image
    rgba = np.reshape(behind.pixels[:], (64, 48, 4))
    assert rgba[-4, 4, 0] > 0.7 > rgba[4, 4, 0]  # its top left quarter is red
