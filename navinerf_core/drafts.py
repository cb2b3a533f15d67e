"""Quick pictures for scrubbing, which keep within 40 dB of one ray a pixel.

A sparse lattice is traced, and then doubled across and down until it has every pixel. Each new
sample is interpolated from the four in line with it, and traced only where that would be too wrong.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .cameras import Camera
from .devices import in_turns
from .fields import Field, Quality
from .progress import Progress, portion, silent
from .rendering import Picture
from .sight import LEAST_ALPHA, Floats, Sight, footprint, grain_px, pixel_width

_COARSEST = 4  # pixels between the first samples, if no part of the field is narrower
_WHOLE_PIXELS = 200**2  # a picture this small is traced whole, as one missed part would show
_MOST_DOUBT = 0.08  # of one sample, times the pixels that it stands for
_SHARP_DOUBT = 5  # a wrong guess shows more on a sharp edge, as a jag
# The mean square error that a doubling may leave. It is less for a fine grain, whose errors are
# few and large, so that probes tend to miss them.
_GRAINS_PX, _MEAN_ERRORS = (0.8, 2.5), (1.8e-5, 4e-5)
_PROBES, _MOST_APART = 500, 64  # there are about this many, or more to keep them this close
_CENTRE = np.array([(0.5, 0.5)])
_ROWS_A_TURN = 64


class _Lattice(NamedTuple):
    """Every `down`th row and `across`th column of a window, with its last ones."""

    top: int
    left: int
    bottom: int
    right: int
    down: int
    across: int


class _Guesses(NamedTuple):
    """The new samples of a doubling that lie beside any matter."""

    places: NDArray[np.int32]  # column and row
    doubts: Floats  # from how the neighbours bend; it goes with the square of the error
    nearest: Floats  # the depth of the nearer neighbour


def draft(field: Field, camera: Camera, progress: Progress = silent) -> Picture:
    room = (camera.height + _COARSEST, camera.width + _COARSEST)
    canvas = Picture(np.zeros((*room, 4), np.float32), np.zeros(room, np.float32))
    (left, top), (right, bottom) = footprint(field, camera).tolist()
    if left < right and top < bottom:
        sight = Sight(field, camera, Quality.DRAFT, portion(progress, 0, 0.1))
        grain = grain_px(field, camera)
        sparse = sight.tracer.costly and camera.width * camera.height > _WHOLE_PIXELS
        stride = (_COARSEST if grain >= _COARSEST else 2) if sparse else 1
        allowed = camera.width * camera.height * float(np.interp(grain, _GRAINS_PX, _MEAN_ERRORS))
        bottom, right = bottom + (top + 1 - bottom) % stride, right + (left + 1 - right) % stride
        at = np.s_[top:bottom:stride, left:right:stride]
        found = sight.lattice(
            (left, top), canvas.depth[at].shape, stride, portion(progress, 0.1, 1)
        )
        canvas.rgba[at], canvas.depth[at] = found[..., :4], found[..., 4]
        lattice = _Lattice(top, left, bottom, right, stride, stride)
        while lattice.down > 1:
            lattice, guesses = _doubled(canvas, lattice)
            area = lattice.down * lattice.across
            doubts = guesses.doubts * area * (_SHARP_DOUBT if field.sharp else 1)
            # Between two neighbours, a surface stands out by less than they are apart.
            clear_to = guesses.nearest - lattice.across * pixel_width(camera, guesses.nearest)
            correct = partial(
                _correct, sight, canvas, guesses.places, clear_to if field.sharp else None
            )
            _correct_enough(correct, doubts, allowed / area)
    return Picture(*(part[:-_COARSEST, :-_COARSEST] for part in (canvas.rgba, canvas.depth)))


def _doubled(canvas: Picture, old: _Lattice) -> tuple[_Lattice, _Guesses]:
    dy, dx = (0, old.across // 2) if old.across == old.down else (old.down // 2, 0)
    bands = in_turns(
        lambda first: _interpolate(canvas.rgba, canvas.depth, old, dy, dx, old.top + first),
        range(0, old.bottom - old.top, _ROWS_A_TURN),
    )
    new = old._replace(down=old.down - dy, across=old.across - dx)
    return new, _Guesses(*map(np.concatenate, zip(*bands, strict=True)))


def _correct_enough(correct: Callable[[Any], Floats], doubts: Floats, allowed: float) -> None:
    """Correct the most doubtful guesses, until the errors of the rest add up to `allowed`.

    Doubt only ranks them. How wrong they are is measured on a sample.
    """
    plain, fair = np.flatnonzero(doubts > _MOST_DOUBT), np.flatnonzero(doubts <= _MOST_DOUBT)
    every = min(len(fair) // _PROBES, _MOST_APART) | 1
    probes = fair[::every]
    errors = correct(np.concatenate([probes, plain]))[: len(probes)]
    rising = doubts[probes].argsort()
    fitting = np.searchsorted(errors[rising].cumsum() * (every - 1), allowed)
    if fitting < len(probes):
        rest = np.delete(fair, np.s_[::every])
        correct(rest[doubts[rest] >= doubts[probes[rising[fitting]]]])


def _correct(
    sight: Sight, canvas: Picture, places: NDArray[np.int32], clear_to: Floats | None, chosen: Any
) -> Floats:
    """Trace some of the places. Returns the mean square errors of the guesses there."""
    known = None if clear_to is None else clear_to[chosen]
    places = places.take(chosen, 0)
    batches = sight.samples(places, _CENTRE, silent, known)
    found = np.concatenate([np.empty((0, 1, 5), np.float32), *batches])[:, 0]
    return _put(canvas.rgba, canvas.depth, places, found)


@njit(cache=True, nogil=True)
def _put(rgba: Floats, depth: Floats, places: NDArray[np.int32], samples: Floats) -> Floats:
    """Returns the mean square errors of what they replace, on black or white."""
    errors = np.zeros(len(places), np.float32)
    for index in range(len(places)):
        x, y = places[index, 0], places[index, 1]
        alpha, guessed = samples[index, 3], rgba[y, x, 3]
        for channel in range(3):
            on_black = samples[index, channel] * alpha - rgba[y, x, channel] * guessed
            errors[index] += max(abs(on_black), abs(on_black - alpha + guessed)) ** 2 / 3
            rgba[y, x, channel] = samples[index, channel]
        rgba[y, x, 3], depth[y, x] = alpha, samples[index, 4]
    return errors


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz", "nnan"})
def _interpolate(
    rgba: Floats, depth: Floats, lattice: _Lattice, dy: int, dx: int, first_row: int
) -> _Guesses:
    """Fill the pixel that is (dy, dx) on from each of a lattice's, for one turn's rows."""
    (top, left, bottom, right, down, across), half = lattice, np.float32(0.5)
    most = _ROWS_A_TURN // down * ((right - left) // across + 1)
    places, count = np.empty((most, 2), np.int32), 0
    doubts, nearest = np.empty(most, np.float32), np.empty(most, np.float32)
    for y in range(first_row + dy, min(first_row + _ROWS_A_TURN, bottom), down):
        for x in range(left + dx, right, across):
            b, c = (np.uint64(y - dy), np.uint64(x - dx)), (np.uint64(y + dy), np.uint64(x + dx))
            cover_b, cover_c = rgba[b[0], b[1], 3], rgba[c[0], c[1], 3]
            if cover_b + cover_c <= 2 * LEAST_ALPHA:
                continue
            a = np.uint64(max(y - 3 * dy, top)), np.uint64(max(x - 3 * dx, left))
            d = np.uint64(min(y + 3 * dy, bottom - 1)), np.uint64(min(x + 3 * dx, right - 1))
            cover_a, cover_d = rgba[a[0], a[1], 3], rgba[d[0], d[1], 3]
            cover, bend, rise = _between(cover_a, cover_b, cover_c, cover_d)
            cover = max(cover, np.float32(LEAST_ALPHA))
            for channel in range(3):
                light, own_bend, own_rise = _between(
                    rgba[a[0], a[1], channel] * cover_a,
                    rgba[b[0], b[1], channel] * cover_b,
                    rgba[c[0], c[1], channel] * cover_c,
                    rgba[d[0], d[1], channel] * cover_d,
                )
                rgba[y, x, channel] = min(light / cover, np.float32(1))
                bend, rise = bend + own_bend, rise + own_rise
            first, second = depth[b if cover_b else c], depth[c if cover_c else b]
            # A mean of depths across an occluding edge lies on neither surface.
            outer = min(abs(depth[a] - first), abs(depth[d] - second))
            near = min(first, second)
            level = abs(first - second) <= 4 * outer
            rgba[y, x, 3], depth[y, x] = cover, half * (first + second) if level else near
            places[count, 0], places[count, 1], nearest[count] = x, y, near
            doubts[count] = min(bend / 6, rise + bend / 40)
            count += 1
    return _Guesses(places[:count], doubts[:count], nearest[:count])


@njit(inline="always")
def _between(a: Any, b: Any, c: Any, d: Any) -> Any:
    """The cubic's value half way from b to c, kept between them; and its squared bend and rise."""
    before, after = a - b - b + c, b - c - c + d
    value = np.float32(0.5) * (b + c) - np.float32(1 / 16) * (before + after)
    return min(max(value, min(b, c)), max(b, c)), before * before + after * after, (b - c) * (b - c)
