"""Volume rendering of rays [B, rows, columns, 3], with the samples that StyleNeRF takes."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from .nerfs import Background, Foreground
from .settings import Settings


class Samples(NamedTuple):
    """The foreground along each ray: an even pass, and then one where that found matter."""

    depths: Tensor  # [B, rows, columns, 2 N], in the order taken
    weights: Tensor
    transmittance: Tensor  # [B, rows, columns]
    hidden: tuple[Tensor, Tensor]

    @property
    def depth(self) -> Tensor:
        """Multiplied by alpha."""
        return (self.weights * self.depths).sum(-1)

    def gather(self, field: Foreground, styles: Tensor) -> Tensor:
        passes = zip(self.weights.chunk(2, -1), self.hidden, strict=True)
        even, fine = (field.gather(weights, hidden, styles) for weights, hidden in passes)
        return even + fine


def sample_foreground(
    field: Foreground,
    settings: Settings,
    styles: Tensor,
    origins: Tensor,
    directions: Tensor,
    whole_steps: bool = False,
    slide: Tensor | float = 0.0,
) -> Samples:
    """Gradients reach the styles, with the places of the samples held fixed.

    StyleNeRF's second pass looks half a step either side of each sample that met matter, and so
    can miss where that matter begins. With `whole_steps` it looks as far as the next samples.
    All are moved on by `slide`, a share of the range of depths.
    """
    near, far = settings.depth_range
    lengths = directions.norm(dim=-1, keepdim=True)

    def visit(places: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        depths = (near + (places + slide) * (far - near)).expand(*lengths.shape[:-1], -1)
        points = origins[..., None, :] + depths[..., None] * directions[..., None, :]
        return depths, *field.forward(points, styles)

    places = torch.linspace(0, 1, settings.n_ray_samples, device=styles.device)
    even_depths, even_density, even_hidden = visit(places)
    even_weights, _ = _weigh(even_density.detach(), even_depths.diff() * lengths)
    if whole_steps:
        edges, shares = places, even_weights[..., :-1] + even_weights[..., 1:]
    else:
        edges, shares = (places[1:] + places[:-1]) / 2, even_weights[..., 1:-1]
    fine_depths, fine_density, fine_hidden = visit(_quantiles(edges, shares + 1e-5, places))

    depths = torch.cat([even_depths, fine_depths], -1)
    ordered, order = depths.sort()
    density = torch.cat([even_density, fine_density], -1).gather(-1, order)
    weights, transmittance = _weigh(density, ordered.diff() * lengths)
    weights = weights.gather(-1, order.argsort())
    return Samples(depths, weights, transmittance, (even_hidden, fine_hidden))


def background_points(settings: Settings, origins: Tensor, directions: Tensor) -> Tensor:
    """[..., samples, 4]: a point on the unit sphere, and the inverse of the true radius."""
    inverse = torch.linspace(settings.bg_start, 0, settings.n_bg_samples, device=origins.device)
    ways = normalize(directions, dim=-1)[..., None, :]
    closest = origins[..., None, :] - (origins[..., None, :] * ways).sum(-1, keepdim=True) * ways
    across = inverse[:, None] * closest
    along = (1 - across.square().sum(-1, keepdim=True)).clamp(min=0).sqrt()
    return torch.cat([across + along * ways, inverse[:, None].expand_as(along)], -1)


def render_background(
    field: Background, settings: Settings, latents: Tensor, origins: Tensor, directions: Tensor
) -> Tensor:
    """[B, rows, columns, 3 + features]. The last sample takes all the light that is left."""
    density, hidden = field(background_points(settings, origins, directions), latents)
    weights, left = _weigh(density, settings.bg_start / (settings.n_bg_samples - 1))
    return field.gather(torch.cat([weights[..., :-1], left[..., None]], -1), hidden)


def _weigh(density: Tensor, gaps: Tensor | float) -> tuple[Tensor, Tensor]:
    """Each sample's share of the light (none for the last), and the share that passes them all."""
    opacity = 1 - torch.exp(-density[..., :-1].relu() * gaps)
    arriving = pad(1 - opacity + 1e-10, (1, 0), value=1).cumprod(-1)
    return pad(opacity, (0, 1)) * arriving, arriving[..., -1]


def _quantiles(edges: Tensor, shares: Tensor, levels: Tensor) -> Tensor:
    """Of each ray's histogram."""
    below = pad((shares / shares.sum(-1, keepdim=True)).cumsum(-1), (1, 0))
    quantiles = levels.expand(*shares.shape[:-1], -1).contiguous()
    after = torch.searchsorted(below, quantiles)
    low, high = (after - 1).clamp(min=0), after.clamp(max=len(edges) - 1)
    start, span = below.gather(-1, low), below.gather(-1, high) - below.gather(-1, low)
    part = (quantiles - start) / torch.where(span < 1e-5, 1, span)
    return edges[low] + part * (edges[high] - edges[low])
