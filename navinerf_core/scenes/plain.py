"""A voxel field's rendering and loss in plain PyTorch: the kernels' oracle, for any device."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..devices import idle
from ..fields import Rays
from .octree import FACES, MAX_DEPTH, OCTANTS
from .voxels import (
    CHANNELS,
    COLOUR_REACH,
    LEAST_LIGHT,
    LIGHT,
    MAX_CROSSINGS,
    MAX_LOG_DENSITY,
    PEAK,
    POSE_LIGHT,
    ROBUST_FROM,
    SKETCH_REACH,
    TALLY_LIGHT,
    Batch,
    Grid,
    LearningGrid,
    Lesson,
    Penalties,
)

_RAYS_AT_ONCE = 16384


class _Crossings(NamedTuple):
    """Stretches of rays within leaves, ordered by ray and then by distance."""

    ray: Tensor
    leaf: Tensor
    low: Tensor  # the leaf's lowest corner
    side: Tensor
    start: Tensor
    length: Tensor

    def only(self, chosen: Tensor) -> "_Crossings":
        return _Crossings(*(each[chosen] for each in self))

    def places(self) -> Tensor:
        """[crossings]: each one's number along its ray."""
        return torch.arange(len(self.ray)).to(self.ray) - torch.searchsorted(self.ray, self.ray)

    def padded(self, values: Tensor, rays: int) -> Tensor:
        """A value for each crossing, as [rays, the most crossings on one], filled up with 0."""
        places = self.places()
        table = values.new_zeros(rays, int(places.max()) + 1 if len(places) else 1)
        return table.index_put((self.ray, places), values)

    def packed(self, table: Tensor) -> Tensor:
        """The inverse of `padded`."""
        return table[self.ray, self.places()]

    @property
    def middle(self) -> Tensor:
        return self.start + self.length / 2


def shade(values: Tensor, directions: Tensor) -> Tensor:
    """The sRGB colour of cells [..., 8], seen along unit `directions` [..., 3]."""
    basis = torch.cat([directions, directions[..., 2:] ** 2 - 1 / 3], -1)
    x = values[..., 1:4] + (values[..., 4:] * basis).sum(-1, keepdim=True)
    return 0.5 + COLOUR_REACH * x * (1 + x * x).rsqrt()


def trace(grid: Grid, rays: Rays) -> Tensor:
    """[N, 5]: colour times alpha, alpha, and the distance by which half of the light is met."""
    parts = zip(*(each.split(_RAYS_AT_ONCE) for each in rays), strict=True)
    return torch.cat([_trace(grid, Rays(*part)) for part in parts])


def samples(grid: Grid, rays: Rays) -> Tensor:
    """[any number, 3]: the points that `trace` looks at."""
    crossings = _lit_crossings(grid, rays)[0]
    return rays.origins[crossings.ray] + crossings.middle[:, None] * rays.directions[crossings.ray]


def learn(
    grid: LearningGrid, batch: Batch, penalties: Penalties, meanwhile: Callable[[], object] = idle
) -> Lesson:
    """Add the gradient of the loss, summed over the rays, to the cells; and tally the leaves.

    `meanwhile` is other work, which an engine may overlap with its own.
    """
    meanwhile()
    count, zeros = len(batch.origins), torch.zeros_like(batch.spreads)
    rays = Rays(batch.origins, batch.directions, zeros, zeros + torch.inf)
    crossings, given = _lit_crossings(grid, rays)
    ray, t, cells = crossings.ray, crossings.middle, grid.corners[crossings.leaf].long()
    inputs = (grid.values[cells], batch.origins, batch.directions, batch.colours)
    corners, origins, directions, wanted = (x.detach().requires_grad_() for x in inputs)

    with torch.enable_grad():
        moving = _places(crossings, origins, directions)
        values = _interpolate(corners, moving.where(given[:, None] > POSE_LIGHT, moving.detach()))
        weights = _weights(crossings, values, count)
        shades = shade(values, batch.directions[ray])
        light = crossings.packed(weights)[:, None] * shades
        colours = (batch.backdrops * (1 - weights.sum(1, keepdim=True))).index_add(0, ray, light)
        loss = ROBUST_FROM**2 * (1 + ((colours - wanted) / ROBUST_FROM) ** 2).sqrt().sum()

        distance = penalties.distance
        depth = crossings.padded(t / (t + distance), count)
        width = crossings.length * distance / (t + distance) ** 2
        apart = depth * weights.cumsum(1) - (weights * depth).cumsum(1)
        own = weights * crossings.padded(width, count) / 3
        loss += penalties.distortion * (weights * (2 * apart + own)).sum()

        sketch = batch.sketched[:, None]
        astray = ((depth - sketch / (sketch + distance)).abs() - SKETCH_REACH).clamp(max=0)
        loss += penalties.unsketched * (weights * astray * (sketch > 0)).sum()

        stray = ((shades - batch.colours[ray]) ** 2).sum(-1) * penalties.stray_colour / 2
        loss += (given * (stray + penalties.shine * (values[..., 4:] ** 2).sum(-1))).sum()
        rough = (((corners - corners.mean(1, keepdim=True)) ** 2).sum(1) + 0.01).sqrt()
        kinds = [penalties.rough_density, *[penalties.rough_colour] * 3]
        loss += given @ rough @ rough.new_tensor(kinds + [penalties.rough_shine] * 4)
        by_corner, *gradients = torch.autograd.grad(loss, (corners, origins, directions, wanted))

    grid.cells[:, CHANNELS:].index_add_(0, cells.flatten(), by_corner.flatten(0, 1))
    grid.touched[cells.flatten()] = 1
    colours, light = colours.detach(), given * (given > TALLY_LIGHT)
    error, footprint = (colours - batch.colours).norm(dim=1), crossings.start * batch.spreads[ray]
    grid.tally[:, PEAK].scatter_reduce_(0, crossings.leaf, light, "amax")
    sums = torch.stack([light, light * error[ray], light * footprint], 1)
    grid.tally[:, LIGHT:].index_add_(0, crossings.leaf, sums)
    return Lesson(colours, *gradients)


