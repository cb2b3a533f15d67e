"""The original NeRF: an MLP on sines of position and direction, sampled evenly along each ray."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..cameras import Camera
from ..encoding import encode, encoded_size
from ..fields import Rays, clip_rays
from .pixels import Pool
from .survey import Survey

SAMPLES = 64

_PLACE_BANDS, _VIEW_BANDS, _WIDTH = 10, 4, 256
_SIDE = 5.0  # of the cube, to the network: the size of the scenes that its bands were chosen for
_RAYS_AT_ONCE = 500
_RATE = 5e-4


def _layers(inputs: int, count: int) -> nn.Sequential:
    sizes = [inputs] + [_WIDTH] * (count - 1)
    return nn.Sequential(*(m for size in sizes for m in (nn.Linear(size, _WIDTH), nn.ReLU())))


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        place, view = encoded_size(3, _PLACE_BANDS), encoded_size(3, _VIEW_BANDS)
        self.trunk, self.skip = _layers(place, 4), _layers(_WIDTH + place, 4)
        self.density, self.feature = nn.Linear(_WIDTH, 1), nn.Linear(_WIDTH, _WIDTH)
        self.colour = nn.Sequential(
            nn.Linear(_WIDTH + view, _WIDTH // 2), nn.ReLU(), nn.Linear(_WIDTH // 2, 3)
        )

    def forward(self, points: Tensor, directions: Tensor) -> tuple[Tensor, Tensor]:
        """Density [N, S] and colour [N, S, 3] at points [N, S, 3], seen along directions [N, 3]."""
        place = encode(points, _PLACE_BANDS)
        view = encode(directions, _VIEW_BANDS)[:, None].expand(-1, points.shape[1], -1)
        hidden = self.skip(torch.cat([self.trunk(place), place], -1))
        colour = self.colour(torch.cat([self.feature(hidden), view], -1))
        return nn.functional.softplus(self.density(hidden)[..., 0]), colour.sigmoid()


class ClassicRadiance:
    def __init__(self, device: torch.device) -> None:
        self.network, self.device = Network().to(device), device

    @classmethod
    def from_saved(cls, tensors: dict[str, Tensor], device: torch.device) -> "ClassicRadiance":
        radiance = cls(device)
        radiance.network.load_state_dict(tensors)
        return radiance

    def state_dict(self) -> dict[str, Tensor]:
        return self.network.state_dict()

    def trace(self, rays: Rays) -> Tensor:
        parts = zip(*(each.split(_RAYS_AT_ONCE) for each in rays), strict=True)
        return torch.cat([self.render(Rays(*part), 0.5) for part in parts])

    def samples(self, rays: Rays) -> Tensor:
        return _along(rays, 0.5)[0].flatten(0, 1)

    def render(self, rays: Rays, offsets: Tensor | float) -> Tensor:
        """Each sample is `offsets` of the way through its own stretch of the ray."""
        points, t, step = _along(rays, offsets)
        density, colour = self.network((points - 0.5) * _SIDE, rays.directions)
        depths = density * step * _SIDE
        weights = (depths - depths.cumsum(1)).exp() * -torch.expm1(-depths)
        alphas = weights.cumsum(1)
        half_way = t.gather(1, (alphas > alphas[:, -1:] / 2).byte().argmax(1, keepdim=True))
        return torch.cat([(weights[..., None] * colour).sum(1), alphas[:, -1:], half_way], 1)


class ClassicTrainer:
    def __init__(self, pool: Pool, survey: Survey, device: torch.device) -> None:
        torch.manual_seed(0)
        near, far = np.median(survey.nears), np.median(survey.fars)
        self.side = 2 * float(max(far - survey.distance, survey.distance - near))
        self.low = survey.centre - self.side / 2
        self.rays = 10_000 if device.type == "cuda" else _RAYS_AT_ONCE
        self.steps = 0
        self._pool, self._radiance, self._random = (
            pool,
            ClassicRadiance(device),
            np.random.default_rng(0),
        )
        self._optimiser = torch.optim.Adam(self._radiance.network.parameters(), _RATE)
        positions = np.array([camera.position for camera in pool.cameras])
        self._origins = torch.tensor((positions - self.low) / self.side).float()
        self._nears = torch.tensor(survey.nears / self.side).float()

    def step(self, done: float) -> float:
        device = self._radiance.device
        photo, directions, colours, backdrops, *_ = self._pool.draw(self.rays, self._random)
        rays = clip_rays(self._origins[photo], directions, torch.tensor([[0.0], [1.0]]), np.inf)
        rays = rays._replace(start=torch.maximum(rays.start, self._nears[photo]))
        self._optimiser.zero_grad()
        error, share = 0.0, self.rays if device.type == "cuda" else _RAYS_AT_ONCE
        parts = (each.to(device).split(share) for each in (*rays, colours, backdrops))
        for *some, wanted, backdrop in zip(*parts, strict=True):
            offsets = torch.rand(len(wanted), SAMPLES, device=device)
            seen = self._radiance.render(Rays(*some), offsets)
            misses = seen[:, :3] + (1 - seen[:, 3:4]) * backdrop - wanted
            loss = misses.square().sum() / colours.numel()
            loss.backward()
            error += loss.item()
        self._optimiser.step()
        self.steps += 1
        return error

    def radiance(self) -> ClassicRadiance:
        return self._radiance

    def shading(self) -> None:
        return None

    def cameras(self) -> list[Camera]:
        return self._pool.cameras

    def state_dict(self) -> dict[str, Any]:
        optimiser = self._optimiser.state_dict()
        return {"weights": self._radiance.state_dict(), "optimiser": optimiser, "steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._radiance.network.load_state_dict(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.steps, self._random = state["steps"], np.random.default_rng(state["steps"])


def _along(rays: Rays, offsets: Tensor | float) -> tuple[Tensor, Tensor, Tensor]:
    step = (rays.end - rays.start).clamp(min=0)[:, None] / SAMPLES
    t = rays.start[:, None] + step * (torch.arange(SAMPLES, device=step.device) + offsets)
    return rays.origins[:, None] + t[..., None] * rays.directions[:, None], t, step
