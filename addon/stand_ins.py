"""The two objects through which Cycles and EEVEE see a baked field, with Blender's own nodes alone.

The *relief* is a grid at the field's depths that glows with its picture, so the engine decides
what hides what, sample by sample. The *proxy* is a coarse mesh that no camera sees, for shadows,
bounces and reflections. Both read their shape from the frame's files.
"""

from pathlib import Path
from typing import Any

import bpy

from . import compositing, materials, nodes, paths
from .nodes import Tree

PLATES = ("colour", "depth", "normal", "card", "matte", "relief", "proxy")
ROLES = ("relief", "proxy")

_ROLE, _IMAGES = "navinerf_stand_in", "navinerf_plates"
_MODIFIER, _UV = "NaviNeRF", "card_uv"


def in_scene(scene: Any) -> list[Any]:
    return [obj for obj in scene.objects if _ROLE in obj]


def of_field(field: Any, role: str = "relief") -> Any:
    return next((child for child in field.children if child.get(_ROLE) == role), None)


def folder_of(stand_in: Any) -> Path | None:
    card = stand_in[_IMAGES].get("card")
    return Path(paths.resolved(card.filepath, card.library)).parent if card else None


def colour_space(scene: Any) -> str:
    """The one that undoes the view transform, so that a field is shown in its own colours."""
    types: Any = bpy.types
    known = types.ColorManagedInputColorspaceSettings.bl_rna.properties["name"]
    view = scene.view_settings.view_transform
    return next((n for n in (f"{view} Base sRGB", f"{view} sRGB") if n in known.enum_items), "sRGB")


def is_current(stand_in: Any, scene: Any) -> bool:
    card = stand_in[_IMAGES].get("card")
    return bool(card) and card.colorspace_settings.name == colour_space(scene)


def wire(scene: Any, field: Any, folder: Path, frame: int) -> None:
    """Makes what is missing, and keeps the artist's changes to the rest. `frame` is on disk."""
    relief, proxy = (of_field(field, role) or _add(field, role) for role in ROLES)
    if not (folder_of(relief) == folder_of(proxy) == folder):
        earlier = [data for obj in (relief, proxy) for data in _data_of(obj)]
        images = {
            name: _sequence(field.name, folder / f"{name}_{frame:04d}.exr") for name in PLATES
        }
        for obj, tree in (relief, _relief_tree(field.name, images)), (proxy, _proxy_tree(images)):
            tree.name, obj[_IMAGES] = obj.name, images
            modifier = obj.modifiers.get(_MODIFIER) or obj.modifiers.new(_MODIFIER, "NODES")
            modifier.node_group = tree
        _discard(earlier + compositing.offer_passes(scene, relief, images))
    images = dict(relief[_IMAGES])
    images["card"].colorspace_settings.name = colour_space(scene)
    for image in filter(None, images.values()):
        image.reload()
    collections = [each for each in field.users_collection if not each.library]
    for obj in relief, proxy:
        for collection in set(obj.users_collection) ^ set(collections or [scene.collection]):
            members = collection.objects
            (members.unlink if collection in obj.users_collection else members.link)(obj)
        obj.update_tag()


def remove(scene: Any, stand_ins: list[Any]) -> None:
    """Their files stay."""
    for obj in stand_ins:
        data = [obj.data, *compositing.withdraw_passes(scene, obj), *_data_of(obj)]
        bpy.data.objects.remove(obj)
        _discard(data)


def _add(field: Any, role: str) -> Any:
    name, seen = f"{field.name} {role.title()}", role == "relief"
    obj: Any = bpy.data.objects.new(name, bpy.data.meshes.new(name))
    obj.parent, obj[_ROLE], obj[_IMAGES] = field, role, {}
    obj.hide_viewport = True  # the field is drawn there
    obj.visible_camera = obj.visible_transmission = seen
    obj.visible_shadow = obj.visible_diffuse = obj.visible_glossy = not seen
    obj.visible_volume_scatter = not seen
    obj.hide_probe_volume = obj.hide_probe_sphere = obj.hide_probe_plane = seen
    if hasattr(obj, "cycles"):
        obj.cycles.use_deform_motion = False  # each frame has other vertices
    return obj


def _data_of(obj: Any) -> list[Any]:
    tree = getattr(obj.modifiers.get(_MODIFIER), "node_group", None)
    setters = [node for node in (tree.nodes if tree else ()) if node.type == "SET_MATERIAL"]
    return [tree, *(s.inputs["Material"].default_value for s in setters), *obj[_IMAGES].values()]


def _discard(data: list[Any]) -> None:
    left = set(filter(None, data))
    while unused := {each for each in left if not each.users}:
        left -= unused
        bpy.data.batch_remove(unused)


def _sequence(owner: str, path: Path) -> Any:
    image: Any = bpy.data.images.load(str(path))
    plate = path.stem.partition("_")[0]
    image.name, image.filepath, image.source = f"{owner} {plate}", paths.stored(path), "SEQUENCE"
    if plate != "colour":
        image.alpha_mode, image.colorspace_settings.name = "CHANNEL_PACKED", "Non-Color"
    return image


