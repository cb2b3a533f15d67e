"""Training from unposed photos, alone and in a team."""

import math
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from navinerf_core import limits, model_file
from navinerf_core.adversarial.album import Album
from navinerf_core.adversarial.augmentation import augment
from navinerf_core.adversarial.growth import Growth
from navinerf_core.adversarial.recipes import PRESETS
from navinerf_core.adversarial.training import Plan, Training
from navinerf_core.cli import main
from navinerf_core.errors import InputError
from navinerf_core.progress import silent
from navinerf_core.rendering import render
from scripts.run import ROOT
from tests import teamwork
from tests.teamwork import TINY, flat, trainer_for


@pytest.fixture
def photos(tmp_path):
    """Red discs on blue, wider than high."""
    (folder := tmp_path / "photos é").mkdir()
    for index, radius in enumerate(np.random.default_rng(0).uniform(13, 17, 24)):
        picture = Image.new("RGB", (60, 40), (20, 40, 220))
        ImageDraw.Draw(picture).circle((30, 20), radius, (230, 40, 20))
        picture.save(folder / f"{index:02d}.png")
    return folder


def album(data):
    return Album(data, 32, 2, range(2), data.parent, silent)


def torchrun(*words):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command = [*launcher, "-m", *map(str, words)]
    return subprocess.run(
        command, cwd=ROOT, check=True, timeout=300, stdout=subprocess.PIPE, text=True
    )


def test_a_zip_gives_what_its_folder_gives_and_other_files_are_passed_over(photos, tmp_path):
    with zipfile.ZipFile(zipped := tmp_path / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(photos.iterdir(), reverse=True):
            archive.write(path, f"00000/img{path.stem}.PNG")
        for junk in ("dataset.json", "__MACOSX/00000/img00.png", "00000/._img00.png"):
            archive.writestr(junk, "{}")
    (photos / "m_files").mkdir()
    for junk in ("Thumbs.db", "._00.png", "m_files/curves.png", "m_files/samples.png"):
        (photos / junk).write_text("junk")
    assert album(photos).pixels.shape == (24, 32, 32, 3)
    np.testing.assert_array_equal(album(zipped).pixels, album(photos).pixels)
    red = album(photos).pixels[0, ..., 0] > 128
    assert red.any(0).sum() == pytest.approx(red.any(1).sum(), abs=1)  # cropped, not squeezed


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--side", "48"], "may be 32, 64"),
        (["--from", "heads"], "only a StyleNeRF model"),
        ([], "07.png: the file is damaged"),
    ],
)
def test_what_cannot_be_trained_is_named(photos, capsys, options, cause):
    (photos / "07.png").write_bytes((photos / "07.png").read_bytes()[:80])
    assert main(["train-generator", str(photos), "--out", str(photos / "m"), *options]) == 1
    assert cause in capsys.readouterr().err


def test_the_presets_have_the_papers_settings_and_each_kind_takes_a_step(photos):
    assert tuple(PRESETS) == limits.PRESETS
    for name in ("faces", "animals", "cars"):
        recipe = PRESETS[name]
        assert (recipe.settings.img_resolution, recipe.batch, recipe.rate) == (256, 64, 0.0025)
    for name in ("faces", "cars"):
        recipe = PRESETS[name].at_side(64)
        narrow = recipe.settings.model_copy(update={"resolution_vol": 8, "channel_max": 16})
        trainer = trainer_for(
            photos, replace(recipe, settings=narrow, batch=2, part=2, critic_channels=(256, 16))
        )
        trainer.step(0.5)
        assert flat(trainer.generator, trainer.critic).isfinite().all()


@given(st.floats(0, 0.8), st.floats(-1, 1))
def test_augmentation_leaves_grey_grey_and_more_pictures_alone_the_lower_its_chance(chance, grey):
    torch.manual_seed(0)
    changed = augment(torch.full((50, 3, 4, 4), grey), chance)
    assert (changed - changed[:, :1, :1, :1]).abs().max() < 1e-4
    pictures = torch.rand(200, 3, 4, 4)
    untouched = ((augment(pictures, chance) - pictures).abs().amax((1, 2, 3)) < 1e-4).float()
    assert untouched.mean() == pytest.approx((1 - chance) ** 8, abs=0.12)


