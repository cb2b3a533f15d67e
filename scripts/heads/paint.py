"""The colour of each point of a head, in linear RGB with the light applied."""

import numpy as np
from numpy.typing import ArrayLike

from . import light, regions
from .factors import Factors
from .regions import Values, blob, noise, ramp

_SKIN = [(0.76, 0.51, 0.40), (0.62, 0.36, 0.235), (0.37, 0.185, 0.105), (0.17, 0.078, 0.045)]
_HAIR = [(0.016, 0.013, 0.013), (0.075, 0.036, 0.02), (0.25, 0.105, 0.04), (0.56, 0.37, 0.16)]
_IRIS = [(0.10, 0.035, 0.012), (0.17, 0.17, 0.06), (0.10, 0.27, 0.52)]


def _gradient(stops: list[tuple[float, float, float]], position: float) -> Values:
    """Blend between linear colours in steps that look even."""
    roots = np.sqrt(stops).T
    return np.array([np.interp(position, np.linspace(0, 1, len(stops)), c) for c in roots]) ** 2


def _mix(under: ArrayLike, over: ArrayLike, amount: Values) -> Values:
    return (np.sqrt(under) + (np.sqrt(over) - np.sqrt(under)) * amount[:, None]) ** 2


def skin(factors: Factors, rest: Values, normals: Values, irradiance: Values) -> Values:
    """Everything on the outer surface: skin, lips, lashes, brows, beard, hair and collar."""
    x, y, z = rest.T
    tone = _gradient(_SKIN, factors["skin"])
    hair = _gradient(_HAIR, factors["hair_colour"])

    flush = 0.55 * blob(rest, (4.3, 0.2, 9.0), (2.2, 1.9, 3.0))
    flush += 0.45 * blob(rest, (0, 0.2, 12.6), (1.6, 1.4, 1.8))
    flush += 0.7 * blob(rest, (8.6, 1.0, 0.0), (1.3, 3.2, 2.4))
    albedo = _mix(tone, tone * (1.0, 0.7, 0.72), flush)
    mottle = 0.012 * noise((x + z) / 1.5, y / 1.5) + 0.009 * noise((x - z) / 0.3, y / 0.3)
    albedo *= 1 + mottle[:, None] * (0.7, 1.2, 1.3)

    lips = ramp(regions.inside_lips_cm(rest), -0.07, 0.09)
    lip_tone = _mix(
        tone * (0.82, 0.47, 0.52), (0.42, 0.018, 0.045), np.array([factors["lip_colour"]])
    )
    albedo = _mix(albedo, lip_tone * (1 + 0.05 * noise(x / 0.16, y / 1.2))[:, None], lips)

    from_eye, upper = regions.outside_eye_cm(rest)
    albedo = _mix(albedo, tone * (0.68, 0.58, 0.6), 0.6 * ramp(from_eye, 0.95, 0.0))
    reach = 0.07 + 0.09 * upper
    lashes = ramp(from_eye, reach + 0.05, reach - 0.05) * (0.4 + 0.55 * upper)
    albedo = _mix(albedo, (0.014, 0.01, 0.009), lashes * ramp(np.abs(x), 1.85, 2.4))

    # Light that enters skin comes out reddened, which warms the shadows.
    colour = albedo * (irradiance + 0.012) ** (0.84, 0.97, 1.02)
    gloss = 0.05 * light.sheen(normals, 16) + 0.09 * lips * light.sheen(normals, 45)
    colour += (gloss * (1 - lashes))[:, None] * irradiance

    facial_hair = (0.5 * hair + 0.004) * irradiance
    bristles = noise(np.abs(x) / 0.45 + y / 0.5, (y - 0.55 * np.abs(x)) / 0.13)
    brows = regions.brows(rest) * np.clip(0.86 + 0.09 * bristles, 0, 1)
    colour = _mix(colour, 0.7 * facial_hair, brows)
    bristles = noise(6 * np.arctan2(x, z - 2) / 0.17, (y + 0.5 * z) / 0.7)
    beard = regions.beard(rest) * factors["beard"] * np.clip(0.93 + 0.06 * bristles, 0, 1)
    colour = _mix(colour, facial_hair * np.exp(0.2 * bristles)[:, None], beard)

    across, along = regions.hair_flow(rest)
    strands = 0.8 * noise(across / 0.24, along / 7) + 0.6 * noise(across / 0.55 + 20, along / 9)
    shade = np.exp(0.2 * strands + 0.27 * regions.locks(rest))
    band = np.exp(-(((normals[:, 1] - 0.55 + 0.05 * strands) / 0.22) ** 2))
    lit_hair = (hair + band[:, None] * (0.016 + 0.3 * hair)) * shade[:, None] * irradiance
    cover = ramp(regions.inside_hair_cm(rest, factors["hairline"]) + 0.09 * strands, -0.3, 0.45)
    colour = _mix(colour, lit_hair, cover)

    collar = ramp(regions.below_collar_cm(rest), -1.65, -1.53)
    return _mix(colour, (irradiance + 0.1) * (0.05, 0.065, 0.09), collar)


def eyeball(factors: Factors, outward: Values, irradiance: Values) -> Values:
    """`outward` is the vector from the eyeball's centre."""
    outward = outward / np.linalg.norm(outward, axis=1, keepdims=True)
    turn = 0.36 * factors["gaze"]
    across = outward @ (np.cos(turn), 0, -np.sin(turn))
    up = outward[:, 1] + 0.02
    radius = np.hypot(across, up) + (outward[:, 2] < 0)
    iris = _gradient(_IRIS, factors["eye_colour"]) * (0.75 + 0.7 * ramp(up, 0.2, -0.3))[:, None]
    iris = _mix(iris, 0.2 * iris, ramp(radius, 0.27, 0.37))
    albedo = _mix((0.84, 0.81, 0.78), (0.78, 0.55, 0.52), ramp(np.abs(outward[:, 0]), 0.6, 0.95))
    albedo = _mix(albedo, iris, ramp(radius, 0.395, 0.355))
    albedo = _mix(albedo, (0.003, 0.003, 0.004), ramp(radius, 0.15, 0.12))
    glint = ramp(np.hypot(outward[:, 0] + 0.11, outward[:, 1] - 0.1), 0.075, 0.04)
    return _mix(
        albedo * (0.07 + 0.85 * irradiance) * ramp(outward[:, 1:2], 1.0, -0.15),
        (0.95, 0.95, 0.95),
        0.9 * glint,
    )


def teeth(rest: Values, normals: Values, irradiance: Values) -> Values:
    # Shadow maps are too coarse for the gaps between teeth, so darken what turns sideways.
    outward = rest * (1, 0, 1) - (0, 0, 6.5)
    facing = (normals * outward).sum(1) / np.linalg.norm(outward, axis=1)
    bounce = 0.3 * ramp(rest[:, 2], 6.5, 10.5)[:, None]
    gaps = 0.5 + 0.5 * ramp(facing, 0.35, 0.95)
    return gaps[:, None] * (bounce + 0.85 * irradiance) * (0.86, 0.82, 0.72)


def flesh(irradiance: Values) -> Values:
    """Gums, tongue, the inside of the mouth and the corners of the eyes."""
    return (0.05 + irradiance) * (0.52, 0.15, 0.14)
