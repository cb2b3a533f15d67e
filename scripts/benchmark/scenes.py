"""The speed of training and drawing scenes, after a short training."""

import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from addon.wire.client import Client
from navinerf_core import devices, model_file
from navinerf_core.progress import silent
from navinerf_core.rendering import render
from navinerf_core.scenes import plain, trainer, voxel_radiance
from navinerf_core.scenes.pixels import Pool
from navinerf_core.scenes.scene import Scene
from navinerf_core.scenes.survey import survey
from navinerf_core.scenes.tour import touring
from navinerf_core.scenes.training import train

from .captures import score
from .measuring import Bench, compare, dataset, moves, row

_CPU_MINUTES, _GPU_MINUTES = 0.5, 10 / 60


def run(bench: Bench) -> None:
    capture, out = dataset(bench.data / "lego"), bench.work / "quick.navinerf"
    minutes = _GPU_MINUTES if bench.device.type == "cuda" else _CPU_MINUTES
    scene, _ = train(capture, out, minutes, "fast", bench.device, silent, with_report=False)
    held_out = dataset(bench.data / "lego" / "transforms_test.json").shots
    decibels = np.mean([score(scene, shot, bench.work / "quick")[0] for shot in held_out])
    print(f"lego after {60 * minutes:.0f} s: {decibels:.1f} dB on held-out views\n")

    fox = bench.work / "fox.navinerf"
    train(
        dataset(bench.data / "fox"), fox, minutes, "fast", bench.device, silent, with_report=False
    )
    row("Camera move", "Median", "95th percentile", "Plain path", "Ratio", "Agreement")
    with bench.server() as (client, _):
        for name, path in (("lego", out), ("fox", fox)):
            _moves(client, name, path, bench.device)
    print()

    pool = Pool(capture.shots, silent)
    learner = trainer.VoxelTrainer(pool, survey(pool.photos, silent), bench.device)
    with devices.cores_left_to_kernels():
        for step in range(1200):
            learner.step(step / 2000)
        pairs = []  # in turns, so that a change in the machine's pace touches both
        for _ in range(9):
            with patch.object(devices, "CPU_THREADS", 1):
                alone = _rays_a_second(learner, 1)
            pairs.append((_rays_a_second(learner, 1), alone))
    rates = dict(zip(("Training", "The same, on one thread"), np.median(pairs, 0), strict=True))
    learner.engine = plain
    rates["The same, by the plain path"] = _rays_a_second(learner, 4)
    for name, rate in rates.items():
        row(name, f"{rate:,.0f} rays a second", f"{rates['Training'] / rate:.2f}")


def _moves(client: Client, name: str, path: Path, device: torch.device) -> None:
    scene = model_file.load(path, device)
    assert isinstance(scene, Scene)
    for side in (512, 1920):
        cameras = touring(scene, 24 if side == 512 else 6, side)
        times, first = moves(client, path, cameras)
        work = f"{name}, {cameras[0].width} x {cameras[0].height}"
        if side > 512:
            row(work, *(f"{ms:,.0f} ms" for ms in np.percentile(times, (50, 95))), "", "", "")
            continue
        with patch.object(voxel_radiance, "engine_for", lambda device: plain):
            compare(work, times, client, first, partial(render, scene, cameras[0], False))


def _rays_a_second(learner: trainer.VoxelTrainer, seconds: float) -> float:
    """Of whole steps, with the drawing of rays and the refinement of cameras."""
    learner.step(0.6)
    began, first = time.perf_counter(), learner.steps
    while (spent := time.perf_counter() - began) < seconds:
        learner.step(0.6)
    return (learner.steps - first) * learner.rays / spent
