"""The octree, and the fused kernels against their plain twin."""

import math
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from navinerf_core.fields import Rays, clip_rays
from navinerf_core.scenes import fused, plain
from navinerf_core.scenes.octree import BRANCH, MAX_DEPTH, OCTANTS, Octree, children_of, cubes
from navinerf_core.scenes.voxels import MAX_CROSSINGS, Batch, Grid, LearningGrid, Penalties

seeds = st.integers(0, 10_000)
ROOT = children_of(np.ones(1, np.int64)).ravel()


def random_tree(random, rounds=4):
    tree = Octree(ROOT)
    for _ in range(rounds):
        tree = tree.refined(random.random(len(tree)) < 0.9, random.random(len(tree)) < 0.5)[0]
    return tree


def random_grid(seed, device="cpu"):
    random = np.random.default_rng(seed)
    tree = random_tree(random)
    values = torch.tensor(random.normal(size=(tree.cell_count, 8)), dtype=torch.float32)
    values[:, 0] = 1 + 2 * values[:, 0]
    return LearningGrid(tree, values.to(device), torch.full_like(values, 1e-4).to(device))


def random_rays(seed, count=200):
    """From inside and outside the cube; some run along an axis."""
    torch.manual_seed(seed)
    origins = 2 * torch.rand(count, 3) - 0.5
    directions = torch.rand(count, 3) - origins
    directions[:20] *= torch.eye(3)[torch.arange(20) % 3]
    directions = torch.nn.functional.normalize(directions)
    return Rays(origins, directions, 0.3 * torch.rand(count), 0.2 + 3 * torch.rand(count))


def corner_places(tree):
    centres, sides = cubes(tree.codes)
    return centres[:, None] + (OCTANTS - 0.5) * sides[:, None, None]


@given(seeds)
def test_a_tree_comes_back_from_its_kinds(seed):
    tree = random_tree(np.random.default_rng(seed))
    again = Octree.from_kinds(tree.kinds())
    assert np.array_equal(again.codes, tree.codes)
    assert np.array_equal(again.corners, tree.corners)


@given(seeds)
def test_corners_share_a_cell_just_if_they_share_a_place(seed):
    tree = random_tree(np.random.default_rng(seed), 3)
    places = corner_places(tree).reshape(-1, 3)
    pairs = np.column_stack([places, tree.corners.ravel()])
    assert len(np.unique(places, axis=0)) == len(np.unique(pairs, axis=0)) == tree.cell_count


@given(seeds)
def test_refining_keeps_a_trilinear_field(seed):
    def sampled(tree):
        values, places = np.empty((tree.cell_count, 8), np.float32), corner_places(tree)
        values[tree.corners] = np.dstack([places, places.prod(-1)] * 2)
        return values

    random = np.random.default_rng(seed)
    old = random_tree(random, 2)
    new, sources = old.refined(random.random(len(old)) < 0.8, random.random(len(old)) < 0.5)
    inherited = np.empty((new.cell_count, 8), np.float32)
    new.inherit(old, sources, sampled(old), inherited)
    assert np.allclose(inherited, sampled(new), atol=1e-6)


@pytest.mark.parametrize(
    "kinds",
    [np.full((1, 8), BRANCH), np.ones((2, 8)), np.ones(8), np.tile([BRANCH] + [0] * 7, (40, 1))],
)
def test_a_broken_tree_is_refused(kinds):
    with pytest.raises(ValueError, match="incomplete"):
        Octree.from_kinds(kinds)


