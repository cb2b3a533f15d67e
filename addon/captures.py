"""Trains a scene from photos, and shows it while it learns."""

import itertools
from pathlib import Path
from typing import Any

import bpy

from . import fields, viewport
from .tasks import Step, Task, UserError
from .wire.messages import Done, PrintTags, TrainScene


def training_request(settings: Any) -> TrainScene:
    if not settings.source:
        raise UserError("Choose a folder of photos or a video first.")
    source = _absolute(settings.source)
    return TrainScene(
        str(source),
        str(_model_file(_absolute(settings.result) if settings.result else None, source)),
        settings.minutes,
        str(_absolute(settings.calibration)) if settings.calibration else None,
        settings.tag_size_mm / 1000 if settings.use_tag_size else None,
    )


def train(request: TrainScene) -> Task:
    job = yield Step(request, until_live=True)
    context: Any = bpy.context
    for obj in filter(fields.is_field, context.scene.objects):
        if fields.model_path(obj.navinerf.model, obj.library) == request.path:
            break
    else:
        yield from fields.add_model(request.path, context.scene.cursor.location.copy())
        obj = context.view_layer.objects.active
        viewport.stand_at(obj)
    session_uid = obj.session_uid
    yield Step(job, finishes_when_cancelled=True)
    yield from fields.reload_model(session_uid)
    viewport.refresh()
    if job.reply == Done():
        return f"Trained {request.path}"
    return "Stopped, and kept the scene so far. Train goes on from here"


def print_tags(path: str) -> Task:
    yield Step(PrintTags(str(_absolute(path))))
    return f"Wrote {path}. Print it at 100%"


def _absolute(path: str) -> Path:
    if path.startswith("//") and not bpy.data.is_saved:
        raise UserError(f"{path} is relative to a file not yet saved. Save it first.")
    return Path(fields.model_path(bpy.path.abspath(path)))


def _model_file(chosen: Path | None, source: Path) -> Path:
    """Never one that holds a finished model. One whose training was stopped is taken up again."""
    folder = Path(bpy.data.filepath).parent if bpy.data.is_saved else Path.home() / "NaviNeRF"
    name = source.name if source.is_dir() else source.stem
    if chosen:
        folder, name = (chosen, name) if chosen.is_dir() else (chosen.parent, chosen.name)
    name = name.removesuffix(".navinerf")
    paths = (folder / f"{name}{f' {n}' * (n > 1)}.navinerf" for n in itertools.count(1))
    return next(p for p in paths if not p.exists() or Path(f"{p}.checkpoint").exists())