@given(st.floats(0, 2))
def test_photos_and_pictures_grow_together(doublings):
    growth, generator = Growth(doublings), teamwork.untrained(TINY.settings)
    values, styles = torch.randn(1, 8, 8, 15), torch.randn(1, generator.layer_count, 16)
    side = 8 << math.ceil(doublings)
    assert growth.drawn(generator.synthesis, values, styles).shape == (1, 3, side, side)
    assert growth.shrunk(torch.ones(1, 3, 32, 32), 8).allclose(torch.ones(1, 3, side, side))
    whole = generator.synthesis.upsample(values, styles).permute(0, 3, 1, 2)
    assert Growth(2).drawn(generator.synthesis, values, styles).equal(whole)


def test_it_learns_a_red_disc_on_blue(photos, device):
    trainer = trainer_for(photos, replace(TINY, batch=8, part=8), device)
    for step in range(160):
        trainer.step(step / 160)
    generator = trainer.average()
    styles = generator.typical().expand(generator.layer_count, -1)
    field = generator.field(styles, torch.zeros(generator.background_size, device=device))
    red, _, blue, _ = render(field, generator.camera(0, (32, 32))).rgba.T
    assert (red - blue)[10:22, 10:22].mean() > 0.4 and (blue - red)[1::29, 1::29].mean() > 0.2


def test_mixed_precision_points_the_same_way(photos, device):
    trainer, found = trainer_for(photos, device=device), []
    trainer.grow(1)
    for trainer.dtype in (torch.float32, torch.bfloat16):
        trainer.find_gradients(range(2), penalised=True)
        found.append(flat(trainer.generator, trainer.critic))
    assert torch.cosine_similarity(*found, 0) > 0.98 and not found[0].equal(found[1])


def test_a_stopped_run_ends_as_one_that_was_never_stopped(photos, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "small", TINY)

    def training(name):
        return Training(photos, Plan(pictures=96), tmp_path / name, torch.device("cpu"), silent)

    def stop(fraction, stage):
        if fraction > 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training("a").run(stop)
    (resumed := training("a")).forecast()
    torch.testing.assert_close(
        resumed.run(silent).state_dict(), training("b").run(silent).state_dict()
    )
    (photos / "00.png").unlink()
    with pytest.raises(InputError, match="other data"):
        training("a")


def test_a_dry_run_tells_the_time_and_writes_nothing(photos, tmp_path, capsys):
    command = ["train-generator", str(photos), "--out", str(tmp_path / "m"), "--dry-run"]
    assert main([*command, "--minutes", "3"]) == 0
    told = capsys.readouterr().out
    assert "24 photos at 32 px. Expect about 3 minutes" in told
    assert list(tmp_path.iterdir()) == [photos]


def test_an_imported_checkpoint_is_fine_tuned_and_keeps_its_licence(
    photos, ball_checkpoint, ball_model, tmp_path
):
    command = ["train-generator", str(photos), "--out", str(out := tmp_path / "m"), "--no-sliders"]
    assert main([*command, "--from", str(ball_checkpoint), "--pictures", "48"]) == 0
    before, after = model_file.load(ball_model), model_file.load(out)
    assert after.licence == before.licence and "Non-commercial" in after.licence
    assert after.generator.settings() == before.generator.settings()
    weights = [m.generator.synthesis.b64.conv1.weight for m in (before, after)]
    assert 0 < (weights[0] - weights[1]).abs().max() < 0.1


def test_two_processes_find_the_gradients_that_one_finds(photos, tmp_path):
    torchrun("tests.teamwork", photos, tmp_path)
    alone = teamwork.gradients(photos)
    for rank in range(2):
        for ours, theirs in zip(alone, torch.load(tmp_path / f"{rank}.pt"), strict=True):
            assert ours.norm() > 0 and (ours - theirs).norm() < 1e-4 * ours.norm()


def test_torchrun_trains_and_discovers_into_one_model(photos, tmp_path):
    out = tmp_path / "m.navinerf"
    told = torchrun(
        "navinerf_core", "train-generator", photos, "--out", out, "--minutes", "0.08"
    ).stdout
    assert told.count("on 2 x CPU") == told.count("Wrote") == 1
    assert len(model_file.load(out).sliders) == 32 and not list(tmp_path.rglob("*.checkpoint"))
