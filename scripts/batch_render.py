"""Renders NaviNeRF objects without a window.

    blender -b [FILE.blend] -P scripts/batch_render.py -- --out DIR [options]

Writes DIR/CAMERA_FRAME.png, and skips those that the same settings have made already.
The .blend file is never changed, and the add-on need not be installed.
"""

import argparse
import json
import math
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from addon import bakes, fields, meshes, paths, properties, rig, shots, stage, stand_ins  # noqa: E402
from addon.tasks import FAILURES, UserError, run_to_end  # noqa: E402
from addon.wire import addresses, launch, stamps  # noqa: E402
from addon.wire.client import Client  # noqa: E402
from addon.wire.messages import Cautioned, Kept, Render, Subject  # noqa: E402
from navinerf_core import __version__  # noqa: E402
from navinerf_core.files import write_text  # noqa: E402
from scripts.batch_options import Variant, parse, variants  # noqa: E402


def register_properties() -> None:
    """Without the add-on, the file was read before its properties existed."""
    if hasattr(bpy.types.Object, "navinerf"):
        return
    for kind in properties.CLASSES:
        bpy.utils.register_class(kind)
    properties.attach()
    owner: Any
    for owner in [*bpy.data.objects, *bpy.data.shape_keys]:
        for curve in owner.animation_data.drivers if owner.animation_data else ():
            curve.is_valid = curve.driver.is_valid = True
        owner.update_tag(
            refresh={"OBJECT", "TIME"} if isinstance(owner, bpy.types.Object) else set()
        )


@contextmanager
def server(python: str, device: str) -> Iterator[Client]:
    if client := launch.connect(addresses.shared_folder()):
        with closing(client):
            yield client
    else:
        with launch.private_server(launch.find_python(python), device) as (client, _):
            yield client


def prepare_scene(args: argparse.Namespace, client: Client) -> list[Any]:
    """Returns the objects that the options act on."""
    context: Any = bpy.context
    scene, render = context.scene, context.scene.render
    if size := args.size or (None if bpy.data.is_saved else (512, 512)):
        render.resolution_x, render.resolution_y = size
        render.resolution_percentage = 100
        if (render.resolution_x, render.resolution_y) != size:
            raise UserError(f"Blender cannot render at {size[0]}x{size[1]}.")

    model = args.model or (None if bpy.data.is_saved else fields.BUNDLED_MODEL)
    if model not in (None, fields.BUNDLED_MODEL):
        model = fields.model_path(str(Path(model).expanduser()))

    def targets() -> list[Any]:
        return [o for o in stage.fields_in(scene) if model in (None, fields.model_of(o))]

    if model and not targets():
        run_to_end(fields.add_model(model, (0, 0, 0)), client)
    if not targets():
        raise UserError(f"{bpy.data.filepath} has no NaviNeRF object. Add one, or give --model.")
    return targets()


def choose_cameras(args: argparse.Namespace, target: Any, selected: list[str]) -> list[str] | None:
    if args.selected_cameras:
        if not selected:
            raise UserError("No camera is selected in the file.")
        return selected
    if args.camera:
        return list(dict.fromkeys(args.camera))
    if args.views or not bpy.data.is_saved:
        return [camera.name for camera in rig.add_orbit_rig(target, args.views or 8)]
    return None


def choose_frames(args: argparse.Namespace, scene: Any, whole: bool) -> list[int]:
    """With no --frames, the scene's range if `whole`, and else its current frame."""
    if args.frames:
        return sorted({frame for frames in args.frames for frame in frames[:: args.step]})
    if whole:
        return list(range(scene.frame_start, scene.frame_end + 1, args.step or scene.frame_step))
    return [scene.frame_current]


def reader(
    args: argparse.Namespace, targets: list[Any], variant: Variant
) -> Callable[[Any, Any], Subject]:
    """Of an object in a depsgraph, with the options in place of its own settings."""
    given: dict[str, Any] = {"truncation": args.truncation, "background": args.background}
    given = {name: value for name, value in given.items() if value is not None}
    if variant.seed is not None:
        given |= {"seed": variant.seed, "blend": 0.0, "blend_seed": 0, "latent": ""}

    def subject_of(obj: Any, depsgraph: Any) -> Subject:
        # A scene beside the subject has no sliders to set.
        if obj not in targets or (obj.navinerf.capture and len(targets) > 1):
            return fields.subject_of(obj, depsgraph)
        return replace(fields.subject_of(obj, depsgraph, variant.sliders), **given)

    return subject_of


