"""Turns the principal axes until their readings are independent and their effects are local."""

import torch
from torch import Tensor

from ..independence import entropy, least_rotation

_LOCALITY = 0.3  # its weight beside independence
_ROWS = 4096  # of each kind, in one step


def unmix(whitened: Tensor, effects: Tensor) -> Tensor:
    """Orthonormal directions [D, D], from whitened styles [N, D] and `effects` [M, channels, D].

    With no effects, independence alone decides.
    """

    def cost(rotation: Tensor, left: float) -> Tensor:
        readings = whitened[torch.randint(len(whitened), (_ROWS,))] @ rotation
        total = entropy(readings, width=0.1 + 0.5 * left**2).sum()
        return total + _LOCALITY * extent(effects, rotation).sum() if len(effects) else total

    return least_rotation(cost, whitened.shape[1]).T


def extent(effects: Tensor, directions: Tensor) -> Tensor:
    """[K]: the log of the half-norm of the effect of each column of `directions` [D, K].

    Of two effects with the same energy, it is less for the one that touches fewer pixels. Colour
    counts as one value, so that no hue is favoured, and any further channel as one more.
    """
    squares = (effects[torch.randint(len(effects), (_ROWS,))].float() @ directions).square()
    groups = torch.cat([squares[:, :3].sum(1, keepdim=True), squares[:, 3:]], 1)
    return 2 * (groups + 1e-8).sqrt().sqrt().mean((0, 1)).log()
