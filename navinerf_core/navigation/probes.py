"""Sparse pictures of a generator: quick, batched and differentiable in the styles."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..cameras import framing
from ..errors import InputError
from ..fields import Rays
from ..generators.base import Generator
from ..rendering import camera_rays

_ANGLES = ((0, 5), (-45, -10), (45, 20), (-110, 25), (110, -15), (180, 10))
_SIDE_PX = 112
_DEPTH_WEIGHT = 8.0  # a move of an eighth of the model's radius counts as much as black to white


@dataclass(frozen=True)
class Probes:
    """The same rays [P] for every subject [S], with where each one meets each unedited subject."""

    generator: Generator
    rays: Rays  # unit directions
    styles: Tensor  # [S, style_size]
    hit: Tensor  # [S, P]
    t: Tensor  # [S, P]
    slope: Tensor  # [S, P]: how fast the distance falls along the ray there

    @classmethod
    @torch.no_grad()
    def cast(cls, generator: Generator, rays: Rays, styles: Tensor) -> "Probes":
        nudge = 0.004 * _radius(generator)
        hits, places, slopes = [], [], []
        for layered in spread(generator, styles):
            seen = generator.field(layered).trace(Rays(*(part[:, None] for part in rays)))
            t = seen.t[:, 0]
            around = torch.cat(
                [rays.origins + (t + d)[:, None] * rays.directions for d in (-nudge, nudge)]
            )
            before, after = generator.query(layered[None], around[None])[0].view(2, -1)
            slope = (before - after) / (2 * nudge)
            hits.append((seen.alpha[:, 0] > 0.5) & (slope > 0.3))
            places.append(t)
            slopes.append(slope.clamp(min=0.3))
        return cls(generator, rays, styles, *map(torch.stack, (hits, places, slopes)))

    def picture(self, subjects: Tensor, styles: Tensor) -> Tensor:
        """Colour and depth [B, P, 4] of `subjects` [B] with edited `styles` [B, layers, _].

        Each ray starts at the unedited surface and takes two Newton steps to the edited one.
        """
        t, slope = self.t[subjects], self.slope[subjects]
        for _ in range(2):
            points = self.rays.origins + t[..., None] * self.rays.directions
            distance, colour = self.generator.query(styles, points)
            t = t + distance / slope
        return self._pixels(colour, t, self.hit[subjects])

    @torch.no_grad()
    def volume_rendered(
        self, subject: int, styles: Tensor, pixels: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What `picture` stands in for, at some pixels: values [N, 4], and where both have one."""
        seen = self.generator.field(styles).trace(Rays(*(part[pixels, None] for part in self.rays)))
        hit = self.hit[subject, pixels] & (seen.alpha[:, 0] > 0.5)
        return self._pixels(seen.colour[:, 0], seen.t[:, 0], hit), hit

    def _pixels(self, colour: Tensor, t: Tensor, hit: Tensor) -> Tensor:
        depth = t[..., None] * _DEPTH_WEIGHT / _radius(self.generator)
        return torch.cat([colour, depth], -1) * hit[..., None]


def spread(generator: Generator, styles: Tensor) -> Tensor:
    """W to W+: [..., style_size] to [..., layers, style_size]."""
    return styles[..., None, :].expand(*styles.shape[:-1], generator.layer_count, -1)


@torch.no_grad()
def telling_rays(generator: Generator, styles: Tensor, axes: Tensor, count: int) -> Rays:
    """Rays from all round, picked so that each of `axes` [K, style_size] shows on a fair share.

    An even spread would give a trait such as eye colour no pixel at all.
    """
    field = generator.field(spread(generator, styles[0]))
    cameras = [framing(generator.bounds, *angles, (_SIDE_PX, _SIDE_PX)) for angles in _ANGLES]
    views = [camera_rays(field, c, c.pixel_centres().reshape(-1, 2))[0] for c in cameras]
    origins, directions, start, end = (torch.cat(parts) for parts in zip(*views, strict=True))
    norms = directions.norm(dim=1)
    rays = Rays(origins, directions / norms[:, None], start * norms, end * norms)
    met = Probes.cast(generator, rays, styles[:1]).hit[0]
    if not met.any():
        raise InputError("The model shows no clear surface to find sliders on. Train it longer.")
    probes = Probes.cast(generator, Rays(*(part[met] for part in rays)), styles)

    change = torch.zeros(len(axes), int(met.sum()), device=generator.device)
    for subject in torch.arange(len(styles), device=generator.device)[:, None]:
        base = probes.picture(subject, spread(generator, styles[subject]))
        for index, axis in enumerate(axes):
            moved = probes.picture(subject, spread(generator, styles[subject] + axis))
            change[index] += (moved - base)[0].square().sum(1)
    share = (change / (change.sum(1, keepdim=True) + 1e-12)).mean(0) + 0.3 / change.shape[1]
    chosen = torch.multinomial(share, min(count, len(share)))
    return Rays(*(part[chosen] for part in probes.rays))


def _radius(generator: Generator) -> float:
    return float(np.ptp(generator.bounds, axis=0).max() / 2)
