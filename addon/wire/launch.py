"""Starts a server process, and finds a server that is running."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from . import addresses
from .client import Client, ConnectionLostError, ServerError

START_LIMIT_S = 180.0
UNSEEN = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # no console opens on Windows


def find_python(chosen: str = "", set_up: str = "") -> str:
    """An interpreter that has the server. Blender's own never does."""
    chosen = chosen or os.environ.get("NAVINERF_PYTHON") or set_up
    if chosen:
        return chosen
    if importlib.util.find_spec("torch") and importlib.util.find_spec("navinerf_core"):
        return sys.executable
    command = shutil.which("navinerf")
    beside_command = shutil.which("python", path=Path(command).resolve().parent) if command else ""
    for candidate in (addresses.remembered_python(), beside_command):
        if candidate and Path(candidate).is_file():
            return candidate
    raise ServerError(
        "No server is installed. Press Set Up in the add-on's panel, or name a Python that has "
        "NaviNeRF in its preferences or in NAVINERF_PYTHON."
    )


def own_environment() -> dict[str, str]:
    """Without the variables that Blender may point at its own Python, which would break another."""
    return {k: v for k, v in os.environ.items() if k not in ("PYTHONHOME", "PYTHONUSERBASE")}


class ServerProcess:
    """A server that ends once this process has let go of it and its last client has left."""

    def __init__(self, python: str, folder: Path, device: str = "auto") -> None:
        """`folder` is where it announces itself."""
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.started_at = time.monotonic()
        command = [python, "-m", "server", "--device", device, "--announce-in", str(folder)]
        try:
            self.process = subprocess.Popen(
                [*command, "--follow-stdin"],
                cwd=folder,
                env=own_environment(),
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                creationflags=UNSEEN,
            )
        except OSError as error:
            self._log.close()
            raise ServerError(f"{python} could not be run: {error.strerror}.") from error

    def check_starting(self) -> None:
        """Raise if the server has ended, or is taking too long to come up."""
        if self.process.poll() is not None:
            self._log.seek(0)
            lines = self._log.read().decode(errors="replace").strip().splitlines()
            cause = lines[-1] if lines else f"exit status {self.process.returncode}"
            raise ServerError(f"The server stopped: {cause}")
        if time.monotonic() - self.started_at > START_LIMIT_S:
            raise ServerError(f"The server did not start within {START_LIMIT_S:.0f} s.")

    def wait_for_client(self) -> Client:
        """Block until a server in its folder answers."""
        while not (client := connect(self._folder)):
            self.check_starting()
            time.sleep(0.05)
        return client

    def release(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self._log.close()


class Finder:
    """Tries the servers announced in a folder, one after another, without blocking."""

    _PATIENCE_S = 10.0

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._untried = addresses.announced(folder)
        self._client: Client | None = None
        self._since = 0.0
        self.refusal = ""

    @property
    def exhausted(self) -> bool:
        return not self._untried

    def poll(self, timeout_s: float = 0.0) -> Client | None:
        """A client that has been welcomed, as soon as there is one."""
        if self.exhausted:
            return None
        if self._client is None:
            self._client, self._since = Client(self._untried[0]), time.monotonic()
        try:
            self._client.poll(timeout_s)
            self._client.hello.check()
            if self._client.hello.reply:
                found, self._client = self._client, None
                return found
            if time.monotonic() - self._since < self._PATIENCE_S:
                return None
        except ConnectionLostError:
            addresses.withdraw(self._untried[0], self._folder)
        except ServerError as error:
            self.refusal = str(error)
        self.close()
        del self._untried[0]
        return None

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None


def connect(folder: Path) -> Client | None:
    """Block until a server announced in `folder` has answered, or none is left to try."""
    finder = Finder(folder)
    while not finder.exhausted:
        if client := finder.poll(0.05):
            return client
    return None


@contextmanager
def private_server(python: str, device: str = "auto") -> Iterator[tuple[Client, ServerProcess]]:
    """A server that no other program can find, for the length of the block."""
    with tempfile.TemporaryDirectory(prefix="navinerf-") as folder:
        server = ServerProcess(python, Path(folder), device)
        try:
            with closing(server.wait_for_client()) as client:
                yield client, server
        finally:
            server.process.kill()
            server.process.wait()
            server.release()
