"""Sets up this checkout where needed, then runs something in it. Needs only Python 3.11 or later.

python scripts/run.py demo     any navinerf command
python scripts/run.py test     the tests; further arguments go to pytest
python scripts/run.py lint     ruff and mypy
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TORCH = "torch==2.13.0"  # the release that the tests are run with
# Blender release: (the Python that its bpy is built for, the NumPy that it ships)
BLENDERS = {"4.2": ("3.11", "numpy<2"), "4.5": ("3.11", "numpy<2"), "5.2": ("3.13", "numpy")}
EXTRAS = {"test": ["dev"], "lint": ["dev"], "evaluate": ["evaluate"]}  # by command


def environment_python(name: str) -> Path:
    return ROOT / name / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def prepare(name: str, base: str, *requirements: str) -> Path:
    """The interpreter of a virtual environment that has `requirements`."""
    python = environment_python(name)
    wanted = repr(requirements).encode() + (ROOT / "pyproject.toml").read_bytes()
    stamp = ROOT / name / f"ready-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if not stamp.exists():
        print(f"Setting up {name}", flush=True)
        subprocess.run([base, "-m", "venv", ROOT / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True, cwd=ROOT)
        stamp.touch()
    return python


def find_python(version: str) -> str | None:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    commands = [[sys.executable], [f"python{version}"], ["py", f"-{version}"]]
    commands += [[str(path)] for path in pyenv.glob(f"versions/{version}.*/bin/python")]
    question = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)"
    for command in commands:
        if shutil.which(command[0]):
            answer = subprocess.run([*command, "-c", question], capture_output=True, text=True)
            found, _, path = answer.stdout.strip().partition(" ")
            if found == version:
                return path
    return None


def prepare_blenders() -> None:
    for release, (version, numpy) in BLENDERS.items():
        if base := find_python(version):
            prepare(f".venv-bpy-{release}", base, f"bpy=={release}.*", numpy, "pytest")


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__)
        return 0
    extras = EXTRAS.get(arguments[0], []) + ["cuda13"] * bool(shutil.which("nvidia-smi"))
    project = f".[{','.join(extras)}]" if extras else "."
    python = prepare(".venv", sys.executable, TORCH, "-e", project)
    if arguments[0] == "lint":
        tools = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"])
        return max(abs(subprocess.call([python, "-m", *tool], cwd=ROOT)) for tool in tools)
    if arguments[0] == "test":
        prepare_blenders()
        return subprocess.call([python, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    return subprocess.call([python, "-m", "navinerf_core", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except subprocess.CalledProcessError:
        sys.exit("error: setting up failed; the cause is above. Run the command again to retry.")
