"""Objects that show a field: making them, and reading what they ask for."""

import json
import os
from collections.abc import Generator
from dataclasses import asdict
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

from . import photo_cameras
from .properties import FORMAT_VERSION
from .tasks import Step, Task, UserError
from .wire.client import Ticket
from .wire.messages import Captured, Corner, Describe, DescribeCapture, Description, Subject

BUNDLED_MODEL = "heads"


def is_field(obj: Any) -> bool:
    return obj is not None and bool(obj.navinerf.model)


def capture_of(obj: Any) -> Captured | None:
    """For a scene, all that the server said of it but what its photos' cameras hold."""
    return _parsed(obj.navinerf.capture) if obj.navinerf.capture else None


def crop_of(obj: Any) -> tuple[Corner, Corner] | None:
    settings = obj.navinerf
    return (settings.crop_low[:], settings.crop_high[:]) if settings.use_crop else None


def drawn_box(obj: Any) -> Any:
    """The lowest and highest corner of all that the object shows."""
    if captured := capture_of(obj):
        return crop_of(obj) or captured.extent
    return obj.navinerf.low[:], obj.navinerf.high[:]


def model_path(model: str, library: Any = None) -> str:
    """What the server calls a model that Blender may know by a relative path."""
    if model == BUNDLED_MODEL:
        return model
    return os.path.abspath(bpy.path.abspath(model, library=library))


def subject_of(obj: Any, depsgraph: Any) -> Subject:
    """Read from the evaluated object, where keyframes and drivers have had their say."""
    _check_version(obj)
    settings = obj.evaluated_get(depsgraph).navinerf
    return Subject(
        model_path(settings.model, obj.library),
        settings.seed,
        settings.truncation,
        {s.key: s.value for s in settings.sliders if s.value and not s.retired},
        settings.slider_set,
        crop_of(obj) if settings.capture else None,
    )


def model_from_world(obj: Any, depsgraph: Any) -> Any:
    """None while the object is scaled to nothing."""
    matrix = obj.evaluated_get(depsgraph).matrix_world
    return matrix.inverted() if matrix.determinant() else None


def find_again(session_uid: int) -> Any:
    """An object that a task met before its last step."""
    for obj in bpy.data.objects:
        if obj.session_uid == session_uid:
            return obj
    raise UserError("The object was deleted before the job ended.")


def select_only(objects: list[Any], active: Any) -> None:
    context: Any = bpy.context
    if context.mode == "OBJECT":
        for obj in context.selected_objects:
            obj.select_set(False)
        for obj in objects:
            obj.select_set(obj.name in context.view_layer.objects)
        context.view_layer.objects.active = active


def add_model(model: str, location: Any) -> Task:
    description, captured = yield from _describe(model_path(model))
    context: Any = bpy.context
    name = Path(model).stem
    obj: Any = bpy.data.objects.new(name, bpy.data.meshes.new(name))
    obj.matrix_world = Matrix.Translation(location)
    if captured:
        metres = Matrix.Scale(1 / context.scene.unit_settings.scale_length, 4)
        obj.matrix_world = obj.matrix_world @ metres @ Matrix(captured.level).to_4x4()
    obj.navinerf.model = model
    obj.navinerf.seed = 0
    obj.navinerf.truncation = description.truncation
    context.collection.objects.link(obj)
    if captured:
        photo_cameras.add_cameras(obj, captured)
    _adopt(obj, description, captured)
    context.view_layer.update()
    select_only([obj], obj)
    return f"Added {obj.name}"


def reload_model(session_uid: int) -> Task:
    obj = find_again(session_uid)
    _check_version(obj)
    description, captured = yield from _describe(model_path(obj.navinerf.model, obj.library))
    _adopt(find_again(session_uid), description, captured)
    if captured:
        return f"The scene has {len(captured.views)} photos"
    return f"The model has {len(description.sliders)} sliders"


def _describe(model: str) -> Generator[Step, Ticket, tuple[Description, Captured | None]]:
    description = (yield Step(Describe(model))).reply
    assert isinstance(description, Description)
    if description.kind != "scene":
        return description, None
    captured = (yield Step(DescribeCapture(model))).reply
    assert isinstance(captured, Captured)
    return description, captured


@lru_cache(32)
def _parsed(capture: str) -> Captured:
    return Captured(**json.loads(capture))


def _check_version(obj: Any) -> None:
    if obj.navinerf.format_version > FORMAT_VERSION:
        raise UserError(f"{obj.name} was made with a newer NaviNeRF. Update the add-on.")


def _adopt(obj: Any, description: Description, captured: Captured | None) -> None:
    """Sliders that the model still has keep their values, names and animation."""
    settings = obj.navinerf
    settings.format_version = FORMAT_VERSION
    settings.slider_set = description.slider_set
    known = {slider.key for slider in settings.sliders}
    for key in description.sliders:
        if key not in known:
            slider = settings.sliders.add()
            slider.key, slider.name, slider.value = key, key.replace("_", " ").title(), 0
    for slider in settings.sliders:
        slider.retired = slider.key not in description.sliders
    low, high = description.bounds
    settings.low, settings.high = low, high
    if not settings.use_crop:
        settings.crop_low, settings.crop_high = low, high
    settings.capture = ""
    if captured:
        settings.capture = json.dumps(asdict(captured) | {"names": [], "photos": [], "views": []})
        photo_cameras.place_cameras(obj, captured)
    if obj.type == "MESH" and not obj.data.polygons:
        if obj.data.users > 1:
            obj.data = obj.data.copy()
        _draw_brackets(obj.data, low, high)
    obj.update_tag()


def _draw_brackets(mesh: Any, low: list[float], high: list[float]) -> None:
    """Edges at the box's corners: something to click and to frame, which does not render."""
    arm = 0.1 * min(b - a for a, b in zip(low, high, strict=True))
    vertices: list[tuple[float, ...]] = []
    edges = []
    for corner in product(*zip(low, high, strict=True)):
        root = len(vertices)
        vertices.append(corner)
        for axis in range(3):
            tip = list(corner)
            tip[axis] += arm if corner[axis] == low[axis] else -arm
            edges.append((root, len(vertices)))
            vertices.append(tuple(tip))
    mesh.clear_geometry()
    mesh.from_pydata(vertices, edges, [])
