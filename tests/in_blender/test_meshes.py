import bmesh
import bpy
import numpy as np
import pytest
from blender import activate, cycles, slider, still, world_vertices

IMPORTERS = {
    "glb": lambda path: bpy.ops.import_scene.gltf(filepath=path),
    "ply": lambda path: bpy.ops.wm.ply_import(filepath=path),
    "obj": lambda path: bpy.ops.wm.obj_import(filepath=path),
}


def make(head):
    head.hide_set(False)
    activate(head)
    head.navinerf.resolution = 40
    assert bpy.ops.navinerf.make_mesh() == {"FINISHED"}
    return bpy.context.object


def volume(obj):
    """Positive if the normals point outwards."""
    solid = bmesh.new()
    solid.from_mesh(obj.data)
    assert all(edge.is_manifold for edge in solid.edges)
    return solid.calc_volume(signed=True)


def mean_colour(obj):
    """Linear light, weighted by face corner."""
    colours = obj.data.color_attributes[0]
    values = np.array([each.color[:3] for each in colours.data])
    if colours.domain == "POINT":
        values = values[[loop.vertex_index for loop in obj.data.loops]]
    return values.mean(0)


def test_the_mesh_is_sound_and_follows_threshold_and_crop(head):
    whole = make(head)
    assert not whole.data.validate()
    assert head.hide_get()
    head.navinerf.threshold = 1
    assert 0 < volume(make(head)) < volume(whole)
    head.navinerf.use_crop, head.navinerf.crop_low[2], head.location.z = True, 0.02, 1
    assert world_vertices(make(head))[:, 2].min() == pytest.approx(1.02, abs=1e-4)
    assert len(bpy.data.materials) == 1


@pytest.mark.parametrize("kind", IMPORTERS)
def test_an_exported_mesh_imports_where_the_field_is_and_in_its_colours(head, tmp_path, kind):
    path = str(tmp_path / f"tête.{kind}")
    head.navinerf.resolution = 40
    bpy.ops.navinerf.export_mesh(filepath=path)
    made = make(head)
    IMPORTERS[kind](path)
    imported = bpy.context.selected_objects[-1]
    assert imported != made
    places = [np.sort(world_vertices(obj), 0) for obj in (made, imported)]
    np.testing.assert_allclose(*places, atol=1e-5)
    np.testing.assert_allclose(mean_colour(imported), mean_colour(made), atol=0.004)
    assert volume(imported) > 0


def glowing(obj, path):
    """A render of the mesh's own colours, with no light."""
    tree = obj.active_material.node_tree
    shader = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    output = next(node for node in tree.nodes if node.type == "OUTPUT_MATERIAL")
    tree.links.new(shader.inputs["Base Color"].links[0].from_socket, output.inputs["Surface"])
    return cycles(path)


def mean_error(a, b):
    return np.abs(a - b)[np.minimum(a[..., 3], b[..., 3]) > 0.9].mean()


def test_a_textured_mesh_looks_like_the_field_here_and_through_a_file(head, camera, tmp_path):
    settings, expected = head.navinerf, still()
    settings.use_texture, settings.texture_px, settings.faces = True, "256", 1500
    made = make(head)
    assert 1400 < len(made.data.polygons) <= 1500 and not made.data.validate()
    assert mean_error(glowing(made, tmp_path / "a.png"), expected) < 0.02
    bpy.data.objects.remove(made)
    activate(head)
    with pytest.raises(RuntimeError, match=r"only a \.glb"):
        bpy.ops.navinerf.export_mesh(filepath=str(tmp_path / "a.ply"))
    bpy.ops.navinerf.export_mesh(filepath=str(tmp_path / "a.glb"))
    IMPORTERS["glb"](str(tmp_path / "a.glb"))
    assert mean_error(glowing(bpy.context.object, tmp_path / "b.png"), expected) < 0.02


@pytest.fixture
def keyed(head, camera):
    settings, build, skin = head.navinerf, slider(head, "build"), slider(head, "skin_tone")
    settings.resolution, settings.faces, settings.texture_px = 48, 1500, "256"
    for each in settings.sliders:
        each.use_shape_keys = each in (build, skin)
    build.name, build.flipped, build.value, slider(head, "beard").value = 'a "b"', True, 0.5, 1
    activate(head)
    assert bpy.ops.navinerf.make_shape_keys() == {"FINISHED"}
    return bpy.context.object, build, skin


def test_shape_keys_and_their_colours_follow_the_sliders(keyed, tmp_path):
    (made, build, skin), expected = keyed, []
    for build.value, skin.value in (1, -1), (-1, 1):
        expected.append(still())
        picture = glowing(made, tmp_path / "a.png")
        assert mean_error(picture, expected[-1]) < 0.03
        assert np.abs(picture - expected[-1])[..., 3].mean() < 0.01
    assert mean_error(*expected) > 0.15


@pytest.mark.skipif(bpy.app.version < (4, 3), reason="after any glTF export, it crashes on exit")
def test_shape_keys_export_as_morph_targets(keyed, tmp_path):
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "a.glb"), use_selection=True)
    IMPORTERS["glb"](str(tmp_path / "a.glb"))
    imported = bpy.context.object
    names = [key.name for key in imported.data.shape_keys.key_blocks[1:]]
    assert names == ['a "b" -', 'a "b" +', "Skin Tone -", "Skin Tone +"]
    (texture,) = [
        n.image for n in imported.active_material.node_tree.nodes if n.type == "TEX_IMAGE"
    ]
    assert texture.size[:] == (256, 256)
