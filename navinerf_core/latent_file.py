"""A subject as an .npz file: `ws`, and for a generator with a background `z_bg`. Or as text."""

import base64
import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from .cameras import Camera
from .errors import InputError
from .files import atomic
from .generators.base import Generator


def save(path: Path, styles: Tensor, background: Tensor, camera: Camera) -> None:
    """With the camera's fields, which `load` does not need."""
    arrays = {"ws": styles.cpu().numpy(), **camera.fields()}
    if len(background):
        arrays["z_bg"] = background.cpu().numpy()
    with atomic(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def load(path: Path, generator: Generator) -> tuple[Tensor, Tensor]:
    """Styles, of which the file may have one for all layers; and the background, by default 0."""
    try:
        with path.open("rb") as file:
            arrays = np.lib.npyio.NpzFile(file)
            styles, background = (
                arrays["ws"].astype(np.float32),
                np.zeros(generator.background_size),
            )
            if generator.background_size:
                background = arrays.get("z_bg", background)
            background = background.astype(np.float32)
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not an .npz file with an array of numbers named `ws`."
        ) from error
    shape = (generator.layer_count, generator.style_size)
    if styles.shape[-1:] != shape[1:] or styles.size not in (shape[1], np.prod(shape)):
        raise InputError(f"{path}: `ws` has shape {styles.shape}, but this model needs {shape}.")
    if background.size != generator.background_size:
        raise InputError(
            f"{path}: `z_bg` has {background.size} numbers, "
            f"but this model needs {generator.background_size}."
        )
    for name, values in (("ws", styles), ("z_bg", background)):
        if not np.isfinite(values).all():
            raise InputError(f"{path}: `{name}` holds a number that is not finite.")
    return (
        torch.from_numpy(styles).view(-1, shape[1]).expand(shape).to(generator.device),
        torch.from_numpy(background).flatten().to(generator.device),
    )


def as_text(styles: Tensor, background: Tensor) -> str:
    """For messages and .blend files."""
    numbers = torch.cat([styles.flatten(), background]).cpu().numpy()
    return base64.b64encode(numbers.astype("<f4").tobytes()).decode()


def from_text(text: str, generator: Generator) -> tuple[Tensor, Tensor]:
    sizes = [generator.layer_count * generator.style_size, generator.background_size]
    try:
        numbers = np.frombuffer(base64.b64decode(text, validate=True), "<f4")
    except ValueError as error:
        raise InputError("The fitted subject is damaged. Fit it again.") from error
    if len(numbers) != sum(sizes) or not np.isfinite(numbers).all():
        raise InputError("The fitted subject is not of this model. Fit it again, or turn it off.")
    styles, background = torch.tensor(numbers, device=generator.device).split(sizes)
    return styles.view(generator.layer_count, -1), background
