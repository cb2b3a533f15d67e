"""The independent ways in which the training heads differ."""

import numpy as np

Factors = dict[str, float]

# name: (low, high, skew). A value is low + (high - low) * uniform ** skew, so a skew above 1 keeps
# most eyes open, most mouths nearly shut and most chins shaved.
RANGES = {
    "shape_1": (-2.0, 2.0, 1.0),
    "shape_2": (-2.0, 2.0, 1.0),
    "shape_3": (-2.0, 2.0, 1.0),
    "shape_4": (-2.0, 2.0, 1.0),
    "nose": (-1.0, 1.0, 1.0),
    "smile": (-0.45, 1.0, 1.0),
    "jaw": (0.0, 0.5, 3.0),
    "brows": (-0.8, 1.0, 1.0),
    "blink": (-0.45, 1.0, 2.2),
    "gaze": (-1.0, 1.0, 1.0),
    "skin": (0.0, 1.0, 1.0),
    "hair_colour": (0.0, 1.0, 1.3),
    "hairline": (0.0, 1.0, 1.5),
    "hair_volume": (0.0, 1.0, 1.0),
    "beard": (0.0, 1.0, 3.0),
    "lip_colour": (0.0, 1.0, 2.2),
    "eye_colour": (0.0, 1.0, 1.0),
}


def draw(rng: np.random.Generator) -> Factors:
    return {name: lo + (hi - lo) * rng.random() ** skew for name, (lo, hi, skew) in RANGES.items()}
