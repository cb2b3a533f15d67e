"""The NaviNeRF tab of the 3D viewport's sidebar."""

from typing import Any

from . import fields, sliders, viewport
from .link import State, has_server, link
from .setting_up import draw_set_up
from .tasks import Job
from .widgets import FieldSidebar, Sidebar, draw_caution, draw_crop, draw_text

_REMARKS_SHOWN = 12


class NAVINERF_PT_server(Sidebar):
    bl_label = "NaviNeRF"

    def draw(self, context: Any) -> None:
        layout = self.layout
        row = layout.row(align=True)
        row.label(text=link.status, icon="LINKED" if link.client else "UNLINKED")
        if link.state not in (State.IDLE, State.STOPPED):
            row.operator("navinerf.server", text="", icon="QUIT").action = "STOP"
        if link.state in (State.IDLE, State.STOPPED, State.WAITING) and not Job.current:
            row = layout.row(align=True)
            row.operator("navinerf.server", text="Start Server", icon="PLAY").action = "START"
            if link.state is not State.WAITING:
                row.operator("navinerf.server", text="Connect").action = "CONNECT"
        if not (link.client or Job.current or has_server()):
            draw_set_up(context, layout.box())

        for message in dict.fromkeys(filter(None, [link.error, *viewport.problems()])):
            _draw_error(context, layout.box(), message)
        for caution in viewport.cautions():
            draw_caution(context, layout, caution)
        if Job.current:
            fraction, text = Job.current.progress
            row = layout.row(align=True)
            stage, _, remark = text.partition("\n")
            row.progress(factor=fraction, text=stage)
            row.operator("navinerf.cancel", text="", icon="X")
            draw_text(context, layout, remark)

        row = layout.row(align=True)
        row.operator("navinerf.add_model", text="Add Head", icon="USER")
        row.operator("navinerf.add_model", text="Add Model...", icon="FILEBROWSER").browse = True


def _draw_error(context: Any, box: Any, message: str) -> None:
    row = box.row()
    draw_text(context, row, message, alert=True)
    if message == link.error:
        row.operator("navinerf.cancel", text="", icon="X", emboss=False).job = False


class NAVINERF_PT_subject(FieldSidebar):
    bl_label = "Subject"

    def draw(self, context: Any) -> None:
        settings = context.object.navinerf
        row = self.layout.row(align=True)
        row.prop(settings, "model", text="")
        row.operator("navinerf.reload_model", text="", icon="FILE_REFRESH")
        if settings.capture:
            draw_crop(self.layout, settings)
            return
        column = self.layout.column(align=True)
        row = column.row(align=True)
        if settings.latent and settings.use_latent:
            row.label(text=settings.fitted_to, translate=False)
        else:
            row.prop(settings, "seed")
        if settings.latent:
            row.prop(settings, "use_latent", toggle=True)
        row.operator("navinerf.fit", text="", icon="IMAGE_DATA")
        row = column.row(align=True)
        row.prop(settings, "blend", slider=True)
        row.prop(settings, "blend_seed")
        column.prop(settings, "truncation", slider=True)
        if (viewed := fields.viewing_of(context.object)) and viewed.has_background:
            self.layout.prop(settings, "background")
            draw_text(context, self.layout, viewed.licence.partition(":")[0])


class NAVINERF_PT_remarks(Sidebar):
    bl_label = ""
    bl_parent_id = "NAVINERF_PT_subject"

    @classmethod
    def poll(cls, context: Any) -> bool:
        captured = fields.capture_of(context.object)
        return bool(captured and captured.remarks)

    def draw_header(self, context: Any) -> None:
        captured: Any = fields.capture_of(context.object)
        text = f"Photos dropped: {captured.dropped}" if captured.dropped else "All photos used"
        self.layout.label(text=text, icon="ERROR" if captured.dropped else "CHECKMARK")

    def draw(self, context: Any) -> None:
        captured: Any = fields.capture_of(context.object)
        for remark in captured.remarks[:_REMARKS_SHOWN]:
            draw_text(context, self.layout, remark)
        if len(captured.remarks) > _REMARKS_SHOWN:
            draw_text(context, self.layout, "navinerf info lists the rest")


def _slider_owner(obj: Any) -> Any:
    """A mesh with shape keys shows the sliders that drive them."""
    if obj and obj.navinerf.made_from and getattr(obj.data, "shape_keys", None):
        return obj.navinerf.made_from
    return obj


class NAVINERF_PT_sliders(Sidebar):
    bl_label = "Sliders"

    @classmethod
    def poll(cls, context: Any) -> bool:
        obj = _slider_owner(context.object)
        return fields.is_field(obj) and not obj.navinerf.capture

    def draw_header_preset(self, context: Any) -> None:
        row = self.layout.row(align=True)
        row.context_pointer_set("object", _slider_owner(context.object))
        row.prop(context.scene.navinerf, "renaming", text="", icon="GREASEPENCIL")
        row.operator("navinerf.reset_sliders", text="", icon="LOOP_BACK")

    def draw(self, context: Any) -> None:
        obj = _slider_owner(context.object)
        in_use, column = sliders.in_use(obj.navinerf), self.layout.column(align=True)
        column.context_pointer_set("object", obj)
        if not in_use:
            column.label(text="None yet: open Discover")
        for index, slider in in_use:
            row = column.row(align=True)
            if context.scene.navinerf.renaming:
                row.prop(slider, "name", text="")
            else:
                row.prop(
                    slider, "value", text=slider.name or slider.key, slider=True, translate=False
                )
                row.operator("navinerf.reset_sliders", text="", icon="LOOP_BACK").index = index


class NAVINERF_PT_capture(Sidebar):
    bl_label = "Scene from Photos"

    def draw(self, context: Any) -> None:
        layout, settings = self.layout, context.scene.navinerf
        column = layout.column(align=True)
        column.prop(settings, "source", text="", placeholder="Photos or a video")
        column.prop(settings, "calibration", text="", placeholder="Calibration (optional)")
        column.prop(settings, "result", text="", placeholder="Save as (optional)")
        row = layout.row(align=True)
        row.prop(settings, "use_tag_size")
        size = row.row()
        size.enabled = settings.use_tag_size
        size.prop(settings, "tag_size_mm", text="")
        row.operator("navinerf.print_tags", text="", icon="TEXTURE")
        row = layout.row(align=True)
        row.prop(settings, "minutes")
        row.operator("navinerf.train_scene", icon="PLAY")


def draw_add_menu(menu: Any, context: Any) -> None:
    menu.layout.operator_context = "INVOKE_DEFAULT"
    menu.layout.operator("navinerf.add_model", text="NaviNeRF Head", icon="USER")


CLASSES = (NAVINERF_PT_server, NAVINERF_PT_subject, NAVINERF_PT_remarks, NAVINERF_PT_sliders)
