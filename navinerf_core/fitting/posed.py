"""Fits a generator that any camera can see, with few enough styles to try each in turn.

Damped Gauss-Newton steps on the renderer's own pictures, from blurred and small to sharp, follow
outlines and hidden parts, of which the gradient at a surface point knows nothing.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..cameras import Camera, look_at, shrunk
from ..generators.base import Generator
from ..navigation.space import StyleSpace
from ..rendering import render
from .target import Clock, Floats, Target

Guess = NDArray[np.float64]
"""Azimuth, elevation and roll; the shift right and up, and the log of the span, in the model's
sizes; the log of the lens's angle; and then the whitened style."""

_CAMERA = 7
_USUAL_FOV_DEG = 25.0
_SEARCH_PX = 32
_SEARCH_ANGLES = [(turn, rise) for rise in (-25, 5, 35) for turn in range(0, 360, 20)]
_TRIED = 4  # of those
_STAGES = ((48, 8, 0.55), (96, 8, 0.75), (192, 6, 1.0))  # side, steps, and the time by its end
_OUTLIER = 0.12  # a pixel's error counts less and less beyond this
_PRIOR = 2e-6  # the mean square error that is worth one standard deviation, at first


def fit_posed(generator: Generator, target: Target, clock: Clock) -> tuple[Tensor, Camera]:
    scene = _Scene(generator, target)
    level, tried = _Level(scene, target, _SEARCH_PX), []
    for guess in _starts(scene, level, target, clock):
        tried.append(level.improved(guess, 4, clock, 0.4))
    guess = min(tried, key=level.cost)
    for side, steps, until in _STAGES:
        guess = _Level(scene, target, side).improved(guess, steps, clock, until)
    return scene.styles(guess), scene.camera(guess, target.size)


class _Scene:
    def __init__(self, generator: Generator, target: Target) -> None:
        self._generator, self._space, self._size = generator, StyleSpace(generator, 0), target.size
        self._mean = self._space.styles.mean(0)
        self._span = float(np.ptp(generator.bounds, axis=0).max())
        self.usual, self.firmness = np.zeros((2, _CAMERA + generator.style_size))
        self.usual[6], self.firmness[[2, 6]], self.firmness[_CAMERA:] = (
            math.radians(_USUAL_FOV_DEG),
            (4, 1),
            1,
        )
        if target.focal_per_diagonal:
            focal = target.focal_per_diagonal * math.hypot(*target.size)
            self.usual[6], self.firmness[6] = 2 * math.atan(min(target.size) / 2 / focal), 5
        self.usual[6] = math.log(self.usual[6])

    def styles(self, guess: Guess) -> Tensor:
        space = self._space
        return space.spread(self._mean + self._mean.new_tensor(guess[_CAMERA:]) @ space.axes)

    def camera(self, guess: Guess, size: tuple[int, int]) -> Camera:
        turn, rise, roll, right, up, span, angle = guess[:_CAMERA]
        fov_deg = math.degrees(math.exp(np.clip(angle, -4, 0.7)))
        centre, span = self._generator.bounds.mean(0), self._span * math.exp(np.clip(span, -4, 4))
        camera = look_at(centre, span, *np.degrees([turn, rise]), self._size, fov_deg)
        move = np.eye(4)
        move[:3, :3] = Rotation.from_euler("z", roll).as_matrix()
        move[:2, 3] = self._span * right, self._span * up
        return replace(camera, world_from_camera=camera.world_from_camera @ move).resized(*size)

    def picture(self, guess: Guess, size: tuple[int, int], antialias: bool) -> Floats:
        with torch.no_grad():
            field = self._generator.field(self.styles(guess))
        return render(field, self.camera(guess, size), antialias).rgba


