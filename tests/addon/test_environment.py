import pytest

from addon import environment
from addon.environment import CPU, CUDA_12, CUDA_13
from scripts import run


@pytest.mark.parametrize(
    ("gpus", "build"),
    [
        ("", CPU),
        ("No devices were found", CPU),
        ("581.15, 8.6\n", CUDA_13),
        ("580.65.06, 6.1\n580.65.06, 8.9\n", CUDA_12),  # too old a card for CUDA 13
        ("550.54.14, 9.0\n", CUDA_12),
        ("572.16, 12.0\n", CPU),  # too new a card for CUDA 12.6, with too old a driver for 13
        ("470.256.02, 3.5\n", CPU),
    ],
)
def test_the_build_suits_the_driver_and_the_card(gpus, build):
    assert environment.build_for(gpus) == build


def test_artists_get_the_pytorch_that_is_tested():
    assert environment.TORCH == run.TORCH


def test_progress_is_read_from_pips_log():
    log = (
        "  Downloading numpy-2.3.0-cp311-linux.whl.metadata (62 kB)\n"
        "Using cached numpy-2.3.0-cp311-linux.whl (16.9 MB)\n"
        "Downloading torch-2.13.0%2Bcpu-cp311-linux.whl (200.0 MB)\n"
        "Progress 0 of 200000000\nProgress 50000000 of 200000000\n"
    )
    assert environment.downloads(log) == (pytest.approx(66.9e6), "torch: 50 of 200 MB")
    assert environment.downloads(log + "Installing collected packages: numpy")[1] == ""
    assert environment.downloads("") == (0, "")
