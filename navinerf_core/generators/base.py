"""What the rest of the product needs from any generator."""

from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..fields import Density, Field


class GeneratedField(Field, Density, Protocol):
    pass


class Generator(Protocol):
    """Maps a Gaussian latent z to a style w, and one style per layer (W+) to a field."""

    kind: str
    layer_count: int
    style_size: int  # of z and of w
    bounds: NDArray[np.float64]

    @property
    def device(self) -> torch.device: ...

    def map(self, latents: Tensor) -> Tensor:
        """[..., style_size] to [..., style_size], differentiably."""

    def field(self, styles: Tensor) -> GeneratedField:
        """For styles [layers, style_size]."""

    def query(self, styles: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """Signed distance [B, N] and sRGB [B, N, 3] at points [B, N, 3], for styles [B, layers, _].

        Differentiable in the styles and the points.
        """

    def settings(self) -> dict[str, Any]:
        """What a model file needs beside `state_dict` to rebuild this generator."""

    def state_dict(self) -> dict[str, Any]: ...
