"""Messages as bytes: a fixed prefix with two lengths, a JSON header, then raw arrays."""

import json
import math
import struct
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .messages import Reply, Request

Arrays = dict[str, NDArray[Any]]

MAX_REQUEST_BYTES = 1 << 20
MAX_REPLY_BYTES = 1 << 31

_MAGIC = b"NNRF"
_PREFIX = struct.Struct("<4sII")  # magic, header bytes, array bytes
_DTYPES = ("|u1", "<i4", "<f4")


class FramingError(Exception):
    """The stream is not this protocol, so no later message in it can be found."""


class MessageError(Exception):
    """One whole message made no sense. The stream goes on after it."""


@dataclass(frozen=True)
class Packet:
    id: int  # chosen by the client, and repeated in each reply
    type: str
    body: dict[str, Any]
    arrays: Arrays


def encode(request_id: int, message: Request | Reply, arrays: Arrays | None = None) -> bytes:
    arrays = arrays or {}
    header = json.dumps(
        {
            "id": request_id,
            "type": type(message).__name__,
            "body": asdict(message),
            "arrays": [(name, array.dtype.str, array.shape) for name, array in arrays.items()],
        }
    ).encode()
    prefix = _PREFIX.pack(_MAGIC, len(header), sum(array.nbytes for array in arrays.values()))
    return b"".join([prefix, header, *(array.tobytes() for array in arrays.values())])


class Decoder:
    """Takes bytes as they arrive, in pieces of any size."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def next(self) -> Packet | None:
        """The next message, or None until all of it is here."""
        if not _MAGIC.startswith(self._buffer[: len(_MAGIC)]):
            raise FramingError("That is not the NaviNeRF protocol.")
        if len(self._buffer) < _PREFIX.size:
            return None
        _, header_bytes, array_bytes = _PREFIX.unpack_from(self._buffer)
        if header_bytes + array_bytes > self._max_bytes:
            raise FramingError(f"The message is over the limit of {self._max_bytes:,} bytes.")
        split, end = _PREFIX.size + header_bytes, _PREFIX.size + header_bytes + array_bytes
        if len(self._buffer) < end:
            return None
        header, payload = self._buffer[_PREFIX.size : split], self._buffer[split:end]
        del self._buffer[:end]
        try:
            return _parse(json.loads(header), payload)
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
            raise MessageError(f"The message is malformed: {error!r}"[:300]) from error


def _parse(header: Any, payload: bytearray) -> Packet:
    request_id, kind, body = header["id"], header["type"], header["body"]
    if not (isinstance(request_id, int) and isinstance(kind, str) and isinstance(body, dict)):
        raise TypeError("id must be an integer, type a string and body an object")
    arrays, offset = {}, 0
    for name, dtype, shape in header.get("arrays", []):
        if dtype not in _DTYPES or len(shape) > 4 or not all(isinstance(n, int) for n in shape):
            raise ValueError("an array has an unsupported type or shape")
        arrays[name] = np.frombuffer(payload, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return Packet(request_id, kind, body, arrays)
