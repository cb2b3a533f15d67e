"""Fields among ordinary objects, in Cycles and EEVEE."""

import math
import shutil
from pathlib import Path

import bpy
import numpy as np
import pytest
from blender import activate, module, pixels, slider, still

# With no GPU, EEVEE's shaders take half a minute to compile. So one release has to do.
ENGINES = ["CYCLES", "BLENDER_EEVEE"] if bpy.app.version >= (5, 0) else ["CYCLES"]


@pytest.fixture(autouse=True)
def saved(scene, camera, tmp_path):
    scene.render.engine, scene.render.film_transparent = "CYCLES", True
    scene.cycles.samples, scene.cycles.use_denoising = 32, False
    scene.cycles.pixel_filter_type, scene.cycles.use_adaptive_sampling = "BOX", False
    scene.view_settings.view_transform, scene.render.dither_intensity = "Standard", 0
    scene.frame_end, scene.render.filepath = 3, "//frame"
    (tmp_path / "shot é").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot é" / "a.blend"))


def shot():
    assert bpy.ops.navinerf.render_shot(write_still=True) == {"FINISHED"}
    return pixels(bpy.path.abspath("//frame.png"))


def difference(a, b):
    """Of premultiplied pictures, for each pixel."""
    a, b = (np.dstack([p[..., :3] * p[..., 3:], p[..., 3]]) for p in (a, b))
    return np.abs(a - b).max(-1)


def staleness():
    return module("bakes").staleness(bpy.context.scene, bpy.context.evaluated_depsgraph_get())


def sequences():
    return sum(image.source == "SEQUENCE" for image in bpy.data.images)


def green_plane(**placement):
    bpy.ops.mesh.primitive_plane_add(**placement)
    material, tree = module("nodes").new_material("Green")
    tree.add("ShaderNodeOutputMaterial", {0: tree.add("ShaderNodeEmission", {0: (0, 1, 0, 1)})})
    bpy.context.object.data.materials.append(material)
    return bpy.context.object


@pytest.mark.parametrize("view", ["Standard", "AgX"])
def test_a_field_keeps_its_place_and_colours(scene, head, camera, view):
    scene.view_settings.view_transform = view
    head.scale, camera.data.shift_x = (-1.2, 1, 1), 0.1
    expected = still()
    errors = np.abs(shot() - expected)
    assert errors[..., 3].max() < 0.05
    inside = errors[expected[..., 3] == 1]
    assert inside.mean() < 0.005 and inside.max() < 0.05
    scene.render.film_transparent = False
    assert (shot() - expected)[..., :3].max() < 0.05  # over black, no edge is bright


@pytest.mark.parametrize("engine", ENGINES)
def test_fields_and_objects_hide_each_other_with_soft_edges(scene, head, engine):
    scene.render.engine, scene.eevee.taa_render_samples = engine, 8
    scene.render.filter_size = 1
    other = head.copy()
    other.location, other.navinerf.seed = (0.09, -0.04, 0), 5
    scene.collection.objects.link(other)
    alone, plane, shares = still(), green_plane(rotation=(math.pi / 2, 0, 0)), []
    solid = alone[..., 3] == 1
    for plane.location.y in (0.3, -0.1, -0.4):  # behind the heads, through them, and before them
        picture = shot()
        shares.append((np.abs(picture - alone).max(-1) < 0.1)[solid].mean())
    assert shares[0] > 0.9 and 0.15 < shares[1] < 0.85 and shares[2] == 0

    plane.location, plane.rotation_euler.y = (1, -0.3, 0), 0.2
    red = (shot()[..., 0] / np.maximum(alone[..., 0], 0.01))[solid]
    assert (red == 0).sum() > 100 and ((red > 0.3) & (red < 0.8)).sum() > 10


@pytest.mark.parametrize("engine", ENGINES)
def test_a_field_casts_a_shadow_unless_told_not_to(scene, head, engine):
    scene.render.engine, scene.eevee.taa_render_samples = engine, 4
    bpy.ops.mesh.primitive_plane_add(location=(0, 0.2, 0), rotation=(math.pi / 2, 0, 0))
    bpy.ops.object.light_add(type="SUN", rotation=(math.pi / 2, 0, -0.7))
    shaded = shot()
    head.navinerf.use_shadow = False
    darker = (shot() - shaded)[..., 0] > 0.3
    assert darker[:, 24:].sum() > 100 and not darker[:, :20].any()


