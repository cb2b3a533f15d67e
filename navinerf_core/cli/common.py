"""What several commands share."""

import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

import rich.console
import rich.progress

from .. import latent_file, model_file, slider_file, team
from ..devices import pick_device
from ..errors import InputError
from ..fields import Field
from ..models import Model
from ..progress import Progress, silent
from ..scenes.scene import Scene

_LOG_EVERY_S = 10


def chosen_model(args: Namespace, device: str) -> Model | Scene:
    model = model_file.load(args.model, pick_device(device))
    if args.sliders:
        return slider_file.load(args.sliders, model_file.as_generator(model, args.model))
    return model


def chosen_field(model: Model | Scene, args: Namespace, with_background: bool) -> Field:
    if isinstance(model, Scene):
        if args.latent or args.set or args.seed:
            raise InputError(f"{args.model} is a scene, which has no seeds, latents or sliders.")
        return model
    if args.latent:
        styles, background = latent_file.load(args.latent, model.generator)
    else:
        drawn = (args.seed or 0, args.truncation)
        styles, background = model.sample(*drawn), model.background(*drawn)
    styles = model.edit(styles, dict(args.set))
    return model.generator.field(styles, background if with_background else None)


def tell(text: str) -> None:
    """Once, however many processes there are."""
    if team.leads():
        print(text, flush=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line now and then."""
    if not team.leads():
        yield silent
        return
    console = rich.console.Console(stderr=True)
    logged_at = time.monotonic()
    with rich.progress.Progress(
        console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1)

        def report(fraction: float, stage: str) -> None:
            nonlocal logged_at
            bar.update(task, completed=fraction, description=stage)
            if not console.is_terminal and time.monotonic() - logged_at > _LOG_EVERY_S:
                logged_at = time.monotonic()
                print(f"{fraction:4.0%} {stage}", file=sys.stderr)

        yield report
