"""The panel's buttons. Each gathers its input and calls one function."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from . import captures, fields, generators, rig, shots, stage, viewport
from .link import link
from .tasks import Job, Step, Task, TaskOperator, UserError
from .wire.messages import FreeMemory


class NeedsField:
    @classmethod
    def poll(cls, context: Any) -> bool:
        return fields.is_field(context.object)


class ChoosesFile:
    def invoke(self, context: Any, event: Any) -> Any:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class NAVINERF_OT_server(bpy.types.Operator):
    bl_idname = "navinerf.server"
    bl_label = "NaviNeRF Server"

    action: EnumProperty(
        items=[
            ("START", "Start", "Use a running server, or start one"),
            ("CONNECT", "Connect", "Use a server that you start with python -m server"),
            ("STOP", "Stop", "Disconnect, and end the server if this Blender started it"),
        ]
    )

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return str(properties.bl_rna.properties["action"].enum_items[properties.action].description)

    def execute(self, context: Any) -> Any:
        {"START": link.start, "CONNECT": link.connect, "STOP": link.stop}[self.action]()
        return {"FINISHED"}


class NAVINERF_OT_free_gpu(TaskOperator):
    """Unload every model, to leave the memory to Cycles. Each comes back when it is next needed"""

    bl_idname = "navinerf.free_gpu"
    bl_label = "Free GPU"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return link.client is not None

    def task(self, context: Any) -> Task:
        yield Step(FreeMemory())
        return "The server has unloaded its models"


class NAVINERF_OT_cancel(bpy.types.Operator):
    """Stop the running job, or dismiss the last error"""

    bl_idname = "navinerf.cancel"
    bl_label = "Cancel"

    job: BoolProperty(default=True, options={"SKIP_SAVE"})

    def execute(self, context: Any) -> Any:
        if self.job and Job.current:
            Job.current.cancel()
        link.error = ""
        return {"FINISHED"}


class NAVINERF_OT_add_model(ChoosesFile, TaskOperator):
    """Add a model at the 3D cursor"""

    bl_idname = "navinerf.add_model"
    bl_label = "Add Model"
    bl_options = {"UNDO"}

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    filter_glob: StringProperty(default="*.navinerf", options={"HIDDEN"})
    browse: BoolProperty(options={"HIDDEN", "SKIP_SAVE"})

    def invoke(self, context: Any, event: Any) -> Any:
        return super().invoke(context, event) if self.browse else self.execute(context)

    def task(self, context: Any) -> Task:
        return generators.add_in_view(self.filepath or fields.BUNDLED_MODEL)


class NAVINERF_OT_reload_model(NeedsField, TaskOperator):
    """Read the model file again. Sliders that it still has keep their values and animation"""

    bl_idname = "navinerf.reload_model"
    bl_label = "Reload Model"
    bl_options = {"UNDO"}

    def task(self, context: Any) -> Task:
        result = yield from fields.reload_model(context.object.session_uid)
        viewport.refresh()
        return result


class NAVINERF_OT_train_scene(TaskOperator):
    """Learn a scene from photos. Cancel keeps the result so far, and Train then goes on from it"""

    bl_idname = "navinerf.train_scene"
    bl_label = "Train"
    bl_options = {"UNDO"}

    def task(self, context: Any) -> Task:
        return captures.train(captures.training_request(context.scene.navinerf))


class NAVINERF_OT_print_tags(ChoosesFile, TaskOperator):
    """Save a PDF with a tag, which gives a capture its true scale, and a calibration sheet"""

    bl_idname = "navinerf.print_tags"
    bl_label = "Save Tags"

    filepath: StringProperty(subtype="FILE_PATH", default="tags.pdf")
    filter_glob: StringProperty(default="*.pdf", options={"HIDDEN"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})

    def task(self, context: Any) -> Task:
        return captures.print_tags(self.filepath)


class NAVINERF_OT_reset_sliders(NeedsField, bpy.types.Operator):
    """Set back to 0. Keyframes and drivers stay"""

    bl_idname = "navinerf.reset_sliders"
    bl_label = "Reset Sliders"
    bl_options = {"UNDO"}

    index: IntProperty(description="Which slider; -1 is all", default=-1, options={"SKIP_SAVE"})

    def execute(self, context: Any) -> Any:
        for index, slider in enumerate(context.object.navinerf.sliders):
            if self.index in (-1, index):
                slider.value = 0
        return {"FINISHED"}


class NAVINERF_OT_add_orbit_rig(NeedsField, bpy.types.Operator):
    """Add a ring of cameras round the object, selected and ready to render"""

    bl_idname = "navinerf.add_orbit_rig"
    bl_label = "Add Orbit Rig"
    bl_options = {"REGISTER", "UNDO"}

    count: IntProperty(name="Cameras", default=8, min=1, max=1000)
    elevation: FloatProperty(
        name="Elevation", subtype="ANGLE", default=rig.ELEVATION, min=-1.5, max=1.5
    )

    def execute(self, context: Any) -> Any:
        rig.add_orbit_rig(context.object, self.count, self.elevation)
        return {"FINISHED"}


class NAVINERF_OT_render(TaskOperator):
    """Render the scene's NaviNeRF objects to PNG files"""

    bl_idname = "navinerf.render"
    bl_label = "Render"
    bl_options = {"UNDO"}

    animation: BoolProperty(name="Frame Range", options={"SKIP_SAVE"})

    def task(self, context: Any) -> Task:
        scene, names = context.scene, None
        if scene.navinerf.cameras == "SELECTED":
            names = shots.selected_cameras()
            if not names:
                raise UserError("No camera is selected. Select some, or render the active one.")
        frames = stage.frame_range(scene) if self.animation else None
        folder = shots.output_folder(scene)
        return shots.render_frames(names, frames, folder, scene.navinerf.use_background)


CLASSES = (
    NAVINERF_OT_server,
    NAVINERF_OT_free_gpu,
    NAVINERF_OT_cancel,
    NAVINERF_OT_add_model,
    NAVINERF_OT_reload_model,
    NAVINERF_OT_train_scene,
    NAVINERF_OT_print_tags,
    NAVINERF_OT_reset_sliders,
    NAVINERF_OT_add_orbit_rig,
    NAVINERF_OT_render,
)
