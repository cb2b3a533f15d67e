"""The Shot panel, and its buttons."""

from typing import Any

import bpy
from bpy.props import BoolProperty

from . import bakes, fields, stage, stand_ins
from .tasks import Job, Task, TaskOperator
from .widgets import Sidebar, draw_caution


class _Bakes(TaskOperator):
    bl_options = {"UNDO"}

    animation: bool

    def task(self, context: Any) -> Task:
        scene = context.scene
        return bakes.bake(stage.frame_range(scene) if self.animation else [scene.frame_current])


class NAVINERF_OT_bake(_Bakes):
    """Bake the fields, so that this file renders anywhere, with no add-on and no server"""

    bl_idname = "navinerf.bake"
    bl_label = "Bake"

    animation: BoolProperty(name="Frame Range", default=True, options={"SKIP_SAVE"})


class NAVINERF_OT_render_shot(_Bakes):
    """Bake what has changed, and render with the scene's own engine and output settings"""

    bl_idname = "navinerf.render_shot"
    bl_label = "Render Shot"

    animation: BoolProperty(name="Frame Range", options={"SKIP_SAVE"})
    write_still: BoolProperty(name="Write Image", options={"SKIP_SAVE"})

    def task(self, context: Any) -> Task:
        options = {"animation": self.animation, "write_still": self.write_still}
        way: Any = "INVOKE_DEFAULT" if self.beside_ui else "EXEC_DEFAULT"
        result = yield from super().task(context)
        bpy.ops.render.render(way, **options)
        return result


class NAVINERF_OT_remove_bake(bpy.types.Operator):
    """Take the baked fields out of this scene's renders. Their files stay"""

    bl_idname = "navinerf.remove_bake"
    bl_label = "Remove Bake"
    bl_options = {"UNDO"}

    def execute(self, context: Any) -> Any:
        stand_ins.remove(context.scene, stand_ins.in_scene(context.scene))
        return {"FINISHED"}


class NAVINERF_PT_shot(Sidebar):
    bl_label = "Shot"

    def draw(self, context: Any) -> None:
        layout, scene = self.layout, context.scene
        row = layout.row(align=True)
        row.operator("navinerf.render_shot", text="Image", icon="RENDER_STILL")
        row.operator(
            "navinerf.render_shot", text="Animation", icon="RENDER_ANIMATION"
        ).animation = True
        row = layout.row(align=True)
        row.operator("navinerf.bake", text="Bake for a Farm", icon="NETWORK_DRIVE")
        if stand_ins.in_scene(scene):
            row.operator("navinerf.remove_bake", text="", icon="TRASH")
        row = layout.row()
        if fields.is_field(context.object):
            row.prop(context.object.navinerf, "use_shadow")
        row.operator("navinerf.free_gpu", icon="MEMORY")
        if not Job.current and (why := bakes.staleness(scene, context.evaluated_depsgraph_get())):
            draw_caution(context, layout, f"The bake is stale. {why}")


class NAVINERF_PT_render(Sidebar):
    bl_label = "Fields Alone"
    bl_parent_id = "NAVINERF_PT_shot"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout, settings = self.layout, context.scene.navinerf
        layout.operator("navinerf.add_orbit_rig", icon="CON_CAMERASOLVER")
        layout.row().prop(settings, "cameras", expand=True)
        layout.prop(settings, "folder", text="", placeholder="Beside the .blend file")
        layout.prop(settings, "use_background")
        row = layout.row(align=True)
        row.operator("navinerf.render", text="Still", icon="RENDER_STILL")
        row.operator(
            "navinerf.render", text="Frame Range", icon="RENDER_ANIMATION"
        ).animation = True


CLASSES = (
    NAVINERF_OT_bake,
    NAVINERF_OT_render_shot,
    NAVINERF_OT_remove_bake,
    NAVINERF_PT_shot,
    NAVINERF_PT_render,
)