class _Geometry(Tree):
    def __init__(self) -> None:
        super().__init__(bpy.data.node_groups.new("", "GeometryNodeTree"))
        self.tree.is_modifier = True
        self.socket("Geometry", "Geometry", "OUTPUT")
        # Rounded, since motion blur looks a little before and after the frame.
        self._frame = self.math("ROUND", self.add("GeometryNodeInputSceneTime").outputs["Frame"])

    def size(self, image: Any) -> Any:
        info = self.add("GeometryNodeImageInfo", {"Image": image, "Frame": self._frame})
        return info.outputs["Width"], info.outputs["Height"]

    def pair(self, x: Any, y: Any) -> Any:
        return self.add("ShaderNodeCombineXYZ", {"X": x, "Y": y})

    def read(self, image: Any, place: Any) -> Any:
        inputs = {"Image": image, "Vector": place, "Frame": self._frame}
        return self.add(
            "GeometryNodeImageTexture", inputs, interpolation="Closest", extension="EXTEND"
        )

    def store(self, mesh: Any, name: str, kind: str, value: Any) -> Any:
        inputs = {"Geometry": mesh, "Name": name, "Value": value}
        return self.add("GeometryNodeStoreNamedAttribute", inputs, data_type=kind)

    def finish(self, mesh: Any, positions: Any, material: Any) -> Any:
        mesh = self.add("GeometryNodeSetPosition", {"Geometry": mesh, "Position": positions})
        mesh = self.add("GeometryNodeSetMaterial", {"Geometry": mesh, "Material": material})
        self.add("NodeGroupOutput", {0: mesh})
        return self.tree


def _relief_tree(owner: str, images: dict[str, Any]) -> Any:
    tree = _Geometry()
    columns, rows = tree.size(images["relief"])
    counts = {"Size X": 1, "Size Y": 1, "Vertices X": columns, "Vertices Y": rows}
    grid = tree.add("GeometryNodeMeshGrid", counts)
    centred = tree.add("GeometryNodeInputPosition")
    point = tree.read(images["relief"], tree.vector("ADD", centred, (0.5, 0.5, 0)))
    unused = {"Geometry": grid, "Selection": tree.math("LESS_THAN", point.outputs["Alpha"], 0.5)}
    # The grid runs from the centre of the card's first pixel to that of its last.
    pixel = tree.vector("DIVIDE", (1, 1, 0), tree.pair(*tree.size(images["card"])))
    uv = tree.vector("MULTIPLY_ADD", centred, tree.vector("SUBTRACT", (1, 1, 0), pixel), (0.5,) * 3)
    mesh = tree.store(tree.add("GeometryNodeDeleteGeometry", unused), _UV, "FLOAT_VECTOR", uv)
    return tree.finish(mesh, point, _glow(f"{owner} Relief", images))


def _proxy_tree(images: dict[str, Any]) -> Any:
    tree = _Geometry()
    _, count = tree.size(images["proxy"])
    triangle = tree.add("GeometryNodeMeshCircle", {"Vertices": 3}, fill_type="NGON")
    inputs = {"Geometry": triangle, "Amount": count}
    mesh = tree.add("GeometryNodeDuplicateElements", inputs, domain="FACE")
    thirds = tree.math("MULTIPLY_ADD", tree.add("GeometryNodeInputIndex"), 1 / 3, 1 / 6)
    row = tree.math("DIVIDE", thirds, count)
    position, colour = (
        tree.read(images["proxy"], tree.pair(column, row))
        for column in (
            tree.math("MULTIPLY_ADD", tree.math("FRACT", thirds), 0.5, half) for half in (0, 0.5)
        )
    )
    mesh = tree.store(mesh, materials.COLOURS, "FLOAT_COLOR", colour)
    return tree.finish(mesh, position, materials.of_vertex_colours())


def _glow(name: str, images: dict[str, Any]) -> Any:
    material, tree = nodes.new_material(name)
    uv = tree.add("ShaderNodeAttribute", attribute_name=_UV).outputs["Vector"]
    lookup = {"interpolation": "Closest", "extension": "EXTEND"}
    card, matte = pictures = [
        tree.add("ShaderNodeTexImage", {"Vector": uv}, image=images[plate], **lookup)
        for plate in ("card", "matte")
    ]
    for picture in pictures:
        nodes.play_every_frame(picture.image_user)
    shaders = tree.add("ShaderNodeBsdfTransparent"), tree.add("ShaderNodeEmission", {0: card})
    mix = tree.add("ShaderNodeMixShader", dict(enumerate((matte, *shaders))))
    tree.add("ShaderNodeOutputMaterial", {"Surface": mix})
    if hasattr(material, "cycles"):
        material.cycles.emission_sampling = "NONE"
    return material
