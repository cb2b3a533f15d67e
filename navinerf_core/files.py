"""Writing files so that a reader never meets half of one."""

import os
import secrets
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{_mark(path)}{secrets.token_hex(4)}.draft{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        raise OSError(f"{path} could not be written: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")


def clear_drafts(path: Path) -> None:
    """Remove those that a process left of `path` when it was killed."""
    for draft in path.parent.glob(f"{_mark(path)}*.draft*"):
        draft.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Fail now, not after the long work whose result goes to `path`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=path.parent).close()


def _mark(path: Path) -> str:
    return f".{zlib.crc32(os.fsencode(path.name)):08x}"
