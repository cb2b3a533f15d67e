"""Whether an edited subject is the same from two sides."""

import numpy as np
from scipy.ndimage import map_coordinates

from ..metrics import psnr
from ..models import Model
from ..rendering import render

_TURN_DEG = 8
_SIZE = (128, 128)
_HIDDEN = 0.02  # of the subject's size; a point farther than this behind the surface is hidden


def reprojection_psnr(model: Model) -> float:
    """Of one view carried by its depth into another, with each slider at an end on its own seed."""
    generator, errors = model.generator, []
    here, there = (generator.camera(turn, _SIZE) for turn in (-_TURN_DEG, _TURN_DEG))
    origins, directions = here.rays(here.pixel_centres())
    for seed, slider in enumerate(model.sliders):
        field = generator.field(model.edit(model.sample(seed), {slider.name: (-1) ** seed}))
        ours, theirs = render(field, here, False), render(field, there, False)
        solid = ours.rgba[..., 3] > 0.5
        pixels, depths = there.project((origins + ours.depth[..., None] * directions)[solid])
        *colour, alpha, depth = (
            map_coordinates(layer, pixels.T[::-1] - 0.5, order=1)
            for layer in (*theirs.rgba.transpose(2, 0, 1), theirs.depth)
        )
        seen = (alpha > 0.99) & (depths < depth + _HIDDEN * np.ptp(generator.bounds, axis=0).max())
        errors.append(np.square(np.transpose(colour) - ours.rgba[solid, :3])[seen].ravel())
    joined = np.concatenate(errors)
    return psnr(float(joined.mean())) if len(joined) else float("nan")
