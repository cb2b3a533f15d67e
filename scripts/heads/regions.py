"""Where hair, brows, lips and beard lie. Every position is on the neutral head, in centimetres."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter, map_coordinates

Values = NDArray[np.floating]

_NOISE = gaussian_filter(np.random.default_rng(0).normal(size=(256, 256)), 2.0, mode="wrap")
_NOISE /= _NOISE.std()


def noise(u: Values, v: Values) -> Values:
    """Smooth noise of unit variance, with features about one unit across."""
    return map_coordinates(_NOISE, [u * 5, v * 5], order=1, mode="grid-wrap")


def ramp(value: ArrayLike, start: ArrayLike, end: ArrayLike) -> Values:
    """0 at `start`, 1 at `end`, smooth between."""
    t = np.clip(np.subtract(value, start) / np.subtract(end, start), 0, 1)
    return t * t * (3 - 2 * t)


def blob(rest: Values, centre: ArrayLike, radii: ArrayLike) -> Values:
    """A Gaussian bump, mirrored across the middle of the face."""
    mirrored = np.concatenate([np.abs(rest[:, :1]), rest[:, 1:]], 1)
    return np.exp(-(((mirrored - centre) / radii) ** 2).sum(1))


def inside_hair_cm(rest: Values, hairline: float) -> Values:
    """Roughly how far a point lies inside the hair's outline; negative outside."""
    x, y, z = rest.T
    around = np.degrees(np.arctan2(np.abs(x), z - 1.0))
    angles = [0, 15, 33, 46, 55, 63, 70, 77, 83, 95, 108, 118, 130, 150, 180]
    youthful = [10.0, 10.2, 10.3, 9.3, 7.2, 5.2, 2.0, 1.6, 4.2, 4.9, 4.2, 1.0, -2.6, -4.2, -4.6]
    recession = [2.6, 2.9, 3.3, 3.2, 2.6, 1.2, 0.3, 0, 0, 0, 0, 0, 0, 0, 0]
    heights = np.add(youthful, np.multiply(recession, hairline))
    edge = np.mean([np.interp(around + d, angles, heights) for d in (-3, -1, 1, 3)], 0)
    return (y - edge) * (1 + 0.9 * ramp(y, 10.0, 14.0))


def hair_flow(rest: Values) -> tuple[Values, Values]:
    """Coordinates across and along the strands, which are swept back from brow to nape."""
    x, y, z = rest.T
    along = 0.42 * (y + 1.0) + 0.91 * z
    across = 9 * np.arctan2(x, 0.91 * (y + 1.0) - 0.42 * z + 1.0)
    return across + 0.7 * np.sin(along * 0.33 + 1.0) + 0.18 * noise(across / 3, along / 4), along


def locks(rest: Values) -> Values:
    """The relief of the locks of hair, about -1 to 1."""
    across, along = hair_flow(rest)
    return np.tanh(0.8 * noise(across / 1.1, along / 9))


def beard(rest: Values) -> Values:
    x, y, z = np.abs(rest[:, 0]), rest[:, 1], rest[:, 2]
    top = np.interp(
        x, [0, 1.2, 2.6, 3.6, 5.5, 6.7, 7.4], [-1.55, -1.45, -2.1, -2.6, -1.5, 0.6, 2.4]
    )
    back = np.interp(y, [-9.5, -7.5, -4.5, -1.0, 2.0], [5.2, 3.6, 2.4, 2.9, 2.9])
    soft = 0.25 + 0.5 * ramp(x, 2.0, 4.0)
    mask = ramp(top - y, -soft, soft) * ramp(z - back, -0.7, 0.9) * ramp(y, -10.4, -8.8)
    bare_patch = 1 - 0.75 * blob(rest, (1.5, -4.8, 10.8), (0.9, 0.5, 2.0))
    return mask * bare_patch * ramp(inside_lips_cm(rest), -0.03, -0.25)


def inside_lips_cm(rest: Values) -> Values:
    x, y, z = np.abs(rest[:, 0]), rest[:, 1], rest[:, 2]
    upper = np.interp(
        x, [0, 0.3, 0.6, 1.1, 1.7, 2.5, 4], [-2.56, -2.48, -2.42, -2.54, -2.85, -3.47, -5]
    )
    lower = np.interp(x, [0, 0.6, 1.1, 1.8, 2.5, 4], [-4.38, -4.36, -4.27, -4.0, -3.53, -2])
    return np.minimum(np.minimum(upper - y, y - lower), z - 8.0)


def brows(rest: Values) -> Values:
    x, y, z = np.abs(rest[:, 0]), rest[:, 1], rest[:, 2]
    stations = [0.9, 1.4, 2.4, 3.6, 4.4, 5.1, 5.8]
    middle = np.interp(x, stations, [5.25, 5.35, 5.6, 5.78, 5.72, 5.42, 4.9])
    half = np.interp(x, stations, [0.25, 0.38, 0.38, 0.33, 0.27, 0.18, 0.02])
    ends = ramp(x, 0.85, 1.6) * ramp(x, 5.85, 5.3) * (z > 5)
    return ramp(np.abs(y - middle) - half, 0.11, -0.11) * ends


def outside_eye_cm(rest: Values) -> tuple[Values, Values]:
    """Distance from the eye's opening, and 1 on the upper lid against 0 on the lower."""
    x, y, z = np.abs(rest[:, 0]), rest[:, 1], rest[:, 2]
    stations = [1.8, 2.2, 2.78, 3.3, 3.87, 4.25, 4.55]
    upper = np.interp(x, stations, [3.25, 3.65, 3.94, 3.99, 3.87, 3.65, 3.43])
    lower = np.interp(x, stations, [3.25, 3.14, 3.08, 3.02, 3.07, 3.22, 3.43])
    sideways = np.maximum(np.maximum(1.8 - x, x - 4.55), 0)
    distance = np.hypot(np.maximum(np.maximum(y - upper, lower - y), 0), sideways)
    return distance + 9 * (z < 6), ramp(y - (upper + lower) / 2, -0.1, 0.1)


def below_collar_cm(rest: Values) -> Values:
    """Height under the slanted plane at which the bust ends."""
    return -12.1 - 0.24 * rest[:, 2] - rest[:, 1]
