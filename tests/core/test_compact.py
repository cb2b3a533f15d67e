import pytest
import torch

from navinerf_core.generators.compact.fused import FusedSynthesis
from navinerf_core.generators.compact.mapping import Mapping
from navinerf_core.generators.compact.network import Architecture, PlainSynthesis, Synthesis
from navinerf_core.generators.compact.planes import TriPlanes
from navinerf_core.generators.compact.straighten import straighten
from navinerf_core.independence import negentropy


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_plane_kernels_match_the_plain_twin_in_values_and_gradients():
    planes = TriPlanes((0.4, 1.0, 0.7), (2, 9, 30))
    torch.nn.init.normal_(planes.table)
    points = (2.6 * torch.rand(500, 3) - 1.3).requires_grad_()
    upstream = torch.randn(500, planes.width)
    results = [
        (values, *torch.autograd.grad(values, (planes.table, points), upstream))
        for values in (planes(points), planes.plain(points))
    ]
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("count", [0, 1, 47, 1001])
@pytest.mark.parametrize("widths", [(64, 64, 64), (5,), (130, 17)])
@torch.no_grad()
def test_the_fused_kernel_matches_the_plain_twin(count, widths):
    sizes = {f"{part}_widths": widths for part in ("warp", "shape", "colour")}
    sizes |= {"warp_planes": (6,), "shape_planes": (4, 9, 20), "detail_planes": (12, 30)}
    net = Synthesis(Architecture(bounds=((0, 0, 0), (1, 2, 3)), **sizes))
    for planes in (net.warp_planes, net.shape_planes, net.detail_planes):
        planes.table.normal_()
    weights = net.weights(torch.randn(1, len(net.layers), 32))
    fused, plain = FusedSynthesis(net, weights), PlainSynthesis(net, weights)
    points = 2.2 * torch.rand(count, 3) - 1.1
    torch.testing.assert_close(fused.distance(points), plain.distance(points))
    torch.testing.assert_close(fused.colour(points), plain.colour(points))


def test_wild_points_read_the_border():
    planes = TriPlanes((1, 1, 1), (4,))
    torch.nn.init.normal_(planes.table)
    wild = planes(torch.tensor([[torch.nan, torch.inf, -1e30]]))
    torch.testing.assert_close(wild, planes(torch.tensor([[-1.0, 1, -1]])))


def test_restyling_keeps_what_each_style_does():
    planes = dict.fromkeys(("warp_planes", "shape_planes", "detail_planes"), (8,))
    net = Synthesis(Architecture(bounds=((0, 0, 0), (1, 1, 1)), **planes))
    lift, styles = torch.randn(5, 32), torch.randn(3, len(net.layers), 5)
    after = net.restyled(lift).weights(styles)
    torch.testing.assert_close(after, net.weights(styles @ lift), atol=1e-4, rtol=1e-4)


def test_straightening_keeps_the_traits_and_drops_their_bends():
    traits = 2 * torch.rand(1000, 4) - 1
    bends = torch.stack([traits[:, 0] ** 2, traits[:, 1] * traits[:, 2]], 1)
    codes = torch.cat([traits, 1.2 * bends, 0.05 * torch.randn(1000, 6)], 1)
    straight = straighten(codes @ torch.linalg.qr(torch.randn(12, 12)).Q)
    assert straight.shape[1] == 4
    traits -= traits.mean(0)
    assert (traits - straight @ straight.pinverse() @ traits).var(0).max() < 0.02 * traits.var()


def test_the_mapping_reproduces_a_bounded_lopsided_family():
    mix = torch.randn(4, 4)
    traits = torch.rand(2000, 4) ** torch.tensor([1.0, 1, 2, 3])
    drawn = Mapping.fitted(traits @ mix)(torch.randn(5000, 4)) @ mix.inverse()
    levels = torch.tensor([0.0, 0.1, 0.5, 0.9, 1.0])
    torch.testing.assert_close(
        drawn.quantile(levels, 0), traits.quantile(levels, 0), atol=0.09, rtol=0
    )


@pytest.mark.parametrize("draw", [torch.rand, torch.randn])
def test_the_mapping_of_few_codes_keeps_real_factors_marked_and_no_others(draw):
    mapping = Mapping.fitted(draw(300, 8) @ torch.randn(8, 8))
    components = (mapping(torch.randn(20_000, 8)) - mapping.mean) @ mapping.mix.inverse()
    marked = negentropy(components / components.std(0)) > 0.065
    assert marked.tolist() == [draw is torch.rand] * 8
