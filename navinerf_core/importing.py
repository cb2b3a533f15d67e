"""A StyleNeRF checkpoint as a model, with sliders that need no training."""

from pathlib import Path

import torch

from . import limits
from .errors import InputError
from .generators.stylenerf import checkpoint
from .models import Model
from .navigation.discovery import closed_form_sliders
from .navigation.methods import Method
from .progress import Progress, portion

_LICENCE = (
    "Non-commercial, unless you know otherwise: imported from the StyleNeRF checkpoint {name}.\n"
    "StyleNeRF (Gu et al., 2022) is under CC BY-NC 4.0, creativecommons.org/licenses/by-nc/4.0.\n"
    "That covers its authors' checkpoints, and any that were tuned from them."
)


def import_checkpoint(source: str, device: torch.device, progress: Progress) -> Model:
    """`source` is a .pkl file, or the name of one of the authors' models to download."""
    path = Path(source).expanduser()
    if source in limits.STYLENERF_NAMES:
        from .generators.stylenerf.download import fetch  # its imports take most of a second

        path = fetch(source, portion(progress, 0, 0.9))
    if not path.is_file():
        names = ", ".join(limits.STYLENERF_NAMES)
        raise InputError(f"There is no file {path}. Give a .pkl file, or one of {names}.")
    progress(0.9, "Reading the checkpoint")
    generator = checkpoint.read(path).to(device)
    progress(0.93, "Finding sliders")
    sliders = closed_form_sliders(generator, Method("ganspace"))
    return Model(generator, sliders, _LICENCE.format(name=path.name))
