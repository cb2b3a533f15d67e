"""Builds node trees, and hides how Blender's releases differ in them."""

from collections import Counter
from typing import Any

import bpy

_SPACING = (220, 260)


class Tree:
    """Each node goes in the column after those that feed it."""

    def __init__(self, tree: Any) -> None:
        self.tree = tree
        self._columns: dict[str, int] = {}
        self._filled: Counter[int] = Counter()

    @classmethod
    def group(cls, name: str, kind: Any) -> "Tree":
        return cls(bpy.data.node_groups.new(name, kind))

    def socket(self, name: str, kind: str, in_out: str = "INPUT") -> None:
        self.tree.interface.new_socket(name, in_out=in_out, socket_type=f"NodeSocket{kind}")

    def add(self, kind: str, inputs: dict[Any, Any] | None = None, **properties: Any) -> Any:
        """An input is a value, a socket, or a node for its first output."""
        node, column = self.tree.nodes.new(kind), 0
        for name, value in properties.items():
            setattr(node, name, value)
        for key, value in (inputs or {}).items():
            if isinstance(value, bpy.types.Node):
                value = next(output for output in value.outputs if output.enabled)
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, node.inputs[key])
                column = max(column, self._columns[getattr(value.node, "name", "")] + 1)
            else:
                node.inputs[key].default_value = value
        self._columns[node.name] = column
        node.location = (_SPACING[0] * column, -_SPACING[1] * self._filled[column])
        self._filled[column] += 1
        return node

    def math(self, operation: str, *operands: Any) -> Any:
        own = self.tree.type == "COMPOSITING" and bpy.app.version < (5, 0)
        kind = "CompositorNodeMath" if own else "ShaderNodeMath"
        return self.add(kind, dict(enumerate(operands)), operation=operation)

    def vector(self, operation: str, *operands: Any) -> Any:
        return self.add("ShaderNodeVectorMath", dict(enumerate(operands)), operation=operation)


def new_material(name: str) -> tuple[Any, Tree]:
    """With no nodes."""
    material: Any = bpy.data.materials.new(name)
    if not material.node_tree:  # from 5.0, a new material has one
        material.use_nodes = True
    material.node_tree.nodes.clear()
    return material, Tree(material.node_tree)


def compositor(scene: Any) -> Any:
    """The scene's tree. A new one passes the render through; one that is off stays off."""
    if bpy.app.version < (5, 0):
        if not scene.node_tree:
            scene.use_nodes = True
        return scene.node_tree
    if not scene.compositing_node_group:
        tree = Tree.group("Compositing", "CompositorNodeTree")
        tree.socket("Image", "Color", "OUTPUT")
        tree.add("NodeGroupOutput", {0: tree.add("CompositorNodeRLayers", scene=scene)})
        scene.compositing_node_group = tree.tree
    return scene.compositing_node_group


def play_every_frame(image_user: Any) -> None:
    """Frame N of the scene shows file N of the sequence."""
    image_user.frame_start, image_user.frame_offset = 1, 0
    image_user.frame_duration, image_user.use_auto_refresh = 1_048_574, True
