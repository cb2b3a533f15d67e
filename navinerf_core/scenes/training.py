"""A whole run: from a posed capture to a model file and its report, resumably."""

import hashlib
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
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
from ..files import check_writable
from ..progress import Progress, portion
from ..rendering import render
from ..runs import Run, checkpoint_for
from . import report
from .classic import ClassicTrainer
from .pixels import Pool
from .scene import Layout, Method, Radiance, Scene, Viewpoint
from .subject import subject_bounds
from .survey import survey
from .tour import touring
from .trainer import VoxelTrainer

_NOTES = 60  # of the error, in a run
_RENDERS_AT = (0.005, 0.02, 0.05, 0.12, 0.25, 0.5, 0.75)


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


def files_of(model: Path) -> Path:
    """The folder with a scene's report, poses and photos."""
    return model.with_name(f"{model.stem}_files")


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
) -> tuple[Scene, report.History]:
    """Train for `minutes` in all, counting what a checkpoint beside `out` holds.

    `out` is written however training ends. `show` is given the scene so far, now and then.
    """
    check_writable(out)
    fast, folder = method == "fast", files_of(out)
    with cores_left_to_kernels() if fast else nullcontext():
        pool = Pool(capture.shots, portion(progress, 0, 0.01))
        run = Run(checkpoint_for(out), _fingerprint(pool, method))
        saved = run.resume()
        found = survey(pool.photos, portion(progress, 0.01, 0.03))
        trainer: _Trainer = (VoxelTrainer if fast else ClassicTrainer)(pool, found, device)
        history = report.History(**saved["history"]) if saved else report.History()
        if saved:
            trainer.load_state_dict(saved.pop("trainer"))
        else:
            trainer.step(0)  # compiles the kernels, off the clock
        taken = set[str]()
        copies = [
            save_copy(photos_of(out), name, photo.rgba, taken)
            for name, photo in zip(pool.names, pool.photos, strict=True)
        ]
        # The classic network is some 500 times slower, so it is shown on fewer pixels.
        side_px = 360 if fast else 40
        held_out = report.HeldOut(capture.held_out, side_px**2 // 6)

        def scene(framed: bool = False) -> Scene:
            viewpoints = map(Viewpoint.of, pool.names, copies, trainer.cameras())
            layout = Layout(
                method=method,
                low=tuple(trainer.low),
                side=trainer.side,
                centre=tuple(found.centre),
                bounds=(found.centre + np.array([[-0.4], [0.4]]) * found.distance).tolist(),
                extent=(trainer.low + np.array([[0], [trainer.side]])).tolist(),
                viewpoints=list(viewpoints),
                dropped=capture.dropped + pool.dropped,
                notes=capture.notes,
            )
            whole = Scene(trainer.radiance(), layout, trainer.shading())
            if not framed:
                return whole
            low, high = subject_bounds(whole, side_px // 5).tolist()
            layout.bounds = (tuple(low), tuple(high))
            return replace(whole, layout=layout)

        def state() -> dict[str, Any]:
            return {"trainer": trainer.state_dict(), "history": vars(history)}

        def note(errors: list[float], with_render: bool) -> None:
            show(now := scene())
            history.training += [(run.seconds, float(np.mean(errors)))] if errors else []
            if (error := held_out.error(now)) is not None:
                history.held_out.append((run.seconds, error))
            if with_render:
                picture = render(now, touring(now, 1, side_px)[0], antialias=False)
                history.renders.append((run.seconds, torch.from_numpy(picture.over(1))))

        render(scene(), pool.cameras[0].within(4))  # compiles more kernels, off the clock
        note([], with_render=False)
        errors: list[float] = []
        with run.timed(
            minutes, state, lambda: model_file.save(scene(framed=True), out)
        ) as fractions:
            for done in fractions:
                errors.append(trainer.step(done))
                render_due = sum(done > at for at in _RENDERS_AT) > len(history.renders)
                if render_due or done * _NOTES > len(history.training) + 1:
                    note(errors, render_due)
                    errors = []
                progress(0.03 + 0.92 * done, f"Training: {history.summary() or 'starting'}")
        note(errors, with_render=True)
        result = scene(framed=True)
        progress(0.95, "Writing the report")
        history.save(folder)
        report.save_rays(result, folder / "rays.png")
        checkpoint_for(out).unlink()
        report.save_orbit(
            result, folder / "orbit.mp4", min(45, 12 * minutes), portion(progress, 0.96, 1)
        )
    return result, history


def _fingerprint(pool: Pool, method: Method) -> str:
    digest = hashlib.sha256(method.encode())
    for camera, rgba, usable in pool.photos:
        for part in (camera.world_from_camera, camera.matrix, rgba, usable):
            digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()
