"""The optimisation of a voxel field, one step at a time."""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import mse_loss

from ..cameras import Camera
from ..capture.alignment import moved
from .engines import engine_for
from .frusta import Frusta
from .growth import first_grid, grown
from .lighting import Lighting
from .octree import Octree
from .pixels import Drawn, Pool
from .pose_refinement import PoseRefinement
from .stereo import SKETCH_PX
from .survey import Survey
from .voxel_radiance import VoxelRadiance
from .voxels import Batch, LearningGrid, Lesson, Penalties

_REACH = 64  # the cube's side, in distances from a camera to the subject
_RAYS = 4096
_GPU_RAYS = 16384
_GROW_AT = (0.02, 0.04, 0.07, 0.11, 0.16, 0.22, 0.29, 0.37, 0.46, 0.56, 0.7)  # the last only prunes
_LEAST_ROUND = 100  # steps between growths, for the tally to have met every leaf that matters
_SKETCH_FADES, _SKETCH_KEPT = 0.3, 0.2  # the sketch's weight falls over this much time, to this
_WARM_UP = 30  # steps before the field is worth comparing a photo's light with
_POSES_FROM = 0.07
_RATES = (0.2, 0.08, 0.08, 0.08, 0.03, 0.03, 0.03, 0.03)
_LAST_RATE = 0.03  # of the first
_MEMORY, _FLOOR = 0.9, 1e-7


def _penalties(distance: float, photos: int) -> Penalties:
    smoothing = min(max(50 / photos, 0.6), 3)  # the fewer the photos, the more is left to guess
    return Penalties(
        distance,
        distortion=0.006,
        unsketched=0.7,
        stray_colour=0.015,
        rough_density=6e-5 * smoothing,
        rough_colour=3.5e-4 * smoothing,
        rough_shine=2e-4 * smoothing,
        shine=3e-5 * smoothing**2,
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
        self._frusta = Frusta(cameras, survey.nears / self.side)
        self._grid = first_grid(self._frusta, distance, device)
        self._radiance = VoxelRadiance(self._grid)
        self._positions = positions = torch.tensor(
            np.array([camera.position for camera in cameras])
        ).float()
        self._poses, self._lighting = PoseRefinement(positions, distance), Lighting(len(cameras))
        self.engine = engine_for(device)
        self._penalties = _penalties(distance, len(cameras))
        self._spreads = np.array([1 / camera.fx for camera in cameras], np.float32)
        self._sketches = (survey.sketches / self.side).astype(np.float32)
        self._random = np.random.default_rng(0)
        self.rays = _GPU_RAYS if device.type == "cuda" else _RAYS
        self.steps = self._grown_at = self._growths = 0
        self._next: tuple[Drawn, Batch] | None = None
        self._last: tuple[Drawn, Lesson] | None = None

    def step(self, done: float) -> float:
        due = sum(done >= at for at in _GROW_AT)
        if due > self._growths and self.steps - self._grown_at >= _LEAST_ROUND:
            self._use(
                grown(self._grid, self._frusta, self._penalties.distance, due == len(_GROW_AT))
            )
            self._growths = due
        drawn, batch = self._next or self._draw()
        trust = self._penalties.unsketched * max(_SKETCH_KEPT, 1 - done / _SKETCH_FADES)
        rate = _LAST_RATE ** (done**1.5)

        def keep_up() -> None:
            """While the field learns, photos learn from the last batch, and the next is drawn."""
            if self._last and self.steps > _WARM_UP:
                self._lighting.learn(*self._last, rate**0.5)
            if self._last and done > _POSES_FROM:
                self._poses.learn(*self._last, rate)
            self._next = self._draw()

        given = Batch(*(part.to(self._device) for part in batch))
        penalties = self._penalties._replace(unsketched=trust)
        lesson = self.engine.learn(self._grid, given, penalties, keep_up)
        self.engine.descend(self._grid, torch.tensor(_RATES) * rate, _MEMORY, _FLOOR)
        lesson = Lesson(*(part.cpu() for part in lesson))
        self._last, self.steps = (drawn, lesson), self.steps + 1
        return float(mse_loss(lesson.colours, batch.colours)) if len(batch.colours) else 0.0

    def radiance(self) -> VoxelRadiance:
        """It follows the training."""
        return self._radiance

    def shading(self) -> torch.Tensor:
        return self._lighting.to_borrow(self._positions / self._penalties.distance)

    def cameras(self) -> list[Camera]:
        return self._poses.corrected(self._pool.cameras, self.side)

    def state_dict(self) -> dict[str, Any]:
        return {
            "tree": torch.from_numpy(self._grid.tree.kinds()),
            "values": self._grid.values.contiguous(),
            "power": self._grid.power,
            "poses": self._poses.values,
            "exposure": self._lighting.exposure,
            "shading": self._lighting.shading,
            "steps": self.steps,
            "growths": self._growths,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps, self._growths = state["steps"], state["growths"]
        cells = (state[name].to(self._device) for name in ("values", "power"))
        self._use(LearningGrid(Octree.from_kinds(state["tree"].numpy()), *cells))
        self._poses.values.copy_(state["poses"])
        self._lighting.exposure, self._lighting.shading = state["exposure"], state["shading"]
        self._random = np.random.default_rng(self.steps)

    def _draw(self) -> tuple[Drawn, Batch]:
        drawn = self._pool.draw(self.rays, self._random)
        colours, photo = self._lighting.evened(drawn), drawn.photo.numpy()
        column, row = (drawn.places.numpy() * SKETCH_PX).astype(np.intp).T
        sketched = self._sketches.take((photo * SKETCH_PX + row) * SKETCH_PX + column)
        known = map(torch.from_numpy, (self._spreads.take(photo), sketched))
        return drawn, Batch(*self._poses.rays(drawn), colours, drawn.backdrops, *known)

    def _use(self, grid: LearningGrid) -> None:
        self._grid = self._radiance.grid = grid
        self._grown_at = self.steps
