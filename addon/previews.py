"""Decides which picture to ask for next: a quick one on each change, a fine one at rest."""

import time
from dataclasses import dataclass

from .lens import within
from .wire.client import Client, Ticket
from .wire.framing import Arrays
from .wire.messages import Cautioned, Done, Failed, Layer, Preview, View

_REST_S = 0.2
_DRAFT_S = 0.06  # drafts are sized to take about this long
_DRAFT_PIXELS = (144**2, 1024**2)
_REFINED_PIXELS = 2560 * 1440
_TRAINING_PIXELS = 480**2
_TRAINING_SHARE = 0.15  # of the server's time goes to watching it train


@dataclass(frozen=True)
class Frame:
    view: View
    arrays: Arrays


class Stream:
    """The pictures of one object in one viewport. Needs no bpy."""

    def __init__(self, channel: str) -> None:
        self._channel = channel
        self._wanted: Layer | None = None
        self._changed_at = self._watch_at = 0.0
        self._drafted: Layer | None = None
        self._refined: Layer | None = None
        self._sent: list[tuple[Ticket, Preview, float]] = []
        self._draft_pixels = 200.0**2
        self.frame: Frame | None = None
        self.error = self.caution = ""

    @property
    def settled(self) -> bool:
        return not self._sent and (self._drafted if self.error else self._refined) == self._wanted

    def want(self, layer: Layer) -> None:
        if layer != self._wanted:
            self._wanted, self._changed_at, self._refined = layer, time.monotonic(), None

    def advance(self, client: Client, training: bool = False) -> bool:
        """Take in replies and send what is due. Returns whether there is news to draw.

        While the server is `training`, a middling picture is fetched again and again.
        """
        news, now = False, time.monotonic()
        while self._sent and self._sent[0][0].reply:
            news |= self._take(*self._sent.pop(0))
        wanted = self._wanted
        # One draft at a time, so that each shows the newest state. It interrupts a refinement.
        if wanted is None or any(not request.refined for _, request, _ in self._sent):
            return news
        if self._drafted != wanted:
            self._drafted = wanted
            self._send(client, wanted, self._draft_pixels, refined=False)
        elif training:
            self._refined = None
            if now > max(self._changed_at + _REST_S, self._watch_at):
                self._send(client, wanted, _TRAINING_PIXELS, refined=False)
        elif self._refined != wanted and not self.error and now - self._changed_at > _REST_S:
            self._refined = wanted
            self._send(client, wanted, _REFINED_PIXELS, refined=True)
        return news

    def _send(self, client: Client, layer: Layer, pixels: float, refined: bool) -> None:
        request = Preview(self._channel, layer.subject, within(layer.view, pixels), refined)
        self._sent.append((client.send(request), request, time.monotonic()))

    def _take(self, ticket: Ticket, request: Preview, sent_at: float) -> bool:
        if isinstance(ticket.reply, Failed):
            self.frame, self.error = None, ticket.reply.message
        elif isinstance(ticket.reply, Done):
            self.frame, self.error = Frame(request.view, ticket.arrays), ""
            self.caution = ticket.reply.message if isinstance(ticket.reply, Cautioned) else ""
            self._watch_at = sent_at + max(1, (time.monotonic() - sent_at) / _TRAINING_SHARE)
            if (
                not request.refined
                and request.view.width * request.view.height < 1.1 * self._draft_pixels
            ):
                # By the server's time, as a smaller draft would not shorten Blender's own redraw.
                pace = _DRAFT_S / max(float(ticket.arrays["seconds"][0]), 1e-3)
                pixels = self._draft_pixels * min(max(pace, 0.6), 2.5) ** 0.5
                self._draft_pixels = min(max(pixels, _DRAFT_PIXELS[0]), _DRAFT_PIXELS[1])
        else:
            return False
        return True
