"""Sliders on disk: as part of a model file, or as a .sliders file that is small enough to share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from pydantic import BaseModel, Field, FiniteFloat
from torch import Tensor

from . import tensor_file
from .errors import InputError
from .generators.base import Generator
from .limits import MAX_SLIDERS
from .models import Model, Slider

KIND = "sliders"
SUFFIX = ".sliders"


class Entry(BaseModel):
    name: str = Field(min_length=1)
    low: FiniteFloat
    high: FiniteFloat


class _Description(tensor_file.Description):
    generator: str  # its fingerprint
    sliders: list[Entry] = Field(max_length=MAX_SLIDERS)


def save(model: Model, path: Path) -> None:
    """The model's sliders, without its weights."""
    entries, tensors = packed(model.sliders)
    description = _Description(
        format_version=tensor_file.FORMAT_VERSION,
        kind=KIND,
        generator=model.fingerprint,
        sliders=entries,
    )
    tensor_file.save(path, description, tensors)


def load(path: Path, model: Model) -> Model:
    """`model` with the file's sliders in place of its own."""
    if not path.is_file():
        raise InputError(f"There is no slider set {path}.")
    with tensor_file.opened(path, "slider set") as (kind, text, tensors):
        if kind != KIND:
            raise InputError(f"{path} is not a slider set. Give a {SUFFIX} file.")
        description = _Description.model_validate_json(text)
        if description.generator != model.fingerprint:
            raise InputError(f"The sliders in {path} were found for another model.")
        return replace(model, sliders=unpacked(description.sliders, tensors, model.generator))


def packed(sliders: Sequence[Slider]) -> tuple[list[Entry], dict[str, Tensor]]:
    if len(sliders) > MAX_SLIDERS:
        raise InputError(f"A set can hold {MAX_SLIDERS} sliders, not {len(sliders)}.")
    if not sliders:
        return [], {}
    return [Entry(name=s.name, low=s.low, high=s.high) for s in sliders], {
        "sliders.direction": torch.stack([slider.direction for slider in sliders]),
        "sliders.reader": torch.stack([slider.reader for slider in sliders]),
    }


def unpacked(
    entries: list[Entry], tensors: dict[str, Tensor], generator: Generator
) -> tuple[Slider, ...]:
    count, layers, size = len(entries), generator.layer_count, generator.style_size
    directions = tensors.get("sliders.direction", torch.empty(0, layers, size)).to(generator.device)
    readers = tensors.get("sliders.reader", torch.empty(0, size)).to(generator.device)
    if (directions.shape, readers.shape) != ((count, layers, size), (count, size)):
        raise tensor_file.MismatchError("its sliders do not fit its generator")
    return tuple(
        Slider(entry.name, direction, reader, entry.low, entry.high)
        for entry, direction, reader in zip(entries, directions, readers, strict=True)
    )
