"""The speed of training and drawing a scene: lego, after a short training."""

import time
from unittest.mock import patch

import numpy as np

from addon.wire.messages import Preview, Subject
from navinerf_core import devices
from navinerf_core.cli.demo import view_of
from navinerf_core.progress import silent
from navinerf_core.rendering import render
from navinerf_core.scenes import plain, trainer, voxel_radiance
from navinerf_core.scenes.pixels import Pool
from navinerf_core.scenes.survey import survey
from navinerf_core.scenes.tour import touring
from navinerf_core.scenes.training import train

from .captures import score
from .measuring import Bench, agreement, dataset, milliseconds, row, waits

_CPU_MINUTES, _GPU_MINUTES = 0.5, 10 / 60


def run(bench: Bench) -> None:
    capture, out = dataset(bench.data / "lego"), bench.work / "quick.navinerf"
    minutes = _GPU_MINUTES if bench.device.type == "cuda" else _CPU_MINUTES
    scene, _ = train(capture, out, minutes, "fast", bench.device, silent, with_report=False)
    held_out = dataset(bench.data / "lego" / "transforms_test.json").shots
    decibels = np.mean([score(scene, shot, bench.work / "quick")[0] for shot in held_out])
    print(f"lego after {60 * minutes:.0f} s: {decibels:.1f} dB on held-out views\n")

    with bench.server() as (client, _):
        for side in (512, 1080):
            cameras = touring(scene, 12, side)
            requests = [Preview("", Subject(str(out)), view_of(camera)) for camera in cameras]
            times, found = waits(client, requests), []
            row(f"Camera move, {side} px", f"{np.median(times):,.0f} ms")
        small = touring(scene, 1, 512)[0]
        with patch.object(voxel_radiance, "engine_for", lambda device: plain):
            slow = milliseconds(lambda: found.append(render(scene, small, False)))
        agreed = agreement(client, Preview("", Subject(str(out)), view_of(small)), found[0])
        row("512 px by the plain path", f"{slow:,.0f} ms", f"{agreed:.0f} dB")

    pool = Pool(capture.shots, silent)
    learner = trainer.VoxelTrainer(pool, survey(pool.photos, silent), bench.device)
    with devices.cores_left_to_kernels():
        for step in range(1200):
            learner.step(step / 2000)
        rates = {"Training": _rays_a_second(learner)}
        with patch.object(devices, "CPU_THREADS", 1):
            rates["The same, on one thread"] = _rays_a_second(learner)
    learner.engine = plain
    rates["The same, by the plain path"] = _rays_a_second(learner)
    for name, rate in rates.items():
        row(name, f"{rate:,.0f} rays a second", f"{rates['Training'] / rate:.2f}")


def _rays_a_second(learner: trainer.VoxelTrainer) -> float:
    """Of whole steps, with the drawing of rays and the refinement of cameras."""
    learner.step(0.6)
    began, first = time.perf_counter(), learner.steps
    while (spent := time.perf_counter() - began) < 4:
        learner.step(0.6)
    return (learner.steps - first) * learner.rays / spent
