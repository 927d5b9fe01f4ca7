"""A pytest plugin that records what chosen tests do inside the project's source.

DEBUGLOOP_TRACE names a JSON plan. Each process appends one JSON line per test to a file beside the plan, so
a crash or a timeout loses only the test in flight. Any other tracer, such as coverage's, is put back after
each phase of a test. It is one file because a probe is copied as one. PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, getargvalues
from itertools import islice
from pathlib import Path
from time import time
from traceback import walk_tb
from types import FrameType, MemberDescriptorType, TracebackType
from typing import Any

import pytest

EVENTS_PER_PASSING_TEST = 30_000
EVENTS_FOR_PASSING_TESTS = 600_000
EVENTS_PER_FAILING_TEST = 1_000_000
CALLS_PER_STEP = 25
STEPS = 200
SIGHTINGS = 200
TEXT_LIMIT = 2000
ITEMS = 6

_EXPLAINERS = {"_saferepr", "_call_reprcompare", "_format_assertmsg", "safe_repr", "_common_shorten_repr"}
_GENERATOR_FLAGS = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
_VALUE_MODULES = {"datetime", "decimal", "fractions", "pathlib", "re", "uuid"}
_ACCESS = ("__getitem__", "__contains__")
_BRACKETS = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", dict: "{}"}


def glimpse(value: Any, depth: int = 2) -> str:
    """A short account of a value that runs none of the project's code, which could change the test.

    Text is given whole or not at all, since half a secret would escape masking.
    """
    kind = type(value)
    try:
        if value is None or issubclass(kind, Enum):
            return "None" if value is None else f"{kind.__name__}.{value._name_}"
        for base in (str, bytes, bytearray, bool, int, float, complex, range):
            if issubclass(kind, base):
                length = vars(base)["__len__"](value) if base in (str, bytes, bytearray) else 0
                if length > TEXT_LIMIT:
                    return f"<{kind.__name__} of length {length}>"
                text = base.__repr__(value)
                return text if kind is base else f"{kind.__name__}({text})"
        for container, brackets in _BRACKETS.items():
            # A subclass that looks items up in its own way may keep them elsewhere.
            if issubclass(kind, container) and all(
                getattr(kind, name, None) is getattr(container, name, None) for name in _ACCESS
            ):
                text = brackets[0] + _contents(container, value, depth) + brackets[1]
                return text if kind is container else f"{kind.__name__}({text})"
        if issubclass(kind, BaseException):
            return f"{kind.__name__}({_contents(tuple, value.args, depth)})"
        if issubclass(kind, type) or kind.__name__ in ("function", "method", "generator", "module"):
            return f"<{'class' if issubclass(kind, type) else kind.__name__} {value.__name__}>"
        if kind.__module__.partition(".")[0] in _VALUE_MODULES:
            return repr(value)
        fields = [f"{name}={glimpse(field, depth - 1)}" for name, field in _fields(value)] if depth else []
        return f"{kind.__name__}({', '.join(fields)})" if fields else f"<{kind.__name__}>"
    except Exception:
        return f"<{kind.__name__}>"


def _contents(container: Any, value: Any, depth: int) -> str:
    shown = ITEMS if depth > 0 else 0
    if container is dict:
        pairs = islice(dict.items(value), shown)
        items = [f"{glimpse(key, 0)}: {glimpse(item, depth - 1)}" for key, item in pairs]
    else:
        items = [glimpse(item, depth - 1) for item in islice(container.__iter__(value), shown)]
    count = container.__len__(value)
    return ", ".join(items + [f"...{count - shown} more"] * (count > shown))


def _fields(value: Any) -> Iterator[tuple[str, Any]]:
    kind = type(value)
    fields = {}
    for slot in (member for owner in kind.__mro__ for member in vars(owner).values()):
        if type(slot) is MemberDescriptorType and not slot.__name__.startswith("__"):
            with suppress(AttributeError):
                fields[slot.__name__] = slot.__get__(value)
    if kind.__dictoffset__:
        fields.update(object.__getattribute__(value, "__dict__"))
    return islice(fields.items(), ITEMS)


class Files(dict[str, str]):
    """The plan's path for a code object's file name; empty for any other file."""

    def __init__(self, root: str, files: list[str]) -> None:
        self.root, self.wanted = os.path.realpath(root), set(files)

    def __missing__(self, name: str) -> str:
        path = os.path.relpath(os.path.realpath(name), self.root)
        self[name] = path if path in self.wanted else ""
        return self[name]


class Coverage:
    """Keeps marks: a file, a line, and the line before it or the type of an exception that arose there."""

    def __init__(self, files: Files, events: float, deadline: float) -> None:
        self.files, self.limit, self.deadline = files, events, deadline
        self.marks: set[tuple[str, int, int | str]] = set()
        self.events, self.spent = 0, False

    def enter(self, frame: FrameType, event: str, _: Any) -> Any:
        file = self.files[frame.f_code.co_filename]
        if not file or self.spent:
            return None
        add, previous = self.marks.add, 0

        def step(frame: FrameType, event: str, value: Any) -> Any:
            nonlocal previous
            line = frame.f_lineno
            if event == "line":
                add((file, line, previous))
                previous = line
                self.events += 1
                if not self.events & 1023 and (self.events > self.limit or time() > self.deadline):
                    self.spent = True
                    sys.settrace(None)
            elif event == "exception" and not self._raised_in_project(value[2] and value[2].tb_next):
                add((file, line, value[0].__name__))
            return step

        return step

    def _raised_in_project(self, traceback: TracebackType | None) -> bool:
        while traceback and not self.files[traceback.tb_frame.f_code.co_filename]:
            traceback = traceback.tb_next
        return traceback is not None

    def record(self) -> dict[str, Any]:
        return {}


class Close(Coverage):
    """Also keeps a failing test's calls, and tells its statements (steps) apart."""

    def __init__(self, files: Files, deadline: float, test_function: str) -> None:
        super().__init__(files, EVENTS_PER_FAILING_TEST, deadline)
        self.test_function = test_function
        self.steps: list[tuple[int, set[tuple[str, int, int | str]]]] = []
        self.line = 0
        self.explaining = False
        self.calls: dict[tuple[str, int], list[dict[str, Any]]] = {}
        self.counts: dict[tuple[str, int], int] = {}
        self.edges: set[tuple[str, int, str, int]] = set()

    def enter(self, frame: FrameType, event: str, value: Any) -> Any:
        code = frame.f_code
        if self.explaining:
            return None
        if code.co_name in _EXPLAINERS and not self.files[code.co_filename]:
            self.explaining = True
            return self._explain
        step = super().enter(frame, event, value)
        if step is None:
            return self._next_step if code.co_name == self.test_function else None
        key = self.files[code.co_filename], code.co_firstlineno
        caller = frame.f_back
        while caller and not self.files[caller.f_code.co_filename]:
            caller = caller.f_back
        origin = (self.files[caller.f_code.co_filename], caller.f_lineno) if caller else ("", 0)
        self.edges.add((*origin, *key))
        self.counts[key] = self.counts.get(key, 0) + 1
        if self.counts[key] > CALLS_PER_STEP or code.co_name[0] == "<":
            return step
        return self._follow(frame, key, step)

    def _follow(self, frame: FrameType, key: tuple[str, int], step: Any) -> Any:
        names, more, keywords, values = getargvalues(frame)
        given = [(name, values[name]) for name in (*names, more, keywords) if name and name in values]
        arguments = [(name, type(value).__name__, glimpse(value, 1)) for name, value in given]
        call: dict[str, Any] = {"file": key[0], "line": key[1], "name": frame.f_code.co_name}
        call["arguments"], lines, raised = arguments, set(), ""
        calls = self.calls.setdefault(key, [])
        calls[:] = [*calls[-CALLS_PER_STEP:], call]

        def follow(frame: FrameType, event: str, value: Any) -> Any:
            nonlocal raised
            step(frame, event, value)
            if event == "line":
                lines.add(frame.f_lineno)
                raised = ""
            elif event == "exception":
                raised = value[0].__name__
            else:
                verb = "gave" if frame.f_code.co_flags & _GENERATOR_FLAGS else "returned"
                outcome = f"raised {raised}" if raised and value is None else f"{verb} {glimpse(value)}"
                call.update(result=outcome, lines=sorted(lines))
            return follow

        return follow

    def _explain(self, frame: FrameType, event: str, _: Any) -> Any:
        """What the framework calls in order to word a failed assertion is no part of the test."""
        self.explaining = event != "return"
        return self._explain

    def _next_step(self, frame: FrameType, event: str, _: Any) -> Any:
        if event == "line":
            self._close_step()
            self.line = frame.f_lineno
        return self._next_step

    def _close_step(self) -> None:
        if self.marks:
            self.steps.append((self.line, set(self.marks)))
            self.marks.clear()
            self.counts.clear()
        if len(self.steps) > STEPS:
            self.steps[0][1].update(self.steps.pop(1)[1])

    def record(self) -> dict[str, Any]:
        self._close_step()
        calls = [call for calls in self.calls.values() for call in calls]
        steps = [(line, list(marks)) for line, marks in self.steps]
        return {"steps": steps, "calls": calls, "edges": sorted(self.edges)}


