"""Reading a StyleNeRF .pkl: what is refused, and that nothing in it runs."""

import io
import os
import pickle
import random
import subprocess
from functools import reduce

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from navinerf_core.cli import main
from navinerf_core.errors import InputError
from navinerf_core.generators.stylenerf import checkpoint, pickles, records
from navinerf_core.generators.stylenerf.pickles import Call, DamagedError, Global
from tests.checkpoints import arguments, dumps, small_generator

GENERATOR = small_generator()


class Calls:
    def __init__(self, function, *args):
        self.call = function, args

    def __reduce__(self):
        return self.call


def changed(path, value):
    stored = arguments()
    *groups, key = path.split(".")
    reduce(lambda group, name: group.setdefault(name, {}), groups, stored)[key] = value
    return stored


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_a_checkpoint_gives_back_its_generator(protocol):
    read = checkpoint.parse(dumps(GENERATOR, protocol=protocol), "x")
    assert read.settings() == GENERATOR.settings()
    torch.testing.assert_close(read.state_dict(), GENERATOR.state_dict(), rtol=0, atol=0)


def test_nothing_in_a_checkpoint_runs(tmp_path):
    folder = tmp_path / "made"
    harmful = Calls(os.mkdir, str(folder))
    inner = Calls(torch.storage._load_from_bytes, pickle.dumps(harmful))
    assert checkpoint.parse(dumps(GENERATOR, D=harmful, G=inner), "x").layer_count == 9
    with pytest.raises(InputError, match=r"fov is a 'subprocess\.call'"):
        stored = changed("synthesis_kwargs.camera_kwargs.fov", Calls(subprocess.call, ["true"]))
        checkpoint.parse(dumps(GENERATOR, stored), "x")
    with pytest.raises(DamagedError):
        weight = Calls(torch._utils._rebuild_tensor_v2, inner, 0, (), (), False, {})
        records.tensor(pickles.read(io.BytesIO(pickle.dumps(weight))), (), "weight")
    assert not folder.exists()


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("c_dim", 10),
        ("img_resolution", 96),
        ("synthesis_kwargs.module_name", "training.networks.SynthesisNetwork"),
        ("synthesis_kwargs.kernel_size", 3),
        ("synthesis_kwargs.upsample_mode", "bilinear"),
        ("synthesis_kwargs.input_kwargs", {"output_mode": "tri_plane"}),
        ("synthesis_kwargs.white_background", True),
        ("synthesis_kwargs.block_reses", [64]),
        ("synthesis_kwargs.z_dim_bg", 0),
        ("synthesis_kwargs.resolution_vol", 10**9),
        ("synthesis_kwargs.renderer_kwargs.sigma_type", "exp"),
        ("synthesis_kwargs.camera_kwargs.angular_camera", False),
        ("synthesis_kwargs.camera_kwargs.fov", float("nan")),
        ("synthesis_kwargs.foreground_kwargs.use_viewdirs", True),
        ("synthesis_kwargs.background_kwargs.n_freq_posenc", 6),
    ],
)
def test_an_unsupported_setting_is_refused_by_name(path, value):
    with pytest.raises(InputError, match=f"not supported.*{path.rpartition('.')[2]}"):
        checkpoint.parse(dumps(GENERATOR, changed(path, value)), "x")


def test_a_setting_whose_default_is_unsupported_must_be_stated():
    stored = arguments()
    del stored["synthesis_kwargs"]["use_noise"], stored["synthesis_kwargs"]["z_dim"]
    with pytest.raises(InputError, match=r"z_dim is 256.*use_noise is True"):
        checkpoint.parse(dumps(GENERATOR, stored), "x")


def test_training_progress_is_heeded():
    with pytest.raises(InputError, match="partly grown"):
        checkpoint.parse(dumps(GENERATOR, alpha=0.5), "x")
    assert checkpoint.parse(dumps(GENERATOR, alpha=-1.0), "x").settings()["n_ray_samples"] == 20


