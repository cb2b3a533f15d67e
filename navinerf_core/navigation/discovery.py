"""A whole discovery run, by any method."""

from pathlib import Path

import torch

from .. import team
from ..errors import InputError
from ..generators.base import Generator
from ..generators.compact.generator import CompactGenerator
from ..generators.stylenerf.generator import StyleNerfGenerator
from ..limits import DEFAULT_SLIDER_COUNT, MAX_SLIDERS
from ..models import Model, Slider
from ..progress import Progress, silent
from ..runs import Run
from .calibration import calibrate, numbered
from .closed_form import ganspace, sefa
from .guided import GuidedSearch
from .methods import DEFAULT, Method
from .navigator import Navigator
from .observers import Observer
from .snapshots import Snapshots
from .soundings import Soundings
from .space import StyleSpace

_CLOSED_FORMS = {"ganspace": ganspace, "sefa": sefa}


def discover(
    model: Model,
    method: Method,
    count: int | None,
    minutes: float,
    seed: int,
    checkpoint: Path,
    progress: Progress = silent,
) -> tuple[Slider, ...]:
    """Goes on from `checkpoint` if that exists, and leaves it there however the run ends."""
    generator = model.generator
    if method.name in _CLOSED_FORMS:
        return closed_form_sliders(generator, method, count, seed)
    count = _checked(generator, count)
    run = Run(checkpoint, f"{model.fingerprint} {method} {count} {seed}")
    saved = run.resume()
    progress(min(1, run.seconds / (60 * minutes)), "Choosing where to look")
    torch.manual_seed(seed + round(1000 * run.seconds))
    space = StyleSpace(generator, seed)
    observer = _observer(generator, space)
    search: GuidedSearch | Navigator
    if method.name == DEFAULT:
        axes = max(count, _checked(generator, None))
        search = GuidedSearch(space, observer, axes, method.ablation)
    else:
        search = Navigator.of(method, space, observer, count)
    if not team.leads():  # all set out alike, and then each looks at subjects of its own
        team.seed_part(seed, round(1000 * run.seconds), team.rank())
    if saved:
        search.restore(saved)
    with run.timed(minutes, search.state) as fractions:
        for done in fractions:
            if (stage := search.step(done)) is None:
                break
            progress(done, stage)
    return numbered(search.sliders()[:count])


def closed_form_sliders(
    generator: Generator, method: Method, count: int | None = None, seed: int = 0
) -> tuple[Slider, ...]:
    space = StyleSpace(generator, seed)
    directions = _CLOSED_FORMS[method.name](space, _checked(generator, count))
    return numbered(calibrate(space, space.spread(directions)))


def _checked(generator: Generator, count: int | None) -> int:
    most = min(generator.style_size, MAX_SLIDERS)
    if count and count > most:
        raise InputError(f"This model can have {most} sliders, not {count}.")
    return count or min(most, DEFAULT_SLIDER_COUNT)


def _observer(generator: Generator, space: StyleSpace) -> Observer:
    if isinstance(generator, StyleNerfGenerator):
        return Snapshots(generator)
    assert isinstance(generator, CompactGenerator)
    return Soundings(generator, space)
