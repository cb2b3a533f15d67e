"""A connection to the server. It uses no threads, and blocks only in `wait` and `call`."""

import itertools
import selectors
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import get_args

from . import messages
from .addresses import HOST, Address
from .framing import MAX_REPLY_BYTES, Arrays, Decoder, FramingError, MessageError, encode
from .messages import Reply, Request, Working

SILENCE_LIMIT_S = 120.0

_REPLIES = {kind.__name__: kind for kind in get_args(Reply)}


class ServerError(Exception):
    """The server refused or failed a request, or could not be reached. The text is for users."""


class ConnectionLostError(ServerError):
    pass


@dataclass
class Ticket:
    """A request on its way."""

    id: int
    progress: Working = field(default_factory=lambda: Working(0.0, "Waiting"))
    reply: Reply | None = None
    arrays: Arrays = field(default_factory=dict)

    @property
    def live(self) -> bool:
        return isinstance(self.progress, messages.Live)

    def check(self) -> None:
        if isinstance(self.reply, messages.Failed):
            raise ServerError(self.reply.message)


class Client:
    def __init__(self, address: Address) -> None:
        """Starts to connect. `hello` has its reply once that has succeeded or been refused."""
        self._socket = socket.socket()
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.connect_ex((HOST, address.port))
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)
        self._decoder = Decoder(MAX_REPLY_BYTES)
        self._outgoing = bytearray()
        self._ids = itertools.count(1)
        self._open: dict[int, Ticket] = {}
        self.hello = self.send(messages.Hello(messages.PROTOCOL_VERSION, address.token))

    def send(self, request: Request) -> Ticket:
        """Queue a request; `poll` sends it."""
        ticket = Ticket(next(self._ids))
        self._outgoing += encode(ticket.id, request)
        self._open[ticket.id] = ticket
        return ticket

    def poll(self, timeout_s: float = 0.0) -> bool:
        """Move bytes both ways and fill in tickets. Returns whether anything arrived."""
        heard = False
        try:
            while True:
                wanted = selectors.EVENT_READ | (selectors.EVENT_WRITE if self._outgoing else 0)
                self._selector.modify(self._socket, wanted)
                ready = self._selector.select(0 if heard else timeout_s)
                if not ready:
                    return heard
                if ready[0][1] & selectors.EVENT_READ:
                    self._receive()
                    heard = True
                else:
                    del self._outgoing[: self._socket.send(self._outgoing)]
        except (OSError, FramingError, MessageError) as error:
            self.close()
            self.hello.check()  # a refusal says more than the hang-up that follows it
            raise ConnectionLostError("The connection to the server was lost.") from error

    def wait(self, ticket: Ticket, report: Callable[[Working], None] | None = None) -> Ticket:
        """Block until the last reply. Jobs keep talking, so only a hung server times out."""
        heard_at = time.monotonic()
        while ticket.reply is None:
            if self.poll(0.1):
                heard_at = time.monotonic()
                if report:
                    report(ticket.progress)
            elif time.monotonic() - heard_at > SILENCE_LIMIT_S:
                raise ServerError(f"The server said nothing for {SILENCE_LIMIT_S:.0f} s.")
        ticket.check()
        return ticket

    def call(self, request: Request) -> Ticket:
        return self.wait(self.send(request))

    def close(self) -> None:
        """The server cancels this client's jobs."""
        for ticket in self._open.values():
            if ticket is not self.hello:
                ticket.reply = messages.Failed("The connection to the server was lost.")
        self._open.clear()
        self._selector.close()
        self._socket.close()

    def _receive(self) -> None:
        data = self._socket.recv(1 << 20)
        if not data:
            raise ConnectionResetError
        self._decoder.feed(data)
        while packet := self._decoder.next():
            reply = _REPLIES[packet.type](**packet.body)
            if packet.id not in self._open:  # the server could not even read the request's id
                raise MessageError(str(reply))
            if isinstance(reply, Working):
                self._open[packet.id].progress = reply
            else:
                ticket = self._open.pop(packet.id)
                ticket.reply, ticket.arrays = reply, packet.arrays
