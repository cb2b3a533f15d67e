"""What a frame of the scene shows: which fields, through which camera, at what size."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import bpy

from . import fields
from .lens import view_from_matrices
from .tasks import UserError
from .wire.messages import View


def fields_in(scene: Any) -> list[Any]:
    return list(filter(fields.is_field, scene.objects))


def check_has_fields(scene: Any) -> None:
    if not fields_in(scene):
        raise UserError("The scene has no NaviNeRF object. Add a model first.")


def active_camera(scene: Any) -> Any:
    if not scene.camera:
        raise UserError("The scene has no camera. Add one, or an orbit rig.")
    return scene.camera


def frame_range(scene: Any) -> range:
    return range(scene.frame_start, scene.frame_end + 1, scene.frame_step)


def size(scene: Any) -> tuple[int, int]:
    render = scene.render
    share = render.resolution_percentage
    return max(1, render.resolution_x * share // 100), max(1, render.resolution_y * share // 100)


def camera_view(camera: Any, scene: Any, depsgraph: Any, model_from_world: Any) -> View:
    """What Cycles would see through `camera`, at the scene's resolution."""
    camera, render = camera.evaluated_get(depsgraph), scene.render
    if camera.data.type not in ("PERSP", "ORTHO"):
        raise UserError(f"{camera.name} must be a perspective or orthographic camera.")
    x, y = size(scene)
    projection = camera.calc_matrix_camera(
        depsgraph, x=x, y=y, scale_x=render.pixel_aspect_x, scale_y=render.pixel_aspect_y
    )
    view = view_from_matrices(
        model_from_world @ camera.matrix_world.normalized(), projection, (x, y)
    )
    return replace(view, near=camera.data.clip_start, far=camera.data.clip_end)


def rendered_objects(view_layer: Any, depsgraph: Any) -> list[Any]:
    found = dict.fromkeys(_in_renders(view_layer.layer_collection))
    return [obj for obj in found if not obj.evaluated_get(depsgraph).hide_render]


@contextmanager
def at_frame(scene: Any, frame: int | None) -> Iterator[Any]:
    """Yields the depsgraph. With no frame, changes that are not keyed yet are kept.

    Blender does not animate what is disabled in viewports, though it renders. So such fields and
    cameras are enabled for the length of the block.
    """

    def matters(obj: Any) -> bool:
        return fields.is_field(obj) or obj.type == "CAMERA" or bool(obj.navinerf.made_from)

    hidden = [obj for obj in scene.objects if obj.hide_viewport and matters(obj)]
    for collection in scene.collection.children_recursive:
        if collection.hide_viewport and any(map(matters, collection.all_objects)):
            hidden.append(collection)
    try:
        for each in hidden:
            each.hide_viewport = False
        if frame is not None:
            scene.frame_set(frame)
        yield bpy.context.evaluated_depsgraph_get()
    finally:
        for each in hidden:
            each.hide_viewport = True


def _in_renders(layer_collection: Any) -> Iterator[Any]:
    if not layer_collection.collection.hide_render:
        if not layer_collection.exclude:
            yield from layer_collection.collection.objects
        for child in layer_collection.children:
            yield from _in_renders(child)
