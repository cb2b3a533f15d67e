"""The one exception that is meant for users' eyes, and how others are told."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """Something the user gave is unusable. The message names it, the cause and the next step."""


def first_problem(error: "ValidationError") -> str:
    """One line, such as "frames.3.transform_matrix: Field required"."""
    problem = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))


def out_of_memory(error: BaseException) -> bool:
    """PyTorch and OpenCV raise other classes for it than Python does."""
    signs = ("out of memory", "can't allocate memory", "not enough memory", "Insufficient memory")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)
