"""A subject as an .npz file: `ws`, and for a generator with a background `z_bg`."""

import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from .errors import InputError
from .generators.base import Generator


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
