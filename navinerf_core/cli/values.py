"""Option values. batch_render.py uses them inside Blender, so they need no other package."""

import argparse
import math
import re
from collections.abc import Callable

from .. import limits


def assignment(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        if name.strip():
            return name.strip(), float(value)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not like smile=0.5")


def size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 512x512")
    return int(match[1]), int(match[2])


def _whole(text: str, low: int, high: int) -> int:
    if not (text.strip().isdecimal() and low <= int(text) <= high):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {low} to {high}")
    return int(text)


def between(low: int, high: int) -> Callable[[str], int]:
    return lambda text: _whole(text, low, high)


def count(text: str) -> int:
    return _whole(text, 1, 10_000)


def seed(text: str) -> int:
    return _whole(text, 0, limits.MAX_SEED)


def minutes(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of minutes")
