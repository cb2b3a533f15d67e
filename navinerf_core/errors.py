"""The one exception that is meant for users' eyes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """Something the user gave is unusable. The message names it, the cause and the next step."""


def first_problem(error: "ValidationError") -> str:
    """One line, such as "frames.3.transform_matrix: Field required"."""
    problem = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
