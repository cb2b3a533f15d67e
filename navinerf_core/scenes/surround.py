"""A blur of the photos by direction, far behind a scene, so that a new view has no holes where it
looks just past what they show. It fades out where no photo looked."""

import math

import numpy as np
import torch
from torch import Tensor

from ..fields import Rays
from .pixels import Pool

SHAPE = (4, 33, 65)  # sRGB and alpha, by latitude and longitude

_RAYS = 8000
_SEEN_FROM = 0.15  # of the cube from its middle: a ray that is cut off sooner does not see it
_BLUR = math.radians(8)
_FADE_FROM, _FADE_TO = math.radians(20), math.radians(40)


def surround_of(pool: Pool) -> Tensor | None:
    """None if the photos have a clear background."""
    drawn = pool.draw(_RAYS, np.random.default_rng(0))
    if pool.backdrop is not None or not len(drawn.alphas) or drawn.alphas.mean() < 0.99:
        return None
    angles = (
        torch.linspace(-a, a, n) for a, n in zip((math.pi / 2, math.pi), SHAPE[1:], strict=True)
    )
    up, round_ = torch.meshgrid(*angles, indexing="ij")
    directions = torch.stack([up.cos() * round_.cos(), up.cos() * round_.sin(), up.sin()], -1)
    cosines = directions @ drawn.directions.T
    colours = (cosines / _BLUR**2).softmax(-1) @ drawn.colours
    gaps = cosines.amax(-1, keepdim=True).clamp(max=1).acos()
    alphas = ((_FADE_TO - gaps) / (_FADE_TO - _FADE_FROM)).clamp(0, 1)
    return torch.cat([colours, alphas], -1).permute(2, 0, 1).contiguous()


def lay_behind(seen: Tensor, surround: Tensor, rays: Rays) -> None:
    """Add it to rows of `Radiance.trace` that let light through."""
    through = (seen[:, 3] < 1).nonzero()[:, 0]
    origins, directions, start, end = (part[through] for part in rays)
    far = (start < end) & ((origins + end[:, None] * directions - 0.5).norm(dim=1) > _SEEN_FROM)
    through, directions, end = through[far], directions[far], end[far]
    light, alpha, t = seen[through].split([3, 1, 1], 1)
    colour, cover = _look(surround, directions).split([3, 1], 1)
    cover = cover * (1 - alpha)
    mixed = [light + cover * colour, alpha + cover, t.where(cover < alpha, end[:, None])]
    seen[through] = torch.cat(mixed, 1)


def _look(surround: Tensor, directions: Tensor) -> Tensor:
    """sRGB and alpha [N, 4] along unit directions [N, 3]."""
    x, y, z = directions.T
    places = torch.stack([torch.atan2(y, x), 2 * z.clamp(-1, 1).asin()], -1) / math.pi
    table = surround[None]
    return torch.nn.functional.grid_sample(table, places[None, None], align_corners=True)[0, :, 0].T
