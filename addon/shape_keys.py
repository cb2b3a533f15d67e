"""A mesh whose shape keys and material follow a field's sliders, with no server."""

from dataclasses import replace
from typing import Any

import numpy as np

from . import fields, materials, meshes, sliders
from .tasks import Step, Task, UserError
from .wire.messages import ExtractShapeKeys

_ENDS = (-1, 1)
_RECORD = "navinerf_record"


def make(obj: Any, depsgraph: Any) -> Task:
    """The basis is the subject as it is now, but with the chosen sliders at 0."""
    chosen = [(i, s) for i, s in sliders.in_use(obj.navinerf) if s.use_shape_keys]
    if not chosen:
        raise UserError("Choose the sliders to make shape keys of.")
    resting = {index: 0.0 for index, _ in chosen}
    keys = [
        fields.subject_of(obj, depsgraph, resting | {index: end})
        for index, _ in chosen
        for end in _ENDS
    ]
    basis = meshes.mesh_request(obj, fields.subject_of(obj, depsgraph, resting))
    basis = replace(basis, faces=obj.navinerf.faces, texture_px=int(obj.navinerf.texture_px))
    labels = [
        (index, slider.name.strip() or slider.key, slider.flipped) for index, slider in chosen
    ]
    session_uid = obj.session_uid
    arrays = (yield Step(ExtractShapeKeys(basis, keys))).arrays

    source = fields.find_again(session_uid)
    made = meshes.add_object(source, arrays)
    made.parent = source
    made.shape_key_add(name="Basis")
    made.data.shape_keys[_RECORD] = [0.0] * len(keys)
    shapes, blocks = iter(arrays["shapes"]), list[Any]()
    for index, name, flipped in labels:
        for end in _ENDS:
            block = made.shape_key_add(
                name=f"{name[:56]} {'-' if end < 0 else '+'}", from_mix=False
            )
            block.data.foreach_set("co", next(shapes).ravel())
            _drive(block, len(blocks), source, index, -end if flipped else end)
            blocks.append(block)
    pairs = list(zip(blocks[::2], blocks[1::2], strict=True))
    material = materials.of_shape_keys(made.name, arrays["texture"], arrays["changes"], pairs)
    made.data.materials.append(material)
    meshes.take_over(made, source)
    worst = int(arrays["gaps"].argmax())
    share = arrays["gaps"][worst] / np.ptp(arrays["vertices"], axis=0).max()
    return (
        f"Made {made.name}, with {len(blocks)} shape keys. The loosest, {blocks[worst].name}, "
        f"is {share:.2%} of its size from the field"
    )


def sets_in(scene: Any) -> set[Any]:
    """Of shape keys that follow sliders."""
    data = (obj.data for obj in scene.objects if obj.navinerf.made_from)
    sets = (getattr(mesh, "shape_keys", None) for mesh in data)
    return {keys for keys in sets if keys and _RECORD in keys and not keys.library}


def record(keys: Any, frame: int, depsgraph: Any) -> None:
    """As keyframes, which the drivers turn to where the add-on is missing."""
    for index, (_, value) in _values(keys, depsgraph).items():
        keys[_RECORD][index] = value
        keys.keyframe_insert(f'["{_RECORD}"]', index=index, frame=frame)


def is_recorded(keys: Any, depsgraph: Any) -> bool:
    """Keys that were never recorded count as such."""
    pairs = _values(keys, depsgraph).values()
    if not pairs or not keys.animation_data.action:
        return True
    return all(abs(recorded - value) < 1e-4 for recorded, value in pairs)


def _values(keys: Any, depsgraph: Any) -> dict[int, tuple[float, float]]:
    """By its place in the record, each key's value there and now. Keys may have been moved."""
    evaluated, found = keys.evaluated_get(depsgraph), {}
    for curve in keys.animation_data.drivers if keys.animation_data else ():
        if variable := curve.driver.variables.get("recorded"):
            path = variable.targets[0].data_path
            index = int(path.rpartition("[")[2].rstrip("]"))
            found[index] = evaluated.path_resolve(path), evaluated.path_resolve(curve.data_path)
    return found


def _drive(block: Any, place: int, source: Any, index: int, sign: int) -> None:
    """A simple expression, which Blender evaluates without running any script."""
    block.value, block.slider_max = 0, 3
    curve = block.driver_add("value")
    curve.keyframe_points.clear()
    for name in ("value", "kept", "flipped", "recorded"):
        variable = curve.driver.variables.new()
        variable.name, target = name, variable.targets[0]
        if name == "recorded":
            target.id_type, target.id = "KEY", block.id_data
            target.data_path = f'["{_RECORD}"][{place}]'
        else:
            target.id, target.data_path = source, f"navinerf.sliders[{index}].{name}"
            target.use_fallback_value, target.fallback_value = True, -1
    live = f"max(0, {sign} * value * kept * (1 - 2 * flipped))"
    curve.driver.expression = f"recorded if kept < 0 else {live}"
