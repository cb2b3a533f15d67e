"""Tasks that bring in StyleNeRF models, fit pictures, and find, load and save sliders."""

from pathlib import Path
from typing import Any

import bpy

from . import fields, paths, photo_cameras, sliders, viewport
from .properties import FORMAT_VERSION
from .tasks import Step, Task, UserError
from .wire.messages import (
    DescribeSliders,
    Description,
    Discover,
    Fit,
    Fitted,
    Import,
    SaveSliders,
    View,
)

_SET_SUFFIX = ".sliders"


def download(name: str) -> Task:
    """The model is kept in the user's folder, so that it is fetched only once."""
    path = paths.user_folder() / "models" / f"{name}.navinerf"
    if not path.is_file():
        if not bpy.app.online_access:
            raise UserError("Allow online access in Preferences > System, or import a .pkl file.")
        yield Step(Import(name, str(path)))
    return (yield from add_in_view(str(path)))


def import_file(source: Path) -> Task:
    path = paths.unused(paths.project_folder(), source.stem, ".navinerf")
    yield Step(Import(str(source), str(path)))
    yield from add_in_view(paths.stored(path))
    return f"Imported it as {path}"


def add_in_view(model: str) -> Task:
    context: Any = bpy.context
    result = yield from fields.add_model(model, context.scene.cursor.location.copy())
    viewport.stand_at(context.view_layer.objects.active)
    return result


def discover(obj: Any, minutes: float) -> Task:
    model, session_uid = fields.model_of(obj), obj.session_uid
    path = paths.unused(paths.project_folder(), f"{Path(model).stem} directions", _SET_SUFFIX)
    yield Step(Discover(model, str(path), minutes))
    return (yield from load_set(session_uid, path))


def fit(obj: Any, photo: Path, minutes: float) -> Task:
    session_uid = obj.session_uid
    ticket = yield Step(Fit(fields.model_of(obj), str(photo), minutes))
    fitted = ticket.reply
    assert isinstance(fitted, Fitted)
    obj = fields.find_again(session_uid)
    settings = obj.navinerf
    settings.latent, settings.fitted_to, settings.use_latent = fitted.latent, photo.name, True
    photo_cameras.add_fitted(obj, View(**fitted.view), photo.name, ticket.arrays["photo"])
    return f"Fitted {photo.name}, to {fitted.psnr_db:.1f} dB"


def load_set(session_uid: int, path: Path) -> Task:
    model = fields.model_of(fields.find_again(session_uid))
    description = (yield Step(DescribeSliders(model, str(path)))).reply
    assert isinstance(description, Description)
    obj = fields.find_again(session_uid)
    sliders.add_set(obj, paths.stored(path), description)
    obj.navinerf.format_version = FORMAT_VERSION
    obj.update_tag()
    return f"Added {len(description.sliders)} sliders from {path}"


def save_set(obj: Any, path: Path) -> Task:
    objects: Any = bpy.data.objects
    for other in filter(fields.is_field, objects):
        if any(sliders.source_of(other, e.name)[0] == str(path) for e in other.navinerf.sets):
            raise UserError(f"{other.name} takes sliders from {path.name}. Choose another name.")
    request = SaveSliders(fields.model_of(obj), sliders.choices(obj), str(path))
    yield Step(request)
    return f"Wrote {len(request.choices)} sliders to {path}"
