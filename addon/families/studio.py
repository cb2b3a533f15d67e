"""A scene of its own, in which one object at a time is rendered with depth."""

import hashlib
import json
import math
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector
from numpy.typing import NDArray

_FOCAL = 2.5  # in picture widths
_SAMPLES = 12
_SUN = (math.radians(48), 0, math.radians(-35))
_SHOWN = ("MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD")


class Studio:
    def __init__(self, side_px: int, lit_by: Any = None) -> None:
        """With the world and lights of the scene `lit_by`, or else with soft light from above."""
        user: Any = bpy.context.scene
        scene: Any = bpy.data.scenes.new("NaviNeRF")
        self._scene, self._side, self._members = scene, side_px, list[Any]()
        scene.frame_current, scene.render.engine = user.frame_current, "CYCLES"
        scene.cycles.samples, scene.cycles.use_denoising = _SAMPLES, False
        scene.cycles.max_bounces, scene.cycles.use_adaptive_sampling = 4, False
        scene.cycles.filter_width = 0.01  # colour and depth are then of the same point
        scene.view_settings.view_transform, scene.view_layers[0].use_pass_z = "Standard", True
        render = scene.render
        render.resolution_x = render.resolution_y = side_px
        render.film_transparent = render.use_persistent_data = True
        render.dither_intensity, render.use_stamp_filename = 0, False
        scene.camera = self._added(bpy.data.cameras.new("NaviNeRF"))
        scene.camera.data.lens = _FOCAL * scene.camera.data.sensor_width
        if lit_by:
            scene.world = lit_by.world
            for light in (obj for obj in lit_by.objects if obj.type == "LIGHT"):
                scene.collection.objects.link(light)
        else:
            scene.world = bpy.data.worlds.new("NaviNeRF")
            scene.world.use_nodes = True
            sky = next(node for node in scene.world.node_tree.nodes if node.type == "BACKGROUND")
            sky.inputs["Color"].default_value = (0.45, 0.45, 0.45, 1)
            sun = self._added(bpy.data.lights.new("NaviNeRF", "SUN"))
            sun.rotation_euler, sun.data.energy, sun.data.angle = _SUN, 2.0, math.radians(60)

    def show(self, objects: Sequence[Any]) -> None:
        """In place of those that it showed before."""
        objects, linked = (
            [obj for obj in objects if obj.type != "LIGHT"],
            self._scene.collection.objects,
        )
        if objects != self._members:
            for obj in self._members:
                linked.unlink(obj)
            for obj in objects:
                obj.hide_viewport = False
                linked.link(obj)
            self._members = objects
        self._scene.view_layers[0].update()

    def corners(self) -> NDArray[np.float64]:
        """[N, 3]: of the boxes round all that renders."""
        boxes = [[matrix @ Vector(c) for c in obj.bound_box] for obj, matrix in self._parts()]
        return np.array([box for box in boxes if box[0] != box[6]]).reshape(-1, 3)

    def digest(self) -> str:
        """Changes with the shape and materials of what is shown, and with the light."""
        digest, trees = hashlib.sha256(), [getattr(self._scene.world, "node_tree", None)]
        for obj, matrix in self._parts():
            points = np.empty(3 * len(obj.data.vertices) if obj.type == "MESH" else 0, np.float32)
            if obj.type == "MESH":
                obj.data.vertices.foreach_get("co", points)
            for numbers in (points, matrix, obj.bound_box):
                digest.update(np.array(numbers, np.float32).tobytes())
            trees += [slot.material.node_tree for slot in obj.material_slots if slot.material]
        for node in (node for tree in dict.fromkeys(trees) if tree for node in tree.nodes):
            values = [getattr(s, "default_value", 0) for s in (*node.inputs, *node.outputs)]
            image = getattr(getattr(node, "image", None), "filepath", "")
            digest.update(repr([image, *(np.array(value).tolist() for value in values)]).encode())
        for obj in (obj for obj in self._scene.objects if obj.type == "LIGHT"):
            digest.update(f"{obj.matrix_world!r} {obj.data.color[:]} {obj.data.energy}".encode())
        return digest.hexdigest()

    def photograph(self, folder: Path, poses: Sequence[Any], origin: Any, stamp: str = "") -> None:
        """The cameras are written as seen from `origin`. The transforms.json comes last."""
        scene, frames = self._scene, []
        folder.mkdir(parents=True, exist_ok=True)
        reach = np.linalg.norm(self.corners()[0] - poses[0].translation)
        scene.camera.data.clip_start, scene.camera.data.clip_end = reach / 100, reach * 100
        for index, pose in enumerate(poses):
            scene.camera.matrix_world = pose
            bpy.ops.render.render(scene=scene.name)
            files = {"file_path": f"{index}.png", "depth_file_path": f"{index}.exr"}
            self._save(folder / files["file_path"], "IMAGE", "PNG", "8")
            self._save(
                folder / files["depth_file_path"], "MULTI_LAYER_IMAGE", "OPEN_EXR_MULTILAYER", "32"
            )
            matrix = np.array(Matrix.Translation(-Vector(origin)) @ pose).tolist()
            frames.append(files | {"transform_matrix": matrix})
        lens = {"w": self._side, "h": self._side, "fl_x": _FOCAL * self._side}
        draft = folder / "draft"
        draft.write_text(json.dumps(lens | {"frames": frames, "stamp": stamp}), encoding="utf-8")
        draft.replace(folder / "transforms.json")

    def _save(self, path: Path, media: str, file_format: str, depth: str) -> None:
        settings = self._scene.render.image_settings
        if hasattr(settings, "media_type"):  # from Blender 5.0
            settings.media_type = media
        settings.file_format, settings.color_depth, settings.color_mode = file_format, depth, "RGBA"
        result = next(image for image in bpy.data.images if image.type == "RENDER_RESULT")
        result.save_render(str(path), scene=self._scene)

    def _parts(self) -> Iterator[tuple[Any, Any]]:
        for instance in self._scene.view_layers[0].depsgraph.object_instances:
            source = instance.parent if instance.is_instance else instance.object
            if instance.object.type in _SHOWN and not source.hide_render:
                yield instance.object, instance.matrix_world

    def _added(self, data: Any) -> Any:
        obj = bpy.data.objects.new(data.name, data)
        self._scene.collection.objects.link(obj)
        return obj


def pose_at(corners: NDArray[np.float64], turn: float, rise: float) -> Any:
    """A camera as near as it can be with all the corners in its frame. Angles are in radians."""
    rotation = Matrix.Rotation(turn, 4, "Z") @ Matrix.Rotation(math.pi / 2 - rise, 4, "X")
    local = corners @ np.array(rotation)[:3, :3]
    middle = (local.min(0) + local.max(0)) / 2
    x, y, z = (local - middle).T
    middle[2] += (z + 2.06 * _FOCAL * np.maximum(abs(x), abs(y))).max()
    return rotation @ Matrix.Translation(middle)


def poses_round(corners: NDArray[np.float64], count: int, rng: random.Random) -> list[Any]:
    """From all sides, above and below, and from other angles for each object."""
    start, levels = rng.uniform(0, math.tau), rng.sample(range(count), count)
    heights = (-0.85 + 1.75 * (level + rng.random()) / count for level in levels)
    return [
        pose_at(corners, start + math.tau * index / count, math.asin(height))
        for index, height in enumerate(heights)
    ]
