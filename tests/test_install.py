"""A wheel and a git URL each install and run away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from scripts.run import ROOT


def call(*command, cwd=None):
    env = {key: value for key, value in os.environ.items() if key != "NAVINERF_PYTHON"}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory, need):
    """The checkout as it would be if it were committed now."""
    need(shutil.which("git") and (ROOT / ".git").exists(), "this is not a git checkout")
    folder = tmp_path_factory.mktemp("repository")
    call("git", "init", folder)
    call("git", "--work-tree", ROOT, "add", "--all", cwd=folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    call("git", *identity, "commit", "--no-gpg-sign", "-m", "All", cwd=folder)
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_it_installs_and_runs(repository, tmp_path, route):
    source = f"git+{repository.as_uri()}"
    if route == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, source)
        (source,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "env")
    paths = sysconfig.get_paths("venv", {"base": tmp_path / "env", "platbase": tmp_path / "env"})
    python, navinerf = (Path(paths["scripts"], name) for name in ("python", "navinerf"))
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source)
    # PyTorch and the rest are borrowed. That leaves out the editable install, which is a .pth file.
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    assert str(tmp_path) in call(navinerf, "info", "heads", cwd=tmp_path)
    assert "MIT" in json.loads(call(navinerf, "info", "heads", "--json", cwd=tmp_path))["licence"]
    if route == "wheel":  # pip makes the same wheel of both, and this compiles the kernels anew
        assert "agrees" in call(navinerf, "doctor", cwd=tmp_path)
