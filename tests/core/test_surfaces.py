import numpy as np
import pytest
import trimesh

from navinerf_core import model_file
from navinerf_core.errors import InputError
from navinerf_core.meshing import Mesh, MeshSettings, extract
from navinerf_core.progress import silent
from navinerf_core.surfaces import shape_keys
from navinerf_core.surfaces.decimation import decimate
from navinerf_core.surfaces.morphing import Morph, gap
from navinerf_core.surfaces.texturing import Texels, unwrap


def ball(scale=1.0, subdivisions=3):
    sphere = trimesh.creation.icosphere(subdivisions)
    return Mesh(np.float32(sphere.vertices * scale), np.int32(sphere.faces), None)


def flipped(mesh, shape):
    before, after = (trimesh.triangles.cross(v[mesh.faces]) for v in (mesh.vertices, shape))
    return ((before * after).sum(1) <= 0).sum()


@pytest.mark.parametrize("radius", [1e-3, 1, 1e3])
def test_at_any_scale_a_texture_shows_the_colour_of_its_place(radius):
    dense = ball(radius, 4)
    vertices, faces = decimate(dense.vertices, dense.faces, 600)
    surface = trimesh.Trimesh(vertices, faces, process=False)
    assert 560 <= len(faces) <= 600 and surface.is_watertight
    assert surface.volume / radius**3 == pytest.approx(4.19, rel=0.02)
    texels = Texels(faces, uvs := unwrap(vertices, faces), 256)
    picture = texels.picture(
        texels.colours(vertices, lambda points, _: points / radius / 2.2 + 0.5)
    )
    columns, rows = np.minimum(256 * (uvs * (1, -1) + (0, 1)), 255).astype(int).transpose(2, 0, 1)
    np.testing.assert_allclose(
        picture[rows, columns] / 255, vertices[faces] / radius / 2.2 + 0.5, atol=0.02
    )


def test_the_gap_between_two_balls_is_the_difference_of_their_radii():
    assert gap(ball().vertices, ball().faces, ball(1.1, 5)) == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_a_morph_reaches_its_target_and_no_guess_flips_a_face(seed):
    rng, mesh = np.random.default_rng(seed), ball()
    target, morph = ball(rng.uniform(0.7, 1.4, 3), 4), Morph(mesh, mesh)
    assert gap(morph.onto(target, mesh.vertices), mesh.faces, target) < 0.005
    assert not flipped(mesh, morph.onto(target, rng.normal(mesh.vertices, 0.3)))


def test_the_heads_hardest_keys_lie_within_half_a_percent_of_its_height(heads):
    styles = heads.sample(3)
    basis, *keys = (
        heads.generator.field(heads.edit(styles, edit))
        for edit in ({}, {"jaw_open": 1}, {"hair_volume": 1}, {"build": -1})
    )
    settings = MeshSettings(96, faces=6000, texture_px=256)
    baked = shape_keys.bake(basis, keys, settings, silent)
    limit = 0.005 * np.ptp(baked.mesh.vertices[:, 2])
    for shape, field in zip(baked.shapes, keys, strict=True):
        true = extract(field, MeshSettings(110))
        assert gap(shape, baked.mesh.faces, true) < limit
        assert not flipped(baked.mesh, shape)
    assert gap(baked.mesh.vertices, baked.mesh.faces, true) > 2 * limit


def test_a_stylenerf_model_gets_shape_keys_that_change_only_what_its_slider_does(ball_model):
    model = model_file.load(ball_model)
    basis, key = (
        model.generator.field(model.edit(model.sample(0), {"direction_01": v})) for v in (0, 1)
    )
    baked = shape_keys.bake(
        basis, [key, basis], MeshSettings(32, faces=500, texture_px=256), silent
    )
    assert np.abs(baked.shapes - baked.mesh.vertices).mean() < 0.0005
    moved, same = np.abs(baked.changes[0] - 128.0).mean((1, 2, 3))
    assert moved > 4 * same


@pytest.mark.parametrize(
    "settings", [{"faces": 0}, {"texture_px": 8192}, {"faces": 200_000, "texture_px": 256}]
)
def test_sizes_past_the_limits_are_refused(settings):
    with pytest.raises(InputError):
        MeshSettings(**settings)
