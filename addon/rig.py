"""A ring of cameras round a field."""

import math
from typing import Any

import bpy
from mathutils import Matrix, Vector

from .fields import capture_of, select_only, viewing_of
from .photo_cameras import fit_lens, frame_aspect
from .wire.messages import View

ELEVATION = math.radians(5)

_LENS_MM = 85.0
_SENSOR_MM = 36.0


def add_orbit_rig(obj: Any, count: int, elevation: float = ELEVATION) -> list[Any]:
    """Cameras on one pivot, starting at the object's front. Each has the whole box in view.

    Round a scene they follow the photos, and before a model that was trained on a few angles they
    sweep those, whatever the `elevation`.
    """
    context: Any = bpy.context
    context.view_layer.update()
    scene = context.scene
    low, high = Vector(obj.navinerf.low), Vector(obj.navinerf.high)
    _, rotation, scale = obj.matrix_world.decompose()
    x, y, z = (abs(side) for side in (high - low) * scale)
    width = math.hypot(x, y)
    height = z * math.cos(elevation) + 0.5 * width * abs(math.sin(elevation))
    aspect = frame_aspect()
    longer_side = max(width / min(aspect, 1), height * max(aspect, 1))
    distance = longer_side * _LENS_MM / _SENSOR_MM + width / 4

    pivot = bpy.data.objects.new(f"{obj.name} Orbit", None)
    pivot.empty_display_type, pivot.empty_display_size = "PLAIN_AXES", 0.05 * width
    pivot.matrix_world = Matrix.LocRotScale(obj.matrix_world @ ((low + high) / 2), rotation, None)
    context.collection.objects.link(pivot)
    cameras = []
    for index in range(count):
        data = bpy.data.cameras.new(f"Orbit {index:0{max(2, len(str(count - 1)))}d}")
        data.lens, data.sensor_width, data.display_size = _LENS_MM, _SENSOR_MM, 0.08 * distance
        data.clip_start, data.clip_end = distance / 100, distance * 1000
        camera = bpy.data.objects.new(data.name, data)
        camera.parent = pivot
        camera.matrix_basis = (
            Matrix.Rotation(math.tau * index / count, 4, "Z")
            @ Matrix.Rotation(math.pi / 2 - elevation, 4, "X")
            @ Matrix.Translation((0, 0, distance))
        )
        if known := _known_view(obj, index, count):
            pose, view = known
            camera.matrix_basis = (
                pivot.matrix_world.inverted() @ obj.matrix_world @ pose
            ).normalized()
            fit_lens(data, view, max(x, y, z), whole=not obj.navinerf.capture)
        context.collection.objects.link(camera)
        cameras.append(camera)
    scene.camera = scene.camera or cameras[0]
    scene.navinerf.cameras = "SELECTED"
    context.view_layer.update()
    select_only(cameras, obj)
    return cameras


def _known_view(obj: Any, index: int, count: int) -> tuple[Any, View] | None:
    """A pose in the model's space, and a lens, if the model looks right only from some."""
    if captured := capture_of(obj):
        stop, part = divmod(index / count * len(captured.tour), 1)
        here, ahead = (View(**captured.tour[int(stop + n) % len(captured.tour)]) for n in (0, 1))
        return Matrix(here.world_from_camera).lerp(Matrix(ahead.world_from_camera), part), here
    if (viewed := viewing_of(obj)) and viewed.sweep_deg < 180:
        turn = math.radians(viewed.sweep_deg) * (2 * index - count + 1) / max(1, count - 1)
        view = View(**viewed.portrait)
        return Matrix.Rotation(turn, 4, "Z") @ Matrix(view.world_from_camera), view
    return None
