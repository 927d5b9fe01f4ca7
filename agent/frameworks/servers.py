"""Noticing that tests spoke to a server which was there before them, and which runs another checkout."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from ..domain.file_names import is_configuration
from ..errors import UnrunnableTestsError
from ..host.process import Execution
from .base import Suite

_SECONDS_BETWEEN_LOOKS = 0.5
_FILES_COMPARED = 40
_RUNS_SOURCE = re.compile(r"/(?:python|pypy|node|bun|deno|java|ruby|php|dotnet)[\d.]*$|/go-build")
# With these, the command means to start the project's server itself, and takes one that is up instead.
_STARTS_SERVER = re.compile(r"\bwebServer\b|start-server-and-test|\bstart-test\b|\bwait-on\b")


class _Socket(NamedTuple):
    port: int
    peer: int
    """0 for one that listens."""
    pid: int | None

    @property
    def ports(self) -> frozenset[int]:
        return frozenset((self.port, self.peer))


class ServerWatch:
    """For one run. A database or any other service that is not the project's own code is left alone."""

    def __init__(self, suite: Suite) -> None:
        self._suite, self._last_look = suite, time.monotonic()
        self._servers: dict[int, str] = {}
        """What is known of each, by port."""
        self._reached: set[int] = set()
        sandbox = suite.sandbox
        sockets = [] if sandbox.is_offline and sandbox.mechanism.name == "namespaces" else _sockets()
        self._earlier = {each.ports for each in sockets}
        listening = {each.port: each.pid for each in sockets if not each.peer}
        others = {port: pid for port, pid in listening.items() if pid != os.getpid()}
        checkouts = {port: folder for port, pid in others.items() if (folder := self._checkout_of(pid))}
        for text in self._texts(everywhere=bool(checkouts)) if others else ():
            for port in others.keys() & set(map(int, re.findall(r"\b\d{2,5}\b", text))):
                if port in checkouts:
                    self._servers[port] = f"from {checkouts[port]}"
                elif _is_awaited(port, text):
                    self._servers.setdefault(port, "that they did not start")

    def look(self) -> None:
        """Call it often."""
        if self._servers and time.monotonic() - self._last_look > _SECONDS_BETWEEN_LOOKS:
            self._note_connections()

    def check(self, execution: Execution) -> None:
        """Raises UnrunnableTestsError if the run reached for such a server."""
        if self._servers:
            self._note_connections()
        for port, origin in self._servers.items():
            if port in self._reached or any(at.endswith(f":{port}") for at in execution.blocked.services):
                raise UnrunnableTestsError(
                    f"the tests use port {port}, where a server {origin} is already running, so they would "
                    "judge its code and not the change: stop it, and have the test command start its own"
                )

    def _note_connections(self) -> None:
        """A connection stays listed for a minute after it is closed."""
        self._last_look = time.monotonic()
        for each in _sockets():
            if each.peer and each.ports not in self._earlier:
                self._reached |= each.ports

    def _texts(self, everywhere: bool) -> Iterator[str]:
        """Where a port may be named."""
        workspace = self._suite.workspace
        yield self._suite.command
        if everywhere:
            yield from (value for value in self._suite.environment.inherited.values() if len(value) < 200)
            yield from (
                file.read_text(errors="replace") for file in workspace.root.glob(".env*") if file.is_file()
            )
        for file in workspace.files():
            if not file.endswith((".md", ".lock", "-lock.json", ".svg")) and (
                everywhere or is_configuration(file)
            ):
                yield workspace.text(file)

    def _checkout_of(self, pid: int | None) -> Path | None:
        """The copy of this project whose code the process runs, if it does."""
        files = self._suite.workspace.files()
        sample = files[:: len(files) // _FILES_COMPARED + 1]
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid) if pid else None
            here, program = (Path(process.cwd()), process.exe()) if process else (Path("/"), "")
            for folder in (here, *here.parents)[:-1]:
                is_alike = 2 * sum(os.path.lexists(folder / file) for file in sample) > len(sample)
                if is_alike and (_RUNS_SOURCE.search(program) or Path(program).is_relative_to(folder)):
                    return folder
        return None


def _is_awaited(port: int, text: str) -> bool:
    starts = _STARTS_SERVER.search(text)
    pattern = rf"(?i)(?:(?:localhost|127\.0\.0\.1|\]|tcp| ):|\bport\b[^\n,]{{0,30}}?|-test \S+ ){port}\b"
    return bool(starts and re.search(pattern, text))


def _sockets() -> list[_Socket]:
    """Those that listen, and those whose other end is on this machine too."""
    with suppress(psutil.Error, OSError):
        return [
            _Socket(each.laddr.port, each.raddr.port if each.raddr else 0, each.pid)
            for each in psutil.net_connections("tcp")
            if each.laddr
            and (_is_local(each.raddr.ip, each.laddr.ip) if each.raddr else each.status == "LISTEN")
        ]
    return []


def _is_local(address: str, own: str) -> bool:
    return address == own or address.removeprefix("::ffff:").startswith("127.")
