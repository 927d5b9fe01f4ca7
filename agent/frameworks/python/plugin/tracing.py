"""Recording what chosen tests do inside the project's source, as a JSON plan asks.

Each process appends one JSON line per test to a file beside the plan, so
a crash or a timeout loses only the test in flight. Any other tracer, such as coverage's, is put back after
each phase of a test.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from time import time
from traceback import walk_stack, walk_tb
from types import FrameType, TracebackType
from typing import Any

from .cases import FailingTest
from .marks import CHILD, Coverage, Files, trace_child
from .state import State
from .values import glimpse

EVENTS_PER_SECOND = 1_000_000
"""Lines and calls are counted in place of time, so that a busy machine gives the same ranking."""
EVENTS_FOR_FAILING_TESTS = 1_500_000
LEAST_ALLOWANCE = 300_000
SIGHTINGS = 200


class LastLine(Coverage):
    """For a test that is killed without warning: keeps its stack in a file, written before each line."""

    def __init__(self, files: Files, deadline: float, test: str, path: Path) -> None:
        super().__init__(files, deadline)
        self.test, self.file = test, path.open("wb", 0)

    def enter(self, frame: FrameType, event: str, _: Any) -> Any:
        if self.spent or not self.files[frame.f_code.co_filename]:
            return None
        self.spent = time() > self.deadline
        places = (
            {"file": file, "line": line, "function": each.f_code.co_name}
            for each, line in walk_stack(frame.f_back if event == "return" else frame)
            if (file := self.files[each.f_code.co_filename]) and not self.spent
        )
        os.pwrite(self.file.fileno(), f"{json.dumps([self.test, [*islice(places, 20)][::-1]])}\n".encode(), 0)
        return self.enter

    def record(self) -> dict[str, Any]:
        self.file.truncate(0)
        self.file.close()
        return {"survived": True}


class Watch(Coverage):
    """Keeps the values of named variables each time a line is about to run."""

    def __init__(self, files: Files, deadline: float, line: int, names: list[str]) -> None:
        super().__init__(files, deadline)
        self.line, self.names = line, names
        self.sightings: list[list[str]] = []

    def enter(self, frame: FrameType, event: str, _: Any) -> Any:
        if not self.files[frame.f_code.co_filename] or time() > self.deadline:
            return None
        if event == "line" and frame.f_lineno == self.line:
            self.events += 1
            self.sightings[SIGHTINGS:] = [[self._value(frame, name) for name in self.names]]
        return self.enter

    def _value(self, frame: FrameType, path: str) -> str:
        name, *attributes = path.split(".")
        try:
            value = {**frame.f_globals, **frame.f_locals}[name]
            for attribute in attributes:
                value = getattr(value, attribute)
        except Exception:
            return "<not set>"
        return glimpse(value, 3)

    def record(self) -> dict[str, Any]:
        return {"sightings": self.sightings, "hits": self.events}


class Leaving(Coverage):
    """Compares what outlives the test with how it was before."""

    def __init__(self, files: Files, root: str) -> None:
        super().__init__(files, 0)
        self.root, self.before = root, State(root)

    def enter(self, frame: FrameType, event: str, _: Any) -> Any:
        return None

    def record(self) -> dict[str, Any]:
        return {"left": State(self.root, self.before.modules).changes_since(self.before)}


class Tracer:
    def __init__(self, plan_file: Path) -> None:
        self.plan = json.loads(plan_file.read_text(encoding="utf-8"))
        self.output = plan_file.with_name(f"{os.getpid()}.jsonl")
        self.files = Files(self.plan["root"], self.plan["files"])
        self.failing, self.passing = set(self.plan["failing"]), set(self.plan["passing"])
        self.plan_file, self.events_left = plan_file, self.plan["passing_seconds"] * EVENTS_PER_SECOND
        self.numbers: dict[tuple[str, int, int | str], int] = {}
        self.current: Coverage | None = None
        self.facts: dict[str, Any] = {}
        self.tests = 0
        os.register_at_fork(after_in_child=trace_child)

    def begin(self, test: str, function: str) -> None:
        self.current, self.facts = self._observer(test, function), {"test": test, "failed": False}

    def fail(self, traceback: TracebackType | None) -> None:
        if self.current and not self.facts["failed"]:
            self.facts.update(failed=True, frame=self._locals(traceback))
            if isinstance(self.current, FailingTest):
                self.current.fail()

    def end(self) -> None:
        if self.current:
            self._write(self.current)

    def _observer(self, test: str, function: str) -> Coverage | None:
        plan = self.plan
        if test in plan["killed"]:
            return LastLine(self.files, plan["deadline"], test, self.output.with_suffix(".last"))
        if test in plan["leaving"]:
            return Leaving(self.files, plan["root"])
        if test in self.failing:
            if plan["watch"]:
                return Watch(self.files, plan["deadline"], *plan["watch"])
            allowance = max(LEAST_ALLOWANCE, EVENTS_FOR_FAILING_TESTS / len(self.failing))
            stop = plan["stops"].get(test, ((), 0))
            return FailingTest(self.files, plan["deadline"], function, allowance, stop)
        if test in self.passing and self.events_left > 0 and time() < plan["passing_deadline"]:
            most = min(self.events_left, plan["passing_seconds"] * EVENTS_PER_SECOND / 5)
            return Coverage(self.files, plan["passing_deadline"], limit=most)
        return None

    @contextmanager
    def _with_children(self, observer: Coverage) -> Iterator[None]:
        if type(observer) not in (Coverage, FailingTest):
            yield
            return
        if not observer.from_children:
            self.tests += 1
            observer.from_children = self.output.with_suffix(f".{self.tests}.marks").open("a+b")
        os.environ[CHILD] = json.dumps([str(self.plan_file), observer.from_children.name, observer.deadline])
        try:
            yield
        finally:
            os.environ.pop(CHILD, None)

    @contextmanager
    def tracing(self) -> Iterator[None]:
        if self.current is None:
            yield
            return
        previous, for_threads = sys.gettrace(), vars(threading)["_trace_hook"]
        with self._with_children(self.current):
            threading.settrace(self.current.enter)
            sys.settrace(self.current.enter)
            try:
                yield
            finally:
                # Past its limits, after a RecursionError, or when the test sets a tracer of its own.
                if self.current and sys.gettrace() != self.current.enter:
                    self.facts["is_whole"] = False
                sys.settrace(previous)
                threading.settrace(for_threads)

    def _locals(self, traceback: TracebackType | None) -> dict[str, Any] | None:
        """Those of the project's innermost frame, or else of the test."""
        for frame, line in reversed(list(walk_tb(traceback))):
            file = self.files[frame.f_code.co_filename]
            if file or frame.f_code.co_name == getattr(self.current, "test_function", None):
                values = {name: glimpse(value) for name, value in islice(frame.f_locals.items(), 40)}
                return {"file": file, "line": line, "function": frame.f_code.co_name, "values": values}
        return None

    def _write(self, observer: Coverage) -> None:
        if observer.spent:
            self.facts["is_whole"] = False
        self.current, observer.spent = None, True
        observer.hear_children()
        record = {**self.facts, **observer.record()}
        if observer.from_children:
            observer.from_children.close()
            observer.from_children = None
        if type(observer) is Coverage:
            record["marks"] = observer.marks
            self.events_left -= observer.events
        known = len(self.numbers)
        text = json.dumps(record, default=self._numbered)
        with self.output.open("a", encoding="utf-8") as file:
            file.write(f"[{json.dumps([*islice(self.numbers, known, None)])}, {text}]\n")

    def _numbered(self, marks: set[tuple[str, int, int | str]]) -> list[int]:
        """Cases share most marks, so each is spelled out once and numbered after that."""
        return [self.numbers.setdefault(mark, len(self.numbers)) for mark in list(marks)]
