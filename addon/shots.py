"""Renders the scene's fields through Blender's cameras."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from . import fields, paths
from .lens import view_from_matrices
from .photo_cameras import load_image
from .tasks import Step, Task, UserError
from .wire.messages import Cautioned, Layer, Render, Subject, View

_MARK = "navinerf_render"  # on images that the add-on may replace
_STARTED = time.strftime("%Y-%m-%d %H.%M.%S")

_Reader = Callable[[Any, Any], Subject]  # of an object, in a depsgraph


def output_folder(scene: Any) -> Path:
    folder, blend = scene.navinerf.folder, Path(bpy.data.filepath)
    if folder.startswith("//") and not bpy.data.is_saved:
        raise UserError("The render folder is relative to a file not yet saved. Save it first.")
    if folder:
        return Path(bpy.path.abspath(folder)).absolute()
    root = paths.user_folder() / _STARTED
    if bpy.data.is_saved:
        root = blend.with_name(f"{blend.stem}_renders")
    return root / _file_safe(scene.name) if len(bpy.data.scenes) > 1 else root


def frame_range(scene: Any) -> range:
    return range(scene.frame_start, scene.frame_end + 1, scene.frame_step)


def selected_cameras() -> list[str]:
    context: Any = bpy.context
    return sorted(obj.name for obj in context.view_layer.objects.selected if obj.type == "CAMERA")


def camera_view(camera: Any, scene: Any, depsgraph: Any, model_from_world: Any) -> View:
    """What Cycles would see through `camera`, at the scene's resolution."""
    camera, render = camera.evaluated_get(depsgraph), scene.render
    if camera.data.type not in ("PERSP", "ORTHO"):
        raise UserError(f"{camera.name} must be a perspective or orthographic camera.")
    x, y = _size(scene)
    projection = camera.calc_matrix_camera(
        depsgraph, x=x, y=y, scale_x=render.pixel_aspect_x, scale_y=render.pixel_aspect_y
    )
    view = view_from_matrices(
        model_from_world @ camera.matrix_world.normalized(), projection, (x, y)
    )
    return replace(view, near=camera.data.clip_start, far=camera.data.clip_end)


def render_frames(
    camera_names: Sequence[str] | None,
    frames: Sequence[int] | None,
    folder: Path,
    to_background: bool,
    subject_of: _Reader = fields.subject_of,
) -> Task:
    """Write FOLDER/CAMERA_FRAME.png.

    With no names, each frame uses the scene's camera. With no frames, the scene is taken as it
    stands, with changes that are not keyed yet.
    """
    context: Any = bpy.context
    scene_name, resting_frame = context.scene.name, context.scene.frame_current
    stems = _file_stems([obj.name for obj in context.scene.objects if obj.type == "CAMERA"])
    written: dict[str, list[tuple[int, Path]]] = defaultdict(list)
    count, index = len(frames or [None]) * len(camera_names or [None]), 0
    caution = ""
    try:
        for frame in frames or [resting_frame]:
            if context.scene.name != scene_name:
                raise UserError("The render stopped, as another scene was opened.")
            if frames:
                context.scene.frame_set(frame)
            size = _size(context.scene)
            for name, layers in _shots(camera_names, subject_of):
                if name not in stems:
                    raise UserError(f"The render stopped, as the camera {name} appeared during it.")
                path = folder / f"{stems[name]}_{frame:04d}.png"
                reply = (yield Step(Render(layers, *size, str(path)), index, count)).reply
                if isinstance(reply, Cautioned):
                    caution = caution or f". From {path.name}: {reply.message}"
                written[name].append((frame, path))
                index += 1
    finally:
        scene = bpy.data.scenes.get(scene_name)
        if scene and frames:
            scene.frame_set(resting_frame)
        for name, files in written.items() if to_background else ():
            if name in bpy.data.objects:
                _show_behind(bpy.data.objects[name].data, files)
    return f"Wrote {count} picture{'s' * (count > 1)} to {folder}{caution}"


def _size(scene: Any) -> tuple[int, int]:
    render = scene.render
    share = render.resolution_percentage
    return max(1, render.resolution_x * share // 100), max(1, render.resolution_y * share // 100)


def _shots(
    camera_names: Sequence[str] | None, subject_of: _Reader
) -> list[tuple[str, list[Layer]]]:
    context: Any = bpy.context
    scene, depsgraph = context.scene, context.evaluated_depsgraph_get()
    if not any(map(fields.is_field, scene.objects)):
        raise UserError("The scene has no NaviNeRF object. Add a model first.")
    if not (camera_names or scene.camera):
        raise UserError("The scene has no camera. Add one, or an orbit rig.")
    cameras = []
    for name in camera_names or [scene.camera.name]:
        cameras.append(scene.objects.get(name))
        if not cameras[-1] or cameras[-1].type != "CAMERA":
            raise UserError(f"The scene has no camera named {name!r}.")
    shown = [
        (subject_of(obj, depsgraph), matrix)
        for obj in dict.fromkeys(_rendered_objects(context.view_layer.layer_collection))
        if fields.is_field(obj) and (matrix := fields.model_from_world(obj, depsgraph))
    ]
    return [
        (camera.name, [Layer(s, camera_view(camera, scene, depsgraph, m)) for s, m in shown])
        for camera in cameras
    ]


def _rendered_objects(layer_collection: Any) -> Iterator[Any]:
    if not layer_collection.collection.hide_render:
        if not layer_collection.exclude:
            yield from (obj for obj in layer_collection.collection.objects if not obj.hide_render)
        for child in layer_collection.children:
            yield from _rendered_objects(child)


def _file_safe(name: str) -> str:
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$', "_", name)


def _file_stems(names: list[str]) -> dict[str, str]:
    """Distinct even where the file system ignores case."""
    stems: dict[str, str] = {}
    taken = set()
    for name in sorted(names):
        stem = _file_safe(name)
        while stem.casefold() in taken:
            stem += "+"
        taken.add(stem.casefold())
        stems[name] = stem
    return stems


def _show_behind(camera: Any, files: list[tuple[int, Path]]) -> None:
    """Reuses the add-on's own background slot, and leaves the user's alone."""
    (first, path), (last, _) = files[0], files[-1]
    slot = next((s for s in camera.background_images if s.image and _MARK in s.image), None)
    slot = slot or camera.background_images.new()
    earlier, slot.image = slot.image, load_image(path)
    if earlier and not earlier.users:
        bpy.data.images.remove(earlier)
    slot.image[_MARK] = True
    if len(files) > 1:
        slot.image.source = "SEQUENCE"
        user = slot.image_user
        user.frame_start, user.frame_offset, user.frame_duration = (
            first,
            first - 1,
            last - first + 1,
        )
        user.use_auto_refresh = True
    slot.alpha, slot.frame_method = 1.0, "STRETCH"
    camera.show_background_images = True
