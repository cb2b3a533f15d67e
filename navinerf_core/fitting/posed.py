"""Fits a compact generator and a free camera, by damped Gauss-Newton steps from coarse to fine."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..cameras import Camera, look_at, shrunk
from ..generators.compact.field import CompactField
from ..generators.compact.generator import CompactGenerator
from ..navigation.space import StyleSpace
from ..rendering import render
from .slopes import Slopes
from .target import Clock, Floats, Target

Guess = NDArray[np.float64]
"""Azimuth, elevation and roll; the shift right and up, and the log of the span, in the model's
sizes; the log of the lens's angle; and then the whitened style."""

_CAMERA = 7
_USUAL_FOV_DEG = 25.0
_SEARCH_PX = 32
_SEARCH_ANGLES = [(turn, rise) for rise in (-25, 5, 35) for turn in range(0, 360, 20)]
_TRIED = 4  # of those
_STAGES = ((64, 15, 0.55), (128, 15, 0.75), (256, 12, 0.96))  # side, steps, and the time by its end
_NUDGE = 0.1  # of a style, in standard deviations
_SETTLED = 0.002  # a step that gains less than this share is the last
_OUTLIER = 0.12  # a pixel's error counts less and less beyond this
_PRIOR = 2e-6  # the mean square error that is worth one standard deviation, at first


def fit_posed(generator: CompactGenerator, target: Target, clock: Clock) -> tuple[Tensor, Camera]:
    scene = _Scene(generator, target)
    level, tried = _Level(scene, target, _SEARCH_PX), []
    for guess in _starts(scene, level, target, clock):
        tried.append(level.improved(guess, 6, clock, 0.4))
    guess = min(tried, key=level.cost)
    for side, steps, until in _STAGES:
        guess = _Level(scene, target, side).improved(guess, steps, clock, until)
    return scene.styles(guess), scene.camera(guess, target.size)


class _Scene:
    def __init__(self, generator: CompactGenerator, target: Target) -> None:
        self._generator, self._space, self._size = generator, StyleSpace(generator, 0), target.size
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
        return space.spread(space.style_at(space.axes.new_tensor(guess[_CAMERA:])))

    def field(self, guess: Guess) -> CompactField:
        return self._generator.field(self.styles(guess))

    def camera(self, guess: Guess, size: tuple[int, int]) -> Camera:
        turn, rise, roll, right, up, span, angle = guess[:_CAMERA]
        fov_deg = math.degrees(math.exp(np.clip(angle, -4, 0.7)))
        centre, span = self._generator.bounds.mean(0), self._span * math.exp(np.clip(span, -4, 4))
        camera = look_at(centre, span, math.degrees(turn), math.degrees(rise), self._size, fov_deg)
        move = np.eye(4)
        move[:3, :3] = Rotation.from_euler("z", roll).as_matrix()
        move[:2, 3] = self._span * right, self._span * up
        return replace(camera, world_from_camera=camera.world_from_camera @ move).resized(*size)

    def picture(self, guess: Guess, size: tuple[int, int], antialias: bool) -> Floats:
        return render(self.field(guess), self.camera(guess, size), antialias).rgba


class _Level:
    """The problem at one size."""

    def __init__(self, scene: _Scene, target: Target, side_px: int) -> None:
        self._scene, self._target, self.size = scene, target, shrunk(target.size, side_px)
        self._wanted = _blurred(target.at(self.size))
        self._firmness = _PRIOR * (_SEARCH_PX / side_px) * self._wanted.size * scene.firmness**2

    def cost(self, guess: Guess) -> float:
        return self._cost(guess, self._flat(guess))

    def improved(self, guess: Guess, steps: int, clock: Clock, until: float) -> Guess:
        flat, damping = self._flat(guess), 1e-3
        for _ in range(steps):
            if clock.spent("Fitting the subject") > until or not flat.var((0, 1)).any():
                break
            errors, slopes = _blurred(flat) - self._wanted, self._slopes(guess, flat)
            weighted = slopes / (1 + (errors / _OUTLIER) ** 2)
            curvature = weighted @ slopes.T + np.diag(self._firmness + 1e-9)
            downhill = -weighted @ errors - self._firmness * (guess - self._scene.usual)
            before = self._cost(guess, flat)
            for _ in range(5):
                damped = curvature + damping * np.diag(curvature.diagonal())
                found = self._flat(trial := guess + np.linalg.solve(damped, downhill))
                gain = 1 - self._cost(trial, found) / before
                damping = max(1e-6, damping * (0.15 if gain > 0 else 8))
                if gain > 0:
                    guess, flat = trial, found
                    break
            if gain < _SETTLED:
                break
        return guess

    def _slopes(self, guess: Guess, flat: Floats) -> Floats:
        """[numbers of a guess, values of a blurred picture]"""
        scene = self._scene
        field, camera = scene.field(guess), scene.camera(guess, self.size)
        slopes, nudges = (
            Slopes(field, camera, render(field, camera, False), flat),
            np.eye(len(guess)),
        )
        rows = [
            slopes.of_camera(scene.camera(guess + 1e-4 * n, self.size)) / 1e-4
            for n in nudges[:_CAMERA]
        ]
        rows += [
            slopes.of_field(scene.field(guess + _NUDGE * n)) / _NUDGE for n in nudges[_CAMERA:]
        ]
        return np.array([_blurred(row) for row in rows])

    def _flat(self, guess: Guess) -> Floats:
        return self._target.flat(self._scene.picture(guess, self.size, True))

    def _cost(self, guess: Guess, flat: Floats) -> float:
        errors = _blurred(flat) - self._wanted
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
    return cv2.GaussianBlur(pixels, (0, 0), 1).ravel()
