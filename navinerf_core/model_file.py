"""The .navinerf file: one safetensors file with a JSON description. Loading executes nothing."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from pydantic import Field, ValidationError
from torch import Tensor

from . import slider_file, tensor_file
from .errors import InputError
from .generators.compact.generator import CompactGenerator
from .generators.stylenerf.generator import StyleNerfGenerator
from .limits import MAX_SLIDERS
from .models import Model
from .scenes.scene import Scene

BUNDLED = {"heads": Path(__file__).with_name("assets") / "heads.navinerf"}

_GENERATORS: dict[str, Callable[[Any, dict[str, Tensor]], Any]] = {
    kind.kind: kind.from_saved for kind in (CompactGenerator, StyleNerfGenerator)
}
_HALF_FROM = 50_000  # larger tensors are stored as half floats, unless they were imported
_CPU = torch.device("cpu")


class _Description(tensor_file.Description):
    settings: dict[str, Any]
    sliders: list[slider_file.Entry] = Field(max_length=MAX_SLIDERS)
    licence: str


def locate(model: str | Path) -> Path:
    """The file behind a path, or behind the name of a bundled model."""
    path = BUNDLED.get(str(model)) or Path(model).expanduser()
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Give a .navinerf file, or `heads`.")
    return path


def released_set(model: str, slider_set: str) -> Path | None:
    """Sliders that a bundled model had in an earlier release, which .blend files still name."""
    bundled = BUNDLED.get(model)
    files = bundled.parent.glob(f"{model}.*{slider_file.SUFFIX}") if bundled else ()
    return next((path for path in files if path.stem == f"{model}.{slider_set}"), None)


def save(model: Model | Scene, path: Path) -> None:
    part, sliders = (model, ()) if isinstance(model, Scene) else (model.generator, model.sliders)
    exact = part.kind == StyleNerfGenerator.kind
    entries, tensors = slider_file.packed(sliders)
    for key, tensor in part.state_dict().items():
        halved = not exact and tensor.is_floating_point() and tensor.numel() >= _HALF_FROM
        tensors[_prefix(part.kind) + key] = tensor.half() if halved else tensor
    description = _Description(
        format_version=tensor_file.FORMAT_VERSION,
        kind=part.kind,
        settings=part.settings(),
        sliders=entries,
        licence=model.licence,
    )
    tensor_file.save(path, description, tensors)


def load_generator(model: str | Path, device: torch.device = _CPU) -> Model:
    return as_generator(load(model, device), model)


def as_generator(loaded: Model | Scene, name: str | Path) -> Model:
    if isinstance(loaded, Scene):
        raise InputError(f"{name} is a scene, which has no latent space. Give a generator.")
    return loaded


def load(model: str | Path, device: torch.device = _CPU) -> Model | Scene:
    path = locate(model)
    with tensor_file.opened(path, "model") as (kind, text, tensors):
        if kind == slider_file.KIND:
            raise InputError(f"{path} is a slider set, not a model. Load it for its model.")
        if kind not in (*_GENERATORS, Scene.kind):
            raise InputError(f"{path} is of the unknown kind {kind!r}. Update NaviNeRF.")
        description, prefix = _Description.model_validate_json(text), _prefix(kind)
        weights = {k.removeprefix(prefix): t for k, t in tensors.items() if k.startswith(prefix)}
        try:
            if kind == Scene.kind:
                return Scene.from_saved(description.settings, weights, description.licence, device)
            generator = _GENERATORS[kind](description.settings, weights)
        except ValidationError:
            raise
        except (RuntimeError, KeyError, ValueError) as error:
            raise tensor_file.MismatchError("its weights do not fit its settings") from error
        sliders = slider_file.unpacked(description.sliders, tensors, generator.to(device))
        return Model(generator, sliders, description.licence)


def _prefix(kind: str) -> str:
    return "scene." if kind == Scene.kind else "generator."
