"""Every way of finding sliders."""

import numpy as np
import pytest
import torch
from PIL import Image

from navinerf_core import model_file, slider_file
from navinerf_core.cli import main
from navinerf_core.errors import InputError
from navinerf_core.models import Model
from navinerf_core.navigation.discovery import closed_form_sliders, discover
from navinerf_core.navigation.methods import EVERY, Method
from navinerf_core.navigation.navigator import Navigator, Shifts
from navinerf_core.navigation.snapshots import Snapshots
from navinerf_core.navigation.space import StyleSpace
from navinerf_core.navigation.unmixing import unmix
from tests.checkpoints import small_generator
from tests.studio import clock_of_steps


def tiny(device="cpu"):
    generator = small_generator(resolution_vol=4, img_resolution=16, n_ray_samples=4)
    generator.synthesis.fg_nerf.sigma_out.bias += 5
    return Model(generator.to(device))


def worst_purity(readings):
    return (readings.square() / readings.square().sum(1, keepdim=True)).amax(0).min()


@pytest.mark.parametrize("clue", ["independence", "locality"])
def test_either_clue_alone_unmixes_factors(clue):
    torch.manual_seed(0)
    hidden = torch.linalg.qr(torch.randn(5, 5)).Q
    factors, effects = 12**0.5 * (torch.rand(20_000, 5) - 0.5), torch.empty(0, 3, 5)
    if clue == "locality":
        factors = torch.randn(20_000, 5)
        effects = torch.randn(3000, 3, 5) * (torch.rand(3000, 1, 5) < 0.3) * torch.arange(1, 6)
    assert worst_purity(unmix(factors @ hidden, effects @ hidden)[0] @ hidden.T) > 0.98


def test_ganspace_takes_the_widest_axes_and_sefa_the_most_stretched():
    generator = tiny().generator
    styles = generator.map(torch.randn(20_000, generator.latent_size))
    for name, matrix in (
        ("ganspace", styles - styles.mean(0)),
        ("sefa", generator.style_weights()),
    ):
        first = closed_form_sliders(generator, Method(name))[0].direction
        widest = torch.linalg.svd(matrix, full_matrices=False).Vh[0]
        assert (torch.cosine_similarity(first, widest).abs() > 0.99).all()


@pytest.mark.parametrize("method", [m for m in EVERY if m.name != "navinerf"], ids=str)
def test_each_method_moves_the_styles_that_it_should(method, device, tmp_path):
    model = tiny(device)
    with clock_of_steps(3):
        sliders = discover(model, method, 3, 0.1, 0, tmp_path / "checkpoint")
    directions = torch.stack([slider.direction for slider in sliders])
    layers = model.generator.layer_count
    first = layers // 2 if method.name == "paper" and method.ablation != "all-layers" else 0
    assert len(sliders) == 3 and all(slider.low < slider.high for slider in sliders)
    assert directions.any(2).tolist() == [[layer >= first for layer in range(layers)]] * 3
    in_w = method.name != "paper" or method.ablation == "w-space"
    assert torch.allclose(directions[:, first:], directions[:, -1:], atol=1e-6) == in_w


@pytest.mark.parametrize(
    ("ablation", "taught"),
    [
        (None, {"reconstruction": "outer", "synergy": "inner", "consistency": "inner"}),
        ("no-synergy", {"reconstruction": "outer inner", "consistency": "inner"}),
    ],
)
def test_each_of_the_papers_losses_teaches_its_branch(ablation, taught):
    generator = tiny().generator
    space = StyleSpace(generator, 0)
    navigator = Navigator.of(Method("paper", ablation), space, Snapshots(generator), 3)
    latents, styles = space.draw(2)
    sitting = Snapshots(generator).seat(space.spread(styles))
    losses = navigator.losses(sitting, Shifts(latents, styles, torch.arange(2), torch.ones(2)))
    branches = {"outer": navigator.outer.matrix, "inner": navigator.inner.shifts}
    assert set(losses) == set(taught)
    for name, loss in losses.items():
        slopes = torch.autograd.grad(loss, [*branches.values()], None, True, materialize_grads=True)
        assert [b for b, s in zip(branches, slopes, strict=True) if s.any()] == taught[name].split()
    assert not any(weight.requires_grad for weight in generator.parameters())


def test_the_default_finds_the_shipped_sliders_again_and_refines_later_styles_only(
    device, tmp_path
):
    model, losses = model_file.load("heads", device), []

    def watch(fraction, stage):
        if stage.startswith("Navigating"):
            losses.append(float(stage.split()[-1]))

    with clock_of_steps(80):
        sliders = discover(model, Method(), None, 0.1, 1, tmp_path / "checkpoint", watch)
    assert np.mean(losses[-5:]) < np.mean(losses[:5])
    directions = torch.stack([slider.direction for slider in sliders])
    early = model.generator.layer_count // 2
    assert (directions[:, :early] == directions[:, :1]).all()
    assert (directions[:, early:] != directions[:, :1]).any()
    assert worst_purity(directions[:, 0] @ torch.stack([s.reader for s in model.sliders]).T) > 0.85


@pytest.mark.parametrize("name", ["navinerf", "paper"])
def test_a_stopped_run_loses_nothing(name, tmp_path):
    model, checkpoint, stages = tiny(), tmp_path / "checkpoint", []

    def run(stop_at, seed=0, minutes=0.1):
        def watch(fraction, stage):
            stages.append((fraction, stage))
            if fraction > stop_at:
                raise KeyboardInterrupt

        with clock_of_steps(40):
            return discover(model, Method(name), 2, minutes, seed, checkpoint, watch)

    with pytest.raises(KeyboardInterrupt):
        run(0.5)
    stopped = stages[-1]
    stages.clear()
    whole = run(1)
    assert stages[1][0] > stopped[0] and stages[1][1] != "Surveying subject 1"
    for before, after in zip(whole, run(1), strict=True):  # no time is left, so it only reads
        torch.testing.assert_close(before.direction, after.direction)
    with pytest.raises(InputError, match="other"):
        run(1, seed=1)


def test_discover_leaves_a_model_or_a_set_and_contact_sheets(ball_model, tmp_path):
    command = ["discover", str(ball_model), "--minutes=0.01", "--count=1", "--out"]
    assert main([*command, str(tmp_path / "found.navinerf")]) == 0
    assert main([*command, str(tmp_path / "set.sliders"), "--method=sefa"]) == 0
    model = model_file.load(tmp_path / "found.navinerf")
    for each in (model, slider_file.load(tmp_path / "set.sliders", model)):
        assert [slider.name for slider in each.sliders] == ["direction_01"]
    assert np.asarray(Image.open(tmp_path / "found_sheets" / "direction_01.png")).std() > 10
    assert not list(tmp_path.glob("*.checkpoint"))


def test_clear_independence_overrules_a_blend_that_is_more_local():
    """Each factor moves all the pixels, and half their difference or sum only a few."""
    torch.manual_seed(0)
    factors = (torch.rand(20_000, 4) - 0.5) * 12**0.5
    blends = torch.block_diag(*[torch.tensor([[1.0, 1], [1, -1]]) / 2**0.5] * 2)
    local = torch.eye(4).repeat(500, 1)[:, None].expand(-1, 3, -1) * torch.randn(2000, 1, 1)
    directions, held = unmix(factors @ blends, local)
    assert held == 4 and worst_purity(directions @ blends.T) > 0.98