class Watch(Coverage):
    """Keeps the values of named variables each time a line is about to run."""

    def __init__(self, files: Files, deadline: float, line: int, names: list[str]) -> None:
        super().__init__(files, 0, deadline)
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


class Tracer:
    def __init__(self, plan_file: Path) -> None:
        self.plan = json.loads(plan_file.read_text(encoding="utf-8"))
        self.output = plan_file.with_name(f"{os.getpid()}.jsonl")
        self.files = Files(self.plan["root"], self.plan["files"])
        self.failing, self.passing = set(self.plan["failing"]), set(self.plan["passing"])
        self.events_left = EVENTS_FOR_PASSING_TESTS
        self.numbers: dict[tuple[str, int, int | str], int] = {}
        self.current: Coverage | None = None
        self.facts: dict[str, Any] = {}

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        test = getattr(item, "debugloop_id", item.nodeid)
        self.current, self.facts = self._observer(test, item), {"test": test, "failed": False}
        with self._tracing():
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        with self._tracing():
            yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if self.current is None:
            return
        if call.excinfo and not self.facts["failed"]:
            self.facts.update(failed=True, frame=self._locals(call.excinfo.tb))
        if call.when == "teardown":
            self._write(self.current)

    def _observer(self, test: str, item: pytest.Item) -> Coverage | None:
        plan = self.plan
        if test in self.failing:
            if plan["watch"]:
                return Watch(self.files, plan["deadline"], **plan["watch"])
            return Close(self.files, plan["deadline"], getattr(item, "originalname", item.name))
        if test in self.passing and self.events_left > 0 and time() < plan["passing_deadline"]:
            return Coverage(self.files, EVENTS_PER_PASSING_TEST, plan["passing_deadline"])
        return None

    @contextmanager
    def _tracing(self) -> Iterator[None]:
        if self.current is None:
            yield
            return
        previous, for_threads = sys.gettrace(), vars(threading)["_trace_hook"]
        threading.settrace(self.current.enter)
        sys.settrace(self.current.enter)
        try:
            yield
        finally:
            sys.settrace(previous)
            threading.settrace(for_threads)

    def _locals(self, traceback: TracebackType | None) -> dict[str, Any] | None:
        """Those of the project's innermost frame, or else of the test."""
        for frame, line in reversed(list(walk_tb(traceback))):
            file = self.files[frame.f_code.co_filename]
            if file or frame.f_code.co_name == getattr(self.current, "test_function", None):
                values = {name: glimpse(value) for name, value in islice(frame.f_locals.items(), 40)}
                return {"file": file, "line": line, "values": values}
        return None

    def _write(self, observer: Coverage) -> None:
        self.current, observer.spent = None, True
        record = {**self.facts, **observer.record()}
        if type(observer) is Coverage:
            # Passing tests share most marks, so each is spelled out once and numbered after that.
            self.events_left -= observer.events
            marks = set(observer.marks)
            record["new"] = list(marks - self.numbers.keys())
            self.numbers.update({mark: n for n, mark in enumerate(record["new"], len(self.numbers))})
            record["marks"] = [self.numbers[mark] for mark in marks]
        with self.output.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")


def pytest_configure(config: pytest.Config) -> None:
    if plan := os.environ.get("DEBUGLOOP_TRACE"):
        config.pluginmanager.register(Tracer(Path(plan)), "debugloop-tracer")
