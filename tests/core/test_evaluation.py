import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from navinerf_core import model_file
from navinerf_core.cameras import look_at
from navinerf_core.cli import main
from navinerf_core.errors import InputError
from navinerf_core.evaluation import inception, report, scores, truth
from navinerf_core.evaluation.factors import match
from navinerf_core.evaluation.probe import Probe
from navinerf_core.progress import silent
from scripts import chairs
from scripts.family import folder_of, write_object

CPU = torch.device("cpu")


@given(st.floats(0, math.pi / 4))
def test_purity_is_the_squared_cosine_and_leaks_of_either_sign_count(angle):
    cos, sin = math.cos(angle), math.sin(angle)
    changes = np.array([[(sin, cos), (-sin, cos)], [(5 * cos, 5 * sin)] * 2])
    assert scores.purities(changes)[2] == pytest.approx([cos**2] * 2)


def test_dci_and_mig_tell_factors_from_mixes_and_from_noise():
    rng = np.random.default_rng(0)
    factors = rng.uniform(size=(2000, 2))
    pure, mixed, noise = -factors[:, ::-1], factors @ [[1, 1], [1, -1]], rng.normal(size=(2000, 2))
    assert scores.dci(pure, factors) == pytest.approx((1, 1, 1), abs=0.01)
    assert scores.dci(mixed, factors) == pytest.approx((0, 0, 1), abs=0.01)
    assert scores.dci(noise, factors)[2] < 0.02
    assert [scores.mig(c, factors) for c in (pure, mixed)] == pytest.approx([1, 0], abs=0.03)


@given(st.integers(0, 99), st.integers(3, 40), st.floats(0.1, 3), st.floats(-2, 2))
def test_frechet_distance_of_a_scaled_and_moved_copy(seed, count, scale, move):
    a = np.random.default_rng(seed).normal(size=(count, 9))
    a -= a.mean(0)
    expected = 9 * move**2 + (1 - scale) ** 2 * a.var(0, ddof=1).sum()
    assert scores.frechet_distance(a, scale * a + move) == pytest.approx(expected, abs=1e-6)


def test_kernel_distance_has_no_bias():
    rng = np.random.default_rng(0)
    pairs = rng.normal(size=(300, 2, 10, 8))
    same, apart = (np.mean([scores.kernel_distance(a, b + d) for a, b in pairs]) for d in (0, 1))
    assert abs(same) < 0.05 and apart > 3


def test_a_mixed_slider_scores_as_one(heads):
    probe = Probe.load(model_file.BUNDLED["heads"].with_suffix(".probe"))
    smile, brows = heads.slider("smile"), heads.slider("brows")
    both = replace(brows, direction=brows.direction + 0.7 * smile.direction)
    pure, mixed = match(replace(heads, sliders=(smile, both)), probe, [0, 1])
    assert (pure.factor, mixed.factor) == ("smile", "brows")
    assert pure.purity > 0.9 and 0.5 < mixed.purity < 0.8
    assert mixed.outside > 2 * pure.outside


def test_a_probe_learns_another_family_from_its_true_renders(tmp_path, monkeypatch):
    monkeypatch.setattr(truth, "_EPOCHS", 25)
    rng, camera = np.random.default_rng(0), look_at((0, 0, 0.55), 1.45, 20, 20, (32, 32))
    usual = {name: mean for name, (mean, _) in chairs.SPREADS.items()}
    for index in range(120):
        factors = {"cushion_hue": rng.uniform(), "back_height": rng.uniform(0.2, 0.7)}
        picture = chairs.photograph(usual | factors, camera)
        write_object(folder_of(tmp_path, index), lambda _, p=picture: p, [camera], factors)
    truth.train_probe(tmp_path, CPU, silent).save(tmp_path / "p")
    probe = Probe.load(tmp_path / "p")
    assert probe.explained.min() > 0.9
    cushion, back = (region.nonzero().float().mean() // 32 for region in probe.regions)
    assert back < cushion - 5  # rows

    (folder_of(tmp_path, 7) / "factors.json").write_text('{"back_height": "tall"}')
    with pytest.raises(InputError, match=r"00007.factors\.json must map names to numbers"):
        truth.train_probe(tmp_path, CPU, silent)


def test_inception_takes_a_file_of_its_94_layers_and_no_other(tmp_path, monkeypatch):
    weights, convolve = {}, inception._Network._conv

    def narrow(network, x, name, *rest, **options):
        side = 3 if "x3" in name else 1
        weights[f"{name}.conv.weight"] = torch.rand(2, x.shape[1], side, side) / side**2
        for key in ("running_mean", "running_var", "weight", "bias"):
            weights[f"{name}.bn.{key}"] = torch.ones(2)
        return convolve(network, x, name, *rest, **options)

    pictures = torch.rand(2, 3, 9, 9)
    with monkeypatch.context() as patch:
        patch.setattr(inception._Network, "_conv", narrow)
        inception._Network(weights, CPU)(pictures)
    assert len(weights) == 5 * 94
    torch.save(weights, tmp_path / "whole.pth")
    ours, theirs = inception.inception(tmp_path / "whole.pth", CPU).of(pictures)
    assert (ours != theirs).any()
    weights.popitem()
    torch.save(weights, tmp_path / "other.pth")
    with pytest.raises(InputError, match=r"other\.pth is not"):
        inception.inception(tmp_path / "other.pth", CPU)


@pytest.mark.parametrize(("paper", "said"), [(0.6, "loses to sefa."), (0.9, "beats every")])
def test_the_verdict_says_whether_the_paper_loses(paper, said):
    purities = {"navinerf": 0.95, "paper": paper, "sefa": 0.8, "ganspace": 0.5}
    lines = report.verdict({name: [{"purity": p}] for name, p in purities.items()}, [])
    assert "25% of that impurity" in lines[1] and said in lines[2]


def test_evaluate_writes_a_table_and_a_chart_and_repeats_no_finished_run(tmp_path, capsys):
    options = [
        "--methods",
        "sefa",
        "--count",
        "2",
        "--seeds",
        "1",
        "--samples",
        "8",
        "--side",
        "28",
    ]
    model = model_file.load("heads")
    model_file.save(replace(model, sliders=()), tmp_path / "bare")
    probe = model_file.BUNDLED["heads"].with_suffix(".probe")
    command = [
        "evaluate",
        str(tmp_path / "bare"),
        f"--out={tmp_path}",
        f"--probe={probe}",
        *options,
    ]
    assert main(command) == 0
    results = (tmp_path / "results.json").read_text()
    (run,) = json.loads(results)["sefa"]
    assert 0.2 * 2 / 17 < run["purity"] < 2 / 17 and run["consistency"] > 25
    assert run["FD-DINOv2@2"] != run["FD-DINOv2@0"] > 0 and 0.1 < run["memory"] < 2
    assert (tmp_path / "table.md").read_text("utf-8") in capsys.readouterr().out
    assert (tmp_path / "distances.png").stat().st_size > 10_000
    assert main(command) == 0
    assert (tmp_path / "results.json").read_text() == results
