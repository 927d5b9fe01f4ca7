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
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dis import opname
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, getargvalues
from itertools import islice
from pathlib import Path
from time import time
from traceback import walk_stack, walk_tb
from types import FrameType, TracebackType
from typing import Any

from .values import ITEMS, glimpse

EVENTS_PER_PASSING_TEST = 30_000
EVENTS_FOR_PASSING_TESTS = 600_000
EVENTS_PER_FAILING_TEST = 1_000_000
CALLS_PER_STEP = 25
STEPS = 200
SIGHTINGS = 200
TEST_LINES = 200

_EXPLAINERS = {"_saferepr", "_call_reprcompare", "_format_assertmsg", "safe_repr", "_common_shorten_repr"}
_SUSPENDS = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR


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
        self.events, self.spent, self.has_failed = 0, False, False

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


def _instruction(frame: FrameType, ahead: int = 0) -> tuple[str, int]:
    code, place = frame.f_code.co_code, frame.f_lasti + 2 * ahead
    return (opname[code[place]], code[place + 1]) if 0 <= place < len(code) else ("", 0)


def _is_resumed(frame: FrameType) -> bool:
    if not frame.f_code.co_flags & _SUSPENDS or frame.f_lasti < 0:
        return False
    name, reason = _instruction(frame)
    return name != "RESUME" or bool(reason & 3)


class Call:
    """Follows one call to its end; that of a generator, through all that it yields."""

    def __init__(self, frame: FrameType, file: str, moment: int, step: Any) -> None:
        names, more, keywords, values = getargvalues(frame)
        given = [(name, values[name]) for name in (*names, more, keywords) if name and name in values]
        code = frame.f_code
        self.facts: dict[str, Any] = {"file": file, "line": code.co_firstlineno, "name": code.co_name}
        self.facts["arguments"] = [(name, type(value).__name__, glimpse(value, 1)) for name, value in given]
        self.facts.update(moment=moment, yielded=[] if code.co_flags & CO_GENERATOR else None)
        self.step = step
        self.lines: set[int] = set()
        self.errors: set[str] = set()
        self.arising = ""
        self.line, self.thrown_at = 0, (-1, 0)

    def __call__(self, frame: FrameType, event: str, value: Any) -> Any:
        self.step(frame, event, value)
        if event == "line":
            self.lines.add(frame.f_lineno)
            self.line, self.arising = frame.f_lineno, ""
        elif event == "exception":
            # This is also how Python tells a loop or an `await` that its source has ended.
            is_signal = value[0] in (StopIteration, StopAsyncIteration)
            is_signal &= _instruction(frame)[0] in ("FOR_ITER", "SEND", "END_SEND", "YIELD_FROM", "END_FOR")
            if not is_signal:
                self.arising, self.thrown_at = value[0].__name__, (frame.f_lasti, frame.f_lineno)
                self.errors.add(self.arising)
        elif event == "return":
            self._leave(frame, value)
        return self

    def _leave(self, frame: FrameType, value: Any) -> None:
        """Python reports a return, a yield and a passing error alike: only the instruction tells."""
        name, flags = _instruction(frame)[0], frame.f_code.co_flags
        is_yield = name in ("YIELD_VALUE", "RESUME") or _instruction(frame, 1)[0] == "YIELD_FROM"
        # A `with` that lets an error through goes back to the instruction at which it arose.
        is_yield &= value is not None or frame.f_lasti != self.thrown_at[0] or self.line == self.thrown_at[1]
        if name in ("RETURN_VALUE", "RETURN_CONST"):
            is_bare = flags & (CO_GENERATOR | CO_ASYNC_GENERATOR) and value is None
            self.facts.update(ending="finished" if is_bare else "returned", result=glimpse(value))
        elif is_yield and flags & _SUSPENDS and not self.arising:
            if flags & CO_GENERATOR:
                self.facts["yielded"][ITEMS:] = [
                    "..." if self.facts["yielded"][ITEMS - 1 :] else glimpse(value)
                ]
        else:
            # After a `finally` that caught an error of its own, there is no telling which one goes on.
            error = self.arising or (min(self.errors) if len(self.errors) == 1 else "")
            self.facts.update(ending="closed" if error == "GeneratorExit" else "raised", result=error)


