"""Warns when a render that was not started from the Shot panel uses a stale bake."""

import sys
from typing import Any

from bpy.app.handlers import persistent

from . import bakes
from .link import link


class _Watch:
    """Its handlers run in the render's thread, so they only read."""

    due = False  # once for each frame; motion blur then visits the times around it


@persistent
def _before_frame(*_: Any) -> None:
    _Watch.due = True


@persistent
def _after_update(scene: Any, depsgraph: Any = None) -> None:
    if _Watch.due and depsgraph and depsgraph.mode == "RENDER":
        _Watch.due = False
        if why := bakes.staleness(scene, depsgraph):
            link.error = f"The render used a stale bake. {why} Render from the Shot panel."
            print(f"NaviNeRF: {link.error}", file=sys.stderr)


HANDLERS = {"render_pre": _before_frame, "frame_change_post": _after_update}