def descend(grid: LearningGrid, rates: Tensor, memory: float, floor: float) -> None:
    """A step of RMSProp for the cells that rays have touched, which clears their gradients."""
    rows = grid.touched.nonzero()[:, 0]
    values, gradient = grid.cells[rows].split(CHANNELS, 1)
    grid.power[rows] = power = grid.power[rows] * memory + gradient**2 * (1 - memory)
    values = values - gradient * rates.to(grid.device) / (power.sqrt() + floor)
    grid.cells[rows] = torch.nn.functional.pad(values, (0, CHANNELS))
    grid.touched.zero_()


def _trace(grid: Grid, rays: Rays) -> Tensor:
    count = len(rays.origins)
    crossings, given = _lit_crossings(grid, rays)
    places = _places(crossings, rays.origins, rays.directions)
    values = _interpolate(grid.values[grid.corners[crossings.leaf]], places)
    light = given[:, None] * shade(values, rays.directions[crossings.ray])
    colours = light.new_zeros(count, 3).index_add(0, crossings.ray, light)
    weights, ends, steps = (
        crossings.padded(each, count)
        for each in (given, crossings.start + crossings.length, crossings.length)
    )
    alphas = weights.cumsum(1)
    beyond_half = alphas - alphas[:, -1:] / 2
    half_way = ends - steps * beyond_half / weights.clamp(min=1e-20)
    t = half_way.gather(1, (beyond_half > 0).byte().argmax(1, keepdim=True))
    return torch.cat([colours, alphas[:, -1:], t], 1)


def _cross(grid: Grid, rays: Rays) -> _Crossings:
    """Follows all the rays down the tree together, a level at a time."""
    octants = torch.tensor(OCTANTS).to(rays.origins)
    inverse = 1 / torch.where(rays.directions == 0, 1e-20, rays.directions)
    ray = torch.arange(len(inverse), device=grid.device)
    branch, low, found = torch.zeros_like(ray), torch.zeros_like(inverse), []
    for level in range(MAX_DEPTH):
        side = 0.5 ** (level + 1)
        lows = low[:, None] + side * octants
        a, b = ((lows + s - rays.origins[ray, None]) * inverse[ray, None] for s in (0, side))
        start = torch.maximum(torch.minimum(a, b).amax(-1), rays.start[ray, None])
        end = torch.minimum(torch.maximum(a, b).amin(-1), rays.end[ray, None])
        child = grid.links[branch, :FACES].long() * (start < end)
        each_ray, sides = ray[:, None].expand(-1, 8), torch.full_like(start, side)
        found.append(_Crossings(each_ray, ~child, lows, sides, start, end - start).only(child < 0))
        ray, branch, low = (each[child > 0] for each in (each_ray, child, lows))
    crossings = _Crossings(*map(torch.cat, zip(*found, strict=True)))
    crossings = crossings.only(crossings.start.argsort())
    return crossings.only(crossings.ray.argsort(stable=True))


def _lit_crossings(grid: Grid, rays: Rays) -> tuple[_Crossings, Tensor]:
    """The crossings that light reaches, and how much each gives back."""
    crossings = _cross(grid, rays)
    places = _places(crossings, rays.origins, rays.directions)
    values = _interpolate(grid.cells[grid.corners[crossings.leaf], :1], places)
    weights = _weights(crossings, values, len(rays.origins))
    arriving = 1 - crossings.packed(weights.cumsum(1) - weights)
    lit = (arriving >= LEAST_LIGHT) & (crossings.places() < MAX_CROSSINGS)
    return crossings.only(lit), crossings.packed(weights)[lit]


def _places(crossings: _Crossings, origins: Tensor, directions: Tensor) -> Tensor:
    """[crossings, 3]: the samples, from 0 to 1 within their leaves."""
    ray = crossings.ray
    along = crossings.middle[:, None] * directions[ray]
    return (origins[ray] - crossings.low + along) / crossings.side[:, None]


def _interpolate(corners: Tensor, places: Tensor) -> Tensor:
    """Corners [N, 8, C] at places [N, 3], as [N, C]."""
    upper = torch.tensor(OCTANTS == 1, device=places.device)
    x, y, z = torch.where(upper, places[..., None, :], 1 - places[..., None, :]).unbind(-1)
    return ((x * y * z)[..., None] * corners).sum(1)


def _weights(crossings: _Crossings, values: Tensor, rays: int) -> Tensor:
    """Volume rendering: each sample's share of its ray's colour, padded."""
    density = values[..., 0].clamp(max=MAX_LOG_DENSITY).exp()
    depths = crossings.padded(density * crossings.length, rays)
    before = torch.nn.functional.pad(depths[:, :-1], (1, 0)).cumsum(1)
    return (-before).exp() * -torch.expm1(-depths)
