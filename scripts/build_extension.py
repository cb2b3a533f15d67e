"""Writes the Blender extension to dist/navinerf-VERSION.zip. Needs only the standard library."""

import argparse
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
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", metavar="DIR")
    print(build(parser.parse_args().out))
