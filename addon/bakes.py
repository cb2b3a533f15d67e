"""Bakes the scene's fields for Cycles and EEVEE, and notices when a bake has gone stale.

Beside a frame's files lies a stamp of all that they were made from. It is written last.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from . import fields, paths, shape_keys, stage, stand_ins
from .tasks import Step, Task, UserError
from .wire import stamps
from .wire.messages import Bake, Cautioned, FreeMemory, Layer


def bake(frames: Sequence[int]) -> Task:
    """Only what is missing or stale. However it ends, what is done is wired in."""
    context: Any = bpy.context
    scene_name, resting_frame = context.scene.name, context.scene.frame_current
    _check(context.scene, frames)
    root = paths.beside_blend("bake") / paths.file_safe(scene_name)
    stems = paths.file_stems([obj.name for obj in stage.fields_in(context.scene)])
    folders = {obj.session_uid: root / stems[obj.name] for obj in stage.fields_in(context.scene)}
    on_disk: dict[int, int] = {}  # a frame of each field
    count, made, caution = len(frames) * len(folders), 0, ""
    try:
        for done, frame in enumerate(frames):
            if context.scene.name != scene_name:
                raise UserError("The bake stopped, as another scene was opened.")
            with stage.at_frame(context.scene, frame) as depsgraph:
                shown = _shown(context.scene, depsgraph)
                for keys in shape_keys.sets_in(context.scene):
                    shape_keys.record(keys, frame, depsgraph)
                requests = {
                    uid: _request(fields.find_again(uid), shown, depsgraph, folder)
                    for uid, folder in folders.items()
                }
            for index, (uid, request) in enumerate(requests.items(), done * len(folders)):
                if not _is_baked(request):
                    stamp = "\n".join(_stamp(request))
                    _stamp_file(request).unlink(missing_ok=True)
                    reply = (yield Step(request, index, count)).reply
                    _stamp_file(request).write_text(stamp, encoding="utf-8")
                    made += 1
                    if isinstance(reply, Cautioned):
                        caution = caution or f". From frame {frame}: {reply.message}"
                on_disk[uid] = frame
    finally:
        if scene := bpy.data.scenes.get(scene_name):
            scene.frame_set(resting_frame)
            stand_ins.remove(scene, _orphans(scene))
            for obj in stage.fields_in(scene):
                if (uid := obj.session_uid) in on_disk:
                    stand_ins.wire(scene, obj, folders[uid], on_disk[uid])
    yield Step(FreeMemory())  # for the render that follows
    return f"Baked {made} of {count} pictures to {root}; the rest were current{caution}"


def staleness(scene: Any, depsgraph: Any) -> str:
    """Why a render of the current frame would not show the fields as they are. Mostly empty."""
    if not stand_ins.in_scene(scene):
        return ""
    if orphans := _orphans(scene):
        return f"{orphans[0].name} has lost its field."
    frame = scene.frame_current
    if not all(shape_keys.is_recorded(keys, depsgraph) for keys in shape_keys.sets_in(scene)):
        return f"The shape keys have changed at frame {frame}."
    shown = _shown(scene, depsgraph)
    for obj in stage.fields_in(scene):
        relief = stand_ins.of_field(obj)
        if not (relief and (folder := stand_ins.folder_of(relief))):
            if obj in shown:
                return f"{obj.name} is not baked."
            continue
        try:
            request = _request(obj, shown, depsgraph, folder)
        except UserError as error:
            return str(error)
        if not _stamp_file(request).exists():
            return f"{obj.name} is not baked at frame {frame}."
        if not _is_baked(request):
            return f"{obj.name} or the camera has changed at frame {frame}."
        if not stand_ins.is_current(relief, scene):
            return "The view transform has changed."
    return ""


def _check(scene: Any, frames: Sequence[int]) -> None:
    stage.check_has_fields(scene)
    if min(frames) < 0 or scene.render.frame_map_old != scene.render.frame_map_new:
        raise UserError("A bake needs frames from 0 up, and no time stretching.")


def _orphans(scene: Any) -> list[Any]:
    """A stand-in that was copied by itself has no place either."""
    own = [
        stand_ins.of_field(obj, role) for obj in stage.fields_in(scene) for role in stand_ins.ROLES
    ]
    return [obj for obj in stand_ins.in_scene(scene) if obj not in own]


def _shown(scene: Any, depsgraph: Any) -> set[Any]:
    """In any view layer. A hidden field gives way to a mesh that was made from it."""
    objects = {o for layer in scene.view_layers for o in stage.rendered_objects(layer, depsgraph)}
    sources = objects & {obj.navinerf.made_from for obj in objects}
    layer = scene.view_layers[0]
    return objects - {
        o for o in sources if o.name in layer.objects and o.hide_get(view_layer=layer)
    }


def _request(obj: Any, shown: set[Any], depsgraph: Any, folder: Path) -> Bake:
    scene, evaluated = depsgraph.scene, obj.evaluated_get(depsgraph)
    camera = stage.active_camera(depsgraph.scene_eval)
    layer = None
    if obj in shown and (matrix := fields.model_from_world(obj, depsgraph)):
        view = stage.camera_view(camera, scene, depsgraph, matrix)
        layer = Layer(fields.subject_of(obj, depsgraph), view)
    rows: Any = tuple(row[:] for row in evaluated.matrix_world)
    shadow = evaluated.navinerf.use_shadow
    return Bake(layer, *stage.size(scene), rows, shadow, str(folder), scene.frame_current)


def _stamp(request: Bake) -> tuple[str, str]:
    layers = [request.layer] if request.layer else []
    rest = replace(request, layer=None, folder="")
    return stamps.of_settings(layers, *vars(rest).values()), stamps.of_models(layers)


def _stamp_file(request: Bake) -> Path:
    return Path(request.folder, f"stamp_{request.frame:04d}.txt")


def _is_baked(request: Bake) -> bool:
    """Where the model's file is missing, as on a farm, the rest decides."""
    files = [Path(request.folder, f"{name}_{request.frame:04d}.exr") for name in stand_ins.PLATES]
    if not all(path.exists() for path in (*files, _stamp_file(request))):
        return False
    settings, models = _stamp(request)
    stored = _stamp_file(request).read_text(encoding="utf-8", errors="replace").partition("\n")
    return stored[0] == settings and models in ("", stored[2])