def test_animation_is_honoured_and_the_bake_renders_without_the_fields(
    scene, head, camera, tmp_path
):
    settings, second = head.navinerf, camera.copy()
    second.location.x += 0.05
    scene.collection.objects.link(second)
    for frame, bound in (1, camera), (3, second):
        scene.timeline_markers.new("", frame=frame).camera = bound
    slider(head, "beard").driver_add("value").driver.expression = "frame / 3"
    for frame in (1, 3):
        settings.blend, head.rotation_euler.z, camera.data.lens = (
            frame // 3,
            frame / 5,
            70 + 5 * frame,
        )
        head.keyframe_insert("rotation_euler", frame=frame)
        settings.keyframe_insert("blend", frame=frame)
        camera.data.keyframe_insert("lens", frame=frame)
    expected = []
    for frame in (1, 2, 3):
        scene.frame_set(frame)
        expected.append(still())
    head.hide_viewport = True
    assert bpy.ops.navinerf.bake() == {"FINISHED"}
    assert head.hide_viewport
    settings.model = ""
    bpy.ops.wm.save_mainfile()
    shutil.move(tmp_path / "shot é", tmp_path / "farm")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "farm" / "a.blend"))
    bpy.ops.render.render(animation=True)
    for frame, picture in enumerate(expected, 1):
        assert difference(pixels(tmp_path / "farm" / f"frame{frame:04d}.png"), picture).max() < 0.1
    assert difference(*expected[:2]).max() > 0.5


def test_only_what_is_stale_is_baked_again_and_a_plain_render_notices(scene, head, camera):
    bpy.ops.navinerf.bake()
    files = sorted(Path(bpy.path.abspath("//a_bake")).rglob("card_*.exr"))
    times = [file.stat().st_mtime_ns for file in files]
    assert len(files) == 3 and not staleness()
    for frame, slider(head, "smile").value in (2, 0), (3, 1):
        slider(head, "smile").keyframe_insert("value", frame=frame)
    bpy.ops.render.render(animation=True)
    assert "changed at frame 3" in module("link").link.error
    bpy.ops.navinerf.bake()
    assert [f.stat().st_mtime_ns == t for f, t in zip(files, times, strict=True)] == [1, 1, 0]
    scene.render.use_motion_blur = True
    bpy.ops.render.render(animation=True)
    assert not module("link").link.error

    for owner, name, value, cause in (
        (camera.data, "lens", 50, "has changed"),
        (scene.render, "resolution_percentage", 50, "has changed"),
        (head, "hide_render", True, "has changed"),
        (scene.view_settings, "view_transform", "AgX", "view transform"),
        (scene, "frame_current", 9, "not baked at frame 9"),
    ):
        before = getattr(owner, name)
        setattr(owner, name, value)
        assert cause in staleness()
        setattr(owner, name, before)
    assert not staleness()
    bpy.data.objects.remove(head)
    assert "lost its field" in staleness()


def test_the_passes_reach_the_compositor_beside_the_artists_nodes(scene, head, camera):
    tree = module("nodes").compositor(scene)
    (link,) = [link for link in tree.links if link.to_node.type in ("COMPOSITE", "GROUP_OUTPUT")]
    source, sink, invert = link.from_socket, link.to_socket, tree.nodes.new("CompositorNodeInvert")
    tree.links.new(source, invert.inputs["Color"])
    tree.links.new(invert.outputs[0], sink)
    own, plain = set(tree.nodes), still()
    assert np.abs(shot() - plain)[24, 24, :3].max() > 0.1
    bpy.ops.wm.save_as_mainfile(filepath=bpy.path.abspath("//b.blend"))
    shot()
    (group,) = set(tree.nodes) - own
    assert sink.links[0].from_node == invert and sequences() == 7

    scene.render.image_settings.file_format, found = "OPEN_EXR", {}
    for output in group.outputs:
        tree.links.new(output, sink)
        bpy.ops.render.render(write_still=True)
        found[output.name] = pixels(bpy.path.abspath("//frame.exr"))[24, 24, :3]
    np.testing.assert_allclose(found["Colour"], plain[24, 24, :3] ** 2.2, atol=0.015)
    assert found["Alpha"][0] == found["Visible"][0] == 1
    assert 0.08 < camera.matrix_world.translation.length - found["Depth"][0] < 0.14
    assert np.linalg.norm(found["Normal"]) == pytest.approx(1, abs=0.01)
    assert found["Normal"][1] < -0.5

    tree.links.new(invert.outputs[0], sink)
    bpy.ops.navinerf.remove_bake()
    assert set(tree.nodes) == own and not head.children and not sequences()


def test_shape_keys_take_the_fields_place_and_are_recorded_for_a_farm(scene, head):
    settings = head.navinerf
    settings.resolution, settings.faces, settings.texture_px = 48, 1000, "256"
    for each in settings.sliders:
        each.use_shape_keys = each.key == "jaw_open"
    slider(head, "jaw_open").driver_add("value").driver.expression = "frame / 3"
    activate(head)
    bpy.ops.navinerf.make_shape_keys()
    mesh = bpy.context.object
    bpy.ops.navinerf.bake()
    assert not pixels(bpy.path.abspath("//a_bake/Scene/heads/colour_0001.exr")).any()
    assert not staleness()
    head.animation_data.drivers[0].driver.expression = "frame / 4"
    assert "shape keys have changed" in staleness()
    module("properties").detach()
    try:
        scene.frame_set(2)
        assert mesh.data.shape_keys.key_blocks["Jaw Open +"].value == pytest.approx(2 / 3)
    finally:
        module("properties").attach()
