"""Gives depth to the objects of a family that came without, and keeps it for a resumed run."""

from collections.abc import Sequence
from pathlib import Path

import torch

from ...capture.datasets import read_dataset
from ...fields import Cropped
from ...progress import Progress, portion
from ...rendering import render
from ...scenes import training as scenes
from ...transforms_json import read_frames
from . import outlines
from .views import View, fingerprint, is_cut_out, write_views

_SHARE = 0.45  # of the time
_CAPTURE_VIEWS, _CAPTURE_PX = 24, 256


def with_depth(
    folders: Sequence[Path], work: Path, minutes: float, device: torch.device, progress: Progress
) -> tuple[list[Path], float]:
    """A folder with depth for each object, and the share of `minutes` that this takes."""
    lacking = [f for f in folders if not all(v.depth for v in read_frames(f / "transforms.json"))]
    if not lacking:
        return list(folders), 0
    work = work / fingerprint(folders)[:12]
    places = {folder: work / folder.name for folder in lacking}
    cut_outs = [folder for folder in lacking if is_cut_out(folder)]
    captures, each = [folder for folder in lacking if folder not in cut_outs], _SHARE / len(lacking)

    def missing(folder: Path) -> bool:
        return not (places[folder] / "transforms.json").exists()

    for index, folder in enumerate(captures):
        if missing(folder):
            part = portion(progress, each * index, each * (index + 1))
            write_views(places[folder], _scanned(folder, work, each * minutes, device, part))
    if any(map(missing, cut_outs)):
        part, checkpoint = portion(progress, each * len(captures), _SHARE), work / "checkpoint"
        found = outlines.estimate(
            cut_outs, each * len(cut_outs) * minutes, checkpoint, device, part
        )
        for folder, views in zip(cut_outs, found, strict=True):
            write_views(places[folder], views)
        checkpoint.unlink()
    return [places.get(folder, folder) for folder in folders], _SHARE


def _scanned(
    folder: Path, work: Path, minutes: float, device: torch.device, progress: Progress
) -> list[View]:
    """Photos with a background become a scene, and its subject is seen through their cameras."""
    capture = read_dataset(folder / "transforms.json")
    assert capture
    out = work / "scenes" / f"{folder.name}.navinerf"
    scene, _ = scenes.train(capture, out, minutes, "fast", device, progress, with_report=False)
    subject, views = Cropped(scene, scene.bounds), []
    for camera in scene.cameras[:: -(-len(scene.cameras) // _CAPTURE_VIEWS)]:
        picture = render(subject, camera := camera.within(_CAPTURE_PX), antialias=False)
        solid = picture.rgba[..., 3] > 0.5
        views.append(View(camera, picture.rgba8()[..., :3], solid, picture.depth * solid))
    return views
