"""The Set Up button, and the add-on's preferences."""

import time
from typing import Any

import bpy
from bpy.props import EnumProperty, StringProperty

from . import environment
from .link import link, preference
from .tasks import JobOperator, UserError
from .widgets import draw_text


class _Installation:
    live = False

    def __init__(self) -> None:
        if not bpy.app.online_access:
            raise UserError("Set Up must download. Allow online access in Preferences > System.")
        if not environment.SOURCE.exists():
            raise UserError("This add-on holds no server. Build it with build_extension.py.")
        self._steps = environment.set_up(_build())
        self.cancelled, self.progress = False, (0.0, "Setting up")

    def close(self) -> None:
        self._steps.close()

    def cancel(self) -> None:
        self.cancelled = True

    def advance(self) -> str | None:
        if progress := next(self._steps, None):
            self.progress = progress
            return None
        link.stop()
        link.start()
        return "The server is set up"


class NAVINERF_OT_set_up(JobOperator):
    """Download and install the server, in a folder of its own. Blender is not changed"""

    bl_idname = "navinerf.set_up"
    bl_label = "Set Up"

    def begin(self, context: Any) -> _Installation:
        return _Installation()

    def run(self, context: Any) -> str:
        installation = _Installation()
        try:
            while not (result := installation.advance()):
                time.sleep(0.1)
        finally:
            installation.close()
        return result


def _build() -> environment.Build:
    return environment.CPU if preference("device") == "cpu" else environment.best_build()


def draw_set_up(context: Any, layout: Any) -> None:
    build = _build()
    sizes = f"about {build.download_gb:g} GB to download, and {build.disk_gb:g} GB on disk"
    draw_text(context, layout, f"The server, for {build.label}: {sizes}.")
    if not bpy.app.online_access:
        layout.prop(context.preferences.system, "use_online_access")
    row = layout.row()
    row.enabled = bpy.app.online_access
    row.operator("navinerf.set_up", icon="IMPORT")


class Preferences(bpy.types.AddonPreferences):
    bl_idname = __package__ or ""

    python: StringProperty(
        name="Server's Python",
        description="A Python that has NaviNeRF installed, in place of the one that Set Up makes",
        subtype="FILE_PATH",
    )
    device: EnumProperty(
        name="Device",
        items=[("auto", "Automatic", "CUDA when present, else the CPU"), ("cpu", "CPU", "")],
    )

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "python")
        self.layout.prop(self, "device")
        draw_set_up(context, self.layout.box())


CLASSES = (NAVINERF_OT_set_up, Preferences)
