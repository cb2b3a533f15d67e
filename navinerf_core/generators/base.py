"""What the rest of the product needs from any generator."""

from typing import Any, Protocol

import torch
from torch import Tensor

from ..cameras import Camera
from ..fields import Box, Field
from .viewing import Viewing


class Generator(Protocol):
    """Maps a Gaussian latent z to a style w, and one style per layer (W+) to a field."""

    kind: str
    layer_count: int
    latent_size: int
    style_size: int
    background_size: int  # of the latent that picks a background; 0 if it has none
    bounds: Box
    viewing: Viewing

    @property
    def device(self) -> torch.device: ...

    def map(self, latents: Tensor) -> Tensor:
        """[..., latent_size] to [..., style_size], differentiably."""

    def typical(self) -> Tensor:
        """The style that truncation leads to."""

    def style_weights(self) -> Tensor:
        """[_, style_size]: the matrices through which the layers read a style, stacked."""

    def field(self, styles: Tensor, background: Tensor | None = None) -> Field:
        """For styles [layers, style_size]."""

    def camera(self, turn_deg: float, size: tuple[int, int]) -> Camera:
        """One that frames the subject, turned this far from its front."""

    def settings(self) -> dict[str, Any]:
        """What a model file needs beside `state_dict` to rebuild this generator."""

    def state_dict(self) -> dict[str, Any]: ...
