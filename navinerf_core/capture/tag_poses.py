"""Cameras from tags alone: where the tags lie, the lens, and each photo's pose.

Lengths are in tags' sides. Poses have OpenCV's axes until they leave `locate`.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from ..cameras import Camera, from_opencv
from .lenses import Lens, constrained_terms
from .tags import SQUARE, Sightings

Doubles = NDArray[np.float64]
Layout = dict[int, Doubles]
"""World from tag, for each tag. The lowest number is at the origin."""

_PHOTOS_FITTED = 30
_NOISE = 0.0004  # of a corner's place, over the picture's diagonal
_WORST_FIT = 6 * _NOISE
_WORST_TILT = math.radians(1.5)


class Tagged(NamedTuple):
    size: tuple[int, int]
    sightings: Sightings


@dataclass(frozen=True)
class _Fit:
    camera_from_world: Doubles
    squares: float  # the sum of squared errors, in units of the noise
    tilt_error: float  # radians, as expected from the noise


def lay_out(photos: list[Tagged], lens: Lens) -> Layout:
    """Chains the tags together through the photos that show two at once."""
    poses = [
        {n: _fits(lens.camera(p.size), SQUARE, at, SQUARE, at) for n, at in p.sightings.items()}
        for p in _spread(photos)
    ]
    counts = Counter(number for photo in photos for number in photo.sightings)
    first = min(number for number in counts if 2 * counts[number] >= max(counts.values()))
    layout = {first: np.eye(4)}
    while True:
        guesses: dict[int, list[Doubles]] = {}
        for seen in (
            {n: fits[0].camera_from_world for n, fits in p.items() if fits} for p in poses
        ):
            for anchor in sorted(seen.keys() & layout.keys())[:2]:
                for number in seen.keys() - layout.keys():
                    guess = layout[anchor] @ np.linalg.inv(seen[anchor]) @ seen[number]
                    guesses.setdefault(number, []).append(guess)
        if not guesses:
            return layout
        # Flipped guesses scatter and true ones agree, so the one nearest to the rest is taken.
        number = max(guesses, key=lambda number: len(guesses[number]))
        stack = np.array(guesses[number])
        layout[number] = stack[np.linalg.norm(stack - stack[:, None], axis=(2, 3)).sum(1).argmin()]


def adjust(photos: list[Tagged], layout: Layout, lens: Lens, fit_lens: bool) -> tuple[Layout, Lens]:
    """Bundle adjustment of the tags' places, and of the lens as far as they pin it down."""
    found = lens
    for _ in range(3):  # each round poses the photos afresh, which frees any that was flipped
        layout, found = _adjust(photos, layout, found, lens, fit_lens)
    return layout, found


def locate(photo: Tagged, layout: Layout, lens: Lens) -> Camera | str:
    """The photo's camera, or why its tags do not fix one."""
    seen = {number: at for number, at in photo.sightings.items() if number in layout}
    if not seen:
        return "no tag is seen"
    fits = _photo_fits(photo, layout, lens)
    while not fits or fits[0].squares > 4 * len(seen) * (_WORST_FIT / _NOISE) ** 2:
        # Go on without the tag whose absence helps most.
        fewer = [{n: at for n, at in seen.items() if n != left_out} for left_out in seen]
        tries = [(_photo_fits(Tagged(photo.size, rest), layout, lens), rest) for rest in fewer]
        if not any(fits for fits, _ in tries):
            return "its tag is bent, blurred or partly hidden"
        fits, seen = min((each for each in tries if each[0]), key=lambda each: each[0][0].squares)
    best = fits[0]
    for other in fits[1:]:
        turn = Rotation.from_matrix(
            best.camera_from_world[:3, :3] @ other.camera_from_world[:3, :3].T
        )
        if turn.magnitude() > 2 * _WORST_TILT and other.squares < best.squares + 16:
            return "its tag could be tilted either way"
    if best.tilt_error > _WORST_TILT:
        return "its tag is too small or too head-on"
    return lens.camera(photo.size, from_opencv(np.linalg.inv(best.camera_from_world)))


def corners_of(world_from_tag: Doubles) -> Doubles:
    return SQUARE @ world_from_tag[:3, :3].T + world_from_tag[:3, 3]


