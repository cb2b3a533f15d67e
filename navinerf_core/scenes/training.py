"""A whole run: from a posed capture to a model file and its report, resumably."""

import hashlib
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from .. import model_file
from ..cameras import Camera
from ..capture.folders import open_capture, save_copy
from ..capture.posing import PoseSettings
from ..capture.shots import Capture
from ..devices import cores_left_to_kernels
from ..errors import InputError
from ..files import check_writable, clear_drafts
from ..progress import Progress, portion
from ..runs import Run, checkpoint_for, files_of
from . import report
from .classic import ClassicTrainer
from .history import History, Watcher
from .pixels import Pool
from .scene import Layout, Method, Radiance, Scene, Viewpoint
from .subject import subject_bounds
from .surround import surround_of
from .survey import survey
from .trainer import VoxelTrainer


class _Trainer(Protocol):
    low: NDArray[np.float64]  # the lowest corner of the field's cube
    side: float

    def step(self, done: float) -> float:
        """Takes the fraction of the time that is spent; returns the batch's mean square error."""

    def radiance(self) -> Radiance: ...
    def shading(self) -> torch.Tensor | None: ...
    def cameras(self) -> list[Camera]: ...
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: dict[str, Any]) -> None: ...


def photos_of(model: Path) -> Path:
    return files_of(model) / "photos"


def capture_for(source: Path, out: Path, settings: PoseSettings, progress: Progress) -> Capture:
    check_writable(out)
    return open_capture(source, files_of(out) / "poses", settings, progress)


def train(
    capture: Capture,
    out: Path,
    minutes: float,
    method: Method,
    device: torch.device,
    progress: Progress,
    show: Callable[[Scene], None] = lambda scene: None,
    with_report: bool = True,
) -> tuple[Scene, History]:
    """Train for `minutes` in all, counting what a checkpoint beside `out` holds.

    `out` is written however training ends. `show` is given a scene that follows the training.
    """
    check_writable(out)
    clear_drafts(out)
    sources = (shot.photo.source for shot in capture.shots)
    if photos_of(out).resolve() in {
        path.parent.resolve() for path in sources if isinstance(path, Path)
    }:
        raise InputError(
            f"Training writes in {photos_of(out)}, where these photos are. Choose another name."
        )
    with cores_left_to_kernels() if method == "fast" else nullcontext():
        pool = Pool(capture.shots, portion(progress, 0, 0.01))
        run = Run(checkpoint_for(out), _fingerprint(pool, method))
        saved = run.resume()
        learner = _Learner(capture, pool, method, device, out, portion(progress, 0.01, 0.03))
        history = History(**saved["history"]) if saved else History()
        if saved:
            learner.trainer.load_state_dict(saved.pop("trainer"))
        else:
            learner.trainer.step(0)  # compiles the kernels, off the clock
        watcher = Watcher(history, capture.held_out, learner.scene, learner.side_px)
        show(learner.scene())

        def state() -> dict[str, Any]:
            return {"trainer": learner.trainer.state_dict(), "history": vars(history)}

        with run.timed(minutes, state, learner.save) as fractions:
            for done in fractions:
                watcher.after_step(learner.trainer.step(done), done, run.seconds)
                progress(0.03 + 0.92 * done, f"Training: {history.summary()}")
        scene, folder = learner.saved, files_of(out)
        if with_report:
            watcher.note(run.seconds, with_render=True)
            progress(0.95, "Writing the report")
            history.save(folder)
            report.save_rays(scene, folder / "rays.png")
            report.save_orbit(
                scene, folder / "orbit.mp4", min(45, 12 * minutes), portion(progress, 0.96, 1)
            )
    checkpoint_for(out).unlink()
    return scene, history


class _Learner:
    """A trainer, and all else that it takes to make a scene of its field."""

    saved: Scene

    def __init__(
        self,
        capture: Capture,
        pool: Pool,
        method: Method,
        device: torch.device,
        out: Path,
        progress: Progress,
    ) -> None:
        found, taken = survey(pool.photos, progress), set[str]()
        trainer: _Trainer = (VoxelTrainer if method == "fast" else ClassicTrainer)(
            pool, found, device
        )
        self.trainer, self._out, self._names = trainer, out, pool.names
        self.side_px = 360 if method == "fast" else 40  # of the pictures that training can afford
        self._surround = surround_of(pool)
        self._copies = [
            save_copy(photos_of(out), name, photo.rgba, taken)
            for name, photo in zip(pool.names, pool.photos, strict=True)
        ]
        self._layout: dict[str, Any] = {
            "method": method,
            "low": trainer.low.tolist(),
            "side": trainer.side,
            "centre": found.centre.tolist(),
            "bounds": (found.centre + np.array([[-0.4], [0.4]]) * found.distance).tolist(),
            "extent": (trainer.low + np.array([[0], [trainer.side]])).tolist(),
            "dropped": capture.dropped + pool.dropped,
            "notes": capture.notes,
        }

    def scene(self) -> Scene:
        viewpoints = list(map(Viewpoint.of, self._names, self._copies, self.trainer.cameras()))
        layout = Layout(viewpoints=viewpoints, **self._layout)
        return Scene(self.trainer.radiance(), layout, self.trainer.shading(), self._surround)

    def save(self) -> None:
        self._layout["bounds"] = subject_bounds(self.scene(), self.side_px // 5).tolist()
        self.saved = self.scene()
        model_file.save(self.saved, self._out)


def _fingerprint(pool: Pool, method: Method) -> str:
    digest = hashlib.sha256(method.encode())
    for camera, rgba, usable in pool.photos:
        for part in (camera.world_from_camera, camera.matrix, rgba, usable):
            digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()
