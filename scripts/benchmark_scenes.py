"""Trains on real photo sets with default settings, and measures on photos that are held out.

python -m scripts.benchmark_scenes DATA --work DIR

It takes some 40 minutes. Run it on a quiet machine. docs/figures.md says what DATA holds.
"""

import argparse
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import trimesh
from PIL import Image
from scipy.interpolate import griddata

from navinerf_core import model_file
from navinerf_core.capture import tags
from navinerf_core.capture.datasets import read_dataset
from navinerf_core.capture.posing import PoseSettings
from navinerf_core.capture.shots import Capture, Shot
from navinerf_core.devices import device_name, pick_device
from navinerf_core.meshing import MeshSettings, extract
from navinerf_core.metrics import on_white, psnr, ssim
from navinerf_core.progress import silent
from navinerf_core.rendering import render
from navinerf_core.scenes.classic import SAMPLES, ClassicTrainer
from navinerf_core.scenes.pixels import Pool
from navinerf_core.scenes.scene import Scene
from navinerf_core.scenes.survey import survey
from navinerf_core.scenes.training import capture_for, train
from navinerf_core.transforms_json import write_frames

from .benchmark import memory_samples, milliseconds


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
CROWD_PHOTOS, CROWD_SIDE_PX, CROWD_MINUTES = 500, 4032, 2


def dataset(path: Path) -> Capture:
    capture = read_dataset(path)
    assert capture, f"{path} has no cameras"
    return capture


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


def crowd(data: Path, work: Path, device: torch.device) -> str:
    """Memory at full stretch: fern's photos, enlarged and repeated."""
    shots, folder = dataset(data / "fern").shots, work / "crowd"
    folder.mkdir(parents=True, exist_ok=True)
    size, frames = (CROWD_SIDE_PX, CROWD_SIDE_PX * 3 // 4), []
    for index, shot in enumerate(shots):
        Image.fromarray(shot.photo.read(size)[..., :3]).save(folder / f"{index}.jpg", quality=92)
        frames.append((shot.camera.resized(*size), {"file_path": f"{index}.jpg"}))
    write_frames(folder / "transforms.json", frames * (CROWD_PHOTOS // len(frames)))
    with memory_samples(os.getpid()) as memory:
        train(dataset(folder), work / "crowd.navinerf", CROWD_MINUTES, "fast", device, silent)
    return f"\n{CROWD_PHOTOS} photos of 12 MP: peak memory {max(memory) / 1e9:.1f} GB"


def alone(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser("python -m scripts.benchmark_scenes", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--work", type=Path, required=True, help="a new folder for the results")
    parser.add_argument("--only", nargs="+", choices=[*CASES, "crowd"], default=[*CASES, "crowd"])
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    device = pick_device(args.device)
    classic_s = alone(classic_step_s, args.data, device)
    print(f"{device_name(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    print(f"A classic step of {CLASSIC_RAYS:,} rays x {SAMPLES} samples: {classic_s:.1f} s\n")
    print("Set, photos, size, budget, in classic steps, poses, all, PSNR, SSIM, memory, file")
    for name in args.only:
        if name == "crowd":
            print(alone(crowd, args.data, args.work, device), flush=True)
        else:
            print(alone(measure, name, args.data, args.work, device, classic_s), flush=True)


if __name__ == "__main__":
    main()
