"""navinerf demo: the main job without Blender. It is a client of the server, as the add-on is."""

import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from addon.wire.client import Client, ServerError
from addon.wire.launch import private_server
from addon.wire.messages import Describe, Description, ExtractMesh, Preview, Subject, View

from ..cameras import Camera, framing
from ..errors import InputError
from ..files import atomic, check_writable
from ..progress import Progress, portion
from ..sheets import STEPS, flatten, save_sheet
from .common import progress_bar

_MODEL = "heads"
_TURNTABLE_FRAMES = 36


def run(args: Namespace) -> None:
    out = args.out.absolute()
    sheet, turntable, mesh = out / "sliders.png", out / "turntable.webp", out / "head.glb"
    check_writable(sheet)
    try:
        with progress_bar() as progress:
            progress(0, "Starting the server")
            with private_server(sys.executable, args.device) as (client, _):
                model = client.call(Describe(_MODEL)).reply
                assert isinstance(model, Description)
                _slider_sheet(client, model, sheet, portion(progress, 0.05, 0.5))
                _turntable(client, model, turntable, portion(progress, 0.5, 0.85))
                job = client.send(
                    ExtractMesh(Subject(_MODEL, sliders={"smile": 0.8}), path=str(mesh))
                )
                client.wait(job, lambda now: progress(0.85 + 0.15 * now.fraction, now.stage))
    except ServerError as error:
        raise InputError(str(error)) from error
    print("Wrote", sheet, turntable, mesh, sep="\n  ")


def view_of(camera: Camera) -> View:
    return View(**camera.fields())


def _picture(client: Client, subject: Subject, camera: Camera) -> NDArray[np.uint8]:
    return client.call(Preview("demo", subject, view_of(camera), refined=True)).arrays["rgba"]


def _slider_sheet(client: Client, model: Description, path: Path, progress: Progress) -> None:
    camera = framing(model.bounds, 15, size=(256, 256))
    rows = []
    for index, name in enumerate(model.sliders):
        progress(index / len(model.sliders), "Drawing the sliders")
        subjects = [Subject(_MODEL, sliders={name: step}) for step in STEPS]
        rows.append((name, [_picture(client, subject, camera) for subject in subjects]))
    save_sheet(rows, [f"{step:+g}" for step in STEPS], path)


def _turntable(client: Client, model: Description, path: Path, progress: Progress) -> None:
    frames = []
    for index in range(_TURNTABLE_FRAMES):
        turn = index / _TURNTABLE_FRAMES
        progress(turn, "Turning the head")
        subject = Subject(_MODEL, sliders={"smile": abs(1 - 2 * turn)})
        camera = framing(model.bounds, 360 * turn, size=(384, 384))
        frames.append(flatten(_picture(client, subject, camera)))
    with atomic(path) as draft:
        frames[0].save(draft, save_all=True, append_images=frames[1:], duration=90, quality=92)
