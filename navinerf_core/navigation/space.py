"""How a generator's styles are spread, which gives every method its units."""

import torch
from torch import Tensor

from ..generators.base import Generator
from ..independence import whitening

_POPULATION = 20_000


class StyleSpace:
    """A *whitened* vector has a number for each principal axis, in its standard deviations.

    It follows from the seed alone, so a resumed run has the same one.
    """

    @torch.no_grad()
    def __init__(self, generator: Generator, seed: int) -> None:
        self.generator, self.random = generator, torch.Generator().manual_seed(seed)
        latents = torch.randn(_POPULATION, generator.latent_size, generator=self.random)
        self.latents = latents.to(generator.device)
        self.styles = generator.map(self.latents)
        self._mean = self.styles.mean(0)
        centred = self.styles - self._mean
        self.whitening = whitening(centred.cpu()).flip(1).to(generator.device)  # widest axis first
        self.whitened = centred @ self.whitening
        self.axes = (self.whitening / self.whitening.square().sum(0)).T  # its inverse

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Latents, and their styles."""
        chosen = torch.randint(_POPULATION, (count,)).to(self.styles.device)
        return self.latents[chosen], self.styles[chosen]

    def style_at(self, whitened: Tensor) -> Tensor:
        return self._mean + whitened @ self.axes

    def spread(self, styles: Tensor) -> Tensor:
        """W to W+: [..., style_size] to [..., layers, style_size]."""
        return styles[..., None, :].expand(*styles.shape[:-1], self.generator.layer_count, -1)
