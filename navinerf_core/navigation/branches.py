"""NaviNeRF's learnable parts: the outer branch on z, the inner branch on W+, the shift decoder."""

import torch
from torch import Tensor, nn


class OuterBranch(nn.Module):
    """The learnable matrix S: one unit direction in z for each slider."""

    def __init__(self, start: Tensor) -> None:
        super().__init__()
        self.matrix = nn.Parameter(nn.functional.normalize(start))

    def forward(self, latents: Tensor, index: Tensor, amount: Tensor) -> Tensor:
        return latents + amount[:, None] * nn.functional.normalize(self.matrix)[index]


class InnerBranch(nn.Module):
    """One direction in W for each slider, and a refinement of it on the later half of the layers.

    Both are kept in the units of `axes` [K, style_size], along which styles have unit variance.
    """

    axes: Tensor

    def __init__(self, axes: Tensor, layers: int) -> None:
        super().__init__()
        self.register_buffer("axes", axes)
        self._early = layers // 2
        self.mix = nn.Parameter(torch.eye(len(axes)))
        self.refinement = nn.Parameter(torch.zeros(len(axes), layers - self._early, len(axes)))

    def unit_mix(self) -> Tensor:
        return nn.functional.normalize(self.mix)

    def directions(self) -> Tensor:
        """[K, layers, style_size]"""
        refinement = nn.functional.pad(self.refinement, (0, 0, self._early, 0))
        return (self.unit_mix()[:, None] + refinement) @ self.axes


class ShiftDecoder(nn.Module):
    """From a pair of pictures: which direction was taken, and how far."""

    def __init__(self, pixels: int, directions: int) -> None:
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(4 * pixels, 256),
            nn.LeakyReLU(),
            nn.Linear(256, 128),
            nn.LeakyReLU(),
            nn.Linear(128, directions + 1),
        )

    def forward(self, before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [B, K] and amounts [B]."""
        # Compressed, so that a change in the eyes is not lost beside one of the whole skin.
        output = self.net((20 * (after - before)).asinh().flatten(1))
        return output[:, :-1], output[:, -1]
