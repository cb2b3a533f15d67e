"""Everything that the add-on adds to Blender, and takes away again."""

import bpy

from . import operators, panels, properties, viewport
from .link import link

_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    (*properties.CLASSES, *operators.CLASSES, *panels.CLASSES)
)


def register() -> None:
    _register_classes()
    properties.attach()
    bpy.types.VIEW3D_MT_add.append(panels.draw_add_menu)
    if not bpy.app.background:
        viewport.start()


def unregister() -> None:
    viewport.stop()
    link.stop()
    bpy.types.VIEW3D_MT_add.remove(panels.draw_add_menu)
    properties.detach()
    _unregister_classes()
