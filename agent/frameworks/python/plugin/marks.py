"""Noting the marks that a test, or a process that it starts, leaves in the project's source."""

from __future__ import annotations

import json
import math
import os
import sys
import threading
from contextlib import suppress
from inspect import CO_OPTIMIZED
from pathlib import Path
from time import time
from types import CodeType, FrameType, TracebackType
from typing import Any

from .channel import file_of

CHILD = "DEBUGLOOP_CHILD"
"""Holds the plan's path, the file for marks and the deadline, for a Python that a traced test starts."""

PATIENCE = 200
CHILD_PATIENCE = 3000
LOOP_PATIENCE = 30
"""How many times more patience a call gets once it is being followed."""


class Files(dict[str, str]):
    """The plan's path for a code object's file name; empty for any other file."""

    def __init__(self, root: str, files: list[str]) -> None:
        self.root, self.wanted = os.path.realpath(root), set(files)

    def __missing__(self, name: str) -> str:
        path = os.path.relpath(os.path.realpath(name), self.root)
        self[name] = path if path in self.wanted else ""
        return self[name]

    def is_beside(self, name: str) -> bool:
        """Whether the file lies in the project's folder, and is no installed library."""
        return "site-packages" not in name and os.path.realpath(name).startswith(self.root + os.sep)


class _Function:
    def __init__(self, code: CodeType, file: str) -> None:
        self.code, self.file = code, file  # Holding the code keeps its id from being used again.
        self.owner = code.co_varnames[0] if code.co_varnames[:1] in (("self",), ("cls",)) else ""
        self.steps: set[int] = set()
        self.idle = 0


class Coverage:
    """Keeps marks, as `domain.traces.Mark` describes them.

    Once a function has run `patience` lines with nothing new, only one call of it in 64 is followed.
    """

    def __init__(
        self, files: Files, deadline: float, patience: float = PATIENCE, limit: float = math.inf
    ) -> None:
        self.files, self.deadline, self.patience, self.limit = files, deadline, patience, limit
        self.marks: set[tuple[str, int, int | str]] = set()
        self.functions: dict[int, _Function] = {}
        self.classes: set[int] = set()
        self.events, self.next_stock, self.spent = 0, 256, False
        self.from_children: Any = None

    def enter(self, frame: FrameType, event: str, _: Any) -> Any:
        function = self.functions.get(id(frame.f_code)) or self._meet(frame)
        if not function.file or self.spent:
            return None
        self.events += 1
        if function.idle > self.patience:
            function.idle += 1
            if function.idle & 63:
                return None
        return self._follow(frame, function)

    def _meet(self, frame: FrameType) -> _Function:
        code = frame.f_code
        # Importing a module runs the first line of each definition in it, and uses none of them.
        is_used = code.co_flags & CO_OPTIMIZED or frame.f_globals.get("__name__") == "__main__"
        function = self.functions[id(code)] = _Function(code, self.files[code.co_filename] if is_used else "")
        return function

    def _follow(self, frame: FrameType, function: _Function) -> Any:
        if function.owner:
            self._note_classes(frame.f_locals.get(function.owner))
        file, seen, previous, idle = function.file, function.steps, 0, 0

        def step(frame: FrameType, event: str, value: Any) -> Any:
            nonlocal previous, idle
            if event == "line":
                line = frame.f_lineno or 0
                if (key := previous << 20 | line) in seen:
                    function.idle += 1
                    idle += 1
                    if not idle & 255 and idle > self.patience * LOOP_PATIENCE:
                        frame.f_trace_lines = False
                else:
                    seen.add(key)
                    function.idle = idle = 0
                    self.note((file, line, previous))
                previous = line
                self.events += 1
                if self.events > self.next_stock:
                    self.take_stock()
            elif event == "return":
                # A last `if` that is not taken leads to no further line.
                if previous and -previous not in seen and frame.f_trace_lines:
                    seen.add(-previous)
                    self.note((file, previous, -1))
            elif event == "exception" and not self._raised_in_project(value[2] and value[2].tb_next):
                self.note((file, frame.f_lineno or 0, value[0].__name__))
            return step

        return step

    def note(self, mark: tuple[str, int, int | str]) -> None:
        self.marks.add(mark)

    def take_stock(self) -> None:
        self.next_stock = self.events + 256
        if self.events > self.limit or time() > self.deadline:
            self.spent = True
            sys.settrace(None)

    def hear_children(self) -> None:
        for line in self.from_children.readlines() if self.from_children else ():
            with suppress(ValueError):  # A child may be in the middle of it.
                self.note(tuple(json.loads(line)))

    def _note_classes(self, owner: Any) -> None:
        kind = owner if issubclass(type(owner), type) else type(owner)
        if id(kind) not in self.classes:
            self.classes.add(id(kind))
            with suppress(Exception):
                for base in kind.__mro__:
                    if file := self.files[file_of(sys.modules.get(base.__module__))]:
                        self.note((file, 0, base.__qualname__))

    def _raised_in_project(self, traceback: TracebackType | None) -> bool:
        while traceback and not self.files[traceback.tb_frame.f_code.co_filename]:
            traceback = traceback.tb_next
        return traceback is not None

    def record(self) -> dict[str, Any]:
        return {}


class _Child(Coverage):
    """Writes each mark at once, since a child may be killed, or leave without any clean-up."""

    def __init__(self, files: Files, deadline: float, path: str) -> None:
        super().__init__(files, deadline, CHILD_PATIENCE)
        self.path = path

    def note(self, mark: tuple[str, int, int | str]) -> None:
        if mark not in self.marks:
            self.marks.add(mark)
            # No file stays open, for a daemon closes them all.
            with suppress(OSError), open(self.path, "ab", 0) as file:  # noqa: PTH123
                file.write(f"{json.dumps(mark)}\n".encode())


def trace_child() -> None:
    """Follow this process, if a traced test started it."""
    with suppress(KeyError, OSError):
        plan_file, path, deadline = json.loads(os.environ[CHILD])
        plan = json.loads(Path(plan_file).read_bytes())
        child = _Child(Files(plan["root"], plan["files"]), deadline, path)
        threading.settrace(child.enter)
        sys.settrace(child.enter)
