"""Small pictures for the browser. It asks as it draws, and they are fetched one at a time."""

from dataclasses import replace
from typing import Any

import bpy.utils.previews
import numpy as np

from .lens import within
from .wire.client import Client, Ticket
from .wire.messages import Done, Preview, Subject, View

_SIDE_PX = 160
_KEPT = 256


class Thumbnails:
    def __init__(self) -> None:
        self._previews: Any = None
        self._wanted: dict[str, Preview] = {}
        self._sent: tuple[str, Ticket] | None = None

    @property
    def settled(self) -> bool:
        return not (self._wanted or self._sent)

    def icons(self, subjects: list[Subject], portrait: View) -> list[int]:
        """0 for each that is not here yet. Those asked for earlier are no longer wanted."""
        view = within(portrait, _SIDE_PX**2)
        have = self._previews or {}
        keys = [repr(subject) for subject in subjects]
        self._wanted = {
            key: Preview("thumbnail", replace(subject, background=True), view)
            for key, subject in zip(keys, subjects, strict=True)
            if key not in have
        }
        return [have[key].icon_id if key in have and have[key].image_size[0] else 0 for key in keys]

    def advance(self, client: Client) -> bool:
        """Returns whether there is a new picture."""
        news = bool(self._sent and self._sent[1].reply)
        if self._sent and news:
            self._keep(*self._sent)
            self._sent = None
        if self._wanted and not self._sent:
            key = next(iter(self._wanted))
            self._sent = key, client.send(self._wanted[key])
        return news

    def clear(self) -> None:
        if self._previews is not None:
            bpy.utils.previews.remove(self._previews)
        self._previews, self._wanted, self._sent = None, {}, None

    def _keep(self, key: str, ticket: Ticket) -> None:
        """One that failed is kept as an empty picture, or it would be asked for without end."""
        if self._previews is None:
            self._previews = bpy.utils.previews.new()
        if len(self._previews) >= _KEPT:
            del self._previews[next(iter(self._previews))]
        self._wanted.pop(key, None)
        preview = self._previews.new(key)
        if isinstance(ticket.reply, Done):
            rgba = ticket.arrays["rgba"][::-1] / np.float32(255)
            rgba[..., :3] *= rgba[..., 3:]
            preview.image_size = rgba.shape[1::-1]
            preview.image_pixels_float.foreach_set(rgba.ravel())


thumbnails = Thumbnails()
