"""The mapping network, which turns Gaussian latents into styles like those of the training set."""

import torch
from torch import Tensor, nn

from ...independence import independent_rotation, negentropy, whitening

_KNOTS = 33
_SIGNIFICANT = 1.25
_SPAN = 4.0  # the knots cover this many standard deviations of z, either way


class Mapping(nn.Module):
    """A monotone curve on each axis of z, then a linear mix: a one-block normalising flow.

    It is fitted by independent component analysis of the learned codes. Being bounded by what was
    seen, it makes no monsters in the tails, which a free MLP fitted to so few codes does.
    """

    knots: Tensor
    mix: Tensor
    mean: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("knots", torch.linspace(-_SPAN, _SPAN, _KNOTS).repeat(size, 1))
        self.register_buffer("mix", torch.eye(size))
        self.register_buffer("mean", torch.zeros(size))

    @classmethod
    def fitted(cls, codes: Tensor) -> "Mapping":
        mapping = cls(codes.shape[1])
        mapping.mean = codes.mean(0)
        centred = codes - mapping.mean
        unmix = whitening(centred)
        unmix = unmix @ independent_rotation(centred @ unmix)
        # The order and signs of the axes are free. These point seed 0, whose first draws are large
        # and positive, away from rare traits, so that the first subject anyone sees is a usual one.
        skew = (centred @ unmix).pow(3).mean(0)
        unmix = torch.where(skew > 0, -unmix, unmix)[:, skew.abs().argsort(descending=True)]
        levels = torch.special.ndtr(mapping.knots[0]).clamp(0.003, 0.997)
        found = centred @ unmix
        mapping.knots = found.quantile(levels, 0).T.contiguous()
        if _by_chance(found):  # curves that followed the noise would pass for factors in discovery
            straight = torch.special.ndtri(levels).clamp(
                mapping.knots[:, :1], mapping.knots[:, -1:]
            )
            mapping.knots = mapping.knots.lerp(straight, 0.6)
        mapping.mix = unmix.inverse().contiguous()
        return mapping

    def forward(self, latents: Tensor) -> Tensor:
        position = (latents.clamp(-_SPAN, _SPAN) + _SPAN) * (_KNOTS - 1) / (2 * _SPAN)
        knot = position.detach().long().clamp(max=_KNOTS - 2)
        axes = torch.arange(len(self.knots), device=latents.device)
        bent = self.knots[axes, knot].lerp(self.knots[axes, knot + 1], position - knot)
        return bent @ self.mix + self.mean


def _by_chance(components: Tensor) -> bool:
    """Whether as many Gaussian codes would have had components nearly as marked."""
    noise = torch.randn(components.shape, generator=torch.Generator().manual_seed(0))
    white = (noise - noise.mean(0)) @ whitening(noise)
    chance = negentropy(white @ independent_rotation(white))
    return bool(negentropy(components).mean() < _SIGNIFICANT * chance.mean())
