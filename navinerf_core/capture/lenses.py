"""A lens while it is being found: centred, with square pixels, so the same at any size or turn."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..cameras import Camera

USUAL_FOCAL = 0.62  # a phone's main camera, about 27 mm

_REACH_NEEDED = (0.65, 0.85)  # of the way to the picture's corner, for k1 and for k2


@dataclass(frozen=True)
class Lens:
    focal: float = USUAL_FOCAL  # over the picture's diagonal
    k1: float = 0.0
    k2: float = 0.0
    known: bool = False  # from EXIF or calibration, not a guess

    @classmethod
    def of(cls, camera: Camera) -> "Lens":
        k1, k2 = camera.distortion[:2] or (0, 0)
        return cls(camera.fx / math.hypot(camera.width, camera.height), k1, k2, known=True)

    def camera(self, size: tuple[int, int], world_from_camera: ArrayLike | None = None) -> Camera:
        pose = np.eye(4) if world_from_camera is None else np.asarray(world_from_camera)
        focal, (width, height) = self.focal * math.hypot(*size), size
        distortion = (self.k1, self.k2, 0.0, 0.0) if self.k1 or self.k2 else ()
        return Camera(pose, focal, focal, width / 2, height / 2, *size, distortion=distortion)


def constrained_terms(radii: ArrayLike) -> int:
    """How many of k1 and k2 may be fitted to points this share of the way to the picture's corner.

    Where no point lies, a fitted polynomial bends the picture at will.
    """
    least = max(12, 0.005 * np.size(radii))
    return sum(bool(np.greater(radii, needed).sum() >= least) for needed in _REACH_NEEDED)
