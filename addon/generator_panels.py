"""The panels that bring in StyleNeRF models, and that find and browse directions."""

import math
from dataclasses import replace
from typing import Any

from . import fields, sliders
from .tasks import UserError
from .thumbnails import thumbnails
from .widgets import FieldSidebar, Sidebar, draw_text
from .wire.messages import Subject, View

_PAGE = 4
_ICON_PX = 20


class NAVINERF_PT_discover(FieldSidebar):
    bl_label = "Discover"
    bl_parent_id = "NAVINERF_PT_sliders"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout, obj = self.layout, context.object
        row = layout.row(align=True)
        row.prop(context.scene.navinerf, "discovery_minutes")
        row.operator("navinerf.discover", icon="PLAY")
        row = layout.row(align=True)
        row.operator("navinerf.load_sliders", text="Load Set...", icon="IMPORT")
        row.operator("navinerf.save_sliders", text="Save Set...", icon="EXPORT")
        column = layout.column(align=True)
        for entry in obj.navinerf.sets:
            column.prop(entry, "path", text="")
        _draw_browser(context, layout, obj)


def _draw_browser(context: Any, layout: Any, obj: Any) -> None:
    """The newest set comes first."""
    settings = obj.navinerf
    listed = sorted(
        (slider for slider in settings.sliders if not slider.retired),
        key=lambda slider: -int(slider.source or 0),
    )
    if not listed:
        return
    if not settings.viewing:
        layout.operator("navinerf.reload_model", text="Reload for Thumbnails", icon="FILE_REFRESH")
    pages = math.ceil(len(listed) / _PAGE)
    row = layout.row(align=True)
    row.prop(settings, "page", text=f"Page, of {pages}")
    row.operator("navinerf.keep_sliders", text="", icon="CHECKBOX_HLT").kept = True
    row.operator("navinerf.keep_sliders", text="", icon="CHECKBOX_DEHLT").kept = False

    shown = listed[(min(settings.page, pages) - 1) * _PAGE :][:_PAGE]
    icons = iter(_icons(context, obj, shown))
    room = context.region.width / context.preferences.system.ui_scale - 90
    for slider in shown:
        box = layout.box().column(align=True)
        row = box.row(align=True)
        for _ in range(2):
            row.template_icon(next(icons, 0), scale=min(8, room / 2 / _ICON_PX))
        row = box.row(align=True)
        row.prop(slider, "kept", text="")
        row.prop(slider, "name", text="")
        row.prop(slider, "flipped", text="", icon="ARROW_LEFTRIGHT")


def _icons(context: Any, obj: Any, shown: list[Any]) -> list[int]:
    """Each direction at -1 and at 1, on the object's subject with no other edit."""
    viewed = fields.viewing_of(obj)
    try:
        subject = fields.subject_of(obj, context.evaluated_depsgraph_get())
    except UserError:
        return []
    ends: list[Subject] = []
    for slider in shown:
        for end in (1, -1) if slider.flipped else (-1, 1):
            edit = sliders.edit_of(obj, slider.source, {slider.key: end})
            ends.append(replace(subject, sliders={}, edits=[edit]))
    return thumbnails.icons(ends, View(**viewed.portrait)) if viewed else []


class NAVINERF_PT_stylenerf(Sidebar):
    bl_label = "StyleNeRF"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout = self.layout
        layout.prop(context.scene.navinerf, "checkpoint", text="")
        notice = "The StyleNeRF authors' photoreal faces. Non-commercial use only (CC BY-NC 4.0)."
        draw_text(context, layout.box(), notice)
        row = layout.row(align=True)
        row.operator("navinerf.download", icon="URL")
        row.operator("navinerf.import_checkpoint", text="Import .pkl...", icon="FILEBROWSER")


CLASSES = (NAVINERF_PT_discover, NAVINERF_PT_stylenerf)
