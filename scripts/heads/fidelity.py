"""PSNR for heads that training never saw, from views that fitting never saw."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from rich.progress import track

from navinerf_core.cameras import Camera, look_at
from navinerf_core.generators.compact.generator import CompactGenerator
from navinerf_core.generators.compact.objective import Objective
from navinerf_core.generators.compact.samples import collect
from navinerf_core.generators.compact.views import object_folders
from navinerf_core.rendering import Picture, average, render

from .dataset import HELD_OUT, SIDE_PX, write_head
from .photograph import CENTRE, SPAN_M, photograph
from .sculpt import Head

_SIZE = (256, 256)
_FIT_STEPS = 250
_VIEWS = 4
_SUPERSAMPLING = 3


def held_out_psnr(generator: CompactGenerator, source: Path, count: int) -> tuple[float, float]:
    """Mean PSNR on white: over whole pictures, and over the pixels that either head covers."""
    with tempfile.TemporaryDirectory() as folder:
        heads = [write_head(source, Path(folder), HELD_OUT, SIDE_PX, i) for i in range(count)]
        codes = _fit_codes(generator, Path(folder))
    rng = np.random.default_rng(0)
    errors = []
    for head, code in zip(track(heads, "Comparing views"), codes, strict=True):
        field = generator.field(code.expand(generator.layer_count, -1))
        for view in range(_VIEWS):
            azimuth = 360 * (view + rng.uniform(-0.5, 0.5)) / _VIEWS
            camera = look_at(CENTRE, SPAN_M, azimuth, rng.uniform(-20, 30), _SIZE)
            ours, truth = render(field, camera), true_picture(head, camera)
            squared: NDArray[np.float32] = np.square(ours.over(1.0) - truth.over(1.0))
            covered = (ours.rgba[..., 3] > 0) | (truth.rgba[..., 3] > 0)
            errors.append((squared.mean(), squared[covered].mean()))
    whole, on_head = (-10 * np.log10(errors)).mean(0)
    return float(whole), float(on_head)


def _fit_codes(generator: CompactGenerator, data: Path) -> torch.Tensor:
    """The networks stay frozen: each head gets one code, shared by all layers."""
    torch.manual_seed(0)
    folders = object_folders(data)
    objective = Objective(collect(folders, generator.synthesis.architecture), generator.device)
    codes = generator.mapping.mean.repeat(len(folders), 1).requires_grad_()
    objects = torch.arange(len(folders), device=generator.device)
    optimiser = torch.optim.Adam([codes])
    for step in track(range(_FIT_STEPS), "Fitting codes"):
        optimiser.param_groups[0]["lr"] = 0.04 * (1 - step / _FIT_STEPS) ** 2
        optimiser.zero_grad()
        objective(generator.synthesis, objects, codes).sum().backward()
        optimiser.step()
    return codes.detach()


def true_picture(head: Head, camera: Camera) -> Picture:
    (width, height), n = _SIZE, _SUPERSAMPLING
    samples = np.dstack(photograph(head, camera.resized(width * n, height * n)))
    pixels = average(
        samples.reshape(height, n, width, n, 5).swapaxes(1, 2).reshape(height, width, -1, 5)
    )
    return Picture(pixels[..., :4], pixels[..., 4])
