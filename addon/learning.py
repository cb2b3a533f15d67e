"""Makes a generator of the user's own objects or photos."""

import math
from pathlib import Path
from typing import Any

from . import generators, paths
from .families.members import Family, members_of
from .families.traits import Value, traits_of
from .tasks import Step, Task, UserError
from .wire.messages import Forecast, TrainGenerator

_PICTURES = 1200  # of a whole family, if that gives each member:
_FEWEST_VIEWS, _MOST_VIEWS = 4, 24


def list_traits(settings: Any) -> int:
    """Those that were listed already keep their ranges."""
    traits = traits_of(_root(settings))
    for index in reversed(range(len(settings.ranges))):
        if settings.ranges[index].key not in traits:
            settings.ranges.remove(index)
    known = {entry.key for entry in settings.ranges}
    for trait in sorted(traits.values(), key=lambda trait: not trait.likely):
        if trait.key not in known:
            entry = settings.ranges.add()
            entry.key, entry.name, entry.use = trait.key, trait.label, trait.likely
            entry.is_colour = len(trait.low) == 3
            if entry.is_colour:
                entry.low_colour, entry.high_colour = trait.low, trait.high
            else:
                (entry.low,), (entry.high,) = trait.low, trait.high
    return len(traits)


def plan(settings: Any) -> tuple[Family | None, TrainGenerator]:
    """What to render, if anything, and what to ask of the server then."""
    if settings.kind == "FILES":
        if not settings.source:
            raise UserError("Choose a folder or a zip of photos first.")
        source = paths.chosen(settings.source)
        return None, TrainGenerator(
            str(source),
            str(paths.model_file(settings.result, paths.name_of(source))),
            settings.minutes if settings.use_minutes else None,
            None if settings.preset == "AUTO" else settings.preset,
            str(paths.chosen(settings.base)) if settings.base else None,
        )
    if settings.kind == "OBJECT":
        name = _root(settings).name
        which: dict[str, Any] = {"root": name, "ranges": _ranges(settings)}
        count = settings.count
    elif not settings.collection or (count := len(members_of(settings.collection))) < 2:
        raise UserError("Choose a collection with at least two objects that render.")
    else:
        which = {"collection": (name := settings.collection.name)}
    out = paths.model_file(settings.result, paths.file_safe(name))
    views = str(files_of(out) / "views")
    checkpoint = f"{out}.checkpoint" if Path(views).exists() else ""  # any other is not its own
    each = min(max(math.ceil(_PICTURES / count), _FEWEST_VIEWS), _MOST_VIEWS)
    family = Family(
        views, checkpoint, count, each, settings.side_px, settings.scene_lights, **which
    )
    return family, TrainGenerator(views, str(out), settings.minutes)


def files_of(model: Path) -> Path:
    return model.with_name(f"{model.stem}_files")


def train(request: TrainGenerator) -> Task:
    reply = (yield Step(request)).reply
    if isinstance(reply, Forecast):
        return reply.text
    yield from generators.add_in_view(paths.stored(Path(request.path)))
    return f"Trained {request.path}"


def _root(settings: Any) -> Any:
    if not settings.root:
        raise UserError("Choose the object to randomise first.")
    return settings.root


def _ranges(settings: Any) -> tuple[tuple[str, Value, Value], ...]:
    traits, ranges = traits_of(settings.root), []
    for entry in (entry for entry in settings.ranges if entry.use):
        if entry.key not in traits:
            raise UserError(f"{settings.root.name} has no {entry.name} now. Press List Values.")
        colours = (entry.low_colour[:], entry.high_colour[:])
        low, high = colours if entry.is_colour else ((entry.low,), (entry.high,))
        if low != high:
            ranges.append((entry.key, low, high))
    if not ranges:
        raise UserError("Nothing varies. Press List Values, tick some, and give each a range.")
    return tuple(ranges)
