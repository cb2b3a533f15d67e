"""What the panels share."""

import textwrap
from typing import Any

import bpy

from . import fields

_CHARACTER_PX = 7


class Sidebar(bpy.types.Panel):
    layout: Any
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "NaviNeRF"


class FieldSidebar(Sidebar):
    @classmethod
    def poll(cls, context: Any) -> bool:
        return fields.is_field(context.object)


def draw_text(context: Any, layout: Any, text: str, alert: bool = False) -> None:
    column = layout.column(align=True)
    column.alert = alert
    room = context.region.width / context.preferences.system.ui_scale - 80
    for line in textwrap.wrap(text, max(12, int(room / _CHARACTER_PX))):
        column.label(text=line, translate=False)


def draw_caution(context: Any, layout: Any, text: str) -> None:
    row = layout.box().row()
    row.label(icon="ERROR")
    draw_text(context, row, text)


def draw_crop(layout: Any, settings: Any) -> None:
    layout.prop(settings, "use_crop")
    if settings.use_crop:
        row = layout.row()
        row.column().prop(settings, "crop_low")
        row.column().prop(settings, "crop_high")
