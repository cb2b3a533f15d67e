import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from navinerf_core import latent_file, model_file, slider_file
from navinerf_core.errors import InputError
from navinerf_core.models import Model
from tests.checkpoints import small_generator

HEADS = model_file.BUNDLED["heads"]


def test_the_bundled_model_is_small_and_carries_its_notice(heads):
    assert sum(path.stat().st_size for path in HEADS.parent.iterdir()) <= 10_000_000
    assert heads.licence == HEADS.with_suffix(".LICENSE").read_text(encoding="utf-8")
    assert len(heads.sliders) >= 10


def test_truncation_runs_from_the_typical_subject_to_the_seeds_own(heads):
    torch.testing.assert_close(heads.sample(1, 0), heads.sample(2, 0))
    assert not torch.allclose(heads.sample(1), heads.sample(2))
    torch.testing.assert_close(heads.sample(1, 0.5), (heads.sample(1, 0) + heads.sample(1, 1)) / 2)


@given(seed=st.integers(0, 2**31 - 1), index=st.integers(0, 9))
def test_a_slider_spans_its_range_and_leaves_the_others(heads, seed, index):
    slider, styles = heads.sliders[index], heads.sample(seed, 0.3)
    assert torch.equal(heads.edit(styles, {slider.name: 0}), styles)
    readers = torch.stack([other.reader for other in heads.sliders])
    for value, end in ((-1, slider.low), (1, slider.high)):
        expected = readers @ styles[0]
        least = 0.08 * (slider.high - slider.low)
        expected[index] += value * max(value * (end - float(expected[index])), least)
        found = readers @ heads.edit(styles, {slider.name: value})[0]
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("values", "cause"),
    [({"grin": 1}, "has: smile"), ({"smile": float("nan")}, "must be"), ({"smile": 50}, "must be")],
)
def test_bad_slider_values_are_named(heads, values, cause):
    with pytest.raises(InputError, match=cause):
        heads.edit(heads.sample(0), values)


def test_saving_again_changes_nothing(heads, tmp_path):
    model_file.save(heads, tmp_path / "new" / "copy.navinerf")
    assert (tmp_path / "new" / "copy.navinerf").read_bytes() == HEADS.read_bytes()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a NaviNeRF model"),
        (HEADS.read_bytes()[:100_000], "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS"),
        (safetensors.torch.save({"a": torch.zeros(1)}), "not a NaviNeRF model"),
    ],
    ids=["empty", "cut", "lfs", "foreign"],
)
def test_other_files_are_named_for_what_they_are(tmp_path, content, cause):
    (tmp_path / "m.navinerf").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        model_file.load(tmp_path / "m.navinerf")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda about, _: about.update(format_version=99, settings=None), "newer format"),
        (lambda about, _: about.update(kind="hologram"), "unknown kind"),
        (lambda about, _: about["settings"].update(detail_planes=[10**6]), "damaged"),
        (lambda about, _: about["settings"].update(detail_planes=[64, 64]), "do not fit"),
        (lambda about, _: about["sliders"].pop(), "sliders do not fit"),
        (lambda _, tensors: tensors["sliders.reader"].fill_(torch.nan), "not finite"),
    ],
)
def test_damage_is_noticed_on_loading(tmp_path, spoil, cause):
    with safetensors.safe_open(HEADS, "pt") as file:
        about = json.loads(file.metadata()["navinerf"])
    tensors = safetensors.torch.load(HEADS.read_bytes())
    spoil(about, tensors)
    safetensors.torch.save_file(tensors, tmp_path / "m", {"navinerf": json.dumps(about)})
    with pytest.raises(InputError, match=cause):
        model_file.load(tmp_path / "m")


def test_latent_files_may_be_batched_or_hold_one_style(heads, tmp_path):
    styles, path = heads.sample(5), tmp_path / "latent.npz"
    for ws in (styles, styles[None], styles[0]):
        np.savez(path, ws=ws.double().numpy())
        assert torch.equal(latent_file.load(path, heads.generator)[0], styles)
    np.savez(path, ws=np.zeros((17, 512)))
    with pytest.raises(InputError, match="needs"):
        latent_file.load(path, heads.generator)
    np.savez(path, ws=np.array([print], dtype=object))
    with pytest.raises(InputError, match="array of numbers"):
        latent_file.load(path, heads.generator)


def test_a_slider_set_is_small_and_fits_its_own_generator_only(heads, tmp_path):
    path, chosen = tmp_path / "two é.sliders", (heads.sliders[3].flipped(), heads.sliders[0])
    slider_file.save(replace(heads, sliders=chosen), path)
    loaded, styles = slider_file.load(path, heads), heads.sample(2)
    assert path.stat().st_size < 3000
    assert [slider.name for slider in loaded.sliders] == ["blink", "smile"]
    assert torch.equal(loaded.edit(styles, {"blink": -0.5}), heads.edit(styles, {"blink": 0.5}))
    with pytest.raises(InputError, match="another model"):
        slider_file.load(path, Model(small_generator()))
    with pytest.raises(InputError, match="not a slider set"):
        slider_file.load(HEADS, heads)
    with pytest.raises(InputError, match="slider set"):
        model_file.load(path)