def test_a_weight_that_does_not_fit_is_named():
    with pytest.raises(InputError, match=r"feat_out\.weight has shape \(6, 8\)"):
        checkpoint.parse(dumps(GENERATOR, changed("synthesis_kwargs.rgb_out_dim", 7)), "x")
    broken = small_generator()
    broken.mapping.w_avg[3] = torch.nan
    with pytest.raises(InputError, match=r"mapping\.w_avg holds"):
        checkpoint.parse(dumps(broken), "x")


@pytest.mark.parametrize(
    "view", [torch.arange(24.0).view(4, 6).T[1:3, 1:], torch.arange(6).half().view(2, 3, 1, 1)]
)
def test_strides_offsets_and_half_floats_are_read(view):
    stored = pickles.read(io.BytesIO(pickle.dumps(view)))
    assert records.tensor(stored, (2, 3), "x").tolist() == view.reshape(2, 3).tolist()
    stored.args = (stored.args[0], 20, *stored.args[2:])
    with pytest.raises(DamagedError, match="past its data"):
        records.tensor(stored, (2, 3), "x")


def test_references_are_followed_but_not_for_ever():
    def node(parent, **state):
        return Call(Global("omegaconf.nodes", "AnyNode"), (), {"_parent": parent, **state})

    root = node(None, _content={})
    values = {"a": "${b.1}", "loop": "${loop.loop}", "lost": "${spec.map}", "b": None}
    root.state["_content"].update({key: node(root, _val=value) for key, value in values.items()})
    leaves = records.entries(root, "root")
    leaves["b"].state["_content"] = [node(leaves["b"], _val=3), node(leaves["b"], _val=8)]
    assert records.setting(leaves["a"], "a") == 8
    with pytest.raises(DamagedError, match="never ends"):
        records.setting(leaves["loop"], "loop")
    with pytest.raises(DamagedError, match=r"spec\.map"):
        records.setting(leaves["lost"], "lost")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"PK\x03\x04", "not a pickle"),
        (b"", "not a pickle"),
        (dumps(GENERATOR)[:5000], "not a whole pickle"),
        (pickle.dumps({"G": 1}), "G_ema is missing"),
        (b"\x80\x04\x8e" + (1 << 60).to_bytes(8, "little"), "not a whole pickle"),
        (b"\x80\x04Nr\xff\xff\xff\x7f.", "G_ema is missing"),  # a memo of 16 GB
        (b"\x80\x04})" + b"\x85" * 200_000 + b"Ns.", "G_ema is missing"),  # too deep to hash
        (b"\x80\x04})" + b"q\x00h\x00\x86" * 99 + b"Ns.", "G_ema is missing"),  # too wide to
    ],
    ids=range(9),
)
def test_a_bad_file_gets_one_line_and_leaves_nothing(tmp_path, capsys, content, cause):
    (tmp_path / "x.pkl").write_bytes(content)
    assert main(["import", str(tmp_path / "x.pkl"), "--out", str(tmp_path / "m")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "x.pkl" in line and cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["x.pkl"]


_PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.text(max_size=9) | st.binary(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


@given(_PLAIN, st.integers(3, 5))
def test_plain_data_reads_as_pickle_reads_it(value, protocol):
    assert pickles.read(io.BytesIO(pickle.dumps(value, protocol))) == value


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 6])):
        at, other = rng.randrange(len(data)), rng.randrange(len(data))
        data[at : at + rng.choice([1, 1, 1, 0, 4])] = rng.choice(
            [rng.randbytes(1), bytes([data[at] ^ 1]), data[other : other + rng.randrange(12)]]
        )
    return bytes(data)


def test_fuzzed_files_are_read_or_refused(stylenerf_data):
    """NAVINERF_FUZZ sets the number of rounds, for a longer run."""
    rng, outcomes = random.Random(0), set()
    seeds = [dumps(GENERATOR, protocol=protocol) for protocol in (3, 4)] * 5
    seeds.append((stylenerf_data / "nncat_128.pkl").read_bytes())
    for _ in range(int(os.environ.get("NAVINERF_FUZZ", "300"))):
        try:
            generator = checkpoint.parse(mutated(rng.choice(seeds), rng), "x")
            outcomes.add(generator.kind)
        except InputError as error:
            outcomes.add(str(error)[:12])
    assert outcomes >= {"stylenerf", "x cannot be "}
