"""Turns a field into a Blender mesh, or into a file."""

from typing import Any

import bpy
import numpy as np

from . import fields
from .tasks import Step, Task
from .wire.framing import Arrays
from .wire.messages import ExtractMesh, Subject

_COLOURS = "Color"
_MARK = "navinerf_material"


def mesh_request(obj: Any, subject: Subject, path: str | None = None) -> ExtractMesh:
    settings, crop = obj.navinerf, fields.crop_of(obj)
    return ExtractMesh(
        subject, settings.resolution, settings.threshold, crop, settings.min_island, path
    )


def export_mesh(request: ExtractMesh) -> Task:
    yield Step(request)
    return f"Wrote {request.path}"


def make_mesh(request: ExtractMesh, session_uid: int) -> Task:
    """The mesh lies where the field is drawn, and the field is hidden so that it can be seen."""
    arrays = (yield Step(request)).arrays
    context: Any = bpy.context
    source = fields.find_again(session_uid)
    name = f"{source.name} Mesh"
    obj: Any = bpy.data.objects.new(name, _mesh(name, arrays))
    world_from_model = source.matrix_world.copy()
    obj.matrix_basis = world_from_model
    # An object's own transform cannot hold the shear that a scaled parent gives; its vertices can.
    obj.data.transform(obj.matrix_basis.inverted_safe() @ world_from_model)
    context.collection.objects.link(obj)
    context.view_layer.update()
    if source.name in context.view_layer.objects:
        source.hide_set(True)
    fields.select_only([obj], obj)
    return f"Made {obj.name}, with {len(arrays['faces']):,} triangles, and hid {source.name}"


def _mesh(name: str, arrays: Arrays) -> Any:
    vertices, faces, colours = arrays["vertices"], arrays["faces"], arrays["colours"]
    mesh: Any = bpy.data.meshes.new(name)
    mesh.vertices.add(len(vertices))
    mesh.vertices.foreach_set("co", vertices.ravel())
    mesh.loops.add(faces.size)
    mesh.loops.foreach_set("vertex_index", faces.ravel())
    mesh.polygons.add(len(faces))
    mesh.polygons.foreach_set("loop_start", np.arange(0, faces.size, 3, dtype=np.int32))
    mesh.update()
    mesh.shade_smooth()
    attribute = mesh.color_attributes.new(_COLOURS, "FLOAT_COLOR", "POINT")
    attribute.data.foreach_set("color_srgb", np.insert(colours, 3, 1, axis=1).ravel())
    mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = _COLOURS
    mesh.materials.append(_material())
    return mesh


def _material() -> Any:
    for existing in bpy.data.materials:
        if existing.get(_MARK):
            return existing
    material: Any = bpy.data.materials.new("NaviNeRF")
    material[_MARK] = True
    if not material.node_tree:  # from 5.0, a new material has one
        material.use_nodes = True
    nodes = material.node_tree.nodes
    shader = next(node for node in nodes if node.type == "BSDF_PRINCIPLED")
    colours = nodes.new("ShaderNodeVertexColor")
    colours.layer_name = _COLOURS
    colours.location = (shader.location.x - 220, shader.location.y)
    material.node_tree.links.new(colours.outputs["Color"], shader.inputs["Base Color"])
    shader.inputs["Roughness"].default_value = 0.7
    shader.inputs["Specular IOR Level"].default_value = 0.2  # the colours hold their own highlights
    return material
