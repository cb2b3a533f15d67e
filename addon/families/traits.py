"""The values of an object and its children that can be randomised."""

import colorsys
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .. import animation

Value = tuple[float, ...]  # one number, or a colour's three

_SPREAD = 0.3  # either way from a value that states no range, as a share of it
_SHADER_INPUTS = ("Base Color", "Roughness", "Metallic", "Emission Strength")


@dataclass(frozen=True)
class Trait:
    key: str
    label: str
    low: Value  # the range to offer
    high: Value
    likely: bool  # it was made to be adjusted, and nothing animates it
    owner: Any  # the data-block
    holder: Any
    name: str  # of the holder's property; in brackets if it is a custom one
    axis: int | None = None

    def set(self, value: Value) -> None:
        """For good: any animation of the owner is removed. So this is only for a copy of a file."""
        if data := self.owner.animation_data:
            data.action, data.use_nla = None, False
            for driver in [d for d in data.drivers if d.data_path == _path(self.holder, self.name)]:
                data.drivers.remove(driver)
        now = _read(self.holder, self.name)
        if isinstance(now, int | float):
            new: Any = round(value[0]) if isinstance(now, int) else float(value[0])
        else:
            new, first = list(now), self.axis or 0
            new[first : first + len(value)] = value
        if self.name.startswith("["):
            self.holder[self.name[2:-2]] = new
        else:
            setattr(self.holder, self.name, new)
        self.owner.update_tag()


def traits_of(root: Any) -> dict[str, Trait]:
    found: dict[str, Trait] = {}
    for obj in (root, *root.children_recursive):
        for trait in (*_shape_keys(obj), *_node_inputs(obj), *_material_values(obj)):
            found.setdefault(trait.key, trait)
    return found


def _shape_keys(obj: Any) -> Iterator[Trait]:
    keys = getattr(obj.data, "shape_keys", None)
    for block in keys.key_blocks[1:] if keys and keys.use_relative else ():
        limits = (block.slider_min, block.slider_max)
        if not block.mute:
            yield from _traits(("shape", obj.data.name, block.name), keys, block, "value", limits)


def _node_inputs(obj: Any) -> Iterator[Trait]:
    for modifier in obj.modifiers:
        if modifier.type != "NODES" or not modifier.node_group or not modifier.show_render:
            continue
        for socket in modifier.node_group.interface.items_tree:
            kinds = ("Float", "Int", "Vector", "Color")
            kind = getattr(socket, "socket_type", "").removeprefix("NodeSocket")
            if not kind.startswith(kinds) or socket.in_out != "INPUT":
                continue
            place = (modifier, f'["{socket.identifier}"]')
            if hasattr(modifier, "properties"):  # Blender 5.2 has real properties for them
                place = (getattr(modifier.properties.inputs, socket.identifier), "value")
            limits = (getattr(socket, "min_value", 0), getattr(socket, "max_value", 1))
            key = ("nodes", obj.name, modifier.name, socket.identifier, socket.name)
            yield from _traits(key, obj, *place, limits)


def _material_values(obj: Any) -> Iterator[Trait]:
    """Also of materials that geometry nodes assign."""
    groups = [m.node_group for m in obj.modifiers if m.type == "NODES" and m.node_group]
    assigned = [s for g in groups for node in g.nodes for s in node.inputs if s.type == "MATERIAL"]
    materials = [slot.material for slot in obj.material_slots] + [s.default_value for s in assigned]
    for material in filter(None, materials):
        for node in (tree := material.node_tree).nodes if material.node_tree else ():
            key = ("material", material.name, node.name)
            if node.type in ("VALUE", "RGB") and node.outputs[0].is_linked:
                label = f"{material.name}: {node.label or node.name}"
                yield from _traits(
                    (*key, label), tree, node.outputs[0], "default_value", (-1e9, 1e9)
                )
            for socket in node.inputs if node.type == "BSDF_PRINCIPLED" else ():
                if socket.name in _SHADER_INPUTS and not socket.is_linked:
                    named = (*key, f"{material.name}: {socket.name}")
                    yield from _traits(named, tree, socket, "default_value", (0, 1), False)


def _traits(
    key: tuple[str, ...],
    owner: Any,
    holder: Any,
    name: str,
    limits: tuple[float, float],
    likely: bool = True,
) -> Iterator[Trait]:
    """The last of `key` is the label. A vector is three traits."""
    now, place = _read(holder, name), (owner, holder, name)
    likely = likely and not animation.may_be_animated(owner, _path(holder, name))
    if isinstance(now, int | float):
        smooth = isinstance(now, float)
        yield Trait(json.dumps(key), key[-1], *_range(now, *limits), likely and smooth, *place)
    elif len(now) == 4:
        hue, saturation, value = colorsys.rgb_to_hsv(*now[:3])
        other = colorsys.hsv_to_rgb((hue + 0.4) % 1, max(saturation, 0.6), max(value, 0.3))
        yield Trait(json.dumps(key), key[-1], tuple(now[:3]), other, likely, *place)
    else:
        for axis, (part, letter) in enumerate(zip(now, "XYZ", strict=False)):
            label = f"{key[-1]} {letter}"
            yield Trait(
                json.dumps([*key, axis]), label, *_range(part, *limits), False, *place, axis
            )


def _range(now: float, least: float, most: float) -> tuple[Value, Value]:
    """The stated limits, if someone seems to have chosen them."""
    if most - least > 20 * max(abs(now), 0.1):
        reach = _SPREAD * abs(now) or 1
        least, most = max(least, now - reach * bool(now)), min(most, now + reach)
    return (least,), (most,)


def _read(holder: Any, name: str) -> Any:
    return holder[name[2:-2]] if name.startswith("[") else getattr(holder, name)


def _path(holder: Any, name: str) -> str:
    return f"{holder.path_from_id()}{'.' * (not name.startswith('['))}{name}"
