"""The Mesh and Shape Keys panels, and their buttons."""

from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from . import fields, meshes, paths, shape_keys, sliders
from .operators import ChoosesFile, NeedsField
from .tasks import Task, TaskOperator
from .widgets import FieldSidebar, draw_crop


class NAVINERF_OT_make_mesh(NeedsField, TaskOperator):
    """Make a coloured mesh where the field is drawn, and hide the field"""

    bl_idname = "navinerf.make_mesh"
    bl_label = "Make Mesh"
    bl_options = {"UNDO"}

    def task(self, context: Any) -> Task:
        obj = context.object
        subject = fields.subject_of(obj, context.evaluated_depsgraph_get())
        return meshes.make_mesh(meshes.mesh_request(obj, subject), obj.session_uid)


class NAVINERF_OT_export_mesh(NeedsField, ChoosesFile, TaskOperator):
    """Write the mesh, in the model's own space, to a .glb, .ply or .obj file"""

    bl_idname = "navinerf.export_mesh"
    bl_label = "Export Mesh"

    filepath: StringProperty(subtype="FILE_PATH")
    filter_glob: StringProperty(default="*.glb;*.ply;*.obj", options={"HIDDEN"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})

    def invoke(self, context: Any, event: Any) -> Any:
        self.filepath = self.filepath or f"{bpy.path.clean_name(context.object.name)}.glb"
        return super().invoke(context, event)

    def task(self, context: Any) -> Task:
        obj, path = context.object, paths.chosen(self.filepath)
        subject = fields.subject_of(obj, context.evaluated_depsgraph_get())
        return meshes.export_mesh(meshes.mesh_request(obj, subject, str(path)))


class NAVINERF_OT_make_shape_keys(NeedsField, TaskOperator):
    """Make a textured mesh that follows the chosen sliders with no server, and hide the field"""

    bl_idname = "navinerf.make_shape_keys"
    bl_label = "Bake Sliders to Shape Keys"
    bl_options = {"UNDO"}

    def task(self, context: Any) -> Task:
        return shape_keys.make(context.object, context.evaluated_depsgraph_get())


class NAVINERF_PT_mesh(FieldSidebar):
    bl_label = "Mesh"

    def draw(self, context: Any) -> None:
        layout, settings = self.layout, context.object.navinerf
        column = layout.column(align=True)
        for name in ("resolution", "threshold", "min_island"):
            column.prop(settings, name)
        for switch, value in (("use_faces", "faces"), ("use_texture", "texture_px")):
            row = layout.row()
            row.prop(settings, switch)
            row.prop(settings, value, text="")
        if not settings.capture:
            draw_crop(layout, settings)
        row = layout.row(align=True)
        row.operator("navinerf.make_mesh", icon="MESH_ICOSPHERE")
        row.operator("navinerf.export_mesh", text="Export...", icon="EXPORT")


class NAVINERF_PT_shape_keys(FieldSidebar):
    bl_label = "Shape Keys"
    bl_parent_id = "NAVINERF_PT_mesh"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Any) -> bool:
        return super().poll(context) and bool(sliders.in_use(context.object.navinerf))

    def draw(self, context: Any) -> None:
        grid = self.layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for _, slider in sliders.in_use(context.object.navinerf):
            label = slider.name or slider.key
            grid.prop(slider, "use_shape_keys", text=label, toggle=True, translate=False)
        self.layout.operator("navinerf.make_shape_keys", icon="SHAPEKEY_DATA")


CLASSES = (
    NAVINERF_OT_make_mesh,
    NAVINERF_OT_export_mesh,
    NAVINERF_OT_make_shape_keys,
    NAVINERF_PT_mesh,
    NAVINERF_PT_shape_keys,
)
