"""Objects that show a field: making them, and reading what they ask for."""

import json
import math
from collections.abc import Generator, Mapping
from dataclasses import asdict
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

from . import paths, photo_cameras, sliders
from .properties import FORMAT_VERSION
from .tasks import Step, Task, UserError
from .wire.client import Ticket
from .wire.messages import (
    Captured,
    Corner,
    Describe,
    DescribeCapture,
    DescribeSliders,
    DescribeViewing,
    Description,
    Subject,
    Viewed,
)

BUNDLED_MODEL = "heads"


def is_field(obj: Any) -> bool:
    return obj is not None and bool(obj.navinerf.model)


def capture_of(obj: Any) -> Captured | None:
    """For a scene, all that the server said of it but what its photos' cameras hold."""
    return Captured(**_parsed(obj.navinerf.capture)) if obj.navinerf.capture else None


def viewing_of(obj: Any) -> Viewed | None:
    """For a generator. An object of version 1 has none until it is reloaded."""
    return Viewed(**_parsed(obj.navinerf.viewing)) if obj.navinerf.viewing else None


def crop_of(obj: Any) -> tuple[Corner, Corner] | None:
    settings = obj.navinerf
    return (settings.crop_low[:], settings.crop_high[:]) if settings.use_crop else None


def drawn_box(obj: Any) -> Any:
    """The lowest and highest corner of all that the object shows."""
    if captured := capture_of(obj):
        return crop_of(obj) or captured.extent
    viewed = viewing_of(obj)
    return viewed.extent if viewed else (obj.navinerf.low[:], obj.navinerf.high[:])


def model_path(model: str, library: Any = None) -> str:
    """What the server calls a model that Blender may know by a relative path."""
    return model if model == BUNDLED_MODEL else paths.vetted(model, library)


def model_of(obj: Any) -> str:
    _check_version(obj)
    return model_path(obj.navinerf.model, obj.library)


def subject_of(obj: Any, depsgraph: Any, overrides: Mapping[Any, float] | None = None) -> Subject:
    """Read from the evaluated object, where keyframes and drivers have had their say."""
    model, settings = model_of(obj), obj.evaluated_get(depsgraph).navinerf
    edits = sliders.edits(obj, settings, overrides or {})
    return Subject(
        model,
        settings.seed,
        settings.truncation,
        edits.pop(sliders.OWN).sliders,
        settings.slider_set,
        crop_of(obj) if settings.capture else None,
        settings.background,
        list(edits.values()),
        settings.blend_seed if settings.blend else 0,
        settings.blend,
        settings.latent if settings.use_latent else "",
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
    paths.allow(paths.resolved(model))
    description, more = yield from _describe(model_path(model))
    context: Any = bpy.context
    name = Path(model).stem
    obj: Any = bpy.data.objects.new(name, bpy.data.meshes.new(name))
    obj.matrix_world = Matrix.Translation(location)
    if isinstance(more, Captured):
        metres = Matrix.Scale(1 / context.scene.unit_settings.scale_length, 4)
        obj.matrix_world = obj.matrix_world @ metres @ Matrix(more.level).to_4x4()
    else:
        obj.rotation_euler.z = -math.radians(more.front_deg)
    obj.navinerf.model = model
    obj.navinerf.seed = 0
    obj.navinerf.truncation = description.truncation
    context.collection.objects.link(obj)
    if isinstance(more, Captured):
        photo_cameras.add_cameras(obj, more)
    _adopt(obj, description, more)
    context.view_layer.update()
    select_only([obj], obj)
    return f"Added {obj.name}"


def reload_model(session_uid: int) -> Task:
    """Also the slider sets that it keeps any slider of."""
    obj = find_again(session_uid)
    for path in (obj.navinerf.model, *(entry.path for entry in obj.navinerf.sets)):
        paths.allow(paths.resolved(path, obj.library))
    model = model_of(obj)
    description, more = yield from _describe(model)
    _adopt(obj := find_again(session_uid), description, more)
    if isinstance(more, Captured):
        return f"The scene has {len(more.views)} photos"
    sources = {slider.source for _, slider in sliders.in_use(obj.navinerf)} - {sliders.OWN}
    for source, path in [(name, sliders.source_of(obj, name)[0]) for name in sorted(sources)]:
        described = (yield Step(DescribeSliders(model, path))).reply
        assert isinstance(described, Description)
        sliders.adopt((obj := find_again(session_uid)).navinerf, source, described)
        obj.update_tag()
    return f"The model has {len(description.sliders)} sliders"


def _describe(model: str) -> Generator[Step, Ticket, tuple[Description, Captured | Viewed]]:
    description = (yield Step(Describe(model))).reply
    assert isinstance(description, Description)
    question = DescribeCapture if description.kind == "scene" else DescribeViewing
    more = (yield Step(question(model))).reply
    assert isinstance(more, Captured | Viewed)
    return description, more


@lru_cache(32)
def _parsed(text: str) -> dict[str, Any]:
    return dict(json.loads(text))


def _check_version(obj: Any) -> None:
    if obj.navinerf.format_version > FORMAT_VERSION:
        raise UserError(f"{obj.name} was made with a newer NaviNeRF. Update the add-on.")


def _adopt(obj: Any, description: Description, more: Captured | Viewed) -> None:
    settings = obj.navinerf
    settings.format_version = FORMAT_VERSION
    sliders.adopt(settings, sliders.OWN, description)
    low, high = description.bounds
    settings.low, settings.high = low, high
    if not settings.use_crop:
        settings.crop_low, settings.crop_high = low, high
    settings.capture = settings.viewing = ""
    if isinstance(more, Captured):
        settings.capture = json.dumps(asdict(more) | {"names": [], "photos": [], "views": []})
        photo_cameras.place_cameras(obj, more)
    else:
        settings.viewing = json.dumps(asdict(more))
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
