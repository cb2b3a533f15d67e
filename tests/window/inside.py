"""Runs inside Blender's window, and answers the test's questions, which arrive as files."""

import json
import os
import sys
import traceback
from pathlib import Path

import bpy

FOLDER = Path(os.environ["BLENDER_USER_RESOURCES"])
bpy.ops.extensions.package_install_files(filepath=sys.argv[-1], repo="user_default")
bpy.context.preferences.view.show_splash = bpy.context.preferences.view.show_tooltips = False


def names():
    window = bpy.context.window_manager.windows[0]
    area = next(area for area in window.screen.areas if area.type == "VIEW_3D")
    regions = {region.type: region for region in area.regions}
    package = sys.modules["bl_ext.user_default.navinerf"]
    place = {"window": window, "area": area, "region": regions["WINDOW"]}
    return place, {
        "bpy": bpy,
        "space": area.spaces[0],
        "sidebar": regions["UI"],
        "head": bpy.data.objects.get("heads"),
        "ball": bpy.data.objects.get("ball"),
        "link": package.link.link,
        "viewport": package.viewport,
        "Job": package.tasks.Job,
        **place,
    }


def answer():
    question = FOLDER / "question"
    if question.exists():
        *statements, expression = question.read_text().splitlines()
        question.unlink()
        place, scope = names()
        try:
            with bpy.context.temp_override(**place):
                exec("\n".join(statements), scope)
                reply = {"value": eval(expression, scope)}
        except Exception:
            reply = {"error": traceback.format_exc()}
        (FOLDER / "draft answer").write_text(json.dumps(reply, default=repr))
        (FOLDER / "draft answer").replace(FOLDER / "answer")
    return 0.05


bpy.app.timers.register(answer, first_interval=0.5, persistent=True)
