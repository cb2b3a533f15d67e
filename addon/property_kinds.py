"""Kinds of property that several panels have."""

from typing import Any

import bpy
from bpy.props import FloatProperty, StringProperty

# From 4.5, Blender warns about a "//" path in a property that does not declare it.
_RELATIVE: Any = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()


def path(name: str, description: str, folder: bool = False, update: Any = None) -> Any:
    subtype: Any = "DIR_PATH" if folder else "FILE_PATH"
    given: Any = {"update": update} if update else {}
    return StringProperty(
        name=name, description=description, subtype=subtype, options=_RELATIVE, **given
    )


def result() -> Any:
    return path("Save As", "If empty, beside the .blend file. A finished model is never replaced")


def minutes(description: str, default: float) -> Any:
    return FloatProperty(
        name="Minutes",
        description=description,
        default=default,
        min=0.01,
        soft_min=min(1, default),
        soft_max=120,
        precision=1,
        step=100,
        options=set(),
    )