def run(args: argparse.Namespace, client: Client) -> None:
    context: Any = bpy.context
    selected, scene = shots.selected_cameras(), context.scene
    targets, frames = prepare_scene(args, client), choose_frames(args, scene, args.animation)
    with stage.at_frame(scene, scene.frame_start):  # so that every split has the same orbit
        cameras = choose_cameras(args, targets[0], selected)
    every = variants(args)
    if args.mesh:
        if len(targets) > 1:
            raise UserError(f"--mesh needs one NaviNeRF object, and the scene has {len(targets)}.")
        with stage.at_frame(scene, frames[0]) as depsgraph:
            subject = reader(args, targets, every[0])(targets[0], depsgraph)
        request = meshes.mesh_request(targets[0], subject, str(args.mesh.absolute()))
        print(run_to_end(meshes.export_mesh(request), client))

    part, parts = args.part or (1, 1)
    count, outcomes = len(every) * len(frames) * len(cameras or [None]), Counter[bool]()
    for done, variant in enumerate(every):
        folder = args.out.absolute() / paths.file_safe(variant.folder)
        listed = list(shots.shots(cameras, frames, reader(args, targets, variant)))
        if args.transforms:
            save_cameras(listed, folder / "transforms.json")
        for index, shot in enumerate(listed, done * len(listed)):
            if index % parts == part - 1:
                print(f"Picture {index + 1} of {count}", flush=True)
                outcomes[write(shot, folder, client)] += 1
    print(f"Wrote {outcomes[True]} and kept {outcomes[False]} of the pictures in {args.out}")


def write(shot: shots.Shot, folder: Path, client: Client) -> bool:
    """False if it was there already."""
    size = shot.view.width, shot.view.height
    stamp = f"{stamps.of_settings(shot.layers, size, __version__)} {stamps.of_models(shot.layers)}"
    reply = client.call(Render(shot.layers, *size, str(folder / shot.file_name), stamp)).reply
    if isinstance(reply, Cautioned):
        print(f"{shot.file_name}: {reply.message}")
    return not isinstance(reply, Kept)


def save_cameras(listed: list[shots.Shot], path: Path) -> None:
    frames: list[dict[str, Any]] = []
    for _, _, name, view, _ in listed:
        if view.orthographic:
            raise UserError(f"A transforms.json cannot hold the orthographic camera of {name}.")
        lens = {"w": view.width, "h": view.height, "fl_x": view.fx, "fl_y": view.fy}
        lens |= {"cx": view.cx, "cy": view.cy}
        lens["camera_angle_x"] = 2 * math.atan(view.width / 2 / view.fx)
        frames.append({"file_path": name, **lens, "transform_matrix": view.world_from_camera})
    # Many readers look for the lens at the top alone.
    shared = {key: value for key, value in lens.items() if all(f[key] == value for f in frames)}
    write_text(path, json.dumps(shared | {"frames": frames}, indent=1))


def check_bake(args: argparse.Namespace) -> None:
    scene = bpy.context.scene
    if not stand_ins.in_scene(scene):
        raise UserError("The scene has no bake.")
    for frame in (frames := choose_frames(args, scene, True)):
        with stage.at_frame(scene, frame) as depsgraph:
            if why := bakes.staleness(scene, depsgraph):
                raise UserError(f"The bake is stale. {why}")
    print(f"The bake is current for frames {frames[0]} to {frames[-1]}")


def main() -> None:
    args = parse(sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else [], __doc__)
    # Blender ends with status 0 after an exception in a script, so each becomes an exit.
    try:
        register_properties()
        if args.check_bake:
            check_bake(args)
        else:
            with server(args.python or "", args.device or "auto") as client:
                run(args, client)
    except FAILURES as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    except (Exception, KeyboardInterrupt):
        traceback.print_exc()
        sys.exit(1)


if __name__ == "__main__":
    main()
