"""Offers a baked field's passes in the compositor. No other node or link is changed."""

from typing import Any

from . import nodes
from .nodes import Tree

_MARK = "navinerf_passes"
_OUTPUTS = {"Colour": "Color", "Alpha": "Float", "Depth": "Float", "Normal": "Vector"}


def offer_passes(scene: Any, relief: Any, images: dict[str, Any]) -> list[Any]:
    """Returns the node groups that it has replaced."""
    tree, group = nodes.compositor(scene), _group(f"{relief.parent.name} Passes", images)
    found = _nodes_of(scene, relief)
    earlier = [node.node_tree for node in found]
    if not found and not tree.library:
        layers = next((node for node in tree.nodes if node.type == "R_LAYERS"), None)
        left, low = (min((n.location[i] for n in tree.nodes), default=0) for i in (0, 1))
        node = tree.nodes.new("CompositorNodeGroup")
        node.node_tree, node.location, node.width = group, (left + 300, low - 350), 200
        if layers and layers.scene == scene:
            scene.view_layers[layers.layer].use_pass_z = True
            tree.links.new(layers.outputs["Depth"], node.inputs[0])
    for node in found:
        node.node_tree = group
    relief[_MARK] = group
    return earlier


def withdraw_passes(scene: Any, relief: Any) -> list[Any]:
    """A node that feeds others is left. Returns the node group."""
    for node in _nodes_of(scene, relief):
        if not any(output.is_linked for output in node.outputs):
            node.id_data.nodes.remove(node)
    return [relief.get(_MARK)]


def _nodes_of(scene: Any, relief: Any) -> list[Any]:
    """A copied relief names the group of its original, and has no node yet."""
    group = relief.get(_MARK)
    is_own = group and sum(obj.get(_MARK) == group for obj in scene.objects) == 1
    listed = nodes.compositor(scene).nodes if is_own else ()
    return [node for node in listed if getattr(node, "node_tree", None) == group]


def _group(name: str, images: dict[str, Any]) -> Any:
    tree = Tree.group(name, "CompositorNodeTree")
    tree.socket("Scene Depth", "Float")
    for output, kind in (_OUTPUTS | {"Visible": "Float"}).items():
        tree.socket(output, kind, "OUTPUT")
    colour, depth, normal = plates = [
        tree.add("CompositorNodeImage", image=images[name])
        for name in ("colour", "depth", "normal")
    ]
    for plate in plates:
        nodes.play_every_frame(plate)
    alpha = colour.outputs["Alpha"]
    clear = tree.math(
        "GREATER_THAN", tree.add("NodeGroupInput"), tree.math("MULTIPLY", depth, 0.97)
    )
    outputs = (colour, alpha, depth, normal, tree.math("MULTIPLY", alpha, clear))
    tree.add("NodeGroupOutput", dict(enumerate(outputs)))
    return tree.tree
