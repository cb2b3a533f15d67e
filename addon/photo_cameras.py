"""A Blender camera for each photo of a scene or a fit, with the photo behind it."""

from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

from . import images
from .wire.messages import Captured, View

_MARK = "navinerf_photo"
_SENSOR_MM = 36.0


def add_cameras(obj: Any, captured: Captured) -> None:
    """They are children of `obj`, in a collection of their own."""
    context: Any = bpy.context
    collection = bpy.data.collections.new(f"{obj.name} Cameras")
    context.collection.children.link(collection)
    for name, photo in zip(captured.names, captured.photos, strict=True):
        image = images.loaded(Path(photo)) if Path(photo).is_file() else None
        _add(obj, name, image, collection)[_MARK] = Path(photo).name


def add_fitted(obj: Any, view: View, name: str, pixels: Any) -> None:
    """It takes pixels, as Blender opens no HEIC and heeds no EXIF orientation."""
    _place(_add(obj, name, images.packed(name, pixels), obj.users_collection[0]), view)


def place_cameras(obj: Any, captured: Captured) -> None:
    """Move those that `add_cameras` made, and that remain, to where the scene has them now."""
    views = {Path(p).name: View(**v) for p, v in zip(captured.photos, captured.views, strict=True)}
    for camera in obj.children:
        if camera.type == "CAMERA" and (view := views.get(camera.get(_MARK))):
            _place(camera, view)


def _add(obj: Any, name: str, image: Any, collection: Any) -> Any:
    context: Any = bpy.context
    camera: Any = bpy.data.objects.new(name, bpy.data.cameras.new(name))
    camera.parent = obj
    collection.objects.link(camera)
    context.scene.camera = context.scene.camera or camera
    if image:
        slot = camera.data.background_images.new()
        slot.image, slot.alpha, slot.frame_method = image, 1.0, "FIT"
        camera.data.show_background_images = True
    return camera


def _place(camera: Any, view: View) -> None:
    settings = camera.parent.navinerf
    size = max(b - a for a, b in zip(settings.low, settings.high, strict=True))
    camera.matrix_basis = Matrix(view.world_from_camera)
    fit_lens(camera.data, view, size, whole=True)


def fit_lens(data: Any, view: View, subject_size: float, whole: bool) -> None:
    """Make the render's frame show the `whole` view, or else nothing but the view."""
    across = (view.width / view.height > frame_aspect()) == whole
    side, focal = (view.width, view.fx) if across else (view.height, view.fy)
    data.sensor_fit = "HORIZONTAL" if across else "VERTICAL"
    data.sensor_width = data.sensor_height = _SENSOR_MM
    data.lens = focal / side * _SENSOR_MM
    data.shift_x = (view.width / 2 - view.cx) / side
    data.shift_y = (view.cy - view.height / 2) / side
    data.display_size = 0.04 * subject_size
    data.clip_start, data.clip_end = subject_size / 500, subject_size * 500


def frame_aspect() -> float:
    """The render's width over its height."""
    context: Any = bpy.context
    render = context.scene.render
    return (
        render.resolution_x * render.pixel_aspect_x / (render.resolution_y * render.pixel_aspect_y)
    )
