"""Trains a scene from photos, and shows it while it learns."""

from pathlib import Path
from typing import Any

import bpy

from . import fields, paths, viewport
from .tasks import Step, Task, UserError
from .wire.messages import Done, PrintTags, TrainScene


def training_request(settings: Any) -> TrainScene:
    if not settings.source:
        raise UserError("Choose a folder of photos or a video first.")
    source = paths.chosen(settings.source)
    return TrainScene(
        str(source),
        str(paths.model_file(settings.result, paths.name_of(source), saves_early=True)),
        settings.minutes,
        str(paths.chosen(settings.calibration)) if settings.calibration else None,
        settings.tag_size_mm / 1000 if settings.use_tag_size else None,
    )


def train(request: TrainScene) -> Task:
    job = yield Step(request, until_live=True)
    context: Any = bpy.context
    for obj in filter(fields.is_field, context.scene.objects):
        if fields.model_of(obj) == request.path:
            break
    else:
        model = paths.stored(Path(request.path))
        yield from fields.add_model(model, context.scene.cursor.location.copy())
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
    yield Step(PrintTags(str(paths.chosen(path))))
    return f"Wrote {path}. Print it at 100%"
