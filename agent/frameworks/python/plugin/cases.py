"""Following a failing test, and telling its failing case from the cases in it that pass."""

from __future__ import annotations

import linecache
import math
import re
from collections import deque
from collections.abc import Sequence
from dis import findlinestarts
from functools import cache
from itertools import islice
from types import CodeType, FrameType
from typing import Any

from .calls import SUSPENDS, Call, is_resumed
from .marks import Coverage, Files

CALLS_PER_STEP = 25
FEW_CALLS = 2
EVENTS_PER_CALL = 200
"""What is charged for keeping a call's values, in lines."""
HURRIED_PATIENCE = 60
CASES = 200
TEST_LINES = 200

_EXPLAINERS = {"_saferepr", "_call_reprcompare", "_format_assertmsg", "safe_repr", "_common_shorten_repr"}
_CHECK = re.compile(r"\s*(?:assert\b|(?:with )?[\w.]*\b(?:assert\w*|raises)\()")


@cache
def _checks_in(file: str) -> dict[int, int]:
    """For each line of a statement that checks something, the statement's first line."""
    found, start, depth = {}, 0, 0
    for number, text in enumerate(linecache.getlines(file), 1):
        code = text.lstrip()
        if code and not (start and (len(text) - len(code) > depth or code[0] in ")]}")):
            start, depth = number if _CHECK.match(text) else 0, len(text) - len(code)
        if start:
            found[number] = start
    return found


