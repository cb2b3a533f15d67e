"""What the tests inside Blender share."""

import importlib
from pathlib import Path

import bpy
import numpy as np

PACKAGE = "bl_ext.user_default.navinerf"


def module(name):
    return importlib.import_module(f"{PACKAGE}.{name}")


def pixels(path):
    """RGBA [H, W, 4] as the file holds it."""
    image = bpy.data.images.load(str(path))
    values = np.array(image.pixels[:]).reshape(image.size[1], image.size[0], 4)
    bpy.data.images.remove(image)
    return values


def still():
    """The add-on's render through the scene's camera."""
    scene = bpy.context.scene
    scene.navinerf.cameras = "ACTIVE"
    assert bpy.ops.navinerf.render() == {"FINISHED"}
    return pixels(
        Path(scene.navinerf.folder) / f"{scene.camera.name}_{scene.frame_current:04d}.png"
    )


def cycles(path):
    scene = bpy.context.scene
    scene.render.engine, scene.render.film_transparent = "CYCLES", True
    scene.cycles.samples, scene.cycles.use_denoising = 32, False
    scene.cycles.pixel_filter_type, scene.cycles.use_adaptive_sampling = "BOX", False
    scene.view_settings.view_transform, scene.render.dither_intensity = "Standard", 0
    scene.render.filepath = str(path)
    bpy.ops.render.render(write_still=True)
    return pixels(path)


def slider(obj, key):
    return next(each for each in obj.navinerf.sliders if each.key == key)


def activate(obj):
    module("fields").select_only([obj], obj)


def world_vertices(obj):
    bpy.context.view_layer.update()
    local = np.empty((len(obj.data.vertices), 3), np.float32)
    obj.data.vertices.foreach_get("co", local.ravel())
    matrix = np.array(obj.matrix_world)
    return local @ matrix[:3, :3].T + matrix[:3, 3]
