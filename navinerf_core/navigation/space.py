"""How a generator's styles are spread, which gives every method its units."""

import torch
from torch import Tensor

from ..generators.base import Generator
from ..independence import whitening

_POPULATION = 20_000


class StyleSpace:
    """A *whitened* vector has a number for each principal axis, in its standard deviations."""

    @torch.no_grad()
    def __init__(self, generator: Generator) -> None:
        self.generator = generator
        self.latents = torch.randn(_POPULATION, generator.latent_size).to(generator.device)
        self.styles = generator.map(self.latents)
        centred = self.styles - self.styles.mean(0)
        self.whitening = whitening(centred.cpu()).flip(1).to(generator.device)  # widest axis first
        self.whitened = centred @ self.whitening
        self.axes = (self.whitening / self.whitening.square().sum(0)).T  # its inverse

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Latents, and their styles."""
        chosen = torch.randint(_POPULATION, (count,)).to(self.styles.device)
        return self.latents[chosen], self.styles[chosen]

    def spread(self, styles: Tensor) -> Tensor:
        """W to W+: [..., style_size] to [..., layers, style_size]."""
        return styles[..., None, :].expand(*styles.shape[:-1], self.generator.layer_count, -1)
