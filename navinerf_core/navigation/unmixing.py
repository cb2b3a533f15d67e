"""Turns the principal axes until their readings are independent and their effects are local."""

import torch
from torch import Tensor

from ..independence import entropy, least_rotation, negentropy

LOCALITY = 0.1  # beside independence. At 1 it mixes factors that act on the same pixels
_SURE, _SAME = 0.065, 0.95  # the negentropy of a clear factor; the cosine of one that is kept
_ROWS = 4096  # of each kind, in one step


def unmix(whitened: Tensor, effects: Tensor) -> tuple[Tensor, int]:
    """Orthonormal directions [D, D], from whitened styles [N, D] and `effects` [M, channels, D].

    With no effects, independence alone decides. It also overrules locality where it is sure: a
    blend of a cone's height and radii may move fewer pixels than any one of them does. The number
    of the first directions that are held so is returned too.
    """
    directions = _turned(whitened, effects)
    if not len(effects):
        return directions, 0
    with torch.random.fork_rng([]):
        plain = _turned(whitened, effects[:0])
    sure = negentropy(whitened @ plain.T) > _SURE
    if ((plain[sure] @ directions.T).abs().amax(1) > _SAME).all():
        return directions, 0
    rest = plain[~sure]
    if len(rest) > 1:
        rest = _turned(whitened @ rest.T, effects.float() @ rest.T) @ rest
    return torch.cat([plain[sure], rest]), int(sure.sum())


def _turned(whitened: Tensor, effects: Tensor) -> Tensor:
    def cost(rotation: Tensor, left: float) -> Tensor:
        readings = whitened[torch.randint(len(whitened), (_ROWS,))] @ rotation
        total = entropy(readings, width=0.1 + 0.5 * left**2).sum()
        return total + LOCALITY * extent(effects, rotation).sum() if len(effects) else total

    return least_rotation(cost, whitened.shape[1]).T


def extent(effects: Tensor, directions: Tensor) -> Tensor:
    """[K]: the log of the half-norm of the effect of each column of `directions` [D, K].

    Of two effects with the same energy, it is less for the one that touches fewer pixels.
    """
    some = effects[torch.randint(len(effects), (_ROWS,))].float()
    return _log_half_norm(_energies((some @ directions).permute(2, 0, 1)))


def spill(changes: Tensor) -> Tensor:
    """[B]: the same for `changes` [B, pixels, channels], each scaled to unit energy."""
    energies = _energies(changes)
    return _log_half_norm(energies) - energies.mean((1, 2)).log() / 2


def _energies(changes: Tensor) -> Tensor:
    """Colour counts as one value, so that no hue is favoured, and any other channel as one more."""
    squares = changes.square()
    return torch.cat([squares[..., :3].sum(2, keepdim=True), squares[..., 3:]], 2) + 1e-8


def _log_half_norm(energies: Tensor) -> Tensor:
    return 2 * energies.sqrt().sqrt().mean((1, 2)).log()
