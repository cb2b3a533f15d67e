"""An object's sliders. They come from its model, and from any slider sets that were added to it."""

from collections.abc import Mapping
from typing import Any

from . import animation, paths
from .wire.messages import Choice, Description, Edit

OWN = ""  # the `source` of the model's own sliders
_UNNAMED = "direction_"


def in_use(settings: Any) -> list[tuple[int, Any]]:
    """With their indices, which F-curves and operators know them by."""
    return [(i, s) for i, s in enumerate(settings.sliders) if s.kept and not s.retired]


def source_of(obj: Any, source: str) -> tuple[str, str]:
    """The absolute path of a set, which is empty for the model's own, and its identity."""
    if source == OWN:
        return "", obj.navinerf.slider_set
    entry = obj.navinerf.sets[source]
    return paths.vetted(entry.path, obj.library), entry.slider_set


def edits(obj: Any, evaluated: Any, overrides: Mapping[Any, float]) -> dict[str, Edit]:
    """By source. An override names a slider by its index, its key or its name."""
    listed = dict(in_use(evaluated))
    used = list(listed.values())
    values = [slider.value for slider in used]
    found: dict[str, dict[str, float]] = {OWN: {}}
    for name, value in overrides.items():
        for labels in (list(listed), [s.key for s in used], [s.name for s in used]):
            if name in labels:
                values[labels.index(name)] = value
                break
        else:
            found[OWN][name] = value  # the server says what it has instead
    for slider, value in zip(used, values, strict=True):
        if value:
            found.setdefault(slider.source, {})[slider.key] = -value if slider.flipped else value
    return {source: edit_of(obj, source, values) for source, values in found.items()}


def edit_of(obj: Any, source: str, values: dict[str, float]) -> Edit:
    path, identity = source_of(obj, source)
    return Edit(path, values, identity)


def choices(obj: Any) -> list[Choice]:
    return [
        Choice(*source_of(obj, s.source), s.key, s.name.strip() or s.key, s.flipped)
        for _, s in in_use(obj.navinerf)
    ]


def adopt(settings: Any, source: str, description: Description) -> None:
    """Sliders that the source still has keep their values, names and animation."""
    (settings if source == OWN else settings.sets[source]).slider_set = description.slider_set
    known = {slider.key for slider in settings.sliders if slider.source == source}
    for key in description.sliders:
        if key not in known:
            slider = settings.sliders.add()
            slider.key, slider.source, slider.name, slider.value = key, source, _title(key), 0
    for slider in settings.sliders:
        if slider.source == source:
            slider.retired = slider.key not in description.sliders


def add_set(obj: Any, path: str, description: Description) -> None:
    """It takes the place of the sliders that nobody has named, moved, flipped or animated."""
    settings = obj.navinerf
    for slider in settings.sliders:
        untouched = slider.name == _title(slider.key) and not (slider.value or slider.flipped)
        spare = untouched and slider.key.startswith(_UNNAMED)
        if spare and not animation.may_be_animated(obj, slider.path_from_id("value")):
            slider.kept = False
    entry = next((e for e in settings.sets if e.slider_set == description.slider_set), None)
    if entry is None:
        entry = settings.sets.add()
        entry.name = str(len(settings.sets))
    entry.path = path
    adopt(settings, entry.name, description)
    for slider in settings.sliders:
        slider.kept |= slider.source == entry.name
    settings.page = 1


def _title(key: str) -> str:
    return key.replace("_", " ").title() if key.islower() else key
