"""The whole job of fitting, for either kind of generator."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import Tensor

from ..cameras import Camera, shrunk
from ..errors import InputError
from ..generators.base import Generator
from ..generators.compact.generator import CompactGenerator
from ..generators.stylenerf.generator import StyleNerfGenerator
from ..metrics import psnr
from ..photos import Photo, Pixels
from ..progress import Progress
from ..rendering import render
from .aligned import fit_aligned
from .posed import fit_posed
from .target import Clock, Target

_SMALLEST_PX = 16
_SCORED_PX = 256


@dataclass(frozen=True)
class Fit:
    styles: Tensor
    background: Tensor
    camera: Camera  # of the picture, at its own size
    psnr_db: float  # of what that camera sees, against the picture
    photo: Pixels  # as it was fitted: upright, in sRGB, and perhaps smaller


def fit(generator: Generator, path: Path, minutes: float, progress: Progress) -> Fit:
    photo = Photo(str(path), path)
    if min(size := photo.size()) < _SMALLEST_PX:
        raise InputError(f"{path} is under {_SMALLEST_PX} pixels on a side.")
    target, clock = Target(photo), Clock(minutes, progress)
    if isinstance(generator, StyleNerfGenerator):
        styles, background, camera = fit_aligned(generator, target, clock)
    else:
        assert isinstance(generator, CompactGenerator)
        styles, camera = fit_posed(generator, target, clock)
        background = styles.new_zeros(0)
    small = shrunk(size, _SCORED_PX)
    made = render(generator.field(styles, background), camera.resized(*small))
    wanted = target.at(small)[..., :3]
    shown = made.rgba[..., 3] > 0 if generator.background_size else np.ones(small[::-1], bool)
    errors = np.square(target.flat(made.rgba)[..., :3] - wanted)[shown]
    return Fit(styles, background, camera, psnr(float(errors.mean())), target.rgba)
