"""Writes what happens as it happens, one JSON object a line, so that a hang or a crash loses nothing."""

from __future__ import annotations

import faulthandler
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from json import dumps
from typing import Any

from .origins import DataWatch

_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT


class Channel:
    def __init__(self, plan: dict[str, Any], framework: str) -> None:
        self._plan, self._framework = plan, framework
        self._process = os.urandom(6).hex()
        # A file object keeps working while a test fakes the file system, which os.write does not.
        self._events = os.fdopen(os.open(f"{plan['folder']}/events", _APPEND, 0o600), "ab", 0, closefd=False)
        self._stacks = os.open(f"{plan['folder']}/{self._process}.stack", _APPEND, 0o600)
        self._places: set[tuple[str, str]] = set()
        self._seen_modules: set[str] = set()
        self._data = None if plan["alone"] else DataWatch(plan["root"])

    def write(self, event: str, **fields: Any) -> None:
        record = {"event": event, "process": self._process, **fields}
        line = f"{dumps(record, ensure_ascii=False)}\n".encode(errors="replace")
        with suppress(OSError):
            if self._events.write(line) == len(line):
                return
        # A full disk or a cap on file size still allows a new name.
        with suppress(OSError):
            os.rename(f"{self._plan['folder']}/plan.json", f"{self._plan['folder']}/unwritable")  # noqa: PTH104
        os._exit(os.EX_IOERR)

    def begin(self) -> None:
        # SIGURG is ignored by default, so it can be sent to every process of a run that hangs.
        faulthandler.register(signal.SIGURG, self._stacks)
        faulthandler.enable(self._stacks)
        self.write("begin", id=sys.executable, framework=self._framework)

    def finish(self) -> None:
        self.check_origins()
        if self._data:
            self.write("read", code={file: sorted(readers) for file, readers in self._data.readers.items()})
        self.write("finish")

    def name_of(self, file: str) -> str:
        return os.path.relpath(os.path.realpath(file), self._plan["root"])

    def record_code(self, places: Iterable[tuple[str, str]]) -> None:
        code: dict[str, list[str]] = {}
        for file, name in set(places) - self._places:
            self._places.add((file, name))
            if "site-packages" not in file:
                code.setdefault(self.name_of(file), []).append(name)
        if code:
            self.write("test_code", code=code)

    def check_origins(self) -> None:
        """Name the modules that came from the user's own folder."""
        original = self._plan["original"] + os.sep
        libraries = tuple(prefix + os.sep + "lib" for prefix in (sys.prefix, sys.base_prefix))
        files = []
        for name, module in list(sys.modules.items()):
            if name not in self._seen_modules:
                self._seen_modules.add(name)
                file = file_of(module)
                if file and not file.startswith(libraries):
                    files.append(os.path.realpath(file))
        if strays := [file for file in files if file.startswith(original)]:
            self.write("original", ids=strays)


def file_of(module: object) -> str:
    # Plain attribute access would wake a lazy module.
    try:
        return str(object.__getattribute__(module, "__dict__").get("__file__") or "")
    except AttributeError:
        return ""
