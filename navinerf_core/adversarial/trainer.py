"""One step of the contest between the generator and the discriminator."""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from .. import team
from ..devices import fast_dtype
from ..generators.stylenerf.generator import StyleNerfGenerator
from ..generators.stylenerf.settings import Settings
from ..generators.stylenerf.synthesis import Frames, grid
from ..generators.stylenerf.volume import Samples
from ..runs import State
from . import augmentation
from .album import Album
from .critic import Critic
from .growth import Growth
from .recipes import Recipe

_R1_EVERY = 16  # steps; the penalty is as many times larger
_AVERAGE_RAMP = 0.05  # the half-life is at most this share of the pictures shown
_SURE = "Mean sign of the photos' logits"
_MIDDLE, _BALL = 0.55, 0.7  # radii, as shares of the picture's half-width
_MEAN_OF = 4096  # styles, for the typical one


def untrained(settings: Settings) -> StyleNerfGenerator:
    """With weights from which a foreground can grow: a haze, without detail that rays alias."""
    generator = StyleNerfGenerator(settings)
    nerf = generator.synthesis.fg_nerf
    cycles = settings.half_frame * 2.0 ** (torch.arange(nerf.fc_in.weight.shape[1]) // 6)
    nerf.fc_in.weight.div_(1 + (4 * cycles / settings.resolution_vol) ** 4)
    nerf.sigma_out.weight.mul_(_density(settings))
    nerf.sigma_out.bias.add_(2 * _density(settings))
    for name, weight in generator.synthesis.named_parameters():
        if name.endswith("rgb.weight") and "affine" not in name:
            weight.mul_(0.3)
    return generator


class Trainer:
    def __init__(self, recipe: Recipe, generator: StyleNerfGenerator, album: Album) -> None:
        self._recipe, self._album = recipe, album
        self._device, self.dtype = generator.device, fast_dtype(generator.device)
        self._own = team.share(recipe.parts)
        self._average = copy.deepcopy(generator)
        self.generator = copy.deepcopy(generator).requires_grad_(True)
        self.critic = Critic(recipe.settings.img_resolution, *recipe.critic_channels)
        self.critic.to(self._device)
        self._gradients = team.Gradients(self.generator), team.Gradients(self.critic)
        self._optimisers = tuple(
            torch.optim.Adam(_groups(network, recipe.settings), betas=(0.0, 0.99), fused=True)
            for network in (self.generator, self.critic)
        )
        self.steps, self.chance, self.growth = 0, 0.0, Growth(0)
        self.scores: dict[str, float] = {}
        self._fakes: dict[int, Tensor] = {}
        self._notes: dict[str, list[Tensor]] = {}

    @property
    def shown(self) -> int:
        return self.steps * self._recipe.batch

    def step(self, done: float) -> None:
        """One update of each network, `done` of the way through the run."""
        recipe = self._recipe
        pace = min(1, 0.1 + (1 - done) / recipe.cooling) if recipe.cooling else 1
        self.grow(done)
        self.find_gradients(self._own, self.steps % _R1_EVERY == 0)
        for optimiser in self._optimisers[done < recipe.critic_lead :]:
            for group in optimiser.param_groups:
                group["lr"] = recipe.rate * group["scale"] * pace
                for weight in group["params"]:
                    if weight.grad is not None:
                        weight.grad.nan_to_num_(0, 1e5, -1e5)
            optimiser.step()
        self.steps += 1
        overfitting = math.copysign(recipe.batch, self.scores[_SURE] - augmentation.TARGET)
        self.chance = min(max(self.chance + overfitting / recipe.augmenting, 0), augmentation.MOST)
        self.scores["Chance of each augmentation"] = self.chance
        kept = 0.5 ** (recipe.batch / min(recipe.averaged, _AVERAGE_RAMP * self.shown))
        for mean, now in zip(self._average.parameters(), self.generator.parameters(), strict=True):
            mean.lerp_(now.detach(), 1 - kept)

    def rehearse(self) -> None:
        """The work of one part of a batch at full size, which changes nothing."""
        growth, self.growth = self.growth, Growth(len(self._recipe.settings.blocks))
        self.find_gradients(self._own[:1], penalised=False)
        self.growth = growth

    def grow(self, done: float) -> None:
        (start, end), blocks = self._recipe.growing, len(self._recipe.settings.blocks)
        due = blocks * min(1, (done - start) / (end - start))
        self.growth = Growth(max(due, self.growth.doublings))

    def find_gradients(self, parts: range, penalised: bool) -> None:
        """Of both networks, from the same made pictures."""
        self.generator.zero_grad()
        self.critic.zero_grad()
        self.critic.requires_grad_(False)
        self._gradients[0].of_mean(self._generator_loss, parts)
        self.critic.requires_grad_(True)
        self._gradients[1].of_mean(lambda part: self._critic_loss(part, penalised), parts)
        own = {name: float(torch.stack(values).mean()) for name, values in self._notes.items()}
        every, self._notes = team.gathered(own), {}
        self.scores = {name: sum(each[name] for each in every) / len(every) for name in own}

    def average(self) -> StyleNerfGenerator:
        """The generator to keep. It goes on changing as training does."""
        latents = torch.randn(
            _MEAN_OF, self._average.latent_size, generator=torch.Generator().manual_seed(0)
        )
        self._average.mapping.w_avg.copy_(self._average.map(latents.to(self._device)).mean(0))
        return self._average

    def state_dict(self) -> State:
        return {
            "parts": [part.state_dict() for part in self._stateful()],
            "numbers": (self.steps, self.chance, self.growth.doublings),
        }

    def load_state_dict(self, state: State) -> None:
        for part, saved in zip(self._stateful(), state["parts"], strict=True):
            part.load_state_dict(saved)
        self.steps, self.chance, doublings = state["numbers"]
        self.growth = Growth(doublings)

    def _stateful(self) -> tuple[Any, ...]:
        return self._average, self.generator, self.critic, *self._optimisers

    def _generator_loss(self, part: int) -> Tensor:
        team.seed_part(self.steps, part, 0)
        recipe, generator, synthesis = self._recipe, self.generator, self.generator.synthesis
        settings, device, count = recipe.settings, self._device, recipe.part
        own, other = generator.map(torch.randn(2, count, generator.latent_size).to(device))[
            :, :, None
        ]
        upsampling = torch.arange(generator.layer_count) >= settings.field_styles
        mixed = upsampling & (torch.rand(count, 1) < recipe.mixing)
        styles = torch.where(mixed[..., None].to(device), other, own)
        backgrounds = torch.randn(count, generator.background_size).to(device)
        frames = Frames(generator.random_backs(count), 1 / settings.radius)
        # Moved along their rays, the samples leave the field no gaps to hide in.
        slide = (torch.rand(count, 1, 1, 1) - 0.5).to(device) / (settings.n_ray_samples - 1)
        places = grid(synthesis.ray_steps())
        values, samples = synthesis.render(
            styles, backgrounds, *frames.rays(settings, places), slide
        )
        with self._mixed_precision():
            pictures = self.growth.drawn(synthesis, values, styles)
        self._fakes[part] = pictures.detach()
        loss = self._noted("Generator loss", softplus(-self._judged(self._augmented(pictures))))
        if recipe.centred:
            loss = loss + _off_centre(samples, places, settings, ball=not self.growth.blocks)
        if recipe.checked_rays and self.growth.blocks:
            seen = pictures.permute(0, 2, 3, 1)
            error = synthesis.path_error(
                seen, styles, backgrounds, frames, recipe.checked_rays, slide
            )
            loss = loss + self._noted("NeRF-path error", error)
        return loss

    def _critic_loss(self, part: int, penalised: bool) -> Tensor:
        team.seed_part(self.steps, part, 1)
        recipe = self._recipe
        photos = self._album.draw(part, recipe.part).to(self._device)
        photos = self._augmented(self.growth.shrunk(photos, recipe.settings.resolution_vol))
        real = self._judged(photos.requires_grad_(penalised))
        fake = self._judged(self._augmented(self._fakes.pop(part)))
        self._noted(_SURE, real.sign())
        loss = self._noted("Discriminator loss", softplus(-real) + softplus(fake))
        if penalised:
            (slopes,) = torch.autograd.grad(real.sum(), photos, create_graph=True)
            loss = loss + _R1_EVERY * recipe.r1 / 2 * slopes.square().sum((1, 2, 3)).mean()
        return loss

    def _augmented(self, pictures: Tensor) -> Tensor:
        return augmentation.augment(pictures, self.chance)

    def _judged(self, pictures: Tensor) -> Tensor:
        with self._mixed_precision():
            return self.critic.forward(pictures, self.growth.fade)

    def _mixed_precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def _noted(self, name: str, values: Tensor) -> Tensor:
        self._notes.setdefault(name, []).append(values.detach().mean())
        return values.mean()


def _off_centre(samples: Samples, places: Tensor, settings: Settings, ball: bool) -> Tensor:
    """The middle of a picture is foreground, and at first a `ball`.

    Left free, the generator makes eyes of holes in the foreground.
    """
    squares = places.square().sum(-1)
    middle = squares < _MIDDLE**2
    error = samples.transmittance[:, middle]
    if ball:
        depth = (samples.depth[:, middle] / (1.001 - error) - settings.radius) / settings.half_frame
        error = error + (depth + (_BALL**2 - squares[middle]).sqrt()).square()
    return 2 * error.mean()


def _groups(network: nn.Module, settings: Settings) -> list[dict[str, Any]]:
    """Rates in proportion to the sizes that the weights have to reach."""
    groups: dict[float, list[Tensor]] = {}
    for name, weight in network.named_parameters():
        scale = 1.0
        if name.startswith("synthesis.bg_nerf") and "to_rgb" not in name:
            scale = 0.1
        elif name.startswith("synthesis.fg_nerf.sigma_out") and "affine" not in name:
            scale = _density(settings)
        groups.setdefault(scale, []).append(weight)
    return [{"params": weights, "scale": scale} for scale, weights in groups.items()]


def _density(settings: Settings) -> float:
    """At which the foreground's whole depth lets a third of the light through."""
    return 1 / (settings.depth_range[1] - settings.depth_range[0])
