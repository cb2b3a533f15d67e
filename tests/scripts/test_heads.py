"""The recipe's heads, and the bundled model against them."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch

from navinerf_core import model_file
from navinerf_core.evaluation.probe import Probe
from navinerf_core.generators.compact.views import read_views
from scripts.heads import dataset
from scripts.heads.factors import RANGES
from scripts.heads.fidelity import held_out_psnr
from scripts.heads.photograph import photograph


@pytest.fixture(scope="module")
def facekit(need):
    reason = "NAVINERF_FACEKIT does not name a clone of ICT-FaceKit"
    return Path(need(os.environ.get("NAVINERF_FACEKIT"), reason))


def test_the_bundled_probe_reads_every_factor_of_unseen_heads(facekit):
    probe = Probe.load(model_file.BUNDLED["heads"].with_suffix(".probe"))
    heads = [dataset.random_head(facekit, dataset.HELD_OUT, index)[0] for index in range(12)]
    views = [[photograph(head, camera) for camera in probe.cameras] for head in heads]
    looks = [probe.joined([(rgba[..., :3], depth) for rgba, depth in each]) for each in views]
    assert probe.factors == list(RANGES)
    for name, read in zip(RANGES, probe(torch.stack(looks)).T, strict=True):
        assert np.corrcoef(read, [head.factors[name] for head in heads])[0, 1] > 0.9, name


def test_a_written_head_holds_views_and_no_factors(facekit, tmp_path):
    dataset.write_head(facekit, tmp_path, dataset.TRAINING, 48, 0)
    (folder,) = tmp_path.iterdir()
    assert all(view.depth.any() for view in read_views(folder))
    text = (folder / "transforms.json").read_text()
    assert not [name for name in RANGES if name in text]


def test_held_out_heads_are_not_training_heads(facekit):
    streams = (dataset.TRAINING, dataset.HELD_OUT, dataset.PROBE)
    smiles = [dataset.random_head(facekit, stream, 0)[0].factors["smile"] for stream in streams]
    assert len(np.unique(smiles)) == 3


def test_the_bundled_model_fits_unseen_heads(facekit, heads):
    whole, _ = held_out_psnr(heads.generator, facekit, 2)
    assert whole > 30