@pytest.mark.parametrize("engine", [fused, plain])
def test_even_fog_follows_beers_law(engine):
    tree = Octree(np.arange(8**4, 2 * 8**4))
    cells = torch.tensor([math.log(2), 0, 0, 0, 0, 0, 0, 0]).repeat(tree.cell_count, 1)
    ray = Rays(*map(torch.tensor, ([[0.3, 2.0, 0.6]], [[0.0, -1.0, 0.0]], [0.0], [9.0])))
    alpha = 1 - math.exp(-2)
    half_way = 1 - math.log(1 - alpha / 2) / 2
    seen = engine.trace(Grid(tree, cells), ray)[0]
    assert seen.tolist() == pytest.approx([alpha / 2] * 3 + [alpha, half_way], abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_the_kernel_renders_as_the_twin_does(seed, device):
    rays = random_rays(seed)
    quick = fused.trace(random_grid(seed), rays)
    slow = plain.trace(random_grid(seed, device), Rays(*(x.to(device) for x in rays))).cpu()
    assert 0.2 < (quick[:, 3] > 0.5).float().mean() < 0.98
    torch.testing.assert_close(quick[:, :4], slow[:, :4], atol=1e-4, rtol=0)
    met = quick[:, 3] > 0.01
    torch.testing.assert_close(quick[met, 4], slow[met, 4], atol=1e-3, rtol=0)


@given(seeds, st.integers(0, 1500))
def test_a_ray_meets_the_same_whichever_rays_share_its_walk(seed, count):
    grid, rays = random_grid(seed), random_rays(seed, 1500)
    some = torch.tensor(np.random.default_rng(seed).permutation(1500)[:count])
    alone = fused.trace(grid, Rays(*(part[some] for part in rays)))
    torch.testing.assert_close(fused.trace(grid, rays)[some], alone, atol=1e-5, rtol=0)


def test_rays_through_edges_and_corners_lose_no_length():
    """In a full cube of leaves of mixed sizes, even fog tells how far each ray went."""
    random, tree = np.random.default_rng(0), Octree(ROOT)
    for _ in range(4):
        tree = tree.refined(np.ones(len(tree), bool), random.random(len(tree)) < 0.5)[0]
    ways = [way for way in product((-2.0, -1, 0, 1, 2), repeat=3) if any(way)]
    directions = torch.nn.functional.normalize(torch.tensor(ways * 8))
    origins = torch.tensor(random.integers(1, 16, directions.shape) / 16).float()
    rays = clip_rays(origins, directions, torch.tensor([[0.0] * 3, [1.0] * 3]), 9)
    seen = fused.trace(Grid(tree, torch.zeros(tree.cell_count, 8)), rays)
    torch.testing.assert_close(seen[:, 3], 1 - (-rays.end).exp(), atol=1e-4, rtol=0)


def test_the_deepest_leaves_are_found():
    tree, point = Octree(ROOT), np.array([0.47, 0.52, 0.61])
    for _ in range(MAX_DEPTH - 1):
        centres, sides = cubes(tree.codes)
        holding = abs(centres - point).max(1) < sides / 2
        tree = tree.refined(holding, holding)[0]
    middle, side = torch.tensor(cubes(tree.codes)[0]).mean(0), 2.0**-MAX_DEPTH
    cells = torch.tensor([-math.log(side), *[0] * 7]).repeat(tree.cell_count, 1)
    ways = torch.cat([torch.eye(3), -torch.eye(3)])
    rays = Rays(middle + side / 2 - ways / 4, ways, torch.zeros(6), torch.ones(6))
    alphas = fused.trace(Grid(tree, cells), rays)[:, 3]
    assert alphas.tolist() == pytest.approx([1 - math.exp(-2)] * 6, abs=0.01)


@pytest.mark.parametrize("engine", [fused, plain])
def test_a_ray_ends_after_the_most_crossings(engine):
    tree = Octree(ROOT)
    for _ in range(10):  # a rod of 2,048 leaves
        rod = (abs(cubes(tree.codes)[0][:, 1:] - 0.3) < cubes(tree.codes)[1][:, None] / 2).all(1)
        tree = tree.refined(rod, rod)[0]
    ray = Rays(*map(torch.tensor, ([[0, 0.3, 0.3]], [[1.0, 0, 0]], [0.0], [9.0])))
    seen = engine.trace(Grid(tree, torch.zeros(tree.cell_count, 8)), ray)
    assert float(seen[0, 3]) == pytest.approx(1 - math.exp(-MAX_CROSSINGS / 2048), abs=1e-3)


@pytest.mark.parametrize("term", [None, *Penalties._fields[1:]])
def test_the_kernels_gradients_are_autograds(term, device):
    penalties = Penalties(0.7, *(0.3 * (name == term) for name in Penalties._fields[1:]))
    origins, directions, *_ = random_rays(1)  # so few that one thread takes them all
    sketched = 1.5 * torch.rand(200) * (torch.rand(200) < 0.8)
    batch = Batch(origins, directions, *torch.rand(2, 200, 3), torch.rand(200), sketched)
    quick, slow = random_grid(1), random_grid(1, device)
    lesson = fused.learn(quick, batch, penalties)
    oracle = plain.learn(slow, Batch(*(x.to(device) for x in batch)), penalties)
    pairs = [*zip(lesson, oracle, strict=True), (quick.tally, slow.tally)]
    for found, expected in [*pairs, *zip(quick.cells.T[8:], slow.cells.T[8:], strict=True)]:
        size = float(expected.abs().max())
        assert size > 0
        torch.testing.assert_close(found, expected.cpu(), atol=3e-4 * size, rtol=0)
    assert torch.equal(quick.touched, slow.touched.cpu())

    before, rates = quick.values.clone(), torch.linspace(0.1, 0.2, 8)
    fused.descend(quick, rates, 0.9, 1e-6)
    plain.descend(slow, rates, 0.9, 1e-6)
    assert (quick.values - before).abs().max() > 0.1
    torch.testing.assert_close(quick.cells, slow.cells.cpu(), atol=1e-3, rtol=0)
    assert not quick.touched.any()


def test_rays_that_are_not_numbers_meet_nothing():
    rays = random_rays(0, 24)
    rays.origins[:8, 0], rays.origins[8:16, 1], rays.directions[16:, 2] = (
        math.nan,
        math.inf,
        math.nan,
    )
    assert not fused.trace(random_grid(0), rays).any()
