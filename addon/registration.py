"""Everything that the add-on adds to Blender, and takes away again."""

from typing import Any

import bpy

from . import (
    finishing,
    generator_operators,
    generator_panels,
    learning_panel,
    learning_properties,
    mesh_tools,
    operators,
    panels,
    properties,
    render_watch,
    setting_up,
    viewport,
)
from .crop_gizmo import NAVINERF_GGT_crop
from .link import State, link
from .tasks import end_job

_CLASSES: tuple[Any, ...] = (
    *properties.CLASSES,
    *learning_properties.CLASSES,
    *operators.CLASSES,
    *generator_operators.CLASSES,
    *setting_up.CLASSES,
    *panels.CLASSES,
    *finishing.CLASSES,
    *mesh_tools.CLASSES,
    panels.NAVINERF_PT_capture,
    *generator_panels.CLASSES,
    *learning_panel.CLASSES,
    NAVINERF_GGT_crop,
)


def register() -> None:
    for kind in _CLASSES:
        bpy.utils.register_class(kind)
    properties.attach()
    learning_properties.attach()
    bpy.types.VIEW3D_MT_add.append(panels.draw_add_menu)
    for event, handler in render_watch.HANDLERS.items():
        getattr(bpy.app.handlers, event).append(handler)
    if not bpy.app.background:
        viewport.start()


def unregister() -> None:
    viewport.stop()
    end_job()
    link.stop()
    link.state = State.IDLE
    bpy.types.VIEW3D_MT_add.remove(panels.draw_add_menu)
    for event, handler in render_watch.HANDLERS.items():
        getattr(bpy.app.handlers, event).remove(handler)
    learning_panel.forget_previews()
    learning_properties.detach()
    properties.detach()
    for kind in reversed(_CLASSES):
        bpy.utils.unregister_class(kind)
