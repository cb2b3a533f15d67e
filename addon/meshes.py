"""Turns a field into a Blender mesh, or into a file."""

from typing import Any

import bpy
import numpy as np

from . import fields, materials
from .tasks import Step, Task
from .wire.framing import Arrays
from .wire.messages import ExtractMesh, Subject


def mesh_request(obj: Any, subject: Subject, path: str | None = None) -> ExtractMesh:
    settings, crop = obj.navinerf, fields.crop_of(obj)
    shape = (settings.resolution, settings.threshold, crop, settings.min_island)
    faces = settings.faces if settings.use_faces or settings.use_texture else None
    texture_px = int(settings.texture_px) if settings.use_texture else None
    return ExtractMesh(subject, *shape, path, faces, texture_px)


def export_mesh(request: ExtractMesh) -> Task:
    yield Step(request)
    return f"Wrote {request.path}"


def make_mesh(request: ExtractMesh, session_uid: int) -> Task:
    """The mesh lies where the field is drawn, and the field is hidden so that it can be seen."""
    arrays = (yield Step(request)).arrays
    source = fields.find_again(session_uid)
    obj = add_object(source, arrays)
    if "texture" in arrays:
        obj.data.materials.append(materials.of_texture(obj.name, arrays["texture"]))
    else:
        _add_colours(obj.data, arrays["colours"])
    world_from_model = source.matrix_world.copy()
    obj.matrix_basis = world_from_model
    # An object's own transform cannot hold the shear that a scaled parent gives; its vertices can.
    obj.data.transform(obj.matrix_basis.inverted_safe() @ world_from_model)
    take_over(obj, source)
    return f"Made {obj.name}, with {len(arrays['faces']):,} triangles, and hid {source.name}"


def add_object(source: Any, arrays: Arrays) -> Any:
    context: Any = bpy.context
    name = f"{source.name} Mesh"
    obj: Any = bpy.data.objects.new(name, _mesh(name, arrays))
    obj.navinerf.made_from = source
    context.collection.objects.link(obj)
    return obj


def take_over(obj: Any, source: Any) -> None:
    context: Any = bpy.context
    context.view_layer.update()
    if source.name in context.view_layer.objects:
        source.hide_set(True)
    fields.select_only([obj], obj)


def _mesh(name: str, arrays: Arrays) -> Any:
    vertices, faces = arrays["vertices"], arrays["faces"]
    mesh: Any = bpy.data.meshes.new(name)
    mesh.vertices.add(len(vertices))
    mesh.vertices.foreach_set("co", vertices.ravel())
    mesh.loops.add(faces.size)
    mesh.loops.foreach_set("vertex_index", faces.ravel())
    mesh.polygons.add(len(faces))
    mesh.polygons.foreach_set("loop_start", np.arange(0, faces.size, 3, dtype=np.int32))
    mesh.update()
    mesh.shade_smooth()
    if "uvs" in arrays:
        mesh.uv_layers.new().uv.foreach_set("vector", arrays["uvs"].ravel())
    return mesh


def _add_colours(mesh: Any, colours: Any) -> None:
    layers = mesh.color_attributes
    attribute = layers.new(materials.COLOURS, "FLOAT_COLOR", "POINT")
    attribute.data.foreach_set("color_srgb", np.insert(colours, 3, 1, axis=1).ravel())
    layers.active_color_name = layers.default_color_name = materials.COLOURS
    mesh.materials.append(materials.of_vertex_colours())
