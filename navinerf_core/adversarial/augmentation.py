"""Changes to what the discriminator sees, so that it cannot learn few photos by heart.

Each is applied by chance and is invertible, so that none leaks into the generator
(Karras et al., 2020). Gradients pass through them.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

TARGET = 0.6  # the mean sign of the photos' logits; above it, the discriminator is overfitting
MOST = 0.8  # surer changes would leak


def augment(pictures: Tensor, chance: float) -> Tensor:
    """For pictures [B, 3, H, W] from -1 to 1."""
    if chance <= 0:
        return pictures
    count = len(pictures)

    def amounts(deviation: float, size: int = 1) -> Tensor:
        return deviation * torch.randn(count, size) * (torch.rand(count, 1) < chance)

    turn, zoom = amounts(0.2), (amounts(0.14) + amounts(0.07, 2)).exp()
    spin = torch.stack([turn.cos(), -turn.sin(), turn.sin(), turn.cos()], -1).view(-1, 2, 2)
    moves = torch.cat([spin * zoom[:, None], amounts(0.2, 2)[..., None]], 2).to(pictures)
    places = affine_grid(moves, list(pictures.shape), False)
    moved = grid_sample(pictures, places, "bilinear", "reflection", False)

    # Hue turns about the grey axis, and saturation scales what is off it.
    grey, hue = torch.full((3, 3), 1 / 3), amounts(1.0)[..., None]
    across = (torch.eye(3).roll(1, 0) - torch.eye(3).roll(1, 1)) / math.sqrt(3)
    chroma = hue.cos() * (torch.eye(3) - grey) + hue.sin() * across
    mix = amounts(0.35).exp()[..., None] * (grey + amounts(0.5).exp()[..., None] * chroma)
    brightness = amounts(0.2)[..., None]
    return torch.baddbmm(brightness.to(moved), mix.to(moved), moved.flatten(2)).view_as(moved)
