"""Writes the Blender extension to dist/navinerf-VERSION.zip. Needs only the standard library."""

import argparse
import io
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def build(folder: Path) -> Path:
    manifest = ROOT / "blender_manifest.toml"
    about = tomllib.loads(manifest.read_text(encoding="utf-8"))
    path = folder / f"{about['id']}-{about['version']}.zip"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in (manifest, ROOT / "LICENSE"):
            archive.write(file, file.name)
        for file in sorted((ROOT / "addon").rglob("*.py")):
            archive.write(file, file.relative_to(ROOT / "addon"))
        archive.writestr("server.zip", _server_source())
    return path


def _server_source() -> bytes:
    """What Set Up gives pip. The same source gives the same bytes, by which it is known."""
    files = [ROOT / name for name in ("pyproject.toml", "LICENSE")]
    for pattern in ("navinerf_core/**/*.py", "navinerf_core/assets/*", "server/*.py"):
        files += ROOT.glob(pattern)
    files += [ROOT / "addon" / "__init__.py", *ROOT.glob("addon/wire/*.py")]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("navinerf/README.md"), "")
        for name in sorted(file.relative_to(ROOT).as_posix() for file in files):
            archive.writestr(zipfile.ZipInfo(f"navinerf/{name}"), (ROOT / name).read_bytes())
    return buffer.getvalue()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", metavar="DIR")
    print(build(parser.parse_args().out))