class FailingTest(Coverage):
    """Each check that holds ends a case. A step is what one case did below one function that it called.

    Every line is followed for `allowance` lines, and for as many again from the statement and subtest that
    are expected to fail. Beyond that the tracer is in a hurry, and leaves out what repeats itself.
    """

    def __init__(
        self, files: Files, deadline: float, test_function: str, allowance: float, stop: Sequence[Any]
    ) -> None:
        super().__init__(files, deadline, math.inf)
        self.test_function, self.allowance = test_function, allowance
        frames, self.subtests_ahead = stop
        self.failing_line = next((line for name, line in frames if name == test_function), 0)
        self.is_near = self.has_failed = self.has_hurried = self.is_explaining = False
        self.gap = ""
        self.case, self.entry, self.line, self.moment = 0, ("", 0), 0, 0
        self.steps: dict[tuple[str, int], tuple[int, set[tuple[str, int, int | str]]]] = {}
        """The last one below each function, with the number of its case."""
        self.passed: dict[int, set[tuple[str, int, int | str]]] = {}
        """By case, the marks of the steps that a later case took again."""
        self.test_lines: deque[tuple[int, int]] = deque(maxlen=TEST_LINES)
        self.calls: dict[tuple[str, int], list[Call]] = {}
        self.counts: dict[tuple[str, int], int] = {}
        self.edges: set[tuple[str, int, str, int]] = set()
        self._checking: dict[int, tuple[CodeType, bool]] = {}

    def enter(self, frame: FrameType, event: str, value: Any) -> Any:
        code = frame.f_code
        if self.is_explaining or self.has_failed or self.spent:
            return None
        if not (file := self.files[code.co_filename]):
            return self._enter_other(frame, code)
        function = self.functions.get(id(code))
        if function and function.idle > self.patience:
            function.idle += 1
            return None if function.idle & 63 else self._follow(frame, function)
        key, origin = (file, code.co_firstlineno), self._origin(frame)
        if not origin[0] and key != self.entry:
            self._close_step()
            self.entry = key
        self.edges.add((*origin, *key))
        step = super().enter(frame, event, value)
        if step and is_resumed(frame):
            if isinstance(call := frame.f_trace, Call):
                call.step, call.case, call.facts["moment"] = step, self.case, self.moment
                return call
            return step
        self.counts[key] = count = self.counts.get(key, 0) + 1
        if not step or count > (CALLS_PER_STEP if self.events < self.allowance / 2 else FEW_CALLS):
            return step
        calls = self.calls.setdefault(key, [])
        if code.co_name[0] == "<" or (self.events > self.allowance and len(calls) >= FEW_CALLS):
            return step
        self.events += EVENTS_PER_CALL
        calls[:] = [*calls[-CALLS_PER_STEP:], Call(frame, file, self.moment, step)]
        calls[-1].case = self.case
        return calls[-1]

    def take_stock(self) -> None:
        super().take_stock()
        if self.events > self.allowance:
            self.patience, self.has_hurried = HURRIED_PATIENCE, True

    def fail(self) -> None:
        if self.has_failed:
            return
        self._close_step()
        self.has_failed = True
        self.gap = "out_of_time" if self.spent else "too_much" if self.patience < math.inf else ""

    def _origin(self, frame: FrameType) -> tuple[str, int]:
        """The nearest caller in the project."""
        caller = frame.f_back
        while caller and not self.files[caller.f_code.co_filename]:
            caller = caller.f_back
        return (self.files[caller.f_code.co_filename], caller.f_lineno or 0) if caller else ("", 0)

    def _enter_other(self, frame: FrameType, code: CodeType) -> Any:
        name = code.co_name
        if name in _EXPLAINERS:
            self.is_explaining = True
            return self._explain
        if name == "subTest":
            self.subtests_ahead -= not is_resumed(frame)
            self._approach()
            return self._follow_subtest
        if id(code) not in self._checking:
            checks = _checks_in(code.co_filename) if self.files.is_beside(code.co_filename) else {}
            self._checking[id(code)] = (
                code,
                bool(checks) and any(n in checks for _, n in findlinestarts(code)),
            )
        is_test = name == self.test_function
        if is_test or (self._checking[id(code)][1] and not self._origin(frame)[0]):
            return self._follow_checks(_checks_in(code.co_filename), is_test)
        return None

    def _explain(self, frame: FrameType, event: str, _: Any) -> Any:
        """What the framework calls in order to word a failed assertion is no part of the test."""
        self.is_explaining = event != "return"
        return self._explain

    def _follow_subtest(self, frame: FrameType, event: str, value: Any) -> Any:
        """Before Python 3.11, unittest tells of a subtest's failure only when the whole test has ended."""
        if event == "exception" and value[0].__name__ not in ("SkipTest", "Skipped", "GeneratorExit"):
            self.fail()
        return self._follow_subtest

    def _follow_checks(self, checks: dict[int, int], is_test: bool) -> Any:
        under_way = 0

        def follow(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal under_way
            if self.has_failed:
                return None
            is_end = event == "return" and not frame.f_code.co_flags & SUSPENDS
            check = checks.get(frame.f_lineno, 0) if event == "line" else 0
            if under_way and check != under_way and (event == "line" or is_end):
                self._close_case()
            under_way = check
            if is_test and event == "line":
                self.counts.clear()
                self.line, self.moment = frame.f_lineno, self.moment + 1
                self.test_lines.append((self.moment, self.line))
                self._approach()
            elif is_test and is_end:
                self.moment += 1  # What tearDown calls is no part of the test's last line.
            return follow

        return follow

    def _approach(self) -> None:
        if not self.is_near and self.line == self.failing_line and self.subtests_ahead <= 0:
            self.is_near, self.patience = True, math.inf
            self.events = self.next_stock = 0

    def _close_step(self) -> None:
        self.hear_children()
        if self.marks:
            case, marks = self.steps.pop(self.entry, (self.case, set()))
            if case != self.case:
                self.passed.setdefault(case, set()).update(marks)
                marks = set()
            marks |= self.marks
            self.steps[self.entry] = self.case, marks
        if len(self.passed) > CASES:
            first, second = islice(self.passed, 2)
            self.passed[first] |= self.passed.pop(second)
        for each in (self.marks, self.functions, self.classes):
            each.clear()

    def _close_case(self) -> None:
        self._close_step()
        self.counts.clear()
        self.case += 1

    def record(self) -> dict[str, Any]:
        self._close_step()
        last = max((case for case, _ in self.steps.values()), default=0)
        calls = [call for each in self.calls.values() for call in each]
        # Within one line of the test, only the case tells a call that did well from the failing one.
        blurred = {call.facts["moment"] for call in calls if call.case == last}
        blurred &= {call.facts["moment"] for call in calls if call.case != last}
        calls = [call for call in calls if call.case == last or call.facts["moment"] not in blurred]
        steps, passed = list(self.steps.values()), list(self.passed.values())
        if steps and (self.gap == "out_of_time" or not self.has_failed):
            # The failing case was not seen, so no case is set against another.
            steps, passed = [(0, set().union(*passed, *(marks for _, marks in steps)))], []
        is_sampled = self.has_hurried or (self.from_children and self.from_children.tell())
        return {
            "steps": steps,
            "passed": passed,
            "calls": [{**call.facts, "lines": sorted(call.lines)} for call in calls],
            "edges": sorted(self.edges),
            "test_lines": [*self.test_lines],
            "gap": self.gap or None,
            **({"is_whole": False} if is_sampled else {}),
        }
