"""The directions from which a generator was trained to be seen."""

import math
from dataclasses import dataclass

import numpy as np

from ..cameras import Camera

_SWEEP = 0.75  # of the reach


@dataclass(frozen=True)
class Viewing:
    """Angles are in degrees, as `look_at` takes them. A *turn* is an azimuth from the front."""

    front: float = 0.0
    reach: float = 180.0  # of turns, either way
    lowest: float = -90.0
    highest: float = 90.0

    @property
    def sweep(self) -> float:
        """How far a set of views turns either way."""
        return 180 if self.reach >= 180 else _SWEEP * self.reach

    def turns(self, count: int) -> list[float]:
        """A turntable that starts at the front; or, if it cannot go round, a sweep."""
        if self.reach >= 180 or count == 1:
            return [360 * index / count for index in range(count)]
        return np.linspace(-self.sweep, self.sweep, count).tolist()

    def caution(self, camera: Camera) -> str:
        """Empty if the camera stands within the range."""
        x, y, z = camera.world_from_camera[:3, 2] if camera.orthographic else camera.position
        turn = abs((math.degrees(math.atan2(x, -y)) - self.front + 180) % 360 - 180)
        elevation = math.degrees(math.atan2(z, math.hypot(x, y)))
        if turn > self.reach + 0.5:
            return (
                f"The view is over {self.reach:.0f}° from the front, which is past what the model "
                "was trained on. Expect distortion."
            )
        if not self.lowest - 0.5 <= elevation <= self.highest + 0.5:
            return (
                f"The view's elevation is outside the trained {self.lowest:.0f}° to "
                f"{self.highest:.0f}°. Expect distortion."
            )
        return ""