def _adjust(
    photos: list[Tagged], layout: Layout, lens: Lens, prior: Lens, fit_lens: bool
) -> tuple[Layout, Lens]:
    fitted = [(p, fits[0]) for p in _spread(photos) if (fits := _photo_fits(p, layout, lens))]
    if len(fitted) < 3:
        return layout, lens
    numbers = list(layout)
    pairs = [(i, p, n) for i, (p, _) in enumerate(fitted) for n in p.sightings if n in layout]
    photo, tag = np.array([(i, numbers.index(n)) for i, _, n in pairs]).T
    seen = np.array(
        [(p.sightings[n] - np.divide(p.size, 2)) / math.hypot(*p.size) for _, p, n in pairs]
    )
    free = fit_lens * (1 + constrained_terms(2 * np.linalg.norm(seen, axis=-1)))
    start = np.array([lens.focal, lens.k1, lens.k2])

    def unpack(x: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        cameras, tags = np.split(_matrices(x[free:].reshape(-1, 6)), [len(fitted)])
        return np.append(x[:free], start[free:]), cameras, np.concatenate([[np.eye(4)], tags])

    def errors(x: Doubles) -> Doubles:
        (focal, k1, k2), cameras, tags = unpack(x)
        camera_from_tag = cameras[photo] @ tags[tag]
        points = (
            SQUARE @ camera_from_tag[:, :3, :3].swapaxes(1, 2) + camera_from_tag[:, None, :3, 3]
        )
        plane = points[..., :2] / points[..., 2:]
        r2 = (plane**2).sum(-1, keepdims=True)
        miss = (focal * plane * (1 + r2 * (k1 + r2 * k2)) - seen) / _NOISE
        # Tags seen head-on say nothing of the focal length; then it stays where it began.
        return np.append(miss, math.log(abs(focal) / prior.focal) / (0.03 if prior.known else 0.5))

    poses = np.array([fit.camera_from_world for _, fit in fitted] + list(layout.values())[1:])
    vectors = np.hstack([Rotation.from_matrix(poses[:, :3, :3]).as_rotvec(), poses[:, :3, 3]])
    x = np.append(start[:free], vectors)
    x = least_squares(errors, x, loss="soft_l1", x_scale="jac", ftol=1e-5, max_nfev=25).x
    values, _, tags = unpack(x)
    focal, k1, k2 = values.tolist()
    return dict(zip(numbers, tags, strict=True)), Lens(focal, k1, k2, known=True)


def _spread(photos: list[Tagged]) -> list[Tagged]:
    tagged = [photo for photo in photos if photo.sightings]
    return tagged[:: -(-len(tagged) // _PHOTOS_FITTED)]


def _photo_fits(photo: Tagged, layout: Layout, lens: Lens) -> list[_Fit]:
    seen = {number: at for number, at in photo.sightings.items() if number in layout}
    if not seen:
        return []
    largest = max(seen, key=lambda number: cv2.contourArea(seen[number].astype(np.float32)))
    points = np.concatenate([corners_of(layout[number]) for number in seen])
    every = np.concatenate(list(seen.values()))
    return _fits(lens.camera(photo.size), corners_of(layout[largest]), seen[largest], points, every)


def _fits(
    camera: Camera, square: Doubles, outline: Doubles, points: Doubles, pixels: Doubles
) -> list[_Fit]:
    """The two poses that one square's outline allows, each refined on all points; best first."""
    lens: Any = (camera.matrix, np.array(camera.distortion or (0.0,) * 4))
    noise = _NOISE * math.hypot(camera.width, camera.height)
    _, turns, shifts, _ = cv2.solvePnPGeneric(square, outline, *lens, flags=cv2.SOLVEPNP_IPPE)
    fits = []
    for start in zip(turns, shifts, strict=True):
        turn, shift = cv2.solvePnPRefineLM(points, pixels, *lens, *start)
        projected, slopes = cv2.projectPoints(points, turn, shift, *lens)
        squares = float((((projected.reshape(-1, 2) - pixels) / noise) ** 2).sum())
        if np.isfinite(squares):
            variance = np.linalg.pinv(slopes[:, :6].T @ slopes[:, :6])[:3, :3].trace()
            pose = _matrices(np.append(turn, shift)[None])[0]
            fits.append(_Fit(pose, squares, noise * math.sqrt(variance)))
    return sorted(fits, key=lambda fit: fit.squares)


def _matrices(vectors: Doubles) -> Doubles:
    """Rows of a rotation vector and a translation, as [N, 4, 4]."""
    matrices = np.tile(np.eye(4), (len(vectors), 1, 1))
    matrices[:, :3, :3] = Rotation.from_rotvec(vectors[:, :3]).as_matrix()
    matrices[:, :3, 3] = vectors[:, 3:]
    return matrices
