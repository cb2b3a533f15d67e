"""Renders NaviNeRF objects without a window.

    blender -b [FILE.blend] -P scripts/batch_render.py -- --out DIR [options]

Writes DIR/CAMERA_FRAME.png. The .blend file is never changed, and the add-on need not be installed.
"""

import argparse
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from addon import fields, meshes, properties, rig, shots  # noqa: E402
from addon.tasks import FAILURES, Step, UserError, run_to_end  # noqa: E402
from addon.wire import addresses, launch  # noqa: E402
from addon.wire.client import Client  # noqa: E402
from addon.wire.messages import Subject  # noqa: E402
from navinerf_core.cli import values  # noqa: E402


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "batch_render.py", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR")
    add("--model", help="heads or a .navinerf file: added, unless the scene already shows it")
    add("--seed", type=values.seed, metavar="N")
    add("--truncation", type=float)
    add("--background", action=argparse.BooleanOptionalAction, help="of a StyleNeRF model")
    add("--set", type=values.assignment, action="append", default=[], metavar="NAME=VALUE")
    add("--size", type=values.size, metavar="WxH", help="default: the file's, or 512x512")
    add("--mesh", type=Path, metavar="FILE.{glb,ply,obj}", help="also write the object's mesh")
    add("--python", default="", help="the interpreter that has the server")
    add("--device", default="auto", help="for a server that this script starts")
    cameras = parser.add_mutually_exclusive_group().add_argument
    cameras("--views", type=values.count, metavar="N", help="an orbit (default with no file: 8)")
    cameras("--camera", action="append", metavar="NAME", help="default: the scene's camera")
    cameras("--selected-cameras", action="store_true")
    frames = parser.add_mutually_exclusive_group().add_argument
    frames("--frames", type=_frames, metavar="N|FIRST-LAST", help="default: the current frame")
    frames("--animation", action="store_true", help="the scene's frame range")
    return parser.parse_args(argv)


def _frames(text: str) -> range:
    match = re.fullmatch(r"(\d{1,6})(?:(?:-|\.\.)(\d{1,6}))?", text.strip())
    if not match or not (frames := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 12 or 1-48")
    return frames


def register_properties() -> None:
    """Without the add-on, the file was read before its properties existed."""
    if hasattr(bpy.types.Object, "navinerf"):
        return
    for kind in properties.CLASSES:
        bpy.utils.register_class(kind)
    properties.attach()
    obj: Any
    for obj in list(bpy.data.objects):
        for curve in obj.animation_data.drivers if obj.animation_data else ():
            curve.is_valid = curve.driver.is_valid = True
        obj.update_tag(refresh={"OBJECT", "TIME"})


@contextmanager
def server(python: str, device: str) -> Iterator[Client]:
    if client := launch.connect(addresses.shared_folder()):
        with closing(client):
            yield client
    else:
        with launch.private_server(launch.find_python(python), device) as (client, _):
            yield client


def prepare_scene(args: argparse.Namespace, client: Client) -> list[Any]:
    """Returns the objects that --seed, --set, --views and --mesh act on."""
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
        shown = filter(fields.is_field, scene.objects)
        return [o for o in shown if model in (None, fields.model_of(o))]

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


def run(args: argparse.Namespace) -> None:
    context: Any = bpy.context
    register_properties()
    selected = shots.selected_cameras()
    with server(args.python, args.device) as client:
        targets = prepare_scene(args, client)
        if args.mesh and len(targets) > 1:
            raise UserError(f"--mesh needs one NaviNeRF object, and the scene has {len(targets)}.")
        models = {fields.model_of(obj) for obj in targets}
        given = {"seed": args.seed, "truncation": args.truncation, "background": args.background}
        given = {name: value for name, value in given.items() if value is not None}

        def subject_of(obj: Any, depsgraph: Any) -> Subject:
            if fields.model_of(obj) not in models:
                return fields.subject_of(obj, depsgraph)
            return replace(fields.subject_of(obj, depsgraph, dict(args.set)), **given)

        scene = context.scene
        frames = (
            shots.frame_range(scene) if args.animation else args.frames or [scene.frame_current]
        )
        scene.frame_set(frames[0])
        cameras = choose_cameras(args, targets[0], selected)
        if args.mesh:
            subject = subject_of(targets[0], context.evaluated_depsgraph_get())
            request = meshes.mesh_request(targets[0], subject, str(args.mesh.absolute()))
            print(run_to_end(meshes.export_mesh(request), client))
        task = shots.render_frames(cameras, frames, args.out.absolute(), False, subject_of)
        print(run_to_end(task, client, announce))


def announce(step: Step) -> None:
    print(f"Picture {step.index + 1} of {step.count}", flush=True)


def main() -> None:
    args = parse(sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else [])
    # Blender ends with status 0 after an exception in a script, so each becomes an exit.
    try:
        run(args)
    except FAILURES as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    except (Exception, KeyboardInterrupt):
        traceback.print_exc()
        sys.exit(1)


if __name__ == "__main__":
    main()
