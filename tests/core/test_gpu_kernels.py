"""The CUDA kernels: in Numba's simulator, through its compiler, and on a GPU if there is one."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest
import torch

from navinerf_core import acceleration
from navinerf_core.replay import Replay
from scripts.run import ROOT


@pytest.fixture(autouse=True)
def installed(need):
    need(importlib.util.find_spec("numba_cuda"), "numba-cuda is not installed")


def output_of(*words, **variables):
    env = os.environ | variables
    return subprocess.check_output(
        [sys.executable, *words], cwd=ROOT, env=env, text=True, timeout=300
    )


def test_they_match_their_twins_in_the_simulator_and_the_check_notices_one_that_does_not():
    code = """
import torch
from navinerf_core.acceleration import objection
from navinerf_core.generators.compact import gpu_kernels as compact
from navinerf_core.scenes import gpu_kernels as scenes
print(objection(torch.device("cpu"), 12) or "agreed")
compact.OUTPUT_SCALE *= 1.02
scenes.ROBUST_FROM *= 1.1
print(objection(torch.device("cpu"), 2))
"""
    sound, spoiled = output_of("-c", code, NUMBA_ENABLE_CUDASIM="1").splitlines()
    assert sound == "agreed"
    assert "differ" in spoiled and "distance" in spoiled and "by_colour" in spoiled


def test_they_compile_to_ptx_without_double_precision():
    compiled = json.loads(output_of("-m", "tests.ptx"))
    assert len(compiled) == 5
    for ptx in compiled.values():
        assert ".entry" in ptx and "fma.rn.f32" in ptx and ".f64" not in ptx
    assert "cvt.f32.f16" in compiled["compact.trace_kernel"]


def test_kernels_that_cannot_run_leave_the_plain_path_and_a_reason(caplog):
    """No kernel can run on CPU tensors outside the simulator."""
    assert "the kernels failed with" in acceleration.objection(torch.device("cpu"))
    assert "Using the slower plain path" in caplog.text


def test_a_gpu_passes_its_own_check(device):
    assert "plain path" not in acceleration.described(device)
    assert acceleration.has_gpu_kernels(device) == (device.type == "cuda")


def test_a_replay_follows_its_inputs(device, caplog):
    matrix = torch.randn(16, 16, device=device)
    replay = Replay(lambda values: ((values @ matrix).tanh(),), half=True)
    for values in torch.randn(3, 16, 16, device=device):
        torch.testing.assert_close(replay(values)[0], (values @ matrix).tanh(), atol=0.02, rtol=0)
    assert not caplog.text
