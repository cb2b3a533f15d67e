import bmesh
import bpy
import numpy as np
import pytest
from blender import activate, world_vertices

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
