"""Trains a probe on ground-truth renders: objects with known factors, seen by one camera set."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import FiniteFloat, TypeAdapter, ValidationError
from torch import Tensor
from torch.nn.functional import max_pool2d, smooth_l1_loss

from ..cameras import Camera
from ..devices import fast_dtype
from ..errors import InputError, first_problem
from ..generators.compact.views import View, object_folders, read_views
from ..progress import Progress, portion
from .probe import MAX_FACTORS, MAX_VIEWS, Probe

MIN_OBJECTS, MAX_OBJECTS = 100, 10_000

_FACTORS = TypeAdapter(dict[str, FiniteFloat])
_CHECKED = 0.05  # of the objects are kept out of training
_EPOCHS, _BATCH = 60, 32
_NOISE = 0.02
_SURE = 16  # a pixel's dependence on a factor counts above this many times what chance gives
_REGION_SHARE = 0.99
_REGION_MARGIN_PX = 2


def train_probe(folder: Path, device: torch.device, progress: Progress) -> Probe:
    torch.manual_seed(0)
    probe, looks, factors = _read(object_folders(folder), portion(progress, 0, 0.1))
    probe.regions = _regions(probe, looks, factors)
    checked = round(_CHECKED * len(looks))
    _fit(probe.to(device), looks[checked:], factors[checked:], portion(progress, 0.1, 1))
    probe.cpu().eval().requires_grad_(False)
    probe.explained = 1 - (probe(looks[:checked]) - factors[:checked]).square().mean(0)
    return probe


def _read(folders: list[Path], progress: Progress) -> tuple[Probe, Tensor, Tensor]:
    """An untrained probe, every object's look, and its standardised factors."""
    where, first, names = folders[0].parent, read_views(folders[0]), list(_factors(folders[0]))
    if not MIN_OBJECTS <= len(folders) <= MAX_OBJECTS:
        raise InputError(
            f"{where} has {len(folders)} objects. A probe needs {MIN_OBJECTS} to {MAX_OBJECTS:,}."
        )
    if len(first) > MAX_VIEWS or not 2 <= len(names) <= MAX_FACTORS:
        raise InputError(f"A probe takes up to {MAX_VIEWS} views and 2 to {MAX_FACTORS} factors.")
    probe = Probe(names, [view.camera for view in first])
    some = [_views(folder, first, probe) for folder in folders[:50]]
    for index, views in enumerate(zip(*some, strict=True)):
        met = np.concatenate([depth[depth > 0] for _, depth in views])
        if len(met):
            probe.depths[index] = torch.tensor([met.mean(), met.std() + 1e-6 * met.mean()])

    looks = torch.empty(len(folders), sum(probe.sizes), 4, dtype=torch.half)
    factors = torch.empty(len(folders), len(names))
    for index, folder in enumerate(folders):
        progress(index / len(folders), "Reading the true objects")
        values = _factors(folder)
        if set(values) != set(names):
            raise InputError(f"{folder} does not name the same factors as {folders[0]}.")
        factors[index] = torch.tensor([values[name] for name in names])
        looks[index] = probe.joined(_views(folder, first, probe))
    for name, deviation in zip(names, factors.std(0), strict=True):
        if deviation == 0:
            raise InputError(f"The factor {name} is the same for every object in {where}.")
    return probe, looks, (factors - factors.mean(0)) / factors.std(0)


def _factors(folder: Path) -> dict[str, float]:
    path = folder / "factors.json"
    try:
        return _FACTORS.validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except ValidationError as error:
        raise InputError(f"{path} must map names to numbers ({first_problem(error)}).") from error


def _views(
    folder: Path, first: list[View], probe: Probe
) -> list[tuple[NDArray[np.floating], NDArray[np.floating]]]:
    """Sampled at the centres of the probe's pixels, as its looks at a generator are."""
    views = read_views(folder)
    if len(views) != len(first) or not all(map(_same_camera, views, first)):
        raise InputError(f"{folder} has other cameras than the first object. All must be the same.")
    if not any(view.depth.any() for view in views):
        raise InputError(f"{folder}: a probe needs depth. Give each frame a `depth_file_path`.")
    sampled: list[tuple[NDArray[np.floating], NDArray[np.floating]]] = []
    for view, camera in zip(views, probe.cameras, strict=True):
        scale = (view.camera.width / camera.width, view.camera.height / camera.height)
        columns, rows = np.moveaxis((camera.pixel_centres() * scale).astype(int), -1, 0)
        sampled.append((view.colour[rows, columns] / np.float32(255), view.depth[rows, columns]))
    return sampled


def _same_camera(a: View, b: View) -> bool:
    def numbers(camera: Camera) -> list[float]:
        return [*camera.world_from_camera.flat, *camera.matrix.flat, camera.width, camera.height]

    return np.allclose(numbers(a.camera), numbers(b.camera), atol=1e-5)


def _regions(probe: Probe, looks: Tensor, factors: Tensor) -> Tensor:
    """For each factor, the fewest pixels that hold nearly all that it explains, and a margin."""
    terms = torch.cat([factors, torch.ones(len(factors), 1)], 1)
    solver, effects = torch.linalg.pinv(terms), []
    for part in looks.split(1024, 1):
        values = part.flatten(1).float()
        slopes = solver @ values
        chance = solver.square().sum(1, keepdim=True) * (values - terms @ slopes).var(0)
        effects.append((slopes.square() - _SURE * chance).relu()[:-1].unflatten(1, (-1, 4)).sum(2))
    sizes, order = torch.cat(effects, 1).sort(descending=True)
    needed = sizes.cumsum(1) - sizes < _REGION_SHARE * sizes.sum(1, keepdim=True)
    cores = probe.as_views(needed.gather(1, order.argsort())[..., None].float())
    grown = [max_pool2d(core, 2 * _REGION_MARGIN_PX + 1, 1, _REGION_MARGIN_PX) for core in cores]
    return torch.cat([region.flatten(1) for region in grown], 1) > 0


def _fit(probe: Probe, looks: Tensor, factors: Tensor, progress: Progress) -> None:
    device, batches = probe.depths.device, len(looks) // _BATCH
    dtype = fast_dtype(device)
    optimiser = torch.optim.AdamW(probe.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 4e-3, _EPOCHS * batches, pct_start=0.1
    )
    noise = _NOISE * torch.randn(2 * _BATCH, *looks.shape[1:], device=device)
    for epoch in range(_EPOCHS):
        progress(epoch / _EPOCHS, "Training the probe")
        for step, batch in enumerate(torch.randperm(len(looks)).split(_BATCH)[:batches]):
            noisy = looks[batch].to(device) + noise[step % _BATCH :][:_BATCH]
            with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                read = probe(noisy)
            optimiser.zero_grad()
            smooth_l1_loss(read.float(), factors[batch].to(device), beta=0.2).backward()
            optimiser.step()
            schedule.step()
