import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import KDTree

from navinerf_core import mesh_file, model_file
from navinerf_core.colour import linear_from_srgb
from navinerf_core.errors import InputError
from navinerf_core.fields import Dense
from navinerf_core.generators.compact.field import CompactField
from navinerf_core.meshing import MeshSettings, extract

CENTRE = (3.0, -1.0, 0.5)


class Planet:
    """A hollow ball of radius 1, and a moon of radius 0.1."""

    grain, sharp = 0, True
    bounds = extent = np.array([(1.8, -2.3, -0.7), (4.8, 0.2, 1.7)])
    device = torch.device("cpu")

    facing = caution = None  # it is only meshed

    def level(self, threshold):
        return 10 * threshold

    def solid(self, box, spacing, threshold, progress):
        return Dense(self, self.level(threshold))

    def log_density(self, points):
        radius = (points - torch.tensor(CENTRE)).norm(dim=1)
        moon = 0.1 - (points - torch.tensor((4.5, -1.0, 0.5))).norm(dim=1)
        return 100 * torch.maximum(torch.minimum(1 - radius, radius - 0.5), moon)

    def colour(self, points):
        return (0.5 + 0.3 * (points - torch.tensor(CENTRE))).clamp(0, 1)


def surface(**settings):
    mesh = extract(Planet(), MeshSettings(resolution=64, **settings))
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)


@pytest.mark.parametrize(("threshold", "radius"), [(0, 1.0), (1, 0.9), (-0.3, 1.03)])
def test_the_mesh_lies_on_the_level_and_faces_outwards(threshold, radius):
    ball = surface(threshold=threshold)
    np.testing.assert_allclose(np.linalg.norm(ball.vertices - CENTRE, axis=1), radius, atol=2e-3)
    assert ball.is_watertight
    assert ball.volume == pytest.approx(4 / 3 * np.pi * radius**3, rel=0.01)


def test_islands_and_hollows_stay_only_on_request():
    assert surface(min_island=0).body_count == 3
    assert surface(min_island=0.001).body_count == 2
    assert surface().body_count == 1


def test_a_crop_is_capped_on_its_plane():
    half = surface(crop=((-9, -9, 0.5), (9, 9, 9)))
    assert half.is_watertight
    assert half.bounds[0, 2] == pytest.approx(0.5, abs=1e-3)
    assert half.volume == pytest.approx(2 / 3 * np.pi * (1 - 0.5**3), rel=0.02)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"resolution": 1024}, "from 8 to 768"),
        ({"resolution": 16, "threshold": 5}, "Lower the threshold"),
        ({"threshold": float("nan")}, "threshold must"),
        ({"crop": ((9, 9, 9), (10, 10, 10))}, "crop box"),
    ],
)
def test_hopeless_settings_get_advice(settings, cause):
    with pytest.raises(InputError, match=cause):
        extract(Planet(), MeshSettings(**settings))


@pytest.mark.parametrize("name", ["a.ply", "b é.OBJ", "c.glb"])
def test_files_hold_the_vertices_and_colours(tmp_path, name):
    mesh = extract(Planet(), MeshSettings(resolution=16))
    mesh_file.save(mesh, tmp_path / name)
    read = trimesh.load(tmp_path / name, process=False)
    read = next(iter(read.geometry.values())) if name.endswith("glb") else read
    x, y, z = mesh.vertices.T
    upright = (x, y, z) if name.endswith("ply") else (x, z, -y)
    np.testing.assert_allclose(read.vertices, np.column_stack(upright), atol=1e-5)
    assert read.volume > 0
    if name.endswith("glb"):
        colours = read.visual.vertex_attributes["color"]
        np.testing.assert_allclose(colours[:, :3], linear_from_srgb(mesh.colours), atol=1e-6)
    else:
        np.testing.assert_allclose(read.visual.vertex_colors[:, :3] / 255, mesh.colours, atol=0.005)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_head_is_closed_and_life_size(device):
    model = model_file.load("heads", device)
    mesh = extract(model.generator.field(model.sample(3)), MeshSettings(resolution=72))
    head = trimesh.Trimesh(mesh.vertices, mesh.faces)
    assert head.is_watertight
    assert head.body_count == 1
    assert 0.003 < head.volume < 0.008


def test_sampling_near_the_surface_gives_the_mesh_of_sampling_everywhere(heads):
    styles = heads.edit(heads.sample(2), {"smile": 1})
    quick, dense = (
        extract(CompactField(heads.generator.synthesis, styles, plain), MeshSettings(75))
        for plain in (False, True)
    )
    assert len(quick.faces) == pytest.approx(len(dense.faces), rel=0.002)
    assert np.quantile(KDTree(quick.vertices).query(dense.vertices)[0], 0.998) < 1e-4
