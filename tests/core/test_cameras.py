from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from navinerf_core.cameras import framing, look_at
from navinerf_core.colour import linear_from_srgb, srgb_from_linear
from navinerf_core.errors import InputError
from tests.strategies import cameras


@given(cameras(), st.floats(0.01, 100))
def test_a_point_on_a_ray_projects_to_its_pixel_and_depth(camera, depth):
    pixels = np.array([[0.5, 0.5], [camera.width / 3, camera.height]])
    origins, directions = camera.rays(pixels)
    found, depths = camera.project(origins + depth * directions)
    np.testing.assert_allclose(found, pixels, atol=1e-6)
    np.testing.assert_allclose(depths, depth)


@given(cameras(), st.integers(1, 900), st.integers(1, 900))
def test_resizing_keeps_the_corner_rays(camera, width, height):
    before = camera.rays(np.array([[0.0, 0.0], [camera.width, camera.height]]))
    after = camera.resized(width, height).rays(np.array([[0.0, 0.0], [width, height]]))
    np.testing.assert_allclose(before, after, atol=1e-9)


@given(st.tuples(*[st.floats(0.2, 5)] * 3), st.floats(0, 360), st.integers(50, 900))
def test_framing_shows_the_ellipsoid_in_the_box(half_size, azimuth, width):
    camera = framing(np.array([-np.array(half_size), half_size]) + 7, azimuth, size=(width, 300))
    ways = np.array([way for way in product((-1, 0, 1), repeat=3) if any(way)])
    points = 7 + 0.9 * ways / np.linalg.norm(ways, axis=1, keepdims=True) * half_size
    pixels, _ = camera.project(points)
    assert ((pixels > 0) & (pixels < (width, 300))).all()


def test_the_front_view_has_x_to_the_right_and_z_up():
    camera = look_at((0, 0, 0), span=2, size=(100, 100))
    pixels, _ = camera.project([(1, 0, 0), (0, 0, 1)])
    np.testing.assert_allclose(pixels, [(100, 50), (50, 0)], atol=1e-9)
    assert camera.world_from_camera[1, 3] < 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"fx": float("nan")}, "not finite"),
        ({"fy": 0}, "focal length"),
        ({"width": 100_000}, "limits"),
        ({"height": 0}, "limits"),
        ({"near": 5, "far": 1}, "clip"),
        ({"world_from_camera": np.diag([1.0, 0, 1, 1])}, "inverse"),
    ],
)
def test_unusable_cameras_are_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        replace(look_at((0, 0, 0), 1), **change)


def test_srgb_round_trip_and_mid_grey():
    values = np.linspace(0, 1, 256)
    np.testing.assert_allclose(srgb_from_linear(linear_from_srgb(values)), values, atol=1e-7)
    assert srgb_from_linear(np.array(0.18)) == pytest.approx(0.4614, abs=1e-4)