class FailingTest(Coverage):
    """Also keeps a failing test's calls, and tells its statements (steps) apart."""

    def __init__(self, files: Files, deadline: float, test_function: str) -> None:
        super().__init__(files, EVENTS_PER_FAILING_TEST, deadline)
        self.test_function = test_function
        self.steps: list[tuple[int, set[tuple[str, int, int | str]]]] = []
        self.line = 0
        self.explaining = False
        self.moment = 0
        self.test_lines: deque[tuple[int, int]] = deque(maxlen=TEST_LINES)
        self.calls: dict[tuple[str, int], list[Call]] = {}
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
        if _is_resumed(frame):
            if isinstance(frame.f_trace, Call) and not self.has_failed:
                frame.f_trace.step, frame.f_trace.facts["moment"] = step, self.moment
                return frame.f_trace
            return step
        self.counts[key] = self.counts.get(key, 0) + 1
        if self.counts[key] > CALLS_PER_STEP or code.co_name[0] == "<" or self.has_failed:
            return step
        calls = self.calls.setdefault(key, [])
        calls[:] = [*calls[-CALLS_PER_STEP:], Call(frame, key[0], self.moment, step)]
        return calls[-1]

    def _explain(self, frame: FrameType, event: str, _: Any) -> Any:
        """What the framework calls in order to word a failed assertion is no part of the test."""
        self.explaining = event != "return"
        return self._explain

    def _next_step(self, frame: FrameType, event: str, _: Any) -> Any:
        if event == "line":
            self._close_step()
            self.line = frame.f_lineno
            if not self.has_failed:
                self.moment += 1
                self.test_lines.append((self.moment, self.line))
        elif event == "return" and not frame.f_code.co_flags & _SUSPENDS:
            self.moment += 1  # What tearDown calls is no part of the test's last line.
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
        calls = [{**call.facts, "lines": sorted(call.lines)} for each in self.calls.values() for call in each]
        steps = [(line, list(marks)) for line, marks in self.steps]
        return {"steps": steps, "calls": calls, "edges": sorted(self.edges), "test_lines": [*self.test_lines]}


class LastLine(Coverage):
    """For a test that is killed without warning: keeps its stack in a file, written before each line."""

    def __init__(self, files: Files, deadline: float, test: str, path: Path) -> None:
        super().__init__(files, 0, deadline)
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

    def begin(self, test: str, function: str) -> None:
        self.current, self.facts = self._observer(test, function), {"test": test, "failed": False}

    def fail(self, traceback: TracebackType | None) -> None:
        if self.current and not self.facts["failed"]:
            self.facts.update(failed=True, frame=self._locals(traceback))
            self.current.has_failed = True

    def end(self) -> None:
        if self.current:
            self._write(self.current)

    def _observer(self, test: str, function: str) -> Coverage | None:
        plan = self.plan
        if test in plan["killed"]:
            return LastLine(self.files, plan["deadline"], test, self.output.with_suffix(".last"))
        if test in self.failing:
            if plan["watch"]:
                return Watch(self.files, plan["deadline"], *plan["watch"])
            return FailingTest(self.files, plan["deadline"], function)
        if test in self.passing and self.events_left > 0 and time() < plan["passing_deadline"]:
            return Coverage(self.files, EVENTS_PER_PASSING_TEST, plan["passing_deadline"])
        return None

    @contextmanager
    def tracing(self) -> Iterator[None]:
        if self.current is None:
            yield
            return
        previous, for_threads = sys.gettrace(), vars(threading)["_trace_hook"]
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
