"""Measures what a small step along each principal axis does to the pictures of many subjects."""

from collections.abc import Iterator

import torch
from torch import Tensor

from .observers import Observer
from .space import StyleSpace

_STEP = 0.15  # standard deviations
_PIXELS = 1024  # that are kept of each subject


def survey(space: StyleSpace, observer: Observer, axes: int) -> Iterator[Tensor | None]:
    """Without end, each subject's *effects* [pixels, channels, axes]. None while it is at work."""
    while True:
        styles = space.spread(space.draw(1)[1])
        sitting, parts = observer.seat(styles, closely=True), []
        for some in space.axes[:axes].split(observer.batch):
            yield None
            only = torch.zeros(len(some), dtype=torch.long)
            parts.append(sitting.picture(only, styles + _STEP * some[:, None]))
        effects = ((torch.cat(parts) - sitting.unedited) / _STEP).permute(1, 2, 0).cpu()
        effects = effects[effects.flatten(1).any(1)]
        yield effects[torch.randperm(len(effects))[:_PIXELS]].half()
