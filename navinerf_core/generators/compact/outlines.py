"""Estimates depth for a family that has only cut-out pictures.

A few outlines leave much of an object's shape open. But one small network has to explain every
object, and each was seen from other sides, so what one picture carves away is gone for its
neighbours too. Where outlines cannot tell, the colours have to agree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import logsigmoid, pad, softplus

from ...devices import cores_left_to_kernels, fast_dtype, in_threads
from ...fields import Box
from ...progress import Progress, portion
from ...runs import Run
from .field import CompactField
from .hulls import Floats, Hull
from .network import Architecture, Synthesis
from .samples import FIXED_ONE, architecture_of
from .trainer import Trainer
from .views import View, fingerprint, read_views

_SOFTNESS = 0.012  # the distance over which matter goes from clear to solid
_STOPS, _FINAL_STOPS = 12, 32  # on a ray
_RAYS, _EMPTIES = 44, 200  # for each object and step
_POOL_RAYS = 8_000_000  # over all objects
_COLOUR_WEIGHT = 6.0
_EDGE_PX = 6


def estimate(
    folders: Sequence[Path],
    minutes: float,
    checkpoint: Path,
    device: torch.device,
    progress: Progress,
) -> Iterator[list[View]]:
    """Each object's views, with depth in those that had none."""

    def measured(index: int) -> tuple[Box, float]:
        views = read_views(folders[index])
        box = Hull(views).bounds(folders[index])
        return box, min(float(v.camera.project(box.mean(0))[1]) / v.camera.fx for v in views)

    stage = "Measuring the outlines"
    boxes, pixels = zip(
        *in_threads(measured, range(len(folders)), portion(progress, 0, 0.03), stage), strict=True
    )
    architecture = architecture_of(np.concatenate(boxes), 1.5 * float(np.median(pixels)))
    objective = _Outlines(folders, boxes, architecture, device, portion(progress, 0.03, 0.08))
    torch.manual_seed(0)
    trainer, run = Trainer(architecture, objective, device), Run(checkpoint, fingerprint(folders))
    if saved := run.resume():
        trainer.load_state_dict(saved)
    else:
        trainer.scout(0)  # compiles the kernels, off the clock
    with run.timed(minutes, trainer.state_dict) as fractions:
        for done in fractions:
            trainer.scout(done)
            progress(0.08 + 0.84 * done, "Estimating depth from the outlines")

    net = trainer.copy_of_synthesis()
    for index, (folder, box) in enumerate(zip(folders, boxes, strict=True)):
        progress(0.92 + 0.08 * index / len(folders), "Writing depth")
        field = CompactField(net, trainer.codes.values[index].expand(len(net.layers), -1))
        views = read_views(folder)
        hull = Hull(views)
        yield [
            v
            if v.depth.any() or not v.solid.any()
            else replace(v, depth=_depth(field, hull, box, v))
            for v in views
        ]


