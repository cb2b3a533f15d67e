"""Makes the server's own Python environment, outside Blender's packages. Needs no bpy.

Each attempt has a new folder, which counts only once it is marked as ready. So nothing that an
interrupted one left is ever used, and pip's cache saves its downloads.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .wire import addresses, launch, stamps
from .wire.client import ServerError

SOURCE = Path(__file__).with_name("server.zip")  # the extension's build puts it there
TORCH = "torch==2.13.0"

_TORCH_BUILDS = "https://download.pytorch.org/whl"
_PIP = (
    "https://files.pythonhosted.org/packages/81/58/"
    "267b69da183283de67d6f1567dca30b7725f556a5a96451a096e426097e4/pip-26.3.1-py3-none-any.whl"
)
_PIP_SHA256 = "5a08f47025d7d2502ca1434017098ba9ad26ab253cbfde8065aa4accc0d22afb"
# Not every Blender's Python has pip, and one that does may be too old to report its progress.
_FETCH_PIP = """
import hashlib, pathlib, sys, urllib.request
wheel = urllib.request.urlopen(sys.argv[1], timeout=60).read()
assert hashlib.sha256(wheel).hexdigest() == sys.argv[2], "the download of pip is damaged"
pathlib.Path("pip.whl").write_bytes(wheel)
"""
_BYTES = {"kB": 1e3, "MB": 1e6, "GB": 1e9}


@dataclass(frozen=True)
class Build:
    """Of PyTorch, with roughly what the whole environment then takes."""

    name: str
    label: str
    download_gb: float
    disk_gb: float
    extra: str = ""  # of the server, for its own kernels


CPU = Build("cpu", "CPU", 0.5, 2)
CUDA_12 = Build("cu126", "CUDA 12.6", 3.6, 7.3, "[cuda12]")
CUDA_13 = Build("cu130", "CUDA 13.0", 3.1, 6.3, "[cuda13]")


def build_for(gpus: str) -> Build:
    """From nvidia-smi's lines of driver version and compute capability. The first GPU is used."""
    match = re.match(r"(\d+)[\d.]*, (\d+\.\d+)", gpus)
    driver, capability = (int(match[1]), float(match[2])) if match else (0, 0)
    if driver >= 580 and capability >= 7.5:
        return CUDA_13
    return CUDA_12 if driver >= 528 and 5 <= capability <= 9 else CPU


@cache
def best_build() -> Build:
    query = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    try:
        answer = subprocess.check_output(query, text=True, timeout=10, creationflags=launch.UNSEEN)
    except (OSError, subprocess.SubprocessError):
        answer = ""
    return build_for(answer)


def root() -> Path:
    return addresses.home() / "envs"


def ready_python() -> str:
    """Empty if none fits this version of the add-on, or the Blender that made it is gone."""
    for mark in root().glob(f"{_version()}-*/ready") if SOURCE.exists() else ():
        if Path(os.fsdecode(mark.read_bytes())).is_file():
            return str(_python(mark.parent))
    return ""


def set_up(build: Build) -> Generator[tuple[float, str], None, None]:
    """Yields its progress, and never waits. Closing it stops the work."""
    if (sys.platform, platform.machine()) == ("darwin", "x86_64"):
        raise ServerError("PyTorch no longer runs on Macs with an Intel processor.")
    root().mkdir(parents=True, exist_ok=True)
    _remove([folder for folder in root().iterdir() if not (folder / "ready").exists()])
    needed, free = build.disk_gb + build.download_gb, shutil.disk_usage(root()).free / 1e9
    if free < needed:
        raise ServerError(f"Set Up needs {needed:g} GB free in {root()}. There are {free:.1f}.")
    folder = Path(tempfile.mkdtemp(prefix=f"{_version()}-", dir=root()))
    try:
        yield from _install(folder, build)
    except BaseException:
        _remove([folder])
        raise
    (folder / "ready").write_bytes(os.fsencode(Path(sys.executable).resolve()))
    _remove([other for other in root().iterdir() if other != folder])


def _install(folder: Path, build: Build) -> Generator[tuple[float, str], None, None]:
    python, log = _python(folder), root().with_name("setup.log")
    pip: list[str | Path] = [
        python,
        "pip.whl/pip",
        "install",
        "--no-input",
        "--progress-bar=raw",
        "--no-compile",
    ]
    pip.append("--only-binary=:all:")  # so that no compiler is ever needed
    index = os.environ.get("NAVINERF_TORCH_INDEX") or f"{_TORCH_BUILDS}/{build.name}"
    steps: list[tuple[str, list[str | Path]]] = [
        ("Making an environment", [sys.executable, "-m", "venv", "--without-pip", folder]),
        ("Downloading pip", [python, "-c", _FETCH_PIP, _PIP, _PIP_SHA256]),
        ("Installing PyTorch", [*pip, "--no-deps", "--index-url", index, TORCH]),
        ("Installing the server", [*pip, TORCH, f"{SOURCE}{build.extra}"]),
        ("Checking the server", [python, "-m", "navinerf_core", "doctor"]),
    ]
    env = launch.own_environment() | {"PYTHONUNBUFFERED": "1", "PYTHONPATH": ""}
    log.write_bytes(b"")
    for number, (stage, command) in enumerate(steps):
        with log.open("ab") as output:
            began = output.tell()
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                creationflags=launch.UNSEEN,
            )
        try:
            while process.poll() is None:
                fetched, now = downloads(log.read_text(errors="replace"))
                share = min(1, fetched / 1e9 / build.download_gb)
                yield 0.4 * share + 0.6 * number / len(steps), now or stage
        finally:
            process.kill()
            process.wait()
        if process.returncode:
            lines = log.read_bytes()[began:].decode(errors="replace").strip().splitlines()
            cause = next((s for s in reversed(lines) if "error" in s.lower()), "it was stopped")
            raise ServerError(f"{stage} failed: {cause[:200]}. See {log}, and press Set Up again.")


def downloads(log: str) -> tuple[float, str]:
    """The bytes that pip has fetched, and what it says if it is fetching now."""
    files = re.findall(r"(?:Downloading|Using cached) (\w+)\S+\.whl \(([\d.]+) ([kMG]B)\)", log)
    fetched = sum(float(size) * _BYTES[unit] for _, size, unit in files)
    with suppress(ValueError, IndexError):
        word, have, _, total = log.splitlines()[-1].split()
        if word == "Progress" and (left := int(total) - int(have)) > 0:
            sizes = f"{int(have) / 1e6:.0f} of {int(total) / 1e6:.0f} MB"
            return fetched - left, f"{files[-1][0]}: {sizes}"
    return fetched, ""


def _version() -> str:
    return stamps.of_file(SOURCE)[:8]


def _python(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _remove(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):  # first, in case Windows keeps some of the rest
            (folder / "ready").unlink()
        shutil.rmtree(folder, ignore_errors=True)
