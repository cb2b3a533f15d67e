"""Listens on loopback, and decides when the server ends."""

import asyncio
import logging
import os
import secrets
import signal
import threading
from contextlib import closing
from pathlib import Path

from addon.wire import addresses
from navinerf_core.devices import pick_device

from .connection import Connection
from .workshop import Workshop

MAX_CLIENTS = 32

_log = logging.getLogger(__name__)


async def serve(port: int, device: str, announce_in: Path, follow_stdin: bool) -> None:
    loop = asyncio.get_running_loop()
    token = secrets.token_urlsafe(32)
    connections: set[Connection] = set()
    workshop = Workshop(pick_device(device))

    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = Connection(reader, writer, workshop)
        connections.add(connection)
        try:
            full = sum(other.trusted for other in connections) >= MAX_CLIENTS
            await connection.run(
                token, f"The server has its {MAX_CLIENTS} clients." if full else ""
            )
        finally:
            connections.remove(connection)

    stopped, let_go = threading.Event(), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopped.set())
    if follow_stdin:
        threading.Thread(target=_watch_stdin, args=(let_go,), daemon=True).start()

    with (
        closing(workshop),
        closing(await asyncio.start_server(accept, addresses.HOST, port)) as server,
    ):
        await loop.run_in_executor(workshop.previews, workshop.warm_up)
        address = addresses.Address(server.sockets[0].getsockname()[1], token)
        addresses.remember_python()
        addresses.announce(address, announce_in)
        _log.info("Listening on %s:%d, on %s", addresses.HOST, address.port, workshop.device_name)
        try:
            while not (stopped.is_set() or (let_go.is_set() and not connections)):
                await asyncio.sleep(0.1)
        finally:
            addresses.withdraw(address, announce_in)
            for connection in connections:
                connection.close()


def _watch_stdin(closed: threading.Event) -> None:
    while os.read(0, 4096):
        pass
    closed.set()
