"""Trains on real photo sets with default settings, and measures on photos that are held out."""

import os
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import trimesh
from scipy.interpolate import griddata

from navinerf_core import model_file
from navinerf_core.capture import tags
from navinerf_core.capture.posing import PoseSettings
from navinerf_core.capture.shots import Capture, Shot
from navinerf_core.meshing import MeshSettings, extract
from navinerf_core.metrics import on_white, psnr, ssim
from navinerf_core.progress import silent
from navinerf_core.rendering import render
from navinerf_core.scenes.classic import SAMPLES, ClassicTrainer
from navinerf_core.scenes.pixels import Pool
from navinerf_core.scenes.scene import Scene
from navinerf_core.scenes.survey import survey
from navinerf_core.scenes.tour import touring
from navinerf_core.scenes.training import capture_for, train

from .measuring import Bench, alone, dataset, memory_samples, milliseconds, moves


class Case(NamedTuple):
    source: str
    minutes: float  # for finding the cameras and optimising, together
    first_held_out: int | None  # and every 8th after it; or else transforms_test.json


CASES = {
    "lego": Case("lego", 3, None),
    "fern": Case("fern", 10, 0),
    "aruco_mouse": Case("aruco_mouse/scan", 10, 4),
    "fox": Case("fox", 5, 0),
    "fox_photos": Case("fox/images", 5, 0),
}
CLASSIC_RAYS = 10_000


def classic_step_s(data: Path, device: torch.device) -> float:
    pool = Pool(dataset(data / "lego").shots, silent)
    trainer = ClassicTrainer(pool, survey(pool.photos, silent), device)
    trainer.step(0)
    trainer.rays = CLASSIC_RAYS
    return milliseconds(lambda: trainer.step(0)) / 1000


def measure(name: str, data: Path, work: Path, device: torch.device, classic_s: float) -> str:
    case, out, began = CASES[name], work / f"{name}.navinerf", time.monotonic()
    with memory_samples(os.getpid()) as memory:
        shots = capture_for(data / case.source, out, PoseSettings(), silent).shots
        posing_s = time.monotonic() - began
        if case.first_held_out is None:
            held_out = dataset(data / case.source / "transforms_test.json").shots
        else:
            held_out = sorted(shots, key=lambda shot: shot.photo.name)[case.first_held_out :: 8]
        capture = Capture([shot for shot in shots if shot not in held_out])
        train(capture, out, case.minutes - posing_s / 60, "fast", device, silent)
    whole_s = time.monotonic() - began
    scene = model_file.load(out, device)
    assert isinstance(scene, Scene)
    decibels, similarity = np.mean([score(scene, shot, work / name) for shot in held_out], 0)
    size = f"{held_out[0].camera.width} x {held_out[0].camera.height}"
    tag = f" The tag is {tag_side_mm(scene):.1f} mm in the mesh." if name == "aruco_mouse" else ""
    return (
        f"| {name} | {len(capture.shots)} + {len(held_out)} | {size} | {case.minutes} min "
        f"| {case.minutes * 60 / classic_s:.0f} | {posing_s:.0f} s | {whole_s:.0f} s "
        f"| {decibels:.2f} dB | {similarity:.3f} | {max(memory) / 1e9:.1f} GB "
        f"| {out.stat().st_size / 1e6:.0f} MB |{tag}"
    )


def score(scene: Scene, shot: Shot, folder: Path) -> tuple[float, float]:
    picture = render(scene, shot.camera)
    picture.save(folder / f"{Path(shot.photo.name).stem}.png")
    photo = shot.photo.read((shot.camera.width, shot.camera.height))
    a, b = on_white(picture.rgba8() / 255), on_white(photo / 255)
    return psnr(np.square(a - b).mean()), ssim(a, b)


def tag_side_mm(scene: Scene) -> float:
    """As a detector finds it in the default mesh's colours, seen from straight above."""
    mesh = extract(scene, MeshSettings())
    up = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).vertex_normals[:, 2] > 0.5
    up &= (abs(mesh.vertices) < (0.1, 0.1, 0.005)).all(1)
    axis = np.arange(-90, 90, 0.5) / 1000
    places = tuple(np.meshgrid(axis, -axis))
    grey = griddata(mesh.vertices[up, :2], mesh.colours[up].mean(1), places, fill_value=1)
    (corners,) = tags.detect((grey * 255).astype(np.uint8), "DICT_4X4_50").values()
    return float(np.linalg.norm(corners - np.roll(corners, 1, 0), axis=1).mean() * 0.5)


def camera_move(bench: Bench, name: str) -> str:
    path = bench.work / f"{name}.navinerf"
    scene = model_file.load(path)
    assert isinstance(scene, Scene)
    with bench.server() as (client, _):
        times = moves(client, path, touring(scene, 24, 512))[0]
    return f"A camera move at 512 px takes {np.median(times):.0f} ms."


def run(bench: Bench) -> None:
    classic_s = alone(classic_step_s, bench.data, bench.device)
    print(f"A classic step of {CLASSIC_RAYS:,} rays x {SAMPLES} samples: {classic_s:.1f} s\n")
    print("Set, photos, size, budget, in classic steps, poses, all, PSNR, SSIM, memory, file")
    for name in bench.only or CASES:
        trained = alone(measure, name, bench.data, bench.work, bench.device, classic_s)
        print(trained, camera_move(bench, name), flush=True)
