"""Blender's paths as the server needs them, and where new files go."""

import itertools
import os
import re
import time
from pathlib import Path
from typing import Any

import bpy

from .tasks import UserError

_STARTED = time.strftime("%Y-%m-%d %H.%M.%S")
_allowed = {""}  # computers that the user has picked a file on


def resolved(path: str, library: Any = None) -> str:
    """Of a path that is stored in a .blend file. An empty one stays empty."""
    return path and os.path.abspath(bpy.path.abspath(path, library=library))


def computer_of(path: str) -> str:
    """The one that Windows would contact to reach a path, in lower case; mostly empty."""
    if re.match(r"[\\/]{2}[?.][\\/][a-z]:", path, re.I):  # a local drive, spelled the long way
        return ""
    found = re.match(r"[\\/]{2}(?:[?.][\\/]UNC[\\/])?([^\\/]+)", path, re.I)
    return found[1].lower() if found else ""


def allow(path: str) -> None:
    _allowed.add(computer_of(path))


def vetted(path: str, library: Any = None) -> str:
    """`resolved`, unless merely opening a file would make the server call another computer."""
    full = resolved(path, library)
    named = {computer_of(full), "" if path.startswith("//") else computer_of(path)}
    if named - _allowed - {computer_of(bpy.data.filepath)} and not bpy.app.background:
        raise UserError(f"{path} is on another computer. If you trust it, press Reload Model.")
    return full


def chosen(path: str) -> Path:
    """Of a path that the user has just given."""
    if path.startswith("//") and not bpy.data.is_saved:
        raise UserError(f"{path} is relative to a file not yet saved. Save it first.")
    allow(full := resolved(path))
    return Path(full)


def stored(path: Path) -> str:
    """Relative if it is in the .blend file's folder, so that the two can move together."""
    inside = bpy.data.is_saved and path.is_relative_to(Path(bpy.data.filepath).parent)
    return bpy.path.relpath(str(path)) if inside else str(path)


def user_folder() -> Path:
    return Path.home() / "NaviNeRF"


def project_folder() -> Path:
    return Path(bpy.data.filepath).parent if bpy.data.is_saved else user_folder()


def beside_blend(kind: str) -> Path:
    """A folder named after the .blend file, or while that is unsaved after the time."""
    blend = Path(bpy.data.filepath)
    return blend.with_name(f"{blend.stem}_{kind}") if blend.name else user_folder() / _STARTED


def unused(folder: Path, name: str, suffix: str, resumes: bool = True) -> Path:
    """Never one that holds a finished file. One whose job was stopped is taken up again."""
    paths = (folder / f"{name}{f' {n}' * (n > 1)}{suffix}" for n in itertools.count(1))
    return next(
        p for p in paths if not p.exists() or (resumes and Path(f"{p}.checkpoint").exists())
    )


def name_of(source: Path) -> str:
    return source.name if source.is_dir() else source.stem


def model_file(typed: str, name: str, saves_early: bool = False) -> Path:
    """Where a training goes, if the user has typed a file, a folder or nothing.

    One that `saves_early` goes on with the model that it left when it was stopped.
    """
    folder = project_folder()
    if typed:
        path = chosen(typed)
        folder, name = (path, name) if path.is_dir() else (path.parent, path.name)
    return unused(folder, name.removesuffix(".navinerf"), ".navinerf", saves_early)


def file_safe(name: str) -> str:
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$', "_", name)


def file_stems(names: list[str]) -> dict[str, str]:
    """Distinct even where the file system ignores case."""
    stems: dict[str, str] = {}
    taken = set()
    for name in sorted(names):
        stem = file_safe(name)
        while stem.casefold() in taken:
            stem += "+"
        taken.add(stem.casefold())
        stems[name] = stem
    return stems