class _Outlines:
    """Covered pixels must meet matter of their colour, and the other pixels none."""

    def __init__(
        self,
        folders: Sequence[Path],
        boxes: Sequence[Box],
        architecture: Architecture,
        device: torch.device,
        progress: Progress,
    ) -> None:
        self.count, self._dtype = len(folders), fast_dtype(device)
        size = max(2048, min(32768, _POOL_RAYS // len(folders)))

        def pools(index: int) -> list[Tensor]:
            rng, views = np.random.default_rng(index), read_views(folders[index])
            hull, box = Hull(views), boxes[index]
            rays = _covered_rays(views, hull, box, architecture, size, rng)
            empty = _empty_points(views, hull, box, architecture, 2 * size, rng)
            return [
                torch.from_numpy(a.clip(-1.99, 1.99) * FIXED_ONE).short() for a in (rays, empty)
            ]

        parts = zip(
            *in_threads(pools, range(len(folders)), progress, "Reading the outlines"), strict=True
        )
        self._rays, self._empties = (torch.stack(part).to(device) for part in parts)

    def __call__(self, net: Synthesis, objects: Tensor, codes: Tensor) -> Tensor:
        rays, empties = _some(self._rays, objects, _RAYS), _some(self._empties, objects, _EMPTIES)
        middles, ways, colours, stops = rays.split([3, 3, 3, _STOPS], -1)
        stops = stops + stops.diff().amin(-1, True) * (torch.rand_like(stops[..., :1]) - 0.5)
        points = (middles[:, :, None] + stops[..., None] * ways[:, :, None]).flatten(1, 2)
        on_rays = points.shape[1]
        weights = net.weights(codes[:, None].expand(-1, len(net.layers), -1), self._dtype)
        warped, features = net.template(weights, torch.cat([points, empties], 1))
        solidity = -net.distance(weights, features) / _SOFTNESS
        found = net.colour(weights, warped[:, :on_rays], features[:, :on_rays])

        logits = solidity[:, :on_rays].unflatten(1, (-1, _STOPS))
        passing = logsigmoid(-logits).cumsum(-1)
        shares = (logsigmoid(logits) + pad(passing[..., :-1], (1, 0))).softmax(-1)
        misses = (found.unflatten(1, (-1, _STOPS)) - colours[:, :, None]).abs().mean(-1)
        holes = -(1e-6 - passing[..., -1].expm1()).log()
        covered = holes + _COLOUR_WEIGHT * (shares * misses).sum(-1)
        return covered.mean(1) + 4 * softplus(solidity[:, on_rays:]).mean(1)


def _some(pool: Tensor, objects: Tensor, count: int) -> Tensor:
    start = int(torch.randint(pool.shape[1] - count + 1, ()))
    return pool[:, start : start + count].index_select(0, objects) / FIXED_ONE


def _rays_at(views: list[View], masks: list[NDArray[np.bool_]]) -> list[Floats]:
    """Origins, directions and colours."""
    rows = [
        (*view.camera.rays(view.camera.pixel_centres()[mask]), view.colour[mask] / 255)
        for view, mask in zip(views, masks, strict=True)
    ]
    return [np.concatenate(part) for part in zip(*rows, strict=True)]


def _covered_rays(
    views: list[View], hull: Hull, box: Box, net: Architecture, count: int, rng: np.random.Generator
) -> Floats:
    """In unit space, rows of a point on the ray, its direction, its colour, and its stops."""
    rays = _rays_at(views, [view.solid for view in views])
    chosen = rng.permutation(len(rays[0]))[:count]
    origins, directions, colours = (part[chosen] for part in rays)
    stops, lengths = (
        hull.stops(origins, directions, box, _STOPS),
        np.linalg.norm(directions, axis=1),
    )
    middle = stops.mean(1, keepdims=True)
    rows = np.column_stack(
        [
            (origins + middle * directions - net.centre) / net.radius,
            directions / lengths[:, None],
            colours,
            (stops - middle) * lengths[:, None] / net.radius,
        ]
    )
    return np.resize(rows[np.isfinite(stops[:, 0])], (count, rows.shape[1]))


def _empty_points(
    views: list[View], hull: Hull, box: Box, net: Architecture, count: int, rng: np.random.Generator
) -> Floats:
    """Most are on rays that just miss the object, and the rest anywhere outside its hull."""
    near = [ndimage.maximum_filter(view.solid, 2 * _EDGE_PX + 1) & ~view.solid for view in views]
    origins, directions, _ = _rays_at(views, near)
    chosen = rng.integers(len(origins), size=2 * count if len(origins) else 0)
    origins, directions = origins[chosen], directions[chosen]
    towards = ((box.mean(0) - origins) * directions).sum(1) / np.square(directions).sum(1)
    depths = towards + rng.uniform(-0.5, 0.5, len(chosen)) * np.linalg.norm(box[1] - box[0])
    beside = origins + depths[:, None] * directions
    beside = beside[((beside > box[0]) & (beside < box[1])).all(1)][: count * 2 // 3]
    anywhere = rng.uniform(*net.bounds, (count, 3))
    points = np.resize(np.concatenate([beside, anywhere[~hull.holds(anywhere)]]), (count, 3))
    return rng.permutation((points - net.centre) / net.radius)


@torch.no_grad()
def _depth(field: CompactField, hull: Hull, box: Box, view: View) -> NDArray[np.float32]:
    """Where each covered pixel's ray first meets matter, or else comes closest to it."""
    origins, directions = view.camera.rays(view.camera.pixel_centres()[view.solid])
    stops = hull.stops(origins, directions, box, _FINAL_STOPS)
    points = origins[:, None] + np.nan_to_num(stops)[..., None] * directions[:, None]
    with cores_left_to_kernels():
        places = torch.from_numpy(points).float().view(-1, 3).to(field.device)
        inside = (field.log_density(places) - field.level(0)).cpu().numpy().reshape(stops.shape)
    rows, first = np.arange(len(stops)), np.minimum(inside, 0).argmax(1)
    before = (first - 1).clip(0)
    here, there = inside[rows, first], inside[rows, before]
    back = np.where((here > 0) & (first > 0), here / np.maximum(here - there, 1e-9), 0)
    step = np.minimum(stops[rows, first] - stops[rows, before], np.median(np.diff(stops), 1))
    depth = np.zeros(view.solid.shape, np.float32)
    depth[view.solid] = np.nan_to_num(stops[rows, first] - back * step)
    return mended(depth, view.solid, float(np.median(depth[view.solid])) / view.camera.fx)


def mended(
    depth: NDArray[np.float32], solid: NDArray[np.bool_], pixel: float
) -> NDArray[np.float32]:
    """A pixel with few neighbours at its depth takes that of one beside it, or it would float.

    Those are mostly on an outline, where another view's rounding cut the surface from the hull.
    """
    around = sliding_window_view(np.pad(depth, 1), (3, 3))
    sound = ((np.abs(around - depth[..., None, None]) < 3 * pixel).sum((2, 3)) > 3) & (depth > 0)
    gaps, nearest = ndimage.distance_transform_edt(~sound, return_indices=True)
    return np.where(solid & sound.any() & (gaps <= 2), depth[tuple(nearest)], depth)
