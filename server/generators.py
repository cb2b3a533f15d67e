"""The requests that concern generators and their sliders."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from addon.wire import messages
from addon.wire.framing import Arrays
from addon.wire.messages import Subject
from navinerf_core import latent_file, limits, model_file, slider_file
from navinerf_core.adversarial.training import Plan
from navinerf_core.errors import InputError
from navinerf_core.fields import Field
from navinerf_core.files import check_writable
from navinerf_core.fitting.picture import fit
from navinerf_core.generator_training import Order, train_generator
from navinerf_core.importing import import_checkpoint
from navinerf_core.models import Model
from navinerf_core.navigation.discovery import discover
from navinerf_core.navigation.methods import Method
from navinerf_core.progress import Progress
from navinerf_core.runs import checkpoint_for

from .checks import absolute, positive_minutes

_PORTRAIT_PX = (1000, 1000)


def field_of(model: Model, subject: Subject) -> Field:
    truncation = limits.DEFAULT_TRUNCATION if subject.truncation is None else subject.truncation
    if not 0 <= subject.blend <= 1:
        raise InputError(f"A blend must be from 0 to 1, not {subject.blend}.")

    unedited, background = _drawn(model, subject.seed, truncation, subject.latent)
    if subject.blend:
        other_styles, other_background = _drawn(model, subject.blend_seed, truncation)
        unedited = unedited.lerp(other_styles, subject.blend)
        background = background.lerp(other_background, subject.blend)
    styles = unedited
    own = messages.Edit("", subject.sliders, subject.slider_set)
    for edit in (own, *subject.edits):
        sliders = _with_set(model, subject.model, edit.path, edit.slider_set)
        styles = styles + sliders.offset(unedited, edit.sliders)
    return model.generator.field(styles, background if subject.background else None)


def _drawn(model: Model, seed: int, truncation: float, latent: str = "") -> tuple[Tensor, Tensor]:
    if latent:
        return latent_file.from_text(latent, model.generator)
    return model.sample(seed, truncation), model.background(seed, truncation)


def describe(model: Model, path: str) -> messages.Description:
    """With the sliders of the set at `path`, if that is not empty."""
    model = _with_set(model, "", path, None)
    return messages.Description(
        model.generator.kind,
        model.generator.bounds.tolist(),
        limits.DEFAULT_TRUNCATION,
        [slider.name for slider in model.sliders],
        model.slider_set,
    )


def describe_viewing(model: Model) -> messages.Viewed:
    generator, viewing = model.generator, model.generator.viewing
    return messages.Viewed(
        generator.field(model.sample(0)).extent.tolist(),
        generator.camera(0, _PORTRAIT_PX).fields(),
        viewing.front,
        viewing.sweep,
        generator.background_size > 0,
        model.licence.partition("\n")[0],
    )


def import_model(request: messages.Import, device: torch.device, progress: Progress) -> None:
    source, out = request.source, absolute(request.path)
    if source not in limits.STYLENERF_NAMES and absolute(source) == out:
        raise InputError(f"The model cannot replace its checkpoint {out}.")
    check_writable(out)
    model_file.save(import_checkpoint(source, device, progress), out)


def train(
    request: messages.TrainGenerator, base: Model | None, device: torch.device, progress: Progress
) -> messages.Done:
    minutes = None if request.minutes is None else positive_minutes(request.minutes)
    plan, told = Plan(request.preset, minutes=minutes, base=base), list[str]()
    order = Order(absolute(request.source), absolute(request.path), plan, dry=request.dry)
    train_generator(
        order, device, lambda done, stage: progress(done, "\n".join([stage, *told])), told.append
    )
    return messages.Forecast(told[0]) if request.dry else messages.Done()


def fit_photo(
    model: Model, request: messages.Fit, progress: Progress
) -> tuple[messages.Fitted, Arrays]:
    minutes = positive_minutes(request.minutes)
    found = fit(model.generator, absolute(request.photo), minutes, progress)
    latent = latent_file.as_text(found.styles, found.background)
    return messages.Fitted(latent, found.camera.fields(), found.psnr_db), {"photo": found.photo}


def discover_set(model: Model, request: messages.Discover, progress: Progress) -> None:
    out, minutes = _set_path(request.path), positive_minutes(request.minutes)
    checkpoint = checkpoint_for(out)
    sliders = discover(
        model, Method(request.method), request.count, minutes, 0, checkpoint, progress
    )
    slider_file.save(replace(model, sliders=sliders), out)
    checkpoint.unlink(missing_ok=True)


def save_set(model: Model, request: messages.SaveSliders) -> None:
    out, names = _set_path(request.path), [choice.name for choice in request.choices]
    if not all(names) or not 0 < len(names) <= limits.MAX_SLIDERS:
        raise InputError(f"A set needs 1 to {limits.MAX_SLIDERS} sliders, each with a name.")
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two sliders are named {twice!r}. Rename one, or leave it out.")
    sliders = []
    for choice in request.choices:
        slider = _with_set(model, request.model, choice.path, choice.slider_set).slider(choice.key)
        sliders.append(replace(slider.flipped() if choice.flipped else slider, name=choice.name))
    slider_file.save(replace(model, sliders=tuple(sliders)), out)


def _with_set(model: Model, name: str, path: str, identity: str | None) -> Model:
    if path:
        model = slider_file.load(absolute(path), model)
    if identity is None or identity == model.slider_set:
        return model
    if not path and (released := model_file.released_set(name, identity)):
        return _with_set(model, name, str(released), identity)
    raise InputError(
        f"The sliders of {path or name} are not the ones this object was set up with. "
        "Restore that file, or press Reload Model."
    )


def _set_path(path: str) -> Path:
    out = absolute(path)
    if out.suffix != slider_file.SUFFIX:
        raise InputError(f"The name of a slider set must end in {slider_file.SUFFIX}: {out}")
    check_writable(out)
    return out
