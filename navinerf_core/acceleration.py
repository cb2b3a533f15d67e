"""Whether a GPU's kernels may be used. They are checked once, against their plain twins."""

import importlib.util
import logging
from functools import cache

import torch

from .devices import device_name

_log = logging.getLogger(__name__)


def has_gpu_kernels(device: torch.device) -> bool:
    return device.type == "cuda" and not objection(device)


def described(device: torch.device) -> str:
    slow = device.type == "cuda" and objection(device)
    return device_name(device) + (f", on the plain path: {slow}" if slow else "")


@cache
def objection(device: torch.device, rays: int = 64) -> str:
    """Empty if there is none."""
    if not importlib.util.find_spec("numba_cuda"):
        reason = "numba-cuda is not installed"
    else:
        try:
            from .kernel_checks import mismatches  # compiles them, which takes seconds

            wrong = mismatches(device, rays)
            reason = f"the kernels differ from it in {', '.join(wrong)}" if wrong else ""
        except Exception as error:  # of a compiler or a driver, which share no base class
            first_line = str(error).strip().partition("\n")[0]
            reason = f"the kernels failed with {type(error).__name__}: {first_line}"
    if reason:
        _log.warning("Using the slower plain path, as %s.", reason)
    return reason
