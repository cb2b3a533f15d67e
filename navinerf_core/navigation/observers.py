"""How discovery sees a generator: small pictures, batched and differentiable in the styles."""

from typing import Protocol

from torch import Tensor


class Sitting(Protocol):
    """Some subjects [S], each held before its own camera."""

    unedited: Tensor  # [S, pixels, channels]: colour, and any more that the observer has

    def picture(self, subjects: Tensor, styles: Tensor) -> Tensor:
        """[B, pixels, channels]: of `subjects` [B], with edited `styles` [B, layers, _]."""

    def checked_picture(self, subjects: Tensor, styles: Tensor) -> tuple[Tensor, Tensor]:
        """The same, and its mean square difference from plain volume rendering at random pixels."""


class Observer(Protocol):
    values: int  # pixels times channels
    batch: int  # pictures that are worth making at once
    lasts: int  # how many edits a subject takes before a new one is worth seating

    def seat(self, styles: Tensor, closely: bool = False) -> Sitting:
        """For styles [S, layers, style_size]. If `closely`, pictures may exceed `values`."""
