"""What the product's own files share: safetensors with a JSON description that has a version."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError
from torch import Tensor

from .errors import InputError, first_problem
from .files import atomic

FORMAT_VERSION = 1


class Description(BaseModel):
    format_version: int
    kind: str


class _Version(BaseModel):
    format_version: int


class MismatchError(Exception):
    """The tensors are not what the description calls for."""


def save(path: Path, description: Description, tensors: dict[str, Tensor]) -> None:
    packed = {key: tensor.cpu().contiguous() for key, tensor in tensors.items()}
    with atomic(path) as draft:
        draft.write_bytes(
            safetensors.torch.save(packed, {"navinerf": description.model_dump_json()})
        )


@contextmanager
def opened(path: Path, what: str) -> Iterator[tuple[str, str, dict[str, Tensor]]]:
    """The kind, the whole description and the tensors. Faults found in the block name the file."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            text = _description(path, what, file.metadata() or {})
            # Copies, so that the file is not left mapped and can be replaced.
            keys = file.keys()
            tensors = {key: file.get_tensor(key).to(torch.float32, copy=True) for key in keys}
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise MismatchError("a weight is not finite")
        yield Description.model_validate_json(text).kind, text, tensors
    except safetensors.SafetensorError as error:
        raise InputError(_not_ours(path, what)) from error
    except (ValidationError, MismatchError) as error:
        cause = first_problem(error) if isinstance(error, ValidationError) else error
        raise InputError(f"{path} is damaged ({cause}). Get a fresh copy.") from error


def _description(path: Path, what: str, metadata: dict[str, Any]) -> str:
    if "navinerf" not in metadata:
        raise InputError(f"{path} is a safetensors file, but not a NaviNeRF {what}.")
    version = _Version.model_validate_json(metadata["navinerf"]).format_version
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has the newer format version {version}. Update NaviNeRF.")
    return str(metadata["navinerf"])


def _not_ours(path: Path, what: str) -> str:
    with path.open("rb") as file:
        if file.read(64).startswith(b"version https://git-lfs"):
            return f"{path} is a Git LFS pointer, not the {what}. Run `git lfs pull`."
    if path.suffix.lower() == ".pkl":
        return f"{path} is a checkpoint. `navinerf import` makes a model of it."
    return f"{path} is not a NaviNeRF {what}, or is cut short. Get a fresh copy."
