"""The optimisation of a voxel field, one step at a time."""

from typing import Any

import numpy as np
import torch

from ..cameras import Camera
from ..capture.alignment import moved
from . import fused, plain
from .adjustments import Adjustments
from .growth import first_grid, grown
from .octree import Octree
from .pixels import Pool
from .stereo import SKETCH_PX
from .survey import Survey
from .voxel_radiance import VoxelRadiance
from .voxels import Batch, LearningGrid, Penalties

_REACH = 64  # the cube's side, in distances from a camera to the subject
_RAYS = 4096
_GPU_RAYS = 32768
_GROW_AT = (0.02, 0.04, 0.07, 0.11, 0.16, 0.22, 0.29, 0.37, 0.46, 0.56, 0.7)  # the last only prunes
_LEAST_ROUND = 100  # steps between growths, for the tally to have met every leaf that matters
_SKETCH_UNTIL = 0.4
_SKETCH_END = 0.0
_ADJUST_FROM = 0.07
_RATES = (0.3, 0.1, 0.1, 0.1, 0.02, 0.02, 0.02, 0.02)
_LAST_RATE = 0.03  # of the first
_MEMORY, _FLOOR = 0.95, 1e-6
_PENALTIES = dict(
    unsketched=0.3,
    distortion=0.01,
    stray_colour=0.02,
    rough_density=1e-4,
    rough_colour=3e-4,
    rough_shine=1e-4,
    shine=1e-4,
)


class VoxelTrainer:
    def __init__(self, pool: Pool, survey: Survey, device: torch.device) -> None:
        self.side = survey.distance * _REACH
        while self.side < 4 * max(abs(c.position - survey.centre).max() for c in pool.cameras):
            self.side *= 2
        self.low = survey.centre - self.side / 2
        cube_from_world = np.diag([1 / self.side] * 3 + [1])
        cube_from_world[:3, 3] = -self.low / self.side
        cameras = [moved(camera, cube_from_world) for camera in pool.cameras]
        distance = survey.distance / self.side

        self._pool, self._device = pool, device
        self._grid = first_grid(cameras, survey.nears / self.side, distance, device)
        self._radiance = VoxelRadiance(self._grid)
        positions = torch.tensor(np.array([camera.position for camera in cameras])).float()
        self._adjustments = Adjustments(positions, distance)
        self._engine = fused if device.type == "cpu" else plain
        self._penalties = Penalties(distance, **_PENALTIES)
        self._spreads = torch.tensor([1 / camera.fx for camera in cameras]).float()
        self._sketches = torch.from_numpy(survey.sketches / self.side).float()
        self._random = np.random.default_rng(0)
        self.rays = _GPU_RAYS if device.type == "cuda" else _RAYS
        self.steps = self._grown_at = self._growths = 0

    def step(self, done: float) -> float:
        due = sum(done >= at for at in _GROW_AT)
        if due > self._growths and self.steps - self._grown_at >= _LEAST_ROUND:
            self._use(grown(self._grid, self._penalties.distance, may_split=due < len(_GROW_AT)))
            self._growths = due
        drawn = self._pool.draw(self.rays, self._random)
        origins, directions, colours = self._adjustments.apply(drawn)
        batch = (
            origins,
            directions,
            colours,
            drawn.backdrops,
            self._spreads[drawn.photo],
            self._sketches[drawn.photo, *(drawn.places * SKETCH_PX).long().flip(1).T],
        )
        lesson = self._engine.learn(
            self._grid,
            Batch(*(x.to(self._device) for x in batch)),
            self._penalties._replace(
                unsketched=self._penalties.unsketched * max(_SKETCH_END, 1 - done / _SKETCH_UNTIL)
            ),
        )
        rate = _LAST_RATE ** (done**1.5)
        self._engine.descend(self._grid, torch.tensor(_RATES) * rate, _MEMORY, _FLOOR)
        self._adjustments.learn(drawn, lesson, rate * (done > _ADJUST_FROM), done)
        self.steps += 1
        return float((lesson.colours.cpu() - colours).square().mean().nan_to_num())

    def radiance(self) -> VoxelRadiance:
        """It follows the training."""
        return self._radiance

    def cameras(self) -> list[Camera]:
        return self._adjustments.corrected(self._pool.cameras, self.side)

    def state_dict(self) -> dict[str, Any]:
        return {
            "tree": torch.from_numpy(self._grid.tree.kinds()),
            "values": self._grid.values.contiguous(),
            "power": self._grid.power,
            "adjustments": self._adjustments.values,
            "steps": self.steps,
            "growths": self._growths,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps, self._growths = state["steps"], state["growths"]
        cells = (state[name].to(self._device) for name in ("values", "power"))
        self._use(LearningGrid(Octree.from_kinds(state["tree"].numpy()), *cells))
        self._adjustments.values.copy_(state["adjustments"])
        self._random = np.random.default_rng(self.steps)

    def _use(self, grid: LearningGrid) -> None:
        self._grid = self._radiance.grid = grid
        self._grown_at = self.steps
