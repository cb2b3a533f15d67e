"""The .navinerf file: one safetensors file with a JSON description. Loading executes nothing."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel, Field, FiniteFloat, ValidationError
from torch import Tensor

from .errors import InputError, first_problem
from .files import atomic
from .generators.base import Generator
from .generators.compact.generator import CompactGenerator
from .limits import MAX_SLIDERS
from .models import Model, Slider
from .scenes.scene import Scene

FORMAT_VERSION = 1
BUNDLED = {"heads": Path(__file__).with_name("assets") / "heads.navinerf"}

_KINDS = {CompactGenerator.kind: CompactGenerator.from_saved}
_HALF_FROM = 50_000  # larger tensors are stored as half floats
_CPU = torch.device("cpu")


class _Version(BaseModel):
    format_version: int


class _SliderEntry(BaseModel):
    name: str = Field(min_length=1)
    low: FiniteFloat
    high: FiniteFloat


class _Description(_Version):
    kind: str
    settings: dict[str, Any]
    sliders: list[_SliderEntry] = Field(max_length=MAX_SLIDERS)
    licence: str


def locate(model: str | Path) -> Path:
    """The file behind a path, or behind the name of a bundled model."""
    path = BUNDLED.get(str(model)) or Path(model).expanduser()
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Give a .navinerf file, or `heads`.")
    return path


def save(model: Model | Scene, path: Path) -> None:
    part, sliders = (model, ()) if isinstance(model, Scene) else (model.generator, model.sliders)
    tensors = {
        _prefix(part.kind) + key: t.half()
        if t.is_floating_point() and t.numel() >= _HALF_FROM
        else t
        for key, t in part.state_dict().items()
    }
    if sliders:
        tensors["sliders.direction"] = torch.stack([slider.direction for slider in sliders])
        tensors["sliders.reader"] = torch.stack([slider.reader for slider in sliders])
    description = _Description(
        format_version=FORMAT_VERSION,
        kind=part.kind,
        settings=part.settings(),
        sliders=[_SliderEntry(name=s.name, low=s.low, high=s.high) for s in sliders],
        licence=model.licence,
    )
    packed = {key: tensor.cpu().contiguous() for key, tensor in tensors.items()}
    with atomic(path) as draft:
        draft.write_bytes(
            safetensors.torch.save(packed, {"navinerf": description.model_dump_json()})
        )


def load_generator(model: str | Path, device: torch.device = _CPU) -> Model:
    loaded = load(model, device)
    if isinstance(loaded, Scene):
        raise InputError(f"{model} is a scene, which has no latent space. Give a generator.")
    return loaded


def load(model: str | Path, device: torch.device = _CPU) -> Model | Scene:
    path = locate(model)
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = _describe(path, file.metadata() or {})
            # Copies, so that the file is not left mapped and can be replaced.
            keys = file.keys()
            tensors = {key: file.get_tensor(key).to(torch.float32, copy=True) for key in keys}
        return _assemble(description, tensors, device)
    except safetensors.SafetensorError as error:
        raise InputError(_not_a_model(path)) from error
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged ({first_problem(error)}). Get a fresh copy."
        ) from error
    except _MismatchError as error:
        raise InputError(f"{path} is damaged ({error}). Get a fresh copy.") from error


def load_latent(path: Path, generator: Generator) -> Tensor:
    """Styles from an .npz file's `ws`: one for each layer, or one for all."""
    try:
        with path.open("rb") as file:
            styles = np.lib.npyio.NpzFile(file)["ws"].astype(np.float32)
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not an .npz file with an array of numbers named `ws`."
        ) from error
    shape = (generator.layer_count, generator.style_size)
    if styles.shape[-1:] != shape[1:] or styles.size not in (shape[1], np.prod(shape)):
        raise InputError(f"{path}: `ws` has shape {styles.shape}, but this model needs {shape}.")
    if not np.isfinite(styles).all():
        raise InputError(f"{path}: `ws` holds a number that is not finite.")
    return torch.from_numpy(styles).view(-1, shape[1]).expand(shape).to(generator.device)


class _MismatchError(Exception):
    """The tensors are not what the description calls for."""


def _describe(path: Path, metadata: dict[str, str]) -> _Description:
    if "navinerf" not in metadata:
        raise InputError(f"{path} is a safetensors file, but not a NaviNeRF model.")
    version = _Version.model_validate_json(metadata["navinerf"]).format_version
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has the newer format version {version}. Update NaviNeRF.")
    description = _Description.model_validate_json(metadata["navinerf"])
    if description.kind not in (*_KINDS, Scene.kind):
        raise InputError(f"{path} is of the unknown kind {description.kind!r}. Update NaviNeRF.")
    return description


def _prefix(kind: str) -> str:
    return "scene." if kind == Scene.kind else "generator."


def _assemble(
    description: _Description, tensors: dict[str, Tensor], device: torch.device
) -> Model | Scene:
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise _MismatchError("a weight is not finite")
    prefix = _prefix(description.kind)
    weights = {key.removeprefix(prefix): t for key, t in tensors.items() if key.startswith(prefix)}
    try:
        if description.kind == Scene.kind:
            return Scene.from_saved(description.settings, weights, description.licence, device)
        generator = _KINDS[description.kind](description.settings, weights)
    except ValidationError:
        raise
    except (RuntimeError, KeyError, ValueError) as error:
        raise _MismatchError("its weights do not fit its settings") from error
    count, layers, size = len(description.sliders), generator.layer_count, generator.style_size
    directions = tensors.get("sliders.direction", torch.empty(0, layers, size)).to(device)
    readers = tensors.get("sliders.reader", torch.empty(0, size)).to(device)
    if (directions.shape, readers.shape) != ((count, layers, size), (count, size)):
        raise _MismatchError("its sliders do not fit its generator")
    sliders = tuple(
        Slider(entry.name, direction, reader, entry.low, entry.high)
        for entry, direction, reader in zip(description.sliders, directions, readers, strict=True)
    )
    return Model(generator.to(device), sliders, description.licence)


def _not_a_model(path: Path) -> str:
    with path.open("rb") as file:
        if file.read(64).startswith(b"version https://git-lfs"):
            return f"{path} is a Git LFS pointer, not the model. Run `git lfs pull`."
    return f"{path} is not a NaviNeRF model, or is cut short. Get a fresh copy."
