"""Tells whether a file on disk was made from what is asked for now."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path

from .messages import Layer


def of_settings(layers: Sequence[Layer], *more: object) -> str:
    """Paths are left out, so that a project can move. So is rounding noise."""
    plain = []
    for layer in layers:
        edits = [replace(edit, path="") for edit in layer.subject.edits]
        plain.append(asdict(replace(layer, subject=replace(layer.subject, model="", edits=edits))))
        if not layer.subject.latent:
            del plain[-1]["subject"]["latent"]
    rounded = json.loads(
        json.dumps([plain, *more]), parse_float=lambda text: f"{round(float(text), 6) + 0.0:.6g}"
    )
    return hashlib.sha256(json.dumps(rounded, sort_keys=True).encode()).hexdigest()[:24]


def of_models(layers: Sequence[Layer]) -> str:
    """Empty if a model's file is not here."""
    try:
        return " ".join(_of_model(Path(layer.subject.model)) for layer in layers)
    except OSError:
        return ""


def of_file(path: Path) -> str:
    status = path.stat()
    return _of_content(path, status.st_mtime_ns, status.st_size)


def _of_model(path: Path) -> str:
    return of_file(path) if path.is_absolute() else path.name  # a bundled one never changes


@lru_cache(64)
def _of_content(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]
