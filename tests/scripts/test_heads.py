"""The recipe's heads, and the bundled model against them."""

import os
from pathlib import Path

import numpy as np
import pytest

from navinerf_core.generators.compact.views import read_views
from scripts.heads import dataset
from scripts.heads.factors import RANGES
from scripts.heads.fidelity import held_out_psnr
from scripts.heads.photograph import photograph
from scripts.heads.probe import look
from scripts.heads.sculpt import Sculptor


@pytest.fixture(scope="module")
def facekit(need):
    reason = "NAVINERF_FACEKIT does not name a clone of ICT-FaceKit"
    return Path(need(os.environ.get("NAVINERF_FACEKIT"), reason))


def test_every_factor_shows_in_pictures(facekit):
    sculptor = Sculptor(facekit)
    middle = {name: (low + high) / 2 for name, (low, high, _) in RANGES.items()} | {"blink": 0}

    def seen(**factors):
        head = sculptor.sculpt(middle | factors)
        return look(lambda camera: photograph(head, camera)).float()

    base = seen()
    for name, (low, _, _) in RANGES.items():
        assert ((seen(**{name: low}) - base).abs() > 0.05).sum() > 50, name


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
