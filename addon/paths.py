"""Blender's paths as the server needs them, and where new files go."""

import itertools
import os
from pathlib import Path
from typing import Any

import bpy

from .tasks import UserError


def resolved(path: str, library: Any = None) -> str:
    """Of a path that is stored in a .blend file. An empty one stays empty."""
    return path and os.path.abspath(bpy.path.abspath(path, library=library))


def chosen(path: str) -> Path:
    """Of a path that the user has just given."""
    if path.startswith("//") and not bpy.data.is_saved:
        raise UserError(f"{path} is relative to a file not yet saved. Save it first.")
    return Path(resolved(path))


def stored(path: Path) -> str:
    """Relative if it is in the .blend file's folder, so that the two can move together."""
    inside = bpy.data.is_saved and path.is_relative_to(Path(bpy.data.filepath).parent)
    return bpy.path.relpath(str(path)) if inside else str(path)


def user_folder() -> Path:
    return Path.home() / "NaviNeRF"


def project_folder() -> Path:
    return Path(bpy.data.filepath).parent if bpy.data.is_saved else user_folder()


def unused(folder: Path, name: str, suffix: str) -> Path:
    """Never one that holds a finished file. One whose job was stopped is taken up again."""
    paths = (folder / f"{name}{f' {n}' * (n > 1)}{suffix}" for n in itertools.count(1))
    return next(p for p in paths if not p.exists() or Path(f"{p}.checkpoint").exists())
