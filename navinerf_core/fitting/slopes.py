"""How a picture of a compact generator changes with its camera and style, without tracing again.

Each point that is seen moves with its surface and may change colour. Its move in the picture, times
the picture's own gradient, also accounts for outlines, of which the point itself knows nothing.
"""

import numpy as np
import torch
from scipy import ndimage

from ..cameras import Camera
from ..generators.compact.field import CompactField
from ..rendering import Picture
from .target import Floats

_CARRY_STEPS = 3
# As shares of the model's size:
_FEELER = 0.002  # for normals
_JUMP = 0.08  # in depth, that makes an outline
_CHORD = np.linspace(0, 0.2, 24)


class Slopes:
    def __init__(self, field: CompactField, camera: Camera, picture: Picture, flat: Floats) -> None:
        """`picture` has one ray a pixel, and `flat` [H, W, 4] is the same view, antialiased."""
        self._field, self._camera = field, camera
        self._seen = picture.rgba[..., 3] > 0.5
        origins, directions = camera.rays(camera.pixel_centres()[self._seen])
        depth, size = picture.depth[self._seen], float(np.ptp(field.bounds, axis=0).max())
        # An outline moves with the middle of the chord that its ray cuts, not with the start.
        farthest = ndimage.maximum_filter(np.where(self._seen, picture.depth, np.inf), 3)
        rim = farthest[self._seen] > depth + _JUMP * size
        along = depth[rim, None] + size * _CHORD
        chords = origins[rim, None] + along[..., None] * directions[rim, None]
        inside = field.log_density(_tensor(chords, field)).view(along.shape).cpu().numpy()
        deepest = (np.diff(inside, append=-np.inf) < 0).argmax(1)
        self._points = origins + depth[:, None] * directions
        self._points = np.concatenate([self._points, chords[np.arange(len(chords)), deepest]])
        leader = np.where(rim, len(depth) + rim.cumsum() - 1, np.arange(len(depth)))
        self._pixels, _ = camera.project(self._points)
        self._gradient = np.stack([np.gradient(flat, axis=axis) for axis in (1, 0)], -1)
        # Pixels beside the outline move with the nearest one inside it.
        nearest = ndimage.distance_transform_edt(
            ~self._seen, return_distances=False, return_indices=True
        )
        self._owner = leader[(self._seen.cumsum() - 1).reshape(self._seen.shape)[tuple(nearest)]]

        self._places = _tensor(self._points, field)
        self._density, self._colour = field.log_density(self._places), field.colour(self._places)
        feeler = _FEELER * size
        ahead = [
            field.log_density(self._places + feeler * way) for way in torch.eye(3).to(self._places)
        ]
        inward = (torch.stack(ahead, 1) - self._density[:, None]) / feeler
        squares = inward.square().sum(1, keepdim=True)
        self._per_density = inward / squares.clamp(min=0.1 * float(squares.median()) + 1e-9)

    def of_camera(self, other: Camera) -> Floats:
        """[H, W, 4]: the change if this camera took the picture."""
        return self._moved(other.project(self._points)[0])

    def of_field(self, other: CompactField) -> Floats:
        """The change if the picture were of this field, which must be a close one."""
        places = self._field.carry(self._places, other, _CARRY_STEPS)
        places -= (other.log_density(places) - self._density)[:, None] * self._per_density
        change = self._moved(self._camera.project(places.cpu().numpy())[0])
        change[self._seen, :3] += (
            (other.colour(places) - self._colour)[: self._seen.sum()].cpu().numpy()
        )
        return change

    def _moved(self, pixels: np.ndarray) -> Floats:
        flow = (pixels - self._pixels).astype(np.float32)[self._owner]
        return -(self._gradient[..., 0] * flow[..., :1] + self._gradient[..., 1] * flow[..., 1:])


def _tensor(points: np.ndarray, field: CompactField) -> torch.Tensor:
    return torch.tensor(points, dtype=torch.float32, device=field.device).view(-1, 3)
