"""The optimisation of a voxel field, one step at a time."""

from dataclasses import replace

import numpy as np
import torch

from . import fused, plain
from .adjustments import Adjustments
from .growth import first_grid, grown
from .pixels import Pool
from .survey import Survey
from .voxels import Batch, Penalties

_REACH = 64  # the cube's side, in distances from a camera to the subject
_RAYS = 8192
_GROW_AT = (0.02, 0.04, 0.07, 0.11, 0.16, 0.22, 0.29, 0.37, 0.46, 0.56, 0.7)
_LEAST_ROUND = 60  # steps between growths
_RATES = (0.2, 0.05, 0.05, 0.05, 0.01, 0.01, 0.01, 0.01)
_LAST_RATE = 0.05
_MEMORY, _FLOOR = 0.95, 1e-6
_PENALTIES = dict(distortion=0.02, stray_colour=0.02, rough_density=1e-4, rough_colour=3e-4, rough_shine=1e-3, shine=1e-3)
_ADJUST = 1.0


class Trainer:
    def __init__(self, pool: Pool, survey: Survey, device: torch.device) -> None:
        self.pool, self.survey, self.device = pool, survey, device
        positions = np.array([camera.position for camera in pool.cameras])
        self.side = survey.distance * _REACH
        while self.side < 4 * abs(positions - survey.centre).max():
            self.side *= 2
        self.low = survey.centre - self.side / 2
        cameras = []
        for camera in pool.cameras:
            pose = camera.world_from_camera.copy()
            pose[:3, 3] = (camera.position - self.low) / self.side
            cameras.append(replace(camera, world_from_camera=pose))
        distance = survey.distance / self.side
        self.grid = first_grid(cameras, survey.nears / self.side, distance, device)
        self.adjustments = Adjustments(torch.tensor((positions - self.low) / self.side).float(), distance)
        self._engine = fused if device.type == "cpu" else plain
        self._penalties = Penalties(distance, **_PENALTIES)
        self._spreads = torch.tensor([1 / camera.fx for camera in cameras]).float()
        self._backdrop = pool.plain_backdrop()
        self.random = np.random.default_rng(0)
        self.steps = self.grown_at = self.growths = 0

    def step(self, done: float) -> float:
        due = sum(done >= at for at in _GROW_AT)
        if due > self.growths and self.steps - self.grown_at >= _LEAST_ROUND:
            self.grid = grown(self.grid, due < len(_GROW_AT))
            self.growths, self.grown_at = due, self.steps
        photo, directions, colours, alphas = self.pool.draw(_RAYS, self.random)
        origins, directions, colours = self.adjustments.apply(photo, directions, colours)
        backdrops = torch.from_numpy(self.random.random((len(photo), 3), np.float32))
        if self._backdrop is not None:
            backdrops[:] = self._backdrop
        colours = backdrops.lerp(colours, alphas)
        batch = Batch(origins, directions, colours, backdrops, self._spreads.index_select(0, photo))
        lesson = self._engine.learn(self.grid, Batch(*(x.to(self.device) for x in batch)), self._penalties)
        rate = _LAST_RATE ** (done ** 1.5)
        self._engine.descend(self.grid, torch.tensor(_RATES) * rate, _MEMORY, _FLOOR)
        if done > 0.07 and _ADJUST:
            self.adjustments.learn(photo, directions, alphas, lesson, rate * _ADJUST)
        self.steps += 1
        return float((lesson.colours.cpu() - colours).square().mean())
