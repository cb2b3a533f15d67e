"""From a user's data to a model with sliders, by the kind of training that the data allow."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from . import model_file, team
from .adversarial.training import Plan, Training
from .errors import InputError
from .evaluation.features import dinov2
from .files import check_writable
from .generators.base import Generator
from .generators.compact import training as compact
from .generators.compact.views import is_family
from .limits import DEFAULT_DISCOVERY_MINUTES, DEFAULT_FAMILY_MINUTES
from .models import Model
from .navigation.discovery import discover
from .navigation.methods import DEFAULT, Method
from .navigation.sheets import save_overview
from .progress import Progress, portion
from .runs import checkpoint_for, files_of

_DISCOVERY_SHARE = 0.1  # of the time, up to discovery's usual minutes


@dataclass(frozen=True)
class Order:
    data: Path
    out: Path
    plan: Plan  # of which a family of objects has only the minutes
    licence: str = ""
    sliders: bool = True
    frechet: bool = False
    dry: bool = False  # only say what would be done


def train_generator(
    order: Order, device: torch.device, progress: Progress, tell: Callable[[str], None]
) -> Model | None:
    """Writes `order.out`. A stopped run goes on from the checkpoint beside that."""
    data, out, base = order.data, order.out, order.plan.base
    if not data.exists():
        raise InputError(f"There is no {data}. Give a folder of objects, or photos.")
    check_writable(out)
    family = is_family(data)
    minutes = order.plan.minutes or (DEFAULT_FAMILY_MINUTES if family else None)
    seeking = DEFAULT_DISCOVERY_MINUTES * order.sliders
    seeking = min(seeking, _DISCOVERY_SHARE * minutes) if minutes else seeking
    plan = replace(order.plan, minutes=minutes and minutes - seeking)
    learn = _from_family if family else _from_photos
    generator = learn(replace(order, plan=plan), device, portion(progress, 0, 0.88), tell)
    if generator is None:
        return None

    licence = "\n\n".join(filter(None, [base.licence if base else "", order.licence]))
    model = Model(generator, licence=licence)
    # Named by the weights, so that more training does not meet the search of a lesser model.
    search = files_of(out) / f"{model.fingerprint}.checkpoint"
    if order.sliders:
        found = discover(
            model, Method(DEFAULT), None, seeking, 0, search, portion(progress, 0.88, 0.97)
        )
        model = replace(model, sliders=found)
    if team.leads():
        model_file.save(model, out)
        for checkpoint in (search, checkpoint_for(out)):
            checkpoint.unlink(missing_ok=True)
        if model.sliders:
            save_overview(model, files_of(out) / "sliders.png", portion(progress, 0.97, 1))
    return model


def _from_family(
    order: Order, device: torch.device, progress: Progress, tell: Callable[[str], None]
) -> Generator | None:
    minutes = order.plan.minutes
    assert minutes
    if order.plan != Plan(minutes=minutes) or order.frechet or team.size() > 1:
        raise InputError(
            f"{order.data} is a family of objects. Presets, sizes, fine-tuning, the Fréchet "
            "distance and torchrun are for training on unposed photos."
        )
    tell(f"A family of objects. Training takes {minutes:.3g} minutes.")
    return None if order.dry else compact.train(order.data, minutes, order.out, device, progress)


def _from_photos(
    order: Order, device: torch.device, progress: Progress, tell: Callable[[str], None]
) -> Generator | None:
    training = Training(order.data, order.plan, order.out, device, portion(progress, 0, 0.01))
    progress(0.01, "Timing a step")
    tell(training.forecast())
    if order.dry:
        return None
    features = dinov2(device) if order.frechet and team.leads() else None
    generator = training.run(portion(progress, 0.01, 1), features)
    if features:
        first, *_, last = training.distances(features.frechet)
        tell(f"{features.frechet} went from {first:.0f} to {last:.0f}.")
    return generator
