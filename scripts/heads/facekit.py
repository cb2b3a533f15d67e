"""Reads the ICT Face Model Light (MIT; USC Institute for Creative Technologies).

Its units are centimetres, +Y is up and the face looks along +Z.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# Vertex ranges of the model's topology.
SKIN = range(0, 11248)
MOUTH_SOCKET = range(11248, 13294)
EYE_SOCKETS = range(13294, 14062)
GUMS = range(14062, 17039)
TEETH = range(17039, 21451)
EYEBALLS = (range(21451, 22221), range(23021, 23791))
VERTEX_COUNT = 24591  # what follows is lashes and tear film

IDENTITY_MODES = 4


@dataclass(frozen=True)
class FaceKit:
    neutral: NDArray[np.float32]  # [V, 3]
    triangles: NDArray[np.int32]  # [T, 3]
    offsets: dict[str, NDArray[np.float32]]  # [V, 3] by file stem: identity000, jawOpen, ...


def load(source: Path, shapes: set[str]) -> FaceKit:
    """Read the named shapes from a clone of ICT-FaceKit, or from the same model packed as .npz."""
    if source.is_file():
        packed = np.load(source)
        offsets = dict(zip(packed["expression_names"], packed["expression"], strict=True))
        offsets |= {f"identity{i:03d}": mode for i, mode in enumerate(packed["identity"])}
        return FaceKit(
            packed["neutral"].astype(np.float32),
            packed["triangles"].astype(np.int32),
            {name: offsets[name].astype(np.float32) for name in shapes},
        )
    folder = source / "FaceXModel"
    neutral_file = folder / "generic_neutral_mesh.obj"
    neutral = _vertices(neutral_file)
    faces = [[int(word.split("/")[0]) - 1 for word in row] for row in _rows(neutral_file, "f")]
    triangles = np.array(
        [(face[0], face[i], face[i + 1]) for face in faces for i in range(1, len(face) - 1)],
        dtype=np.int32,
    )
    return FaceKit(
        neutral,
        triangles[triangles.max(1) < VERTEX_COUNT],
        {name: _vertices(folder / f"{name}.obj") - neutral for name in shapes},
    )


def _rows(obj_file: Path, key: str) -> list[list[str]]:
    # Mesh libraries split vertices at UV seams, which would break the ranges above.
    lines = obj_file.read_text(encoding="utf-8").splitlines()
    return [line.split()[1:] for line in lines if line.startswith(key + " ")]


def _vertices(obj_file: Path) -> NDArray[np.float32]:
    return np.array(_rows(obj_file, "v"), dtype=np.float32)[:VERTEX_COUNT]
