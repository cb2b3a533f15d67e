"""The Own Generator panel, and its buttons."""

import time
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import bpy
import bpy.utils.previews

from . import learning
from .families.members import members_of
from .families.process import rendering
from .link import link
from .tasks import Job, Task, TaskOperator, UserError, Work
from .widgets import Sidebar, draw_text


class _RenderingFirst:
    """Another Blender renders the family, and then the server has its job."""

    live = False

    def __init__(self, steps: Generator[tuple[float, str], None, None], job: Job) -> None:
        self._steps, self._job = steps, job
        self._rendering: tuple[float, str] | None = next(steps)
        self.cancelled = False

    @property
    def progress(self) -> tuple[float, str]:
        return self._rendering or self._job.progress

    def advance(self) -> str | None:
        self._rendering = next(self._steps, None)
        return None if self._rendering else self._job.advance()

    def cancel(self) -> None:
        self.cancelled = True

    def close(self) -> None:
        self._steps.close()
        self._job.close()


class _Latest:
    """What the panel shows of the last run."""

    folder: ClassVar[Path | None] = None
    forecast = ""
    previews: ClassVar[Any] = None

    @classmethod
    def icon(cls) -> int:
        sheet = cls.folder and cls.folder / "samples.png"
        if not (sheet and sheet.is_file()):
            return 0
        key = f"{sheet.stat().st_mtime_ns} {sheet}"
        if key not in (cls.previews or ()):
            forget_previews()
            cls.previews = bpy.utils.previews.new()
            cls.previews.load(key, str(sheet), "IMAGE", True)
        return int(cls.previews[key].icon_id)


def forget_previews() -> None:
    if _Latest.previews is not None:
        bpy.utils.previews.remove(_Latest.previews)
    _Latest.previews = None


class NAVINERF_OT_train_generator(TaskOperator):
    """Learn a generator and its sliders, and add it. After Cancel, Train goes on from there"""

    bl_idname = "navinerf.train_generator"
    bl_label = "Train"
    bl_options = {"UNDO"}

    def task(self, context: Any) -> Task:
        return learning.train(self._request)

    def begin(self, context: Any) -> Work:
        steps, job = self._planned(context), super().begin(context)
        assert isinstance(job, Job)
        return _RenderingFirst(steps, job) if steps else job

    def run(self, context: Any) -> str:
        for _ in self._planned(context) or ():
            time.sleep(0.1)
        return super().run(context)

    def _planned(self, context: Any) -> Generator[tuple[float, str], None, None] | None:
        family, self._request = learning.plan(context.scene.navinerf_learning)
        _Latest.folder, _Latest.forecast = learning.files_of(Path(self._request.path)), ""
        return rendering(family) if family else None


class NAVINERF_OT_forecast(TaskOperator):
    """Time a step on this machine, and say how long the training would take"""

    bl_idname = "navinerf.forecast"
    bl_label = "Estimate"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(context.scene.navinerf_learning.kind == "FILES")

    def task(self, context: Any) -> Task:
        _, request = learning.plan(context.scene.navinerf_learning)
        _Latest.forecast = yield from learning.train(replace(request, dry=True))
        return _Latest.forecast


class NAVINERF_OT_list_traits(bpy.types.Operator):
    """Find the object's shape keys, geometry-node inputs and material values"""

    bl_idname = "navinerf.list_traits"
    bl_label = "List Values"
    bl_options = {"UNDO"}

    def execute(self, context: Any) -> Any:
        settings = context.scene.navinerf_learning
        settings.root = settings.root or context.object
        try:
            if not learning.list_traits(settings):
                raise UserError(f"{settings.root.name} has no shape key, node input or material.")
        except UserError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        link.error = ""
        return {"FINISHED"}


class NAVINERF_UL_ranges(bpy.types.UIList):
    def draw_item(  # type: ignore[override]
        self, context: Any, layout: Any, data: Any, entry: Any, icon: int, owner: Any, name: str
    ) -> None:
        split = layout.split(factor=0.48, align=True)
        split.prop(entry, "use", text=entry.name, translate=False)
        row = split.row(align=True)
        row.active = entry.use
        for end in ("low", "high"):
            row.prop(entry, end + "_colour" * entry.is_colour, text="")


class NAVINERF_PT_learning(Sidebar):
    bl_label = "Own Generator"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout, settings = self.layout, context.scene.navinerf_learning
        layout.row().prop(settings, "kind", expand=True)
        (_draw_files if settings.kind == "FILES" else _draw_family)(layout, settings)
        layout.prop(settings, "result", text="", placeholder="Save as (optional)")
        row = layout.row(align=True)
        if settings.kind == "FILES":
            row.prop(settings, "use_minutes", text="")
        minutes = row.row(align=True)
        minutes.enabled = settings.kind != "FILES" or settings.use_minutes
        minutes.prop(settings, "minutes")
        row.operator("navinerf.train_generator", icon="PLAY")
        if _Latest.forecast and settings.kind == "FILES":
            draw_text(context, layout.box(), _Latest.forecast)
        if icon := _Latest.icon():
            layout.template_icon(icon, scale=9)
            button = layout.operator("wm.path_open", text="Samples and Curves", icon="FILE_FOLDER")
            button.filepath = str(_Latest.folder)


def _draw_family(layout: Any, settings: Any) -> None:
    if settings.kind == "OBJECT":
        layout.prop(settings, "root", text="")
        layout.operator("navinerf.list_traits", icon="VIEWZOOM")
        if settings.ranges:
            layout.template_list(
                "NAVINERF_UL_ranges", "", settings, "ranges", settings, "active_range", rows=8
            )
    else:
        layout.prop(settings, "collection", text="")
    row = layout.row(align=True)
    if settings.kind == "OBJECT":
        row.prop(settings, "count")
    elif settings.collection:
        row.label(text=f"{len(members_of(settings.collection))} members")
    row.prop(settings, "side_px")
    layout.prop(settings, "scene_lights")


def _draw_files(layout: Any, settings: Any) -> None:
    column = layout.column(align=True)
    column.prop(settings, "source", text="", placeholder="Photos, or a zip")
    column.prop(settings, "base", text="", placeholder="Fine-tune (optional)")
    row = layout.row(align=True)
    row.prop(settings, "preset", text="")
    row.operator("navinerf.forecast", icon="TIME")


CLASSES = (
    NAVINERF_OT_train_generator,
    NAVINERF_OT_forecast,
    NAVINERF_OT_list_traits,
    NAVINERF_UL_ranges,
    NAVINERF_PT_learning,
)
