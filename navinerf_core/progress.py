"""How long work reports its progress, and how it is stopped: the callback raises."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the fraction done, from 0 to 1, and a few words on the current stage."""


def silent(fraction: float, stage: str) -> None:
    """Report to nobody."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """A callback for a part of the work that fills `progress` from `start` to `end`."""
    return lambda fraction, stage: progress(start + (end - start) * fraction, stage)


def duration(seconds: float) -> str:
    """In a unit that makes it a small number."""
    for unit, size in (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} seconds"
