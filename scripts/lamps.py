"""A table lamp to try the Own Generator panel on. It varies in eight ways, of all three kinds.

    blender -b -P scripts/lamps.py -- DIR [--truth N]

DIR/lamp.blend is ready for Train. DIR/truth is for `navinerf evaluate --truth`.
"""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import addon
from addon import learning, nodes
from addon.families import members
from addon.families.studio import Studio, pose_at

_AROUND, _RINGS = 48, 25
_BASE_M = 0.2
_INPUTS = {  # the usual value and the range, in metres
    "Stem Height": (0.09, 0.04, 0.14),
    "Shade Height": (0.17, 0.12, 0.22),
    "Shade Top": (0.08, 0.04, 0.12),
    "Shade Bottom": (0.16, 0.125, 0.195),
}


def build() -> Any:
    """The base has shape keys, its child has geometry nodes, and both have a colour."""
    context: Any = bpy.context
    lamp, shade = (bpy.data.objects.new(n, bpy.data.meshes.new(n)) for n in ("Lamp", "Shade"))
    for obj in (lamp, shade):
        context.collection.objects.link(obj)
    shade.parent = lamp
    _turn_base(lamp)
    modifier: Any = shade.modifiers.new("Shade", "NODES")
    modifier.node_group = _shade_nodes()
    thickness: Any = shade.modifiers.new("Thickness", "SOLIDIFY")
    thickness.thickness = 0.008
    return lamp


def _turn_base(lamp: Any) -> None:
    def points(belly: float, foot: float) -> np.ndarray:
        t, angle = np.meshgrid(np.linspace(0, 1, _RINGS), np.arange(_AROUND) * math.tau / _AROUND)
        radius = 0.02 + (0.02 + 0.055 * belly) * np.exp(-(((t - 0.55) / 0.22) ** 2))
        radius += (0.03 + 0.06 * foot) * np.exp(-((t / 0.13) ** 4))
        return np.stack([radius * np.cos(angle), radius * np.sin(angle), _BASE_M * t], -1)

    grid = np.arange(_AROUND * _RINGS).reshape(_AROUND, _RINGS)
    ahead = np.roll(grid, -1, 0)
    quads = np.stack([grid[:, :-1], ahead[:, :-1], ahead[:, 1:], grid[:, 1:]], -1).reshape(-1, 4)
    faces = [*quads.tolist(), grid[::-1, 0].tolist(), grid[:, -1].tolist()]
    lamp.data.from_pydata(points(0, 0).reshape(-1, 3).tolist(), [], faces)
    lamp.data.materials.append(_material("Glaze", (0.03, 0.12, 0.45)))
    lamp.shape_key_add(name="Basis")
    for name, amounts in (("Belly", (1, 0)), ("Foot", (0, 1))):
        key = lamp.shape_key_add(name=name)
        key.data.foreach_set("co", points(*amounts).ravel())
        key.value = 0.5


def _shade_nodes() -> Any:
    tree: Any = bpy.data.node_groups.new("Shade", "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    for name, values in _INPUTS.items():
        socket = tree.interface.new_socket(name, in_out="INPUT", socket_type="NodeSocketFloat")
        socket.default_value, socket.min_value, socket.max_value = values

    builder = nodes.Tree(tree)

    def node(kind: str, inputs: dict[Any, Any], **settings: Any) -> Any:
        return builder.add(kind, inputs, **settings).outputs[0]

    def plus(a: Any, b: Any) -> Any:
        return node("ShaderNodeMath", {0: a, 1: b})

    def cone(top: Any, bottom: Any, height: Any, level: Any, material: Any) -> Any:
        sizes = {"Radius Top": top, "Radius Bottom": bottom, "Depth": height, "Vertices": _AROUND}
        mesh = node("GeometryNodeMeshCone", sizes, fill_type="NONE")
        offset = node("ShaderNodeCombineXYZ", {"Z": level})
        placed = node("GeometryNodeTransform", {0: mesh, "Translation": offset})
        return node("GeometryNodeSetMaterial", {0: placed, "Material": material})

    stem, height, top, bottom = builder.add("NodeGroupInput").outputs[:4]
    shade = cone(top, bottom, height, plus(stem, _BASE_M), _material("Cloth", (0.85, 0.5, 0.12)))
    brass = _material("Brass", (0.3, 0.2, 0.06), varies=False)
    joined = node("GeometryNodeJoinGeometry", {0: shade})
    tree.links.new(cone(0.012, 0.012, plus(stem, 0.08), _BASE_M, brass), joined.node.inputs[0])
    tree.links.new(joined, tree.nodes.new("NodeGroupOutput").inputs[0])
    return tree


def _material(name: str, colour: tuple[float, ...], varies: bool = True) -> Any:
    material: Any = bpy.data.materials.new(name)
    material.use_nodes = True
    tree = material.node_tree
    socket = tree.nodes["Principled BSDF"].inputs["Base Color"]
    socket.default_value = (*colour, 1)
    if varies:
        (node := tree.nodes.new("ShaderNodeRGB")).label = "Colour"
        node.outputs[0].default_value = (*colour, 1)
        tree.links.new(node.outputs[0], socket)
    return material


def _write_truth(settings: Any, folder: Path, count: int) -> None:
    family, _ = learning.plan(settings)
    assert family
    studio, names = Studio(80), {entry.key: entry.name for entry in settings.ranges}
    corners = np.array([(0.2, 0, 0), (-0.2, 0, 0.57)])
    poses = [pose_at(corners, 0, rise) for rise in (0.05, 0.5)]
    for index in range(count):
        members.randomise(family, shares := members.draws(family, f"truth {index}"), studio)
        studio.photograph(own := folder / f"{index:05d}", poses, (0, 0, 0))
        factors = {names[key]: share for key, share in shares.items()}
        (own / "factors.json").write_text(json.dumps(factors), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("out", type=Path, metavar="DIR")
    parser.add_argument("--truth", type=int, default=0, metavar="N", help="lamps with known values")
    args = parser.parse_args(sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else [])
    bpy.ops.wm.read_factory_settings(use_empty=True)
    addon.register()
    lamp, folder = build(), args.out.resolve()
    context: Any = bpy.context
    settings = context.scene.navinerf_learning
    settings.root = lamp
    learning.list_traits(settings)
    folder.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "lamp.blend"))
    _write_truth(settings, folder / "truth", args.truth)
    addon.unregister()


if __name__ == "__main__":
    main()
