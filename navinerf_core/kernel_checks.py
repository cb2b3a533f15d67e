"""Runs each CUDA kernel beside its plain twin on a small problem, and names those that differ."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from .fields import Rays
from .generators.compact import marching
from .generators.compact.gpu_kernels import GpuSynthesis
from .generators.compact.network import PlainSynthesis
from .model_file import load_generator
from .scenes import gpu_kernels, plain
from .scenes.octree import Octree
from .scenes.voxels import Batch, LearningGrid, Penalties

_Pairs = Iterator[tuple[str, Tensor, Tensor]]

_TOLERANCE = 0.003  # of the largest value, which is 50 dB


@torch.no_grad()
def mismatches(device: torch.device, rays: int = 64) -> list[str]:
    random = torch.Generator().manual_seed(0)
    pairs = [*_compact(device, rays, random), *_voxels(device, rays, random)]
    return [
        name
        for name, found, expected in pairs
        if not (found - expected).abs().max() <= _TOLERANCE * expected.abs().max()
    ]


def _compact(device: torch.device, count: int, random: torch.Generator) -> _Pairs:
    model = load_generator("heads", device)
    net = model.generator.synthesis  # type: ignore[attr-defined]
    weights = net.weights(model.sample(0)[None])
    fused, twin = GpuSynthesis(net, weights), PlainSynthesis(net, weights)
    origins = normalize(torch.randn(count, 3, generator=random)).to(device)
    yield "distance", fused.distance(0.6 * origins), twin.distance(0.6 * origins)
    yield "colour", fused.colour(0.6 * origins), twin.colour(0.6 * origins)
    start = origins.new_zeros(count, 1)
    rays = Rays(0.9 * origins[:, None], -origins[:, None], start, start + 1)
    seen = fused.trace(rays), marching.trace(twin, rays)
    yield "marching", *(torch.stack([each.alpha, each.t]) for each in seen)  # type: ignore[misc]
    places = (rays.origins + seen[0].t[..., None] * rays.directions)[:, 0]
    yield "marched colour", seen[0].colour[:, 0], twin.colour(places).clamp(0, 1)


def _voxels(device: torch.device, count: int, random: torch.Generator) -> _Pairs:
    def drawn(*shape: int) -> Tensor:
        return torch.rand(*shape, generator=random).to(device)

    tree, choices = Octree(np.arange(8, 16)), np.random.default_rng(0)
    for _ in range(2):
        tree, _ = tree.refined(choices.random(len(tree)) < 0.9, choices.random(len(tree)) < 0.5)
    values = 4 * drawn(tree.cell_count, 8) - 1
    ours, theirs = (LearningGrid(tree, values, torch.full_like(values, 1e-2)) for _ in range(2))
    origins = 2 * drawn(count, 3) - 0.5
    directions = normalize(drawn(count, 3) - origins)
    rays = Rays(origins, directions, 0.2 * drawn(count), 1 + drawn(count))
    found, expected = gpu_kernels.trace(ours, rays), plain.trace(theirs, rays)
    yield "scene", found * found[:, 3:4], expected * expected[:, 3:4]

    batch = Batch(origins, directions, *drawn(2, count, 3), *drawn(2, count))
    penalties = Penalties(0.7, 0.3, 0.3, 0.2, 0.02, 0.03, 0.04, 0.05)
    lessons = gpu_kernels.learn(ours, batch, penalties), plain.learn(theirs, batch, penalties)
    for name, found, expected in zip(lessons[0]._fields, *lessons, strict=True):
        yield f"learning ({name})", found, expected
    yield "tally", ours.tally, theirs.tally
    for channel in range(8, 16):
        yield (
            f"gradient {channel - 8}",
            ours.cells[:, channel].clone(),
            theirs.cells[:, channel].clone(),
        )
    for engine, grid in ((gpu_kernels, ours), (plain, theirs)):
        engine.descend(grid, torch.linspace(0.1, 0.2, 8), 0.9, 1e-6)
    yield "descent", ours.values - values, theirs.values - values
    yield "descent's state", ours.power + ours.touched[:, None], theirs.power
