"""The quick way through a compact field, in plain PyTorch: the twin of `marching_kernels`.

Density is exp(-distance / SOFTNESS) / SOFTNESS in unit space. As the distance also says how far
the next matter is, a ray needs a handful of samples where even spacing would need hundreds.
"""

import math
from typing import Protocol

import torch
from torch import Tensor

from ...fields import Rays, Seen, segment

SOFTNESS = 4e-5  # more would draw outlines wider than the mesh, as grazing rays gather density
CONE_STEPS, MAX_STEPS = 26, 160
CONE_TRUST, CONE_ROOM = 0.9, 0.006  # the share of a distance that is taken; and the least step
FIRST_SLOPE, LEAST_SLOPE = 0.7, 0.1  # at which the distance is taken to fall
OVERSHOOT = 0.0008  # steps aim this far under the surface, so that they cross it
LONGEST_GUESS = 0.003  # how far a step may go past the distance known to be empty
# The empty balls at both ends of a step count, so it may be this long if the distance is steady:
RELAXED, STEEPEST_RISE = 1.85, -0.4
TOO_DEEP = -0.002  # a step that lands deeper is retried, as the surface would be badly placed
LEAST_ALPHA = 1e-3  # and as much short of 1 ends a ray


class Network(Protocol):
    def distance(self, points: Tensor) -> Tensor: ...
    def colour(self, points: Tensor) -> Tensor: ...


def trace(net: Network, rays: Rays) -> Seen:
    """In unit space. The surface is so thin that each ray is coloured once, at the most matter."""
    rays = rays._replace(start=torch.maximum(rays.start, _clear_until(net, rays)))
    alpha, t = (a.view_as(rays.start) for a in _march(net, Rays(*(p.flatten(0, 1) for p in rays))))
    colour, met = torch.zeros_like(rays.origins), alpha > LEAST_ALPHA
    colour[met] = net.colour((rays.origins + t[..., None] * rays.directions)[met]).clamp(0, 1)
    return Seen(colour, alpha, t)


def _clear_until(net: Network, rays: Rays) -> Tensor:
    """[bundles, 1]: how far a cone round each bundle gets before it nears matter."""
    origin, direction = rays.origins.mean(1), rays.directions.mean(1)
    width = (rays.origins - origin[:, None]).norm(dim=-1).amax(1)
    spread = (rays.directions - direction[:, None]).norm(dim=-1).amax(1)
    crosses = rays.start < rays.end
    t = torch.where(crosses, rays.start, torch.inf).amin(1)
    end = torch.where(crosses, rays.end, -torch.inf).amax(1)
    live = (t < end).nonzero()[:, 0]
    for _ in range(CONE_STEPS):
        at = t[live]
        distance = net.distance(origin[live] + at[:, None] * direction[live])
        room = CONE_TRUST * distance - width[live] - spread[live] * at
        t[live] = at = at + room.clamp(min=0)
        live = live[(room > CONE_ROOM) & (at < end[live])]
        if not len(live):
            break
    return t[:, None]


def _march(net: Network, rays: Rays) -> tuple[Tensor, Tensor]:
    """Alpha, and t of the heaviest segment, for a flat list of rays with unit directions."""
    alphas, places = torch.zeros_like(rays.start), torch.zeros_like(rays.start)
    live = (rays.start < rays.end).nonzero()[:, 0]
    origins, directions, t, end = (part[live] for part in rays)
    distance = net.distance(origins + t[:, None] * directions)
    step = _next_step(distance, torch.full_like(t, FIRST_SLOPE))
    alpha, heaviest, place = torch.zeros(3, len(live), device=t.device)
    offset = -math.log(SOFTNESS)
    for _ in range(MAX_STEPS):
        step = torch.minimum(step, end - t)
        ahead = net.distance(origins + (t + step)[:, None] * directions)
        slope = (distance - ahead) / step
        retry = (ahead < TOO_DEEP) & (distance > 0) & (step > 4 * OVERSHOOT)
        retry |= step > distance.clamp(min=0) + ahead.clamp(min=0) + 1.5 * LONGEST_GUESS
        opacity, fraction = segment(offset - distance / SOFTNESS, offset - ahead / SOFTNESS, step)
        weight = torch.where(retry, 0, opacity * (1 - alpha))
        place = torch.where(weight > heaviest, t + fraction * step, place)
        alpha, heaviest = alpha + weight, torch.maximum(heaviest, weight)
        t, distance = torch.where(retry, t, t + step), torch.where(retry, distance, ahead)
        step = _next_step(distance, slope)

        alphas[live], places[live] = alpha, place
        going = ((alpha < 1 - LEAST_ALPHA) & (t < end - 1e-6)).nonzero()[:, 0]
        if not len(going):
            break
        state = (live, origins, directions, t, end, distance, step, alpha, heaviest, place)
        live, origins, directions, t, end, distance, step, alpha, heaviest, place = (
            part.index_select(0, going) for part in state
        )
    return alphas, places


def _next_step(distance: Tensor, slope: Tensor) -> Tensor:
    """To just under the surface, if the distance goes on falling at `slope`."""
    clear = distance.clamp(min=0)
    known = clear * (RELAXED / (1 + slope.clamp(min=STEEPEST_RISE))).clamp(min=1)
    return torch.minimum((clear + OVERSHOOT) / slope.clamp(min=LEAST_SLOPE), known + LONGEST_GUESS)
