"""Trains the two branches and the decoder against a frozen generator."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss, one_hot

from ..generators.base import Generator
from ..independence import entropy, independent_rotation, whitening
from .branches import InnerBranch, OuterBranch, ShiftDecoder
from .probes import Probes, spread, telling_rays

# The first three are the paper's. Alone they accept almost any orthogonal set of directions.
WEIGHTS = {
    "synergy": 1.0,
    "reconstruction": 0.8,
    "consistency": 0.6,
    "independence": 10.0,
    "locality": 2.0,
    "refinement": 100.0,
}

_POPULATION = 20_000
_SUBJECTS = 48
_PIXELS = 768
_CHECKED_PIXELS = 192
_BATCH = 16
_RATE = 5e-4
_WARM_UP = 0.2  # share of the run in which only the decoder learns


class Navigator:
    def __init__(self, generator: Generator) -> None:
        self._generator = generator
        device = generator.device
        self._latents = torch.randn(_POPULATION, generator.style_size).to(device)
        self.population = generator.map(self._latents)
        centred = (self.population - self.population.mean(0)).cpu()
        unmix = whitening(centred)
        self._unmix = (unmix @ independent_rotation(centred @ unmix)).to(device)
        self._components = centred.to(device) @ self._unmix
        axes = self._unmix.inverse()

        rays = telling_rays(generator, self.population[:3], axes, _PIXELS)
        self.probes = Probes.cast(generator, rays, self.population[:_SUBJECTS])
        subjects = torch.arange(_SUBJECTS, device=device)
        self._unedited = self.probes.picture(subjects, spread(generator, self.probes.styles))

        # Each outer direction starts as the move in z that best explains its component.
        self.outer = OuterBranch(self._components.T @ self._latents)
        self.inner = InnerBranch(axes, generator.layer_count).to(device)
        self.decoder = ShiftDecoder(len(rays.start), len(axes)).to(device)
        branches = [*self.outer.parameters(), *self.inner.parameters()]
        self._optimiser = torch.optim.Adam([*self.decoder.parameters(), *branches])

    def readers(self) -> Tensor:
        """[K, style_size]: each reads how far a style lies along one direction, and no other."""
        return (self._unmix @ self.inner.unit_mix().inverse()).T

    def step(self, done: float) -> dict[str, float]:
        """One update, `done` of the way through the run. Returns the unweighted losses."""
        steering = done >= _WARM_UP
        self.outer.requires_grad_(steering)
        self.inner.requires_grad_(steering)
        for group in self._optimiser.param_groups:
            group["lr"] = _RATE * min(1.0, 2 * (1 - done))
        losses = self.losses()
        self._optimiser.zero_grad()
        torch.stack([WEIGHTS[name] * loss for name, loss in losses.items()]).sum().backward()
        self._optimiser.step()
        return {name: loss.item() for name, loss in losses.items()}

    def losses(self) -> dict[str, Tensor]:
        generator, device = self._generator, self._generator.device
        count = len(self.inner.mix)
        subjects = torch.randint(_SUBJECTS, (_BATCH,), device=device)
        index = torch.randperm(count * _BATCH, device=device)[:_BATCH] % count
        amount = (0.4 + torch.rand(_BATCH, device=device)) * torch.randn(
            _BATCH, device=device
        ).sign()

        styles = self.probes.styles[subjects]
        outer = generator.map(self.outer(self._latents[subjects], index, amount))
        # The inner branch goes as far along its direction as the outer shift did, which keeps it
        # among the styles that the generator knows.
        travel = ((outer - styles) * self.readers()[index]).sum(1).detach()
        inner = spread(generator, styles) + travel[:, None, None] * self.inner.directions()[index]

        before = self._unedited[subjects]
        by_outer = self.probes.picture(subjects, spread(generator, outer))
        by_inner = self.probes.picture(subjects, inner)
        outer_logits, outer_amount = self.decoder(before, by_outer)
        inner_logits, inner_amount = self.decoder(before, by_inner)
        outer_choice = outer_logits.softmax(1)
        truth = torch.cat([one_hot(index, count), amount[:, None]], 1)
        guess = torch.cat([outer_choice, outer_amount[:, None]], 1)

        pixels = torch.randperm(before.shape[1], device=device)[:_CHECKED_PIXELS]
        rendered, shared = self.probes.volume_rendered(int(subjects[0]), inner[0].detach(), pixels)
        return {
            # The outer guess is the target. If it could follow too, both would name one direction.
            "synergy": cross_entropy(inner_logits, outer_choice.detach())
            + mse_loss(inner_amount, outer_amount.detach()),
            "reconstruction": mse_loss(guess, truth, reduction="sum") / _BATCH,
            "consistency": mse_loss(by_inner[0, pixels] * shared[:, None], rendered),
            "independence": self._dependence(),
            "locality": _spread_of_change(by_inner - before, travel),
            "refinement": self.inner.refinement.square().sum() / count,
        }

    def _dependence(self) -> Tensor:
        """The mutual information of the slider readings, per slider and up to a constant."""
        mix = self.inner.unit_mix()
        readings = self._components[:4096] @ mix.inverse()
        deviation = readings.std(0)
        entropies = entropy(readings / deviation) + deviation.log()
        return (entropies.sum() + mix.slogdet().logabsdet) / len(mix)


def _spread_of_change(change: Tensor, travel: Tensor) -> Tensor:
    """Near 0 for edits [B, P, 4] that touch few values; 1 for those that touch all alike."""
    sizes = (change.square() + 1e-8).sqrt().flatten(1)
    weights = travel.abs().clamp(max=0.5)
    return (sizes.mean(1) / sizes.square().mean(1).sqrt() * weights).sum() / (weights.sum() + 1e-9)
