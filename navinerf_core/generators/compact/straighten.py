"""Finds how many ways a family really varies, so that training can go on with just those.

Given spare room, codes bend: a trait such as skin tone takes one dimension for itself and another
for its square. Styles then lie on a curved sheet, which straight sliders and independent sampling
both leave.
"""

import torch
from torch import Tensor

from ...independence import whitening

# Whitened steps spread every real trait about equally; what is far narrower is noise.
_NARROWEST = 0.35


def straighten(codes: Tensor) -> Tensor:
    """Whitened codes [N, K] without the bends and the noise of `codes` [N, D].

    Each round keeps the widest direction that is no quadratic function of those already kept.
    """
    codes = codes - codes.mean(0)
    unexplained, kept, widest = codes, codes[:, :0], 0.0
    while kept.shape[1] < min(codes.shape[1], len(codes) - 1):
        variances, axes = torch.linalg.eigh(unexplained.T.cov())
        widest = max(widest, float(variances[-1]))
        if variances[-1] < _NARROWEST**2 * widest:
            break
        kept = torch.cat([kept, codes @ axes[:, -1:]], 1)
        kept = kept @ whitening(kept)
        unexplained = _residual(codes - kept @ (kept.T @ codes) / (len(codes) - 1), kept)
    return kept


def _residual(targets: Tensor, white: Tensor) -> Tensor:
    """What a quadratic in `white` leaves of `targets`, allowing for what it fits by chance."""
    rows, columns = torch.triu_indices(white.shape[1], white.shape[1])
    products = white[:, rows] * white[:, columns]
    terms = torch.cat([white, products - products.mean(0)], 1)
    count, size = terms.shape
    if size > count / 2:  # too few objects to tell a bend from chance
        return targets
    gram = terms.T @ terms + 0.01 * count * torch.eye(size)
    return (targets - terms @ torch.linalg.solve(gram, terms.T @ targets)) / (
        1 - size / count
    ) ** 0.5
