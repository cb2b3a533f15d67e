"""The buttons that bring in StyleNeRF models, fit pictures, and find and keep sliders."""

from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from . import generators, paths
from . import property_kinds as kinds
from .operators import ChoosesFile, NeedsField
from .tasks import Task, TaskOperator
from .wire.messages import Fit


class NAVINERF_OT_download(TaskOperator):
    """Fetch this model from Hugging Face, once, and add it. It is for non-commercial use only"""

    bl_idname = "navinerf.download"
    bl_label = "Download"
    bl_options = {"UNDO"}

    def task(self, context: Any) -> Task:
        return generators.download(context.scene.navinerf.checkpoint)


class NAVINERF_OT_import_checkpoint(ChoosesFile, TaskOperator):
    """Make a model of a StyleNeRF .pkl file, and add it. Nothing in the file is run"""

    bl_idname = "navinerf.import_checkpoint"
    bl_label = "Import Checkpoint"
    bl_options = {"UNDO"}

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    filter_glob: StringProperty(default="*.pkl", options={"HIDDEN"})

    def task(self, context: Any) -> Task:
        return generators.import_file(paths.chosen(self.filepath))


class NAVINERF_OT_discover(NeedsField, TaskOperator):
    """Look for better sliders. Those in use stay. After Cancel, Discover goes on from there"""

    bl_idname = "navinerf.discover"
    bl_label = "Discover"
    bl_options = {"UNDO"}

    def task(self, context: Any) -> Task:
        return generators.discover(context.object, context.scene.navinerf.discovery_minutes)


class NAVINERF_OT_fit(NeedsField, ChoosesFile, TaskOperator):
    """Find the subject of a picture, for the sliders to act on, and add its camera"""

    bl_idname = "navinerf.fit"
    bl_label = "Fit to Picture"
    bl_options = {"UNDO"}

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    filter_image: BoolProperty(default=True, options={"HIDDEN"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})
    filter_glob: StringProperty(default="*.heic;*.heif", options={"HIDDEN"})
    minutes: kinds.minutes(
        "The longest that it may take. StyleNeRF on a CPU gains from several", Fit.minutes
    )

    def task(self, context: Any) -> Task:
        return generators.fit(context.object, paths.chosen(self.filepath), self.minutes)


class NAVINERF_OT_load_sliders(NeedsField, ChoosesFile, TaskOperator):
    """Add the sliders of a set that was saved for this model"""

    bl_idname = "navinerf.load_sliders"
    bl_label = "Load Slider Set"
    bl_options = {"UNDO"}

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    filter_glob: StringProperty(default="*.sliders", options={"HIDDEN"})

    def task(self, context: Any) -> Task:
        return generators.load_set(context.object.session_uid, paths.chosen(self.filepath))


class NAVINERF_OT_save_sliders(NeedsField, ChoosesFile, TaskOperator):
    """Write the kept sliders, as named and flipped, to a small file without the model's weights"""

    bl_idname = "navinerf.save_sliders"
    bl_label = "Save Slider Set"

    filepath: StringProperty(subtype="FILE_PATH", default="my.sliders")
    filter_glob: StringProperty(default="*.sliders", options={"HIDDEN"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})

    def check(self, context: Any) -> bool:
        """The file browser then warns about the file that will really be written."""
        typed, self.filepath = self.filepath, bpy.path.ensure_ext(self.filepath, ".sliders")
        return bool(typed != self.filepath)

    def task(self, context: Any) -> Task:
        self.check(context)
        return generators.save_set(context.object, paths.chosen(self.filepath))


class NAVINERF_OT_keep_sliders(NeedsField, bpy.types.Operator):
    """Keep all the directions, or none, to pick a few"""

    bl_idname = "navinerf.keep_sliders"
    bl_label = "Keep Directions"
    bl_options = {"UNDO"}

    kept: BoolProperty(options={"SKIP_SAVE"})

    def execute(self, context: Any) -> Any:
        for slider in context.object.navinerf.sliders:
            slider.kept = self.kept
        return {"FINISHED"}


CLASSES = (
    NAVINERF_OT_download,
    NAVINERF_OT_import_checkpoint,
    NAVINERF_OT_discover,
    NAVINERF_OT_fit,
    NAVINERF_OT_load_sliders,
    NAVINERF_OT_save_sliders,
    NAVINERF_OT_keep_sliders,
)
