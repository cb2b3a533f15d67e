"""NaviNeRF's learnable parts: the outer branch on z, the inner branch on W+, the shift decoder."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad


class OuterBranch(nn.Module):
    """The learnable matrix S: one unit direction in z for each slider."""

    def __init__(self, start: Tensor) -> None:
        super().__init__()
        self.matrix = nn.Parameter(normalize(start))

    def forward(self, latents: Tensor, index: Tensor, amount: Tensor) -> Tensor:
        return latents + amount[:, None] * normalize(self.matrix)[index]


class InnerBranch(nn.Module):
    """The paper's: for each slider, a shift of the styles from `first` on, with a random start."""

    def __init__(self, count: int, layers: int, size: int, first: int, shared: bool) -> None:
        """If `shared`, those styles all take one shift, which is then a vector of W."""
        super().__init__()
        self._first, self._moved = first, layers - first
        start = torch.randn(count, 1 if shared else self._moved, size)
        self.shifts = nn.Parameter(normalize(start, dim=2))

    def forward(self) -> Tensor:
        """Whitened directions [K, layers, size], of length 1 on an average shifted layer."""
        shifts = self.shifts / self.shifts.square().sum(2, True).mean(1, True).sqrt()
        return pad(shifts.expand(-1, self._moved, -1), (0, 0, self._first, 0))


class RefiningBranch(nn.Module):
    """Ours: a direction in W for each slider, and a refinement of it on the styles from `first` on.

    Both are mixes of the whitened directions `axes` [K, size], which are orthonormal.
    """

    axes: Tensor

    def __init__(self, axes: Tensor, layers: int, first: int) -> None:
        super().__init__()
        self.register_buffer("axes", axes)
        self._first = first
        self.mix = nn.Parameter(torch.eye(len(axes)))
        self.refinement = nn.Parameter(torch.zeros(len(axes), layers - first, len(axes)))

    def unit_mix(self) -> Tensor:
        return normalize(self.mix)

    def readers(self) -> Tensor:
        """[K, size]: each reads how far a whitened style lies along one direction, and no other."""
        return self.unit_mix().inverse().T @ self.axes

    def forward(self) -> Tensor:
        """Whitened directions [K, layers, size]."""
        return (self.unit_mix()[:, None] + pad(self.refinement, (0, 0, self._first, 0))) @ self.axes


class ShiftDecoder(nn.Module):
    """From a pair of pictures: which direction was taken, and how far."""

    def __init__(self, values: int, directions: int) -> None:
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(values, 256),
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
