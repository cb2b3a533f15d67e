import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from navinerf_core import model_file
from navinerf_core.cameras import framing, look_at
from navinerf_core.fields import integrate, segment
from navinerf_core.generators.compact.field import CompactField
from navinerf_core.rendering import Picture, composite, render
from navinerf_core.sight import camera_rays


@pytest.fixture(scope="module")
def field(heads):
    return heads.generator.field(heads.sample(0))


def test_an_even_fog_follows_beers_law():
    log_density = torch.tensor(math.log(3.0))
    opacity, _ = segment(log_density, log_density, torch.tensor(0.5))
    assert opacity == pytest.approx(1 - math.exp(-1.5), abs=1e-3)


@given(st.floats(-30, 5), st.floats(-30, 30), st.floats(0.01, 2))
def test_a_segment_equals_its_fine_subdivision(before, after, length):
    depth = np.cumsum(np.exp(np.linspace(before, after, 20_000))) * length / 20_000
    expected = -np.expm1(-depth)
    opacity, fraction = segment(*torch.tensor([before, after, length]))
    assert opacity == pytest.approx(expected[-1], abs=2e-3)
    if expected[-1] > 1e-3:
        assert fraction == pytest.approx(np.mean(expected < expected[-1] / 2), abs=5e-3)


@pytest.mark.parametrize(("seed", "azimuth", "elevation"), [(0, 0, 5), (1, 100, -40), (2, 215, 50)])
def test_the_quick_trace_agrees_with_plain_volume_rendering(device, seed, azimuth, elevation):
    model = model_file.load("heads", device)
    field = model.generator.field(model.edit(model.sample(seed, 1), {"smile": 1}))
    camera = framing(field.bounds, azimuth, elevation, (160, 160))
    blocks = camera.pixel_centres().reshape(40, 4, 40, 4, 2).swapaxes(1, 2)[::4, ::4]
    rays = camera_rays(field, camera, blocks.reshape(-1, 16, 2))
    quick, plain = field.trace(rays), integrate(field, rays)
    solid = (quick.alpha > 0.99) & (plain.alpha > 0.99)
    assert solid.float().mean() > 0.2
    assert (quick.alpha - plain.alpha).abs().mean() < 2e-3
    assert (quick.colour - plain.colour)[solid].square().mean() < 1e-4  # 40 dB
    assert (quick.t - plain.t)[solid].abs().quantile(0.99) < 2e-4


@pytest.mark.parametrize(("seed", "azimuth"), [(0, 15), (3, 100)])
def test_the_kernels_stay_within_50_db_of_the_plain_path(heads, seed, azimuth):
    styles = heads.edit(heads.sample(seed, 1), {"smile": 1})
    camera = framing(heads.generator.bounds, azimuth, size=(200, 200))
    plain = render(CompactField(heads.generator.synthesis, styles, plain=True), camera, False)
    quick = render(heads.generator.field(styles), camera, False)
    assert np.square(quick.over(1) - plain.over(1)).mean() < 1e-5


@pytest.mark.parametrize("seed", range(6))
def test_a_head_is_one_solid_piece_from_every_side(heads, seed):
    rng = np.random.default_rng(seed)
    values = {slider.name: rng.uniform(-1, 1) for slider in heads.sliders}
    field = heads.generator.field(heads.edit(heads.sample(seed, 1), values))
    camera = framing(field.bounds, 61 * seed, rng.uniform(-80, 80), (160, 160))
    solid = render(field, camera, antialias=False).rgba[..., 3] > 0.5
    assert ndimage.label(solid, np.ones((3, 3)))[1] == 1
    assert (ndimage.binary_fill_holes(solid) & ~solid).sum() <= 2  # a chink behind an ear


def test_depth_runs_along_the_axis_and_ends_on_the_surface(field):
    camera = look_at(field.bounds.mean(0), 0.4, 30, 10, (64, 48), fov_deg=70)
    picture = render(field, camera, antialias=False)
    solid = picture.rgba[..., 3] > 0.99
    origins, directions = camera.rays(camera.pixel_centres()[solid])
    points = torch.tensor(origins + picture.depth[solid][:, None] * directions).float()
    thresholds = (field.log_density(points) - field.level(0)) / (field.level(1) - field.level(0))
    assert thresholds.abs().max() < 0.2
    assert not picture.depth[picture.rgba[..., 3] == 0].any()


def test_a_far_orthographic_camera_loses_no_precision(field):
    near = replace(framing(field.bounds, size=(48, 48)), orthographic=True, fx=120.0, fy=120.0)
    matrix = near.world_from_camera.copy()
    matrix[:3, 3] += 1e5 * matrix[:3, 2]
    far = render(field, replace(near, world_from_camera=matrix))
    assert far.rgba[..., 3].mean() > 0.2
    np.testing.assert_allclose(far.over(1), render(field, near).over(1), atol=0.02)


def test_nothing_shows_behind_the_camera_or_past_the_far_clip(field):
    camera = framing(field.bounds, size=(33, 17))
    turned = replace(camera, world_from_camera=camera.world_from_camera * (-1, 1, -1, 1))
    assert render(field, camera).rgba.any()
    assert not render(field, turned).rgba.any()
    assert not render(field, replace(camera, far=0.1)).rgba.any()


def test_antialiased_edges_keep_their_colour(field):
    rgba = render(field, framing(field.bounds, size=(96, 96))).rgba
    partial = (rgba[..., 3] > 0.05) & (rgba[..., 3] < 0.4)
    assert partial.sum() > 20
    assert rgba[partial, :3].mean() > 0.6 * rgba[rgba[..., 3] == 1, :3].mean()


def test_the_nearer_picture_is_on_top_in_either_order():
    def plain(rgba, depth):
        return Picture(np.float32([[rgba]]), np.float32([[depth]]))

    red, veil = plain((1, 0, 0, 1), 2), plain((0, 0, 1, 0.5), 1)
    for order in ([red, veil], [veil, red]):
        np.testing.assert_allclose(composite(order, 1, 1).rgba, [[(0.735, 0, 0.735, 1)]], atol=1e-3)
    np.testing.assert_allclose(
        composite([plain((0, 1, 0, 1), 3), red], 1, 1).rgba, red.rgba, atol=1e-6
    )
