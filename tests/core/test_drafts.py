from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from navinerf_core import model_file
from navinerf_core.cameras import framing
from navinerf_core.drafts import draft
from navinerf_core.fields import Cropped
from navinerf_core.generators.compact.field import CompactField
from navinerf_core.rendering import render
from navinerf_core.scenes.tour import touring

SIDES = st.integers(201, 260) | st.integers(1, 260)


def assert_within_40_db(found, expected):
    for grey in (0, 1):
        assert np.square(found.over(grey) - expected.over(grey)).mean() < 1e-4
    assert np.array_equal(found.depth != 0, found.rgba[..., 3] > 0)


@pytest.mark.parametrize(("seed", "azimuth", "side"), [(0, 15, 210), (3, 100, 450)])
def test_a_heads_draft_is_close_to_the_plain_path_for_a_share_of_its_rays(
    heads, monkeypatch, seed, azimuth, side
):
    styles = heads.edit(heads.sample(seed, 1), {"smile": 1})
    camera = framing(heads.generator.bounds, azimuth, size=(side, side))
    plain = render(CompactField(heads.generator.synthesis, styles, plain=True), camera, False)
    field, traced = heads.generator.field(styles), []
    trace = field.trace
    monkeypatch.setattr(
        field, "trace", lambda rays: traced.append(rays.start.numel()) or trace(rays)
    )
    quick = draft(field, camera)
    assert_within_40_db(quick, plain)
    assert sum(traced) < 0.35 * side**2
    both = (quick.depth > 0) & (plain.depth > 0)
    assert np.quantile(abs(quick.depth - plain.depth)[both], 0.95) < 1e-3  # of a 0.3 m head


@pytest.mark.parametrize("side", [240, 400, 640])
def test_a_textured_scenes_draft_is_close_at_any_size(ball_scene, side):
    scene = model_file.load(ball_scene)
    for camera in touring(scene, 2, side):
        assert_within_40_db(draft(scene, camera), render(scene, camera, False))


@cache
def a_head():
    model = model_file.load("heads")
    return model.generator.field(model.sample(0))


@settings(max_examples=30)
@given(SIDES, SIDES, st.floats(0.5, 30), st.booleans(), st.booleans())
def test_any_framing_has_a_close_draft(width, height, zoom, orthographic, cropped):
    field = a_head()
    camera = framing(field.bounds, 30, size=(width, height))
    focal = camera.fx * zoom
    camera = replace(camera, fx=focal, fy=focal, orthographic=orthographic)
    if cropped:
        field = Cropped(field, [(-0.02, -1, -1), (1, 0.05, 1)])
    quick = draft(field, camera)
    assert quick.rgba8().shape == (height, width, 4)
    assert_within_40_db(quick, render(field, camera, False))
