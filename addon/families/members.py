"""What the other Blender runs: it poses each member of a family, and renders those that changed."""

import hashlib
import json
import os
import random
import shutil
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..tasks import UserError
from .studio import Studio, poses_round
from .traits import Value, traits_of

MARK = "NaviNeRF: "  # starts each line that is meant for the first Blender


@dataclass(frozen=True)
class Family:
    folder: str
    checkpoint: str  # of a training on these views, which is void once any of them changes
    count: int  # of members
    views: int  # of each member
    side_px: int
    scene_lights: bool
    collection: str = ""
    root: str = ""  # or an object to randomise, with:
    ranges: tuple[tuple[str, Value, Value], ...] = ()  # by the key of a trait


def members_of(collection: Any) -> dict[str, list[Any]]:
    """Each collection in it is one, and so is each other object, with its children."""
    members = {f"{child.name}/": list(child.all_objects) for child in collection.children}
    for obj in collection.objects:
        if not (obj.parent and obj.parent.name in collection.all_objects):
            members[obj.name] = [obj, *obj.children_recursive]
    unseen = ("CAMERA", "LIGHT", "EMPTY", "ARMATURE", "LATTICE", "SPEAKER", "LIGHT_PROBE")

    def renders(obj: Any) -> bool:
        return not obj.hide_render and bool(obj.type not in unseen or obj.instance_collection)

    return {name: members[name] for name in sorted(members) if any(map(renders, members[name]))}


def main() -> None:
    """Given a copy of the .blend file and the family's description. It ends with its parent."""
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
    blend, description, scripts = sys.argv[-3:]
    try:
        bpy.ops.wm.open_mainfile(filepath=blend, use_scripts=scripts == "True")
        render(Family(**json.loads(Path(description).read_bytes())))
        _say("done")
    except (UserError, OSError, RuntimeError) as error:
        _say(f"failed {error}")
    os._exit(0)


def render(family: Family) -> None:
    folder, studio = (
        Path(family.folder),
        Studio(family.side_px, family.scene_lights and bpy.context.scene),
    )
    names = [f"{index:05d}" for index in range(family.count)]
    for spare in {path.name for path in folder.glob("[0-9]" * 5)} - set(names):
        _discard(folder / spare, family)
    posed = (_randomised if family.root else _collected)(family, studio)
    for index, origin in enumerate(posed):
        _say(f"at {index} {family.count}")
        made_of = (studio.digest(), origin.tolist(), family.views, family.side_px)
        stamp, own = hashlib.sha256(repr(made_of).encode()).hexdigest(), folder / names[index]
        transforms = own / "transforms.json"
        if not (transforms.is_file() and stamp.encode() in transforms.read_bytes()):
            _discard(own, family)
            poses = poses_round(studio.corners(), family.views, random.Random(index))
            studio.photograph(own, poses, origin, stamp)


def draws(family: Family, seed: object) -> dict[str, float]:
    """For each trait, a share of its range."""
    return {key: random.Random(f"{seed} {key}").random() for key, _, _ in family.ranges}


def randomise(family: Family, shares: dict[str, float], studio: Studio) -> None:
    root: Any = bpy.data.objects[family.root]
    traits = traits_of(root)
    for key, low, high in family.ranges:
        traits[key].set(tuple(a + shares[key] * (b - a) for a, b in zip(low, high, strict=True)))
    studio.show([root, *root.children_recursive])


def _randomised(family: Family, studio: Studio) -> Iterator[Any]:
    """Yields each member's origin, once the studio shows it."""
    for index in range(family.count):
        randomise(family, draws(family, index), studio)
        _box(studio, f"With some of the values, {family.root}")
        yield np.array(bpy.data.objects[family.root].matrix_world.translation)


def _collected(family: Family, studio: Studio) -> Iterator[Any]:
    """Members are lined up by their origins; or, unless each has one nearby, by their bases."""
    members, origins, bases = members_of(bpy.data.collections[family.collection]), [], []
    for name, objects in members.items():
        studio.show(objects)
        low, high = _box(studio, name)
        bases.append(np.append((low + high)[:2] / 2, low[2]))
        roots = [
            np.array(obj.matrix_world.translation) for obj in objects if obj.parent not in objects
        ]
        margin = 0.25 * (high - low).max()
        if (
            np.ptp(roots, axis=0).max() < margin / 100
            and (low - margin < roots[0]).all()
            and (roots[0] < high + margin).all()
        ):
            origins.append(roots[0])
    for objects, origin in zip(
        members.values(), origins if len(origins) == len(bases) else bases, strict=True
    ):
        studio.show(objects)
        yield origin


def _box(studio: Studio, name: str) -> tuple[Any, Any]:
    if not len(corners := studio.corners()):
        raise UserError(f"{name} has no surface that renders.")
    return corners.min(0), corners.max(0)


def _discard(own: Path, family: Family) -> None:
    if family.checkpoint:
        Path(family.checkpoint).unlink(missing_ok=True)
    if own.exists():
        shutil.rmtree(own)


def _say(text: str) -> None:
    os.write(1, f"\n{MARK}{' '.join(text.split())}\n".encode())
