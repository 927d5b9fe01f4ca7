"""The embedded model's server: one process per model, started on first use and shared by all clients."""

import atexit
import json
import os
import secrets
import select
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..domain.text import clip, printable
from ..errors import ModelUnavailableError
from .endpoint import Endpoint
from .waiting import POLL_SECONDS


@dataclass
class _Server:
    process: subprocess.Popen[bytes]
    endpoint: Endpoint


_servers: dict[tuple[str, int], _Server] = {}
_starting = threading.Lock()


def embedded_endpoint(source: str, window: int, check: Callable[[], None]) -> Endpoint:
    """Where that model answers, once it does. `check` is called all the while, and may raise to give up."""
    from .weights import model_file

    while not _starting.acquire(timeout=POLL_SECONDS):
        check()
    try:
        server = _servers.get((source, window))
        if server is None or server.process.poll() is not None:
            server = _servers[source, window] = _start(model_file(source, check), window, check)
        return server.endpoint
    finally:
        _starting.release()


@atexit.register
def stop_servers() -> None:
    """Free the memory now. Without this, each server still ends by itself when this process does."""
    while _servers:
        _stop(_servers.popitem()[1].process)


def _forget_servers() -> None:
    """They stay the parent's, and so does the thread that may have held the lock."""
    global _starting
    _starting = threading.Lock()
    _servers.clear()


os.register_at_fork(after_in_child=_forget_servers)


def _start(file: Path, window: int, check: Callable[[], None]) -> _Server:
    key = secrets.token_hex(16)
    # -P keeps the modules of the project being debugged, and this folder's, off the import path.
    command = [sys.executable, "-P", str(Path(__file__).with_name("engine.py"))]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            bufsize=0,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        try:
            with suppress(BrokenPipeError):
                process.stdin.write(
                    json.dumps({"file": str(file), "window": window, "key": key}).encode() + b"\n"
                )
            while not select.select([process.stdout], [], [], POLL_SECONDS)[0]:
                check()
            if not (address := process.stdout.readline().decode().strip()):
                process.wait()
                said = os.pread(log.fileno(), 100_000, 0).decode(errors="replace")
                raise ModelUnavailableError(
                    f"cannot load {file}: {clip(' '.join(printable(said).split()), 400)}"
                )
        except BaseException:
            _stop(process)
            raise
    return _Server(process, Endpoint(f"{address}/v1", key))


def _stop(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()
