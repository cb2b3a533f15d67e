"""Fits StyleNeRF, by gradients, to a picture that is cropped as its training photos were."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, smooth_l1_loss

from ..cameras import Camera, look_at
from ..generators.stylenerf.generator import StyleNerfGenerator
from ..generators.stylenerf.synthesis import Frames
from ..navigation.space import StyleSpace
from .target import Clock, Target

_MOST_STEPS = 600
_CANDIDATES, _SEARCH_SHARE = 200, 0.15
_LAYERS_FROM = 0.5  # the share of the fit after which each layer's style may stray
_PRIOR, _STRAYING = 0.01, 0.1


def fit_aligned(
    generator: StyleNerfGenerator, target: Target, clock: Clock
) -> tuple[Tensor, Tensor, Camera]:
    """Styles, the background's latent, and the camera. The picture's middle square is fitted."""
    settings, device, space = (
        generator.synthesis.settings,
        generator.device,
        StyleSpace(generator, 0),
    )
    square = target.flat(target.photo.square(settings.img_resolution) / np.float32(255))
    wanted = 2 * torch.tensor(square[..., :3], device=device).permute(2, 0, 1) - 1

    def error(whitened: Tensor, background: Tensor, angles: Tensor) -> Tensor:
        yaw, rise = angles
        back = torch.stack([rise.cos() * yaw.cos(), rise.cos() * yaw.sin(), rise.sin()])
        styles = space.style_at(whitened).expand(1, generator.layer_count, -1)
        frames = Frames(back[None], 1 / settings.radius)
        made, _ = generator.synthesis.forward(styles, background[None], frames)
        return _difference(made[0].permute(2, 0, 1), wanted)

    torch.manual_seed(0)
    scored = []
    background = torch.zeros(generator.background_size, device=device)
    for style, (x, y, z) in zip(space.whitened, generator.random_backs(_CANDIDATES), strict=False):
        angles = torch.stack([y.atan2(x), z.asin()])
        scored.append((float(error(0.7 * style, background, angles)), 0.7 * style, angles))
        if (began := clock.spent("Looking for the camera")) > _SEARCH_SHARE:
            break
    _, style, angles = min(scored, key=lambda each: each[0])

    strays = torch.zeros(generator.layer_count, generator.style_size, device=device)
    free = [part.requires_grad_() for part in (style, strays, background, angles)]
    optimiser = torch.optim.Adam([{"params": [part]} for part in free], betas=(0.8, 0.99))
    for step in range(_MOST_STEPS):
        spent = clock.spent("Fitting the subject")
        if spent >= 1:
            break
        done = max(step / _MOST_STEPS, (spent - began) / (1 - began))
        rates = (0.1, 0.05 * (done > _LAYERS_FROM), 0.1, 0.015)
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * min(1, 2 * (1 - done))
        unusual = _PRIOR * (style.square().mean() + background.square().mean())
        optimiser.zero_grad()
        (
            error(style + strays, background, angles) + unusual + _STRAYING * strays.square().mean()
        ).backward()
        optimiser.step()

    yaw, rise = map(math.degrees, angles.tolist())
    camera = look_at(
        np.zeros(3), 2 * settings.half_frame, 90 + yaw, rise, target.size, settings.fov
    )
    return space.style_at(style + strays).detach(), background.detach(), camera


def _difference(made: Tensor, wanted: Tensor) -> Tensor:
    """At several sizes, so that large forms count even where the details do not line up."""
    apart, side = made - wanted, wanted.shape[-1]
    sizes = [adaptive_avg_pool2d(apart, max(4, side >> halvings)) for halvings in (0, 1, 2, 3)]
    return torch.stack([smooth_l1_loss(s, torch.zeros_like(s), beta=0.1) for s in sizes]).mean()
