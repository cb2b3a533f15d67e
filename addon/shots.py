"""Renders the scene's fields through Blender's cameras."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import bpy
from mathutils import Matrix

from . import fields, images, paths, stage
from .tasks import Step, Task, UserError
from .wire.messages import Cautioned, Layer, Render, Subject, View

_MARK = "navinerf_render"  # on images that the add-on may replace

_Reader = Callable[[Any, Any], Subject]  # of an object, in a depsgraph


class Shot(NamedTuple):
    camera: str
    frame: int
    file_name: str
    view: View  # in the world
    layers: list[Layer]


def output_folder(scene: Any) -> Path:
    if scene.navinerf.folder:
        return paths.chosen(scene.navinerf.folder)
    root = paths.beside_blend("renders")
    return root / paths.file_safe(scene.name) if len(bpy.data.scenes) > 1 else root


def selected_cameras() -> list[str]:
    context: Any = bpy.context
    return sorted(obj.name for obj in context.view_layer.objects.selected if obj.type == "CAMERA")


def render_frames(
    camera_names: Sequence[str] | None, frames: Sequence[int] | None, folder: Path, behind: bool
) -> Task:
    """Write FOLDER/CAMERA_FRAME.png, and if `behind` show each behind its camera's view.

    With no names, each frame uses the scene's camera. With no frames, the scene is taken as it
    stands, with changes that are not keyed yet.
    """
    context: Any = bpy.context
    scene_name, resting_frame = context.scene.name, context.scene.frame_current
    written: dict[str, list[tuple[int, Path]]] = defaultdict(list)
    count, caution = len(frames or [None]) * len(camera_names or [None]), ""
    try:
        for index, shot in enumerate(shots(camera_names, frames)):
            path = folder / shot.file_name
            request = Render(shot.layers, shot.view.width, shot.view.height, str(path))
            reply = (yield Step(request, index, count)).reply
            if isinstance(reply, Cautioned):
                caution = caution or f". From {path.name}: {reply.message}"
            written[shot.camera].append((shot.frame, path))
    finally:
        scene = bpy.data.scenes.get(scene_name)
        if scene and frames:
            scene.frame_set(resting_frame)
        for name, files in written.items() if behind else ():
            if name in bpy.data.objects:
                _show_behind(bpy.data.objects[name].data, files)
    return f"Wrote {count} picture{'s' * (count > 1)} to {folder}{caution}"


def shots(
    camera_names: Sequence[str] | None,
    frames: Sequence[int] | None,
    subject_of: _Reader = fields.subject_of,
) -> Iterator[Shot]:
    """It moves the scene from frame to frame."""
    context: Any = bpy.context
    scene_name = context.scene.name
    stems = paths.file_stems([obj.name for obj in context.scene.objects if obj.type == "CAMERA"])
    stops: Sequence[int | None] = frames or [None]
    for frame in stops:
        if context.scene.name != scene_name:
            raise UserError("The render stopped, as another scene was opened.")
        with stage.at_frame(context.scene, frame) as depsgraph:
            found = _at_this_frame(camera_names, stems, subject_of, depsgraph)
        yield from found


def _at_this_frame(
    camera_names: Sequence[str] | None, stems: dict[str, str], subject_of: _Reader, depsgraph: Any
) -> list[Shot]:
    scene, found = depsgraph.scene, []
    stage.check_has_fields(scene)
    names = camera_names or [stage.active_camera(scene).name]
    shown = [
        (subject_of(obj, depsgraph), matrix)
        for obj in stage.rendered_objects(depsgraph.view_layer, depsgraph)
        if fields.is_field(obj) and (matrix := fields.model_from_world(obj, depsgraph))
    ]
    for name in names:
        camera = scene.objects.get(name)
        if not camera or camera.type != "CAMERA":
            raise UserError(f"The scene has no camera named {name!r}.")
        if name not in stems:
            raise UserError(f"The render stopped, as the camera {name} appeared during it.")
        view = partial(stage.camera_view, camera, scene, depsgraph)
        layers = [Layer(subject, view(matrix)) for subject, matrix in shown]
        file_name = f"{stems[name]}_{scene.frame_current:04d}.png"
        found.append(Shot(name, scene.frame_current, file_name, view(Matrix()), layers))
    return found


def _show_behind(camera: Any, files: list[tuple[int, Path]]) -> None:
    """Reuses the add-on's own background slot, and leaves the user's alone."""
    (first, path), (last, _) = files[0], files[-1]
    slot = next((s for s in camera.background_images if s.image and _MARK in s.image), None)
    slot = slot or camera.background_images.new()
    earlier, slot.image = slot.image, images.loaded(path)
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
