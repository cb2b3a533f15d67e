"""One client: its handshake, its previews and its jobs."""

import asyncio
import hmac
import logging
from collections.abc import Coroutine
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from addon.wire import messages
from addon.wire.framing import (
    MAX_REQUEST_BYTES,
    Arrays,
    Decoder,
    FramingError,
    MessageError,
    Packet,
    encode,
)
from addon.wire.messages import PROTOCOL_VERSION, Failed, Reply, Request, Working
from navinerf_core import __version__
from navinerf_core.errors import InputError, first_problem, out_of_memory

from .workshop import Result, Workshop

MAX_OPEN_REQUESTS = 256
HANDSHAKE_LIMIT_S = 10.0

_REPORT_EVERY_S = 0.2
_REQUESTS = {kind.__name__: TypeAdapter(kind) for kind in get_args(Request)}
_QUESTIONS = (
    messages.Describe,
    messages.DescribeCapture,
    messages.DescribeViewing,
    messages.DescribeSliders,
    messages.FreeMemory,
)
_log = logging.getLogger(__name__)


class _StoppedError(Exception):
    pass


@dataclass
class _Work:
    """Shared between the event loop and the thread that does the work."""

    id: int
    request: Request
    status: Working = field(default_factory=lambda: Working(0.0, "Waiting for other jobs"))
    stop: bool = False

    def report(self, fraction: float, stage: str) -> None:
        if self.stop:
            raise _StoppedError
        self.status = type(self.status)(fraction, stage)

    def go_live(self) -> None:
        self.status = messages.Live(self.status.fraction, self.status.stage)


class Connection:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, workshop: Workshop
    ) -> None:
        self._reader, self._writer, self._workshop = reader, writer, workshop
        self._decoder = Decoder(MAX_REQUEST_BYTES)
        self._open: dict[int, _Work] = {}
        self._channels: dict[str, list[_Work]] = {}  # the running preview, then the waiting one
        self._tasks: set[asyncio.Task[None]] = set()
        self.trusted = False

    async def run(self, token: str, refusal: str) -> None:
        """Serve until the client leaves. With a `refusal`, say that in place of a welcome."""
        try:
            with suppress(OSError, EOFError, TimeoutError):
                try:
                    hello = await asyncio.wait_for(self._read(), HANDSHAKE_LIMIT_S)
                    await self._greet(hello, token, refusal)
                    while self.trusted:
                        await self._serve_one()
                except (FramingError, MessageError) as error:
                    await self._send(0, Failed(str(error)))
        finally:
            self.close()

    def close(self) -> None:
        for work in self._open.values():
            work.stop = True
        for task in self._tasks:
            task.cancel()
        self._writer.close()

    async def _greet(self, hello: Packet, token: str, refusal: str) -> None:
        offered = ascii(hello.body.get("token"))
        if hello.type != "Hello" or not hmac.compare_digest(offered, ascii(token)):
            refusal = "The token is wrong or missing."
        elif hello.body.get("protocol") != PROTOCOL_VERSION:
            refusal = (
                f"The server is version {__version__} and speaks protocol {PROTOCOL_VERSION}, "
                f"but the client speaks {hello.body.get('protocol')}. "
                "Install the same version of both."
            )
        self.trusted = not refusal
        welcome = messages.Welcome(__version__, self._workshop.device_name)
        await self._send(hello.id, Failed(refusal) if refusal else welcome)

    async def _serve_one(self) -> None:
        request_id = 0
        try:
            packet = await self._read()
            request_id = packet.id
            await self._accept(_Work(request_id, _request(packet)))
        except MessageError as error:
            await self._send(request_id, Failed(str(error)))

    async def _accept(self, work: _Work) -> None:
        request = work.request
        if isinstance(request, messages.Cancel):
            if request.job in self._open:
                self._open[request.job].stop = True
            await self._send(work.id, messages.Done())
            return
        if work.id in self._open:
            raise MessageError(f"Request {work.id} is still open; give each its own id.")
        if len(self._open) >= MAX_OPEN_REQUESTS:
            raise MessageError(f"A client may have {MAX_OPEN_REQUESTS} requests open at once.")
        self._open[work.id] = work
        if isinstance(request, messages.Preview):
            await self._queue_preview(request.channel, work)
        elif isinstance(request, _QUESTIONS):
            self._spawn(self._perform(work, self._workshop.previews))
        else:
            self._spawn(self._perform(work, self._workshop.jobs))

    async def _queue_preview(self, channel: str, work: _Work) -> None:
        if channel not in self._channels:
            self._channels[channel] = [work]
            self._spawn(self._run_channel(channel))
            return
        queue = self._channels[channel]
        # A draft is left to finish, or a steady drag would never show a picture.
        if isinstance(queue[0].request, messages.Preview) and queue[0].request.refined:
            queue[0].stop = True
        replaced, queue[1:] = queue[1:], [work]
        for older in replaced:
            del self._open[older.id]
            await self._send(older.id, messages.Dropped())

    async def _run_channel(self, channel: str) -> None:
        queue = self._channels[channel]
        while queue:
            await self._perform(queue[0], self._workshop.previews)
            del queue[0]
        del self._channels[channel]

    async def _perform(self, work: _Work, executor: Executor) -> None:
        job = executor.submit(_outcome, work, self._workshop)
        outcome = asyncio.wrap_future(job)
        while not (await asyncio.wait([outcome], timeout=_REPORT_EVERY_S))[0]:
            if work.stop and job.cancel():  # it had not begun, and need not wait for its turn
                break
            await self._send(work.id, work.status)
        await self._send(work.id, *((messages.Dropped(), {}) if job.cancelled() else job.result()))
        del self._open[work.id]

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _read(self) -> Packet:
        while not (packet := self._decoder.next()):
            if not (data := await self._reader.read(1 << 16)):
                raise EOFError
            self._decoder.feed(data)
        return packet

    async def _send(self, request_id: int, reply: Reply, arrays: Arrays | None = None) -> None:
        """Waits while the client is not reading, which holds up nobody else."""
        if not self._writer.is_closing():
            self._writer.write(encode(request_id, reply, arrays))
            with suppress(OSError):  # the reading side notices, and ends the connection
                await self._writer.drain()


def _request(packet: Packet) -> Request:
    if packet.type not in _REQUESTS:
        raise MessageError(f"There is no request {packet.type[:40]!r}.")
    try:
        request: Request = _REQUESTS[packet.type].validate_python(packet.body)
    except ValidationError as error:
        raise MessageError(f"{packet.type}: {first_problem(error)}") from error
    return request


def _outcome(work: _Work, workshop: Workshop) -> Result:
    try:
        work.report(0, "Starting")
        return workshop.perform(work.request, work.report, work.go_live)
    except _StoppedError:
        return messages.Dropped(), {}
    except (InputError, OSError) as error:
        return Failed(str(error)), {}
    except Exception as error:
        if out_of_memory(error):
            return Failed(
                "The server ran out of memory. Lower the size, or close other programs."
            ), {}
        _log.exception("%s failed", type(work.request).__name__)
        return Failed(f"The server failed: {type(error).__name__}: {error}"), {}
