"""A small network that reads the factors of a head from pictures. It only judges and names.

It learns from ground-truth renders alone, so it shares nothing with the generator that it judges.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from rich.progress import track
from torch import Tensor, nn

from navinerf_core.cameras import Camera, look_at
from navinerf_core.files import atomic

from .dataset import PROBE, random_head
from .factors import RANGES
from .photograph import CENTRE, SPAN_M, photograph

Photographer = Callable[[Camera], tuple[NDArray[np.float32], NDArray[np.float32]]]

_SIDE = 96
_FACE = look_at((0, -0.09, 0.02), 0.29, 0, 0, (_SIDE, _SIDE))
_PROFILE = look_at(CENTRE, SPAN_M, 75, 0, (_SIDE, _SIDE))
_EYE = look_at((-0.032, -0.09, 0.035), 0.05, 0, 0, (_SIDE, _SIDE // 2))
_MOUTH = look_at((0, -0.105, -0.037), 0.065, 0, 0, (_SIDE, _SIDE // 2))
_HEADS, _CHECKED, _EPOCHS, _BATCH = 3200, 200, 36, 50


def look(take: Photographer) -> Tensor:
    """[3, 4, 96, 96]: colour and depth of the face, the profile, and an eye above the mouth."""

    def view(camera: Camera) -> NDArray[np.float32]:
        rgba, depth = take(camera)
        relief = (camera.project(CENTRE)[1] - depth) / 0.1
        return np.dstack([2 * rgba[..., :3] - 0.8, relief]) * (rgba[..., 3:] > 0.5)

    views = np.stack([view(_FACE), view(_PROFILE), np.vstack([view(_EYE), view(_MOUTH)])])
    return torch.from_numpy(views).permute(0, 3, 1, 2).half()


class Probe(nn.Module):
    """Pictures [B, 3, 4, 96, 96] to standardised factors [B, factors]."""

    explained: Tensor  # R squared for each factor, on heads that it did not learn from

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("explained", torch.zeros(len(RANGES)))
        self.towers = nn.ModuleList(_tower() for _ in range(3))
        self.head = nn.Sequential(nn.Linear(3 * 128, 256), nn.GELU(), nn.Linear(256, len(RANGES)))

    def forward(self, pictures: Tensor) -> Tensor:
        views = pictures.float().unbind(1)
        views = tuple(view.contiguous(memory_format=torch.channels_last) for view in views)
        features = [tower(view) for tower, view in zip(self.towers, views, strict=True)]
        return self.head.forward(torch.cat(features, 1))


def _tower() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((4, 16), (16, 32), (32, 48), (48, 48)):
        layers += [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(48 * 6 * 6, 128), nn.GELU())


def trained_probe(source: Path, cache: Path) -> Probe:
    probe = Probe()
    if cache.exists():
        probe.load_state_dict(torch.load(cache, weights_only=True))
    else:
        _train(probe, source)
        with atomic(cache) as draft:
            torch.save(probe.state_dict(), draft)
    return probe.eval().requires_grad_(False)


def _train(probe: Probe, source: Path) -> None:
    pictures = torch.empty(_HEADS, 3, 4, _SIDE, _SIDE, dtype=torch.half)
    factors = torch.empty(_HEADS, len(RANGES))
    for index in track(range(_HEADS), "Rendering heads for the probe"):
        head, _ = random_head(source, PROBE, index)
        pictures[index] = look(partial(photograph, head))
        factors[index] = torch.tensor(list(head.factors.values()))
    factors = (factors - factors.mean(0)) / factors.std(0)

    torch.manual_seed(0)
    optimiser = torch.optim.AdamW(probe.parameters(), weight_decay=0.1)
    steps = _EPOCHS * (_HEADS - _CHECKED) // _BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, pct_start=0.1)
    for _ in track(range(_EPOCHS), "Training the probe"):
        for batch in (torch.randperm(_HEADS - _CHECKED) + _CHECKED).split(_BATCH):
            loss = nn.functional.smooth_l1_loss(probe(pictures[batch]), factors[batch], beta=0.2)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    with torch.no_grad():
        errors = probe.eval()(pictures[:_CHECKED]) - factors[:_CHECKED]
        probe.explained.copy_(1 - errors.square().mean(0))
