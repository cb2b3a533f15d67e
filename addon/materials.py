"""The materials of meshes that are made from fields."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from . import images
from .nodes import Tree, new_material

COLOURS = "Color"

_MARK = "navinerf_material"
_GAMMA = 2.2  # changes of colour add up under this curve


def of_vertex_colours() -> Any:
    for existing in bpy.data.materials:
        if existing.get(_MARK):
            return existing
    material, tree = new_material("NaviNeRF")
    material[_MARK] = True
    _surface(tree, tree.add("ShaderNodeVertexColor", layer_name=COLOURS))
    return material


def of_texture(name: str, texture: NDArray[np.uint8]) -> Any:
    material, tree = new_material(name)
    _surface(tree, tree.add("ShaderNodeTexImage", image=images.packed(name, texture)))
    return material


def of_shape_keys(
    name: str, texture: NDArray[np.uint8], changes: NDArray[np.uint8], pairs: Sequence[Any]
) -> Any:
    """Each of `pairs` is a slider's two shape keys, whose values also change the colour."""
    material, tree = new_material(name)
    base = tree.add("ShaderNodeTexImage", image=images.packed(name, texture))
    colour = tree.add("ShaderNodeGamma", {0: base, 1: 1 / _GAMMA})
    height, columns, side = changes.shape[:3]
    atlas = images.packed(f"{name} Changes", changes.reshape(height, -1, 3), is_data=True)
    group = _change_group(atlas, columns, height // side)
    for index, pair in enumerate(pairs):
        row, column = divmod(2 * index, columns)
        inputs = {"Colour": colour, "Tile": (column, height // side - 1 - row, 0)}
        colour = tree.add("ShaderNodeGroup", inputs, node_tree=group, label=pair[1].name)
        for end, key in zip(("Low", "High"), pair, strict=True):
            driver = colour.inputs[end].driver_add("default_value").driver
            driver.type, target = "AVERAGE", driver.variables.new().targets[0]
            target.id_type, target.id = "KEY", key.id_data
            target.data_path = key.path_from_id("value")
    colour = tree.vector("MINIMUM", tree.vector("MAXIMUM", colour, (0, 0, 0)), (1, 1, 1))
    _surface(tree, tree.add("ShaderNodeGamma", {0: colour, 1: _GAMMA}))
    tree.tree.nodes.active = base  # what solid shading shows
    return material


def _change_group(atlas: Any, columns: int, rows: int) -> Any:
    """One image holds every change, as a shader can read only a few."""
    tree = Tree.group(atlas.name, "ShaderNodeTree")
    for name, kind in (
        ("Colour", "Vector"),
        ("Tile", "Vector"),
        ("Low", "Float"),
        ("High", "Float"),
    ):
        tree.socket(name, kind)
    tree.socket("Colour", "Vector", "OUTPUT")
    colour, tile, low, high = tree.add("NodeGroupInput").outputs[:4]
    tile = tree.vector("MULTIPLY_ADD", tree.math("GREATER_THAN", high, low), (1, 0, 0), tile)
    place = tree.vector("ADD", tree.add("ShaderNodeTexCoord").outputs["UV"], tile)
    place = tree.vector("MULTIPLY", place, (1 / columns, 1 / rows, 0))
    stored = tree.add("ShaderNodeTexImage", {"Vector": place}, image=atlas, extension="EXTEND")
    change = tree.vector("MULTIPLY_ADD", stored, (255 / 127,) * 3, (-128 / 127,) * 3)
    change = tree.vector("MULTIPLY", change, tree.math("MAXIMUM", low, high))
    # The colour comes first, since the glTF exporter takes the first texture that it meets.
    tree.add("NodeGroupOutput", {0: tree.vector("ADD", colour, change)})
    return tree.tree


def _surface(tree: Tree, colour: Any) -> None:
    # The colours hold their own highlights.
    inputs = {"Base Color": colour, "Roughness": 0.7, "Specular IOR Level": 0.2}
    tree.add("ShaderNodeOutputMaterial", {"Surface": tree.add("ShaderNodeBsdfPrincipled", inputs)})
