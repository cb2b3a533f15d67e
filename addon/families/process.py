"""Runs the other Blender, so that the window stays free and the user's data is never touched."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Generator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import bpy

from ..tasks import UserError
from ..wire import launch
from .members import MARK, Family

_PACKAGE = Path(__file__).parents[1]
# The add-on is loaded from its folder, under a name that clashes with no module.
_START = f"""
import bpy, importlib, sys, types
sys.modules['navinerf_addon'] = package = types.ModuleType('navinerf_addon')
package.__path__ = [{str(_PACKAGE)!a}]
importlib.import_module('navinerf_addon.families.members').main()
"""


def rendering(family: Family) -> Generator[tuple[float, str], None, None]:
    """Yields its progress, and never waits. Closing it stops the work."""
    preferences: Any = bpy.context.preferences
    trusted = preferences.filepaths.use_scripts_auto_execute and not bpy.app.autoexec_fail
    program = [sys.executable, "-c", _START]  # if Blender is a module of this Python
    if bpy.app.binary_path:
        program = [bpy.app.binary_path, "-b", "--factory-startup", "--python-expr", _START, "--"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        blend, description, log = (Path(folder, name) for name in ("copy.blend", "family", "log"))
        bpy.ops.wm.save_as_mainfile(filepath=str(blend), copy=True, compress=False)
        description.write_text(json.dumps(asdict(family)), encoding="utf-8")
        with log.open("wb") as output, log.open("rb") as lines:
            process = subprocess.Popen(
                [*program, blend, description, str(trusted)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                creationflags=launch.UNSEEN,
            )
            progress, said, running = (0.0, "Opening a copy of the file"), "", True
            try:
                while running:
                    running = process.poll() is None
                    for line in lines.read().decode(errors="replace").splitlines():
                        said = line.removeprefix(MARK) if line.startswith(MARK) else said
                    if said.startswith("at "):
                        index, count = map(int, said.split()[1:])
                        progress = index / count, f"Rendering object {index + 1} of {count}"
                    yield progress
            finally:
                process.kill()
                process.communicate()
        if said != "done":
            last = log.read_text(errors="replace").strip().rpartition("\n")[2][:200]
            cause = (
                said.removeprefix("failed ") if said.startswith("failed") else f"It ended: {last}"
            )
            raise UserError(f"The family could not be rendered. {cause}")
