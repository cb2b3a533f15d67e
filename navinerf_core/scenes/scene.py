"""A trained scene: a field, and the cameras of the photos that it was made from."""

import copy
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Protocol, Self

import numpy as np
import torch
from pydantic import BaseModel, Field, FiniteFloat
from torch import Tensor

from ..acceleration import has_gpu_kernels
from ..cameras import Camera
from ..capture.shots import MAX_PHOTOS, Dropped
from ..fields import Box, Quality, Rays, Seen, Solid
from ..fusion import FusedViews
from ..progress import Progress
from .classic import ClassicRadiance
from .shading import Shading
from .surround import SHAPE, lay_behind
from .voxel_radiance import VoxelRadiance

Method = Literal["fast", "classic"]
Corner = tuple[FiniteFloat, FiniteFloat, FiniteFloat]

_METHODS: dict[Method, Any] = {"fast": VoxelRadiance, "classic": ClassicRadiance}
_SHARED_PX = 280  # in a draft this large, shading changes so slowly that a bundle's rays share it


class Radiance(Protocol):
    """Density and colour in the unit cube. Directions have length 1; rays are a flat list."""

    device: torch.device

    def trace(self, rays: Rays) -> Tensor:
        """[N, 5]: colour times alpha, alpha, and the distance by which half of the light is met."""

    def samples(self, rays: Rays) -> Tensor:
        """[any number, 3]: the points that `trace` looks at."""

    def state_dict(self) -> dict[str, Tensor]: ...


class Viewpoint(BaseModel):
    name: str  # of the photo
    copy_name: str  # of its undistorted copy beside the model
    world_from_camera: list[tuple[float, float, float, float]] = Field(min_length=4, max_length=4)
    lens: tuple[float, float, float, float, int, int]  # fx, fy, cx, cy, width, height

    @classmethod
    def of(cls, name: str, copy_name: str, c: Camera) -> "Viewpoint":
        lens = (c.fx, c.fy, c.cx, c.cy, c.width, c.height)
        pose = c.world_from_camera.tolist()
        return cls(name=name, copy_name=copy_name, world_from_camera=pose, lens=lens)

    def camera(self) -> Camera:
        return Camera(np.array(self.world_from_camera), *self.lens)


class Layout(BaseModel):
    """All of a scene but its weights. Lengths are in the frame of its data."""

    method: Method
    low: Corner  # of the cube that the field fills
    side: Annotated[FiniteFloat, Field(gt=0)]
    centre: Corner  # of what the cameras look at
    bounds: tuple[Corner, Corner]  # of the subject
    extent: tuple[Corner, Corner]  # of all that is drawn
    viewpoints: list[Viewpoint] = Field(min_length=1, max_length=MAX_PHOTOS)
    dropped: list[Dropped] = []
    notes: list[str] = []


@dataclass(eq=False)
class Scene:
    """It is a `Field`."""

    kind = "scene"
    sharp = False

    radiance: Radiance
    layout: Layout
    shading: Tensor | None = None  # see `lighting`
    surround: Tensor | None = None
    licence: str = ""

    def __post_init__(self) -> None:
        layout = self.layout
        self.device, self._sharing = self.radiance.device, False
        self.bounds, self.extent = np.array(layout.bounds), np.array(layout.extent)
        self.cameras = [viewpoint.camera() for viewpoint in layout.viewpoints]
        self.costly = layout.method == "classic" or not has_gpu_kernels(self.device)
        self._surround = None if self.surround is None else self.surround.to(self.device)
        self._shading = None if self.shading is None else Shading(self.cameras, self.shading)
        pixels = [np.linalg.norm(c.position - layout.centre) / c.fx for c in self.cameras]
        self.grain = float(np.median(pixels))

    @classmethod
    def from_saved(
        cls, settings: Any, tensors: dict[str, Tensor], licence: str, device: torch.device
    ) -> "Scene":
        layout = Layout.model_validate(settings)
        if "surround" in tensors and tensors["surround"].shape != SHAPE:
            raise ValueError("the surround has another shape")
        radiance = _METHODS[layout.method].from_saved(tensors, device)
        return cls(radiance, layout, tensors.get("shading"), tensors.get("surround"), licence)

    def settings(self) -> dict[str, Any]:
        return self.layout.model_dump()

    def state_dict(self) -> dict[str, Tensor]:
        extras = {"shading": self.shading, "surround": self.surround}
        return self.radiance.state_dict() | {k: t for k, t in extras.items() if t is not None}

    def facing(self, camera: Camera, quality: Quality, progress: Progress) -> Self:
        tracer = copy.copy(self)
        tracer._sharing = (
            quality is Quality.DRAFT and min(camera.width, camera.height) >= _SHARED_PX
        )
        return tracer

    def caution(self, camera: Camera) -> str:
        return ""

    def trace(self, rays: Rays) -> Seen:
        inner = self._in_cube(rays)
        seen = self.radiance.trace(inner)
        light, alpha, t = seen.split([3, 1, 1], 1)
        if self._shading:
            shared = rays.start.shape[-1] if self._sharing else 1
            points = self._in_world(inner.origins + t * inner.directions)
            sums = torch.cat([points, inner.directions, torch.ones_like(t)], 1) * alpha
            sums = sums.view(-1, shared, 7).sum(1)
            places, ways = (sums[:, :6] / sums[:, 6:].clamp(min=1e-9)).split(3, 1)
            light.view(-1, shared, 3).mul_(self._shading.gains(places, ways)[:, None])
        if self._surround is not None:
            lay_behind(seen, self._surround, inner)
        shape, norms = rays.start.shape, rays.directions.norm(dim=-1)
        colour = (light / alpha.clamp(min=1e-6)).clamp(0, 1).view(*shape, 3)
        return Seen(colour, alpha.reshape(shape), t.reshape(shape) * self.layout.side / norms)

    def samples(self, rays: Rays) -> Tensor:
        return self._in_world(self.radiance.samples(self._in_cube(rays)))

    def solid(self, box: Box, spacing: float, threshold: float, progress: Progress) -> Solid:
        return FusedViews(self, self.cameras, box, spacing, threshold, progress)

    def _in_world(self, points: Tensor) -> Tensor:
        return points * self.layout.side + points.new_tensor(self.layout.low)

    def _in_cube(self, rays: Rays) -> Rays:
        origins, directions = rays.origins.reshape(-1, 3), rays.directions.reshape(-1, 3)
        norms, side = directions.norm(dim=-1), self.layout.side
        return Rays(
            (origins - origins.new_tensor(self.layout.low)) / side,
            directions / norms[:, None],
            rays.start.flatten() * norms / side,
            rays.end.flatten() * norms / side,
        )
