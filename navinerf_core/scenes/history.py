"""A training run's errors and renders over time."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from .. import plots
from ..capture.shots import Shot
from ..metrics import on_white, psnr
from ..photos import PhotoError
from ..rendering import render
from ..sight import camera_rays
from .scene import Scene
from .tour import touring

_PHOTOS_CHECKED = 16
_WATCHING_SHARE = 0.04
_RENDERS_AT = (0.005, 0.02, 0.05, 0.12, 0.25, 0.5, 0.75)  # of the time


class HeldOut:
    """A fixed sample of the pixels of photos that training never sees."""

    def __init__(self, shots: list[Shot], pixels: int) -> None:
        random, self._samples = np.random.default_rng(0), []
        shots = shots[:: -(-len(shots) // _PHOTOS_CHECKED) or 1]
        for shot in shots:
            with suppress(PhotoError):
                camera, rgba, usable = shot.straightened()
                chosen = random.permutation(np.flatnonzero(usable))[: pixels // len(shots) + 1]
                places = camera.pixel_centres().reshape(-1, 2)[chosen]
                self._samples.append((camera, places, on_white(rgba.reshape(-1, 4)[chosen] / 255)))

    @torch.no_grad()
    def error(self, scene: Scene) -> float | None:
        """The mean square error on white, averaged over the photos as their PSNRs would be."""
        errors = []
        for camera, places, colours in (sample for sample in self._samples if len(sample[1])):
            seen = scene.trace(camera_rays(scene, camera, places))
            rgba = torch.cat([seen.colour, seen.alpha[:, None]], 1).cpu().numpy()
            errors.append(np.square(on_white(rgba) - colours).mean() + 1e-12)
        return float(np.exp(np.log(errors).mean())) if errors else None


@dataclass
class History:
    """Each entry begins with the seconds spent."""

    training: list[tuple[float, float]] = field(default_factory=list)  # mean square errors
    held_out: list[tuple[float, float]] = field(default_factory=list)
    renders: list[tuple[float, Tensor]] = field(default_factory=list)

    def summary(self) -> str:
        parts = [(self.training, "training"), (self.held_out, "held-out")]
        return ", ".join(
            f"{psnr(rows[-1][1]):.1f} dB on {name} photos" for rows, name in parts if rows
        )

    def save(self, folder: Path) -> None:
        curves = {"training photos": self.training, "held-out photos": self.held_out}
        plots.save_curves(curves, "seconds", folder / "curves.png")
        pictures = [(f"{seconds:.3g} s", picture.numpy()) for seconds, picture in self.renders]
        plots.save_pictures(pictures, 4, folder / "progress.png")


class Watcher:
    """Fills a history as training goes on, in a small share of its time."""

    def __init__(
        self, history: History, held_out: list[Shot], scene: Callable[[], Scene], side_px: int
    ) -> None:
        self._history, self._scene, self._side_px = history, scene, side_px
        self._held_out = HeldOut(held_out, side_px**2 // 6)
        self._errors: list[float] = []
        self._due_at = 0.0
        first = scene()
        render(first, first.cameras[0].within(4))  # compiles the kernels, off the clock

    def after_step(self, error: float, done: float, seconds: float) -> None:
        self._errors.append(error)
        if not self._history.training or seconds > self._history.training[-1][0] + 1:
            self._note_errors(seconds)
        if seconds >= self._due_at:
            began = time.perf_counter()
            self.note(seconds, sum(done > at for at in _RENDERS_AT) > len(self._history.renders))
            self._due_at = seconds + max(1, (time.perf_counter() - began) / _WATCHING_SHARE)

    def note(self, seconds: float, with_render: bool) -> None:
        scene, history = self._scene(), self._history
        self._note_errors(seconds)
        if (error := self._held_out.error(scene)) is not None:
            history.held_out.append((seconds, error))
        if with_render:
            picture = render(scene, touring(scene, 1, self._side_px)[0], antialias=False)
            history.renders.append((seconds, torch.from_numpy(picture.over(1))))

    def _note_errors(self, seconds: float) -> None:
        if self._errors:
            self._history.training.append((seconds, float(np.mean(self._errors))))
            self._errors.clear()
