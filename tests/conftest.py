import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from addon.wire import addresses, launch
from navinerf_core import model_file
from navinerf_core.cli import main
from scripts.build_extension import build
from scripts.run import environment_python
from tests import checkpoints, studio

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """No test meets the user's own servers, or changes which Python the add-on remembers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAVINERF_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("NAVINERF_PYTHON", sys.executable)
        yield


@pytest.fixture(scope="session")
def need():
    """Skips a test whose outside program or data is missing. In CI that is a failure."""

    def check(present, reason):
        if not present:
            (pytest.fail if os.environ.get("NAVINERF_NO_SKIPS") else pytest.skip)(reason)
        return present

    return check


@pytest.fixture(scope="session")
def data(need):
    """A folder with the real photo sets that docs/figures.md names."""
    return Path(
        need(os.environ.get("NAVINERF_DATA"), "NAVINERF_DATA names no folder of photo sets")
    )


@pytest.fixture(scope="session")
def stylenerf_data(need):
    """A folder with checkpoints that StyleNeRF's own code wrote, and what it rendered of them."""
    folder = os.environ.get("NAVINERF_STYLENERF")
    return Path(need(folder, "NAVINERF_STYLENERF names no folder of reference checkpoints"))


@pytest.fixture(scope="session")
def ball_checkpoint(tmp_path_factory):
    """A small StyleNeRF .pkl whose subject is a ball."""
    return checkpoints.write_ball(tmp_path_factory.mktemp("stylenerf") / "ball é.pkl")


@pytest.fixture(scope="session")
def ball_model(ball_checkpoint):
    path = ball_checkpoint.with_suffix(".navinerf")
    assert main(["import", str(ball_checkpoint), "--out", str(path)]) == 0
    return path


@pytest.fixture(scope="session")
def ball_photos(tmp_path_factory):
    """A data set of the studio's ball on its floor."""
    return studio.write_dataset(
        tmp_path_factory.mktemp("ball é"), studio.ring(20, (128, 96)), tags=(3,)
    )


@pytest.fixture(scope="session")
def ball_scene(ball_photos, tmp_path_factory):
    """A model file trained on those, for a set number of steps."""
    path = tmp_path_factory.mktemp("scene") / "ball.navinerf"
    with studio.clock_of_steps(700):
        assert (
            main(
                [
                    "train-scene",
                    str(ball_photos),
                    "--out",
                    str(path),
                    "--minutes",
                    "0.1",
                    "--hold-out",
                    "7",
                ]
            )
            == 0
        )
    return path


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    return torch.device(request.param)


@pytest.fixture(scope="session")
def heads():
    return model_file.load("heads")


@pytest.fixture(scope="session")
def server(own_home):
    """A real server process, announced as a user's would be."""
    process = launch.ServerProcess(sys.executable, addresses.shared_folder())
    process.wait_for_client().close()
    yield addresses.announced(addresses.shared_folder())[0]
    process.release()
    assert process.process.wait(30) == 0


@pytest.fixture
def client(server):
    with closing(launch.connect(addresses.shared_folder())) as connected:
        yield connected


@pytest.fixture(scope="session")
def extension_zip(tmp_path_factory):
    return build(tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="session")
def bpy_python(need):
    def find(release):
        python = environment_python(f".venv-bpy-{release}")
        need(python.exists(), f"there is no bpy {release}; `scripts/run.py test` installs it")
        return python

    return find


@pytest.fixture(scope="session")
def blender(need):
    """The Blender program."""
    program = os.environ.get("NAVINERF_BLENDER") or shutil.which("blender")
    return need(program, "Blender is neither on the PATH nor named in NAVINERF_BLENDER")