class _Level:
    """The problem at one size."""

    def __init__(self, scene: _Scene, target: Target, side_px: int) -> None:
        self._scene, self._target, self.size = scene, target, shrunk(target.size, side_px)
        self._wanted = _blurred(target.at(self.size))
        self._firmness = _PRIOR * (_SEARCH_PX / side_px) * self._wanted.size * scene.firmness**2
        # Each moves the picture by a pixel or so, as less would drown in the steps of its edges.
        self._nudges = np.full(len(scene.usual), min(1.0, 0.3 + 24 / side_px))
        self._nudges[:_CAMERA] = np.array([3, 3, 2.5, 1, 1, 2.5, 20]) / side_px

    def cost(self, guess: Guess, antialias: bool = True) -> float:
        return self._cost(guess, self._errors(guess, antialias))

    def improved(self, guess: Guess, steps: int, clock: Clock, until: float) -> Guess:
        errors, damping, usual = self._errors(guess), 1e-3, self._scene.usual
        for step in range(steps):
            plain, slopes = self._errors(guess, False), []
            for index, nudge in enumerate(self._nudges * (-1) ** step):
                if clock.spent("Fitting the subject") > until:
                    return guess
                moved = guess + nudge * (np.arange(len(guess)) == index)
                slopes.append((self._errors(moved, False) - plain) / nudge)
            weighted = np.array(slopes) / (1 + (errors / _OUTLIER) ** 2)
            curvature = weighted @ np.array(slopes).T + np.diag(self._firmness + 1e-9)
            downhill = -weighted @ errors - self._firmness * (guess - usual)
            before, best = self._cost(guess, errors), None
            for _ in range(4):
                move = np.linalg.solve(
                    curvature + damping * np.diag(curvature.diagonal()), downhill
                )
                # The noise of the slopes makes the curvature too large, and so the move too short.
                for reach in (1, 2, 4):
                    found = self._errors(trial := guess + reach * move)
                    if (cost := self._cost(trial, found)) >= (best[0] if best else before):
                        break
                    best = cost, trial, found
                damping *= 0.3 if best else 10
                if best:
                    break
            if best:
                _, guess, errors = best
            elif step % 2:
                break
        return guess

    def _errors(self, guess: Guess, antialias: bool = True) -> Floats:
        made = self._target.flat(self._scene.picture(guess, self.size, antialias))
        return _blurred(made) - self._wanted

    def _cost(self, guess: Guess, errors: Floats) -> float:
        unusual = self._firmness @ np.square(guess - self._scene.usual)
        return float(_OUTLIER**2 * np.log1p((errors / _OUTLIER) ** 2).sum() + unusual)


def _starts(scene: _Scene, level: _Level, target: Target, clock: Clock) -> list[Guess]:
    """The best angles for the usual subject, moved and scaled onto the picture's outline."""
    size, wanted = level.size, target.at(level.size)
    outline = target.outline(size)
    place, width = _moments(outline)
    scored = []
    for angles in _SEARCH_ANGLES:
        guess = scene.usual.copy()
        guess[:2], guess[5] = np.radians(angles), 0.3
        own_place, own_width = _moments(scene.picture(guess, size, False)[..., 3])
        guess[5] += math.log(own_width / width)
        pixel = math.exp(guess[5]) / min(size)
        guess[3:5] = pixel * (own_place * width / own_width - place) * (1, -1)
        made = scene.picture(guess, size, False)
        # The subject's colour is not known yet, so only the pattern counts.
        both = (made[..., 3] * outline)[..., None]
        made[..., :3] *= ((both * wanted[..., :3]).sum((0, 1)) + 1e-6) / (
            (both * made[..., :3]).sum((0, 1)) + 1e-6
        )
        scored.append((np.square(_blurred(target.flat(made) - wanted)).sum(), guess))
        clock.spent("Looking for the camera")
    starts: list[Guess] = []
    for _, guess in sorted(scored, key=lambda pair: pair[0]):
        if all(math.cos(guess[0] - other[0]) < 0.85 for other in starts):
            starts.append(guess)
    return starts[:_TRIED]


def _moments(outline: Floats) -> tuple[NDArray[np.float64], float]:
    """Its middle, right and down from the picture's, and the root of its area; in pixels."""
    middle = np.array(ndimage.center_of_mass(outline + 1e-6)) + 0.5 - np.array(outline.shape) / 2
    return middle[::-1], math.sqrt(outline.sum() + 1)


def _blurred(pixels: Floats) -> Floats:
    return ndimage.gaussian_filter(pixels, (1, 1, 0)).ravel()
