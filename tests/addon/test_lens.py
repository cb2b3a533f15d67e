from dataclasses import asdict

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from addon.lens import corner_rays, cropped, within
from navinerf_core.cameras import Camera
from navinerf_core.cli.demo import view_of
from tests.strategies import cameras


def camera_of(view):
    return Camera.from_fields(asdict(view))


@given(cameras())
def test_the_add_on_and_the_server_mean_the_same_rays(camera):
    corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], float) * (camera.width, camera.height)
    np.testing.assert_allclose(corner_rays(view_of(camera)), camera.rays(corners), atol=1e-9)


@given(cameras(), st.integers(1, 50_000))
def test_a_draft_covers_the_same_view(camera, pixels):
    view = view_of(camera)
    np.testing.assert_allclose(corner_rays(within(view, pixels)), corner_rays(view), atol=1e-9)


@given(cameras(), st.floats(0.01, 3), st.floats(0.1, 9))
def test_cropping_loses_no_visible_point_of_the_box(camera, half, depth):
    origin, direction = camera.rays(np.array([camera.width / 3, camera.height / 2]))
    centre = origin + depth * direction
    points = centre + np.random.default_rng(0).uniform(-half, half, (200, 3))

    def visible(through):
        pixels, depths = through.project(points)
        return (depths > 0) & ((pixels > 0) & (pixels < (through.width, through.height))).all(1)

    part = camera_of(cropped(view_of(camera), centre - half, centre + half))
    np.testing.assert_array_equal(visible(part), visible(camera))
