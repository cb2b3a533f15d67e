"""The observer of a compact generator: colour and depth along a few rays from all round."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from ..cameras import framing
from ..errors import InputError
from ..fields import Rays
from ..generators.compact.generator import CompactGenerator
from ..sight import camera_rays
from .space import StyleSpace

_ANGLES = ((0, 5), (-45, -25), (45, 30), (-115, 30), (115, -25), (180, 5))
_SIDE_PX = 96
_RAYS, _CLOSE_RAYS = 256, 1024
_DEPTH_WEIGHT = 8.0  # a move of an eighth of the model's radius counts as much as black to white
_CHECKED_PIXELS = 64
_AXES = 32  # the most that rays are picked for


class Soundings:
    batch, lasts = 32, 32

    @torch.no_grad()
    def __init__(self, generator: CompactGenerator, space: StyleSpace) -> None:
        self._generator, self._rays = generator, _telling_rays(generator, space)
        self.values = 4 * len(self._rays.start[:_RAYS])

    def seat(self, styles: Tensor, closely: bool = False) -> "_Sitting":
        rays = Rays(*(part[: None if closely else _RAYS] for part in self._rays))
        return _Sitting(self._generator, rays, styles)


@dataclass
class _Sitting:
    """The same rays [P] for every subject [S], with where each one meets each unedited subject."""

    generator: CompactGenerator
    rays: Rays  # unit directions
    styles: Tensor
    unedited: Tensor = field(init=False)

    @torch.no_grad()
    def __post_init__(self) -> None:
        generator, rays = self.generator, self.rays
        self._radius = float(np.ptp(generator.bounds, axis=0).max() / 2)
        seen = [generator.field(s).trace(Rays(*(p[:, None] for p in rays))) for s in self.styles]
        _, alpha, self._t = (torch.stack(parts)[:, :, 0] for parts in zip(*seen, strict=True))
        nudge = 0.004 * self._radius
        before, after = (
            generator.distance(self.styles, self._points(self._t + d)) for d in (-nudge, nudge)
        )
        slope = (before - after) / (2 * nudge)  # how fast the distance falls along the ray
        self.hit, self._slope = (alpha > 0.5) & (slope > 0.3), slope.clamp(min=0.3)
        self.unedited = self.picture(torch.arange(len(self.styles)), self.styles)

    def picture(self, subjects: Tensor, styles: Tensor) -> Tensor:
        """Each ray starts at the unedited surface and takes two Newton steps to the edited one."""
        t, slope = self._t[subjects], self._slope[subjects]
        with torch.no_grad():  # the second step's gradient is already that of the surface
            t = t + self.generator.distance(styles, self._points(t)) / slope
        distance, colour = self.generator.query(styles, self._points(t))
        return self._pixels(colour, t + distance / slope, self.hit[subjects])

    def checked_picture(self, subjects: Tensor, styles: Tensor) -> tuple[Tensor, Tensor]:
        pictures = self.picture(subjects, styles)
        pixels = torch.randperm(pictures.shape[1])[:_CHECKED_PIXELS].to(styles.device)
        with torch.no_grad():
            rays = Rays(*(part[pixels, None] for part in self.rays))
            colour, alpha, t = (part[:, 0] for part in self.generator.field(styles[0]).trace(rays))
            shared = self.hit[subjects[0], pixels] & (alpha > 0.5)
        plain = self._pixels(colour, t, shared)
        return pictures, mse_loss(pictures[0, pixels] * shared[:, None], plain)

    def _points(self, t: Tensor) -> Tensor:
        return self.rays.origins + t[..., None] * self.rays.directions

    def _pixels(self, colour: Tensor, t: Tensor, hit: Tensor) -> Tensor:
        depth = t[..., None] * _DEPTH_WEIGHT / self._radius
        return torch.cat([colour, depth], -1) * hit[..., None]


def _telling_rays(generator: CompactGenerator, space: StyleSpace) -> Rays:
    """Picked by their leverage, so that every way in which subjects vary has a fair share.

    An even spread would give a trait such as eye colour no pixel at all.
    """
    first = generator.field(space.spread(generator.typical()))
    cameras = [framing(generator.bounds, *angles, (_SIDE_PX, _SIDE_PX)) for angles in _ANGLES]
    views = [camera_rays(first, c, c.pixel_centres().reshape(-1, 2)) for c in cameras]
    origins, directions, start, end = (torch.cat(parts) for parts in zip(*views, strict=True))
    norms = directions.norm(dim=1)
    rays = Rays(origins, directions / norms[:, None], start * norms, end * norms)

    shares, only = torch.zeros_like(start), torch.zeros(1, dtype=torch.long)
    for styles in space.spread(space.styles[:3, None]):
        met = generator.field(styles[0]).trace(Rays(*(p[:, None] for p in rays))).alpha[:, 0] > 0.5
        if not met.any():
            raise InputError(
                "The model shows no clear surface to find sliders on. Train it longer."
            )
        sitting = _Sitting(generator, Rays(*(part[met] for part in rays)), styles)
        moved = torch.cat([sitting.picture(only, styles + 0.3 * a) for a in space.axes[:_AXES]])
        effects = torch.linalg.qr((moved - sitting.unedited).flatten(1).T.cpu()).Q.to(met.device)
        leverage = effects.square().sum(1).view(-1, 4).sum(1)
        shares[met] += leverage + 0.3 * leverage.mean()
    count = min(_CLOSE_RAYS, int((shares > 0).sum()))
    chosen = torch.multinomial(shares.cpu(), count, generator=space.random)
    return Rays(*(part[chosen] for part in rays))
