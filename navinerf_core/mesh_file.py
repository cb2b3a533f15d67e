"""Writes a mesh so that it is upright and in its right colours by each format's conventions."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from .colour import linear_from_srgb
from .errors import InputError
from .files import atomic, check_writable
from .meshing import Mesh, Texture

_SUFFIXES = (".glb", ".ply", ".obj")
_SURFACE: dict[str, Any] = {"metallicFactor": 0.0, "roughnessFactor": 0.7}


def check_path(path: Path, textured: bool = False) -> None:
    if textured and path.suffix.lower() != ".glb":
        raise InputError(f"{path}: only a .glb file can hold a texture.")
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: a mesh file's name must end in {', '.join(_SUFFIXES)}.")
    check_writable(path)


def save(mesh: Mesh, path: Path) -> None:
    """PLY is Z up. GLB and OBJ are Y up, which Blender's importers undo."""
    check_path(path, bool(mesh.texture))
    kind = path.suffix.lower()[1:]
    vertices = mesh.vertices if kind == "ply" else mesh.vertices[:, [0, 2, 1]] * (1, 1, -1)
    surface = trimesh.Trimesh(vertices, mesh.faces, process=False)
    options: dict[str, Any]
    if mesh.texture:
        surface, options = _textured(surface, mesh.texture), {"include_normals": True}
    elif kind == "glb":
        # glTF colours are linear, and in the 8 bits that trimesh writes, dark ones would band.
        surface.vertex_attributes["_LINEAR"] = linear_from_srgb(mesh.colours).astype(np.float32)
        options = {"include_normals": True, "tree_postprocessor": _add_material}
    else:
        surface.visual = trimesh.visual.ColorVisuals(
            vertex_colors=np.uint8(mesh.colours * 255 + 0.5)
        )
        options = {"vertex_normal": True} if kind == "ply" else {"include_normals": True}
    with atomic(path) as draft:
        surface.export(draft, kind, **options)


def _textured(surface: trimesh.Trimesh, texture: Texture) -> trimesh.Trimesh:
    """glTF has one UV for each vertex, so seams split vertices. They keep their normals."""
    corners = np.column_stack([surface.faces.ravel(), texture.uvs.reshape(-1, 2)])
    distinct, faces = np.unique(corners, axis=0, return_inverse=True)
    index, picture = distinct[:, 0].astype(int), Image.fromarray(texture.pixels)
    material = trimesh.visual.material.PBRMaterial("NaviNeRF", baseColorTexture=picture, **_SURFACE)
    return trimesh.Trimesh(
        surface.vertices[index],
        faces.reshape(-1, 3),
        vertex_normals=surface.vertex_normals[index],
        visual=trimesh.visual.TextureVisuals(distinct[:, 1:], material),
        process=False,
    )


def _add_material(tree: dict[str, Any]) -> None:
    primitive = tree["meshes"][0]["primitives"][0]
    primitive["attributes"]["COLOR_0"] = primitive["attributes"].pop("_LINEAR")
    primitive["material"] = 0
    tree["materials"] = [{"name": "NaviNeRF", "pbrMetallicRoughness": _SURFACE}]
