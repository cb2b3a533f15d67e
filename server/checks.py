"""Checks on a request's values that their types do not make."""

import math
from pathlib import Path

from navinerf_core.errors import InputError


def absolute(path: str) -> Path:
    if not Path(path).is_absolute():
        raise InputError(f"{path!r} must be an absolute path: the server has its own folder.")
    return Path(path)


def positive_minutes(minutes: float) -> float:
    if not 0 < minutes < math.inf:
        raise InputError(f"The job needs a positive number of minutes, not {minutes}.")
    return minutes
