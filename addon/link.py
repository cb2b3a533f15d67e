"""The add-on's one connection to the server. `tick` keeps it up and never blocks."""

import enum
import time
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Any

import bpy

from . import environment
from .wire import addresses
from .wire.client import Client, ServerError
from .wire.launch import Finder, ServerProcess, find_python
from .wire.messages import Welcome

_LOOK_EVERY_S = 0.25


class State(enum.Enum):
    IDLE = "Not connected"  # connects, or starts a server, as soon as anything needs one
    STOPPED = "Stopped"  # by the user or by a failure, so only the user starts it again
    CONNECTING = "Connecting"
    STARTING = "Starting the server"
    WAITING = "Waiting for a server"
    ONLINE = "Connected"


class Link:
    def __init__(self) -> None:
        self.state = State.IDLE
        self.client: Client | None = None
        self.error = ""  # the last failure, for the panel
        self._finder: Finder | None = None
        self._looked_at = 0.0
        self._server: ServerProcess | None = None

    @property
    def status(self) -> str:
        if self.client and isinstance(self.client.hello.reply, Welcome):
            return f"{self.state.value}: {self.client.hello.reply.device}"
        return self.state.value

    def start(self) -> None:
        """Use a running server if there is one, and start one otherwise."""
        if self.state in (State.IDLE, State.STOPPED, State.WAITING):
            self._search(State.CONNECTING)

    def connect(self) -> None:
        """Use a server that the user starts, now or later."""
        if self.state in (State.IDLE, State.STOPPED):
            self._search(State.WAITING)

    def stop(self) -> None:
        """Disconnect. A server that this Blender started ends when its last client has left."""
        self._drop_connections()
        if self._server:
            self._server.release()
            with suppress(TimeoutExpired):
                self._server.process.wait(0)
        self._server, self.state = None, State.STOPPED

    def tick(self, timeout_s: float = 0.0) -> None:
        if self.client:
            try:
                self.client.poll(timeout_s)
            except ServerError as error:
                self.stop()
                self.state, self.error = State.WAITING, str(error)
        elif self.state not in (State.IDLE, State.STOPPED):
            try:
                self._look(timeout_s)
            except (ServerError, OSError) as error:
                self.stop()
                self.error = str(error)

    def _search(self, state: State) -> None:
        self._drop_connections()
        self.state, self.error, self._looked_at = state, "", 0.0

    def _drop_connections(self) -> None:
        for connection in (self.client, self._finder):
            if connection:
                connection.close()
        self.client = self._finder = None

    def _look(self, timeout_s: float) -> None:
        if not self._finder:
            if time.monotonic() - self._looked_at < _LOOK_EVERY_S:
                time.sleep(timeout_s)
                return
            self._finder, self._looked_at = Finder(addresses.shared_folder()), time.monotonic()
        self.client = self._finder.poll(timeout_s)
        if self.client:
            self.state, self.error, self._finder = State.ONLINE, "", None
        elif self._finder.exhausted:
            refusal, self._finder = self._finder.refusal, None
            if self.state is State.CONNECTING:
                self._launch()
            elif refusal:
                raise ServerError(refusal)
            elif self._server:
                self._server.check_starting()

    def _launch(self) -> None:
        device = preference("device") or "auto"
        self._server = ServerProcess(_server_python(), addresses.shared_folder(), device)
        self.state = State.STARTING


def preference(name: str) -> str:
    context: Any = bpy.context
    entry = context.preferences.addons.get(__package__)
    return getattr(entry.preferences, name) if entry else ""


def has_server() -> bool:
    """Whether one can be started."""
    try:
        return bool(_server_python())
    except ServerError:
        return False


def _server_python() -> str:
    own = environment.ready_python()
    python = find_python(bpy.path.abspath(preference("python")), own)
    if python != own and Path(python).is_relative_to(environment.root()):
        raise ServerError("The server is of another version than the add-on. Press Set Up.")
    return python


link = Link()
