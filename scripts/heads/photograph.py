"""Pictures and depth maps of a head, in Blender's space: metres, Z up, the face towards -Y."""

import numpy as np
from numpy.typing import NDArray

from navinerf_core.cameras import Camera, look_at
from navinerf_core.colour import srgb_from_linear

from . import paint, sculpt
from .raster import rasterise
from .sculpt import Head

_WORLD_FROM_KIT = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32) / 100  # for row vectors
CENTRE = (0.0, -0.015, 0.02)
SPAN_M = 0.37
PROBE_CAMERAS = (  # the face, the profile, an eye and the mouth
    look_at((0, -0.09, 0.02), 0.29, 0, 0, (96, 96)),
    look_at(CENTRE, SPAN_M, 75, 0, (64, 64)),
    look_at((-0.032, -0.09, 0.035), 0.045, 0, 0, (80, 48)),
    look_at((0, -0.105, -0.037), 0.065, 0, 0, (64, 48)),
)


def photograph(head: Head, camera: Camera) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """sRGB with alpha [H, W, 4] and depth [H, W], sampled at pixel centres only."""
    pixels, depth = camera.project(head.points @ _WORLD_FROM_KIT)
    screen = np.column_stack([pixels, 1 / depth]).astype(np.float32)
    nearness, seen, weights = rasterise(screen, head.triangles, camera.width, camera.height)
    hit = seen >= 0
    corners = head.triangles[seen[hit]]
    weights = weights[hit] * screen[corners, 2] / nearness[hit][:, None]
    points, rest, normals, irradiance = (
        np.einsum("nk,nkc->nc", weights, values[corners])
        for values in (head.points, head.rest, head.normals, head.irradiance)
    )
    irradiance = np.maximum(irradiance, 0)
    part = head.parts[corners].min(1)

    colour = paint.flesh(irradiance)
    at = part == sculpt.SKIN
    colour[at] = paint.skin(head.factors, rest[at], normals[at], irradiance[at])
    at = part == sculpt.TEETH
    colour[at] = paint.teeth(rest[at], normals[at], irradiance[at])
    at = part == sculpt.EYEBALL
    outward = points[at] - head.eye_centres[(rest[at, 0] < 0).astype(int)]
    colour[at] = paint.eyeball(head.factors, outward, irradiance[at])

    rgba = np.zeros((*hit.shape, 4), np.float32)
    rgba[hit] = np.column_stack([srgb_from_linear(np.clip(colour, 0, 1)), np.ones(len(colour))])
    return rgba, np.divide(1, nearness, out=np.zeros_like(nearness), where=hit)


def training_cameras(head: Head, rng: np.random.Generator, side_px: int) -> list[Camera]:
    """Whole views from all round, above and below, then the face, both eyes and the mouth."""
    size = (side_px, side_px)
    start = rng.uniform(0, 360)
    heights = rng.permutation([rng.uniform(-80, -35), rng.uniform(35, 80)])
    angles = [(start + 120 * i + rng.uniform(-20, 20), rng.uniform(-20, 25)) for i in range(3)]
    angles += [(rng.uniform(0, 360), height) for height in heights]
    cameras = [look_at(CENTRE, SPAN_M, *angle, size) for angle in angles]
    for target_cm, span_m, reach_deg in (
        (np.array([0, 0.5, 9.0]), 0.2, 50),
        (head.eye_centres[0], 0.065, 35),
        (head.eye_centres[1], 0.065, 35),
        (head.mouth_centre, 0.095, 40),
    ):
        target = (target_cm + rng.normal(0, 0.3, 3)) @ _WORLD_FROM_KIT
        azimuth, elevation = rng.uniform(-reach_deg, reach_deg, 2) * (1, 0.6)
        cameras.append(look_at(target, span_m, azimuth, elevation, size, fov_deg=12))
    return cameras
