"""How clients find a server: it leaves its port and token in a file that only its user can read."""

import json
import os
import sys
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Address:
    port: int
    token: str = field(repr=False)


def home() -> Path:
    """Outside Blender's folders, which an upgrade wipes."""
    return Path(os.environ.get("NAVINERF_HOME") or Path.home() / ".navinerf").absolute()


def shared_folder() -> Path:
    """Where servers that any of the user's programs may use are announced."""
    return home() / "servers"


def announce(address: Address, folder: Path) -> Path:
    path = folder / f"{address.port}.json"
    _write_private(path, json.dumps(asdict(address)))
    return path


def announced(folder: Path) -> list[Address]:
    """Newest first. A server that was killed is still listed, until `withdraw`."""
    found = []
    for path in folder.glob("*.json"):
        with suppress(OSError, ValueError, TypeError):
            found.append((path.stat().st_mtime, Address(**json.loads(path.read_bytes()))))
    return [address for _, address in sorted(found, key=lambda pair: -pair[0])]


def withdraw(address: Address, folder: Path) -> None:
    if address in announced(folder):  # a newer server may have taken the port
        (folder / f"{address.port}.json").unlink(missing_ok=True)


def remember_python() -> None:
    """Note this interpreter as one that can run the server, so that Blender needs no setting."""
    _write_private(home() / "python", sys.executable)


def remembered_python() -> str:
    path = home() / "python"
    return path.read_text(encoding="utf-8") if path.is_file() else ""


def _write_private(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False, encoding="utf-8") as draft:
        draft.write(text)
    Path(draft.name).replace(path)
