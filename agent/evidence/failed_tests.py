"""The failing tests as a request shows them: each with its code, its error and its values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..domain.ids import parse_id
from ..domain.results import Failure
from ..domain.suspects import Evidence
from ..domain.text import clip, headline, printable
from ..host.phrases import say
from .codebase import Codebase
from .excerpt import MaskedLines, Part, cut, last_within, size
from .grouping import group_failures
from .locate import with_stack
from .source import find_test, frames_of


@dataclass(frozen=True)
class FailedTest:
    id: str
    error: str
    short_error: str
    """The first three lines of the error."""
    stack: list[str]
    """`file:line: code`, outermost first."""
    variables: list[str]
    parts: list[Part] = field(default_factory=list)
    failing_code: str = ""
    """The few lines that lead up to the failure."""
    alike: int = 0
    """How many more cases of this test fail with the same type of error."""
    set_up: list[Part] = field(default_factory=list)


def failure_size(test: FailedTest) -> int:
    lines = [test.id, test.error, *test.stack, *test.variables]
    return 110 + size([*test.set_up, *test.parts]) + sum(len(line) + 8 for line in lines)


class FailedTests:
    def __init__(
        self, codebase: Codebase, evidence: Evidence, lines: MaskedLines, test_files: Mapping[str, str]
    ) -> None:
        self._codebase, self._evidence, self._lines, self._mask = codebase, evidence, lines, lines.masker.mask
        self._test_files = test_files
        self.shown: list[str] = []

    def within(self, failures: Mapping[str, Failure], limit: int, most: int) -> list[FailedTest]:
        """One for each test function and kind of error, while they fit; different reasons first."""
        leading = {cluster.members[0].test for cluster in group_failures(failures)}
        kinds = sorted(_by_kind(failures), key=lambda kind: kind[0] not in leading)
        tests: list[FailedTest] = []
        for first, *alike in kinds[:most]:
            if tests and limit < 600:
                break
            failure = with_stack(failures[first], self._evidence.last_seen.get(first))
            tests.append(replace(self._failed_test(first, failure, limit), alike=len(alike)))
            self.shown.append(first)
            limit -= failure_size(tests[-1])
        return tests

    def others(self, failures: Mapping[str, Failure]) -> list[str]:
        """Those that `within` left out, each with its error if that is of a new type."""
        types, names = {failures[test].type for test in self.shown}, []
        for first, *alike in _by_kind(failures):
            if first not in self.shown:
                function, failure = parse_id(first).function, failures[first]
                name = say("test_cases", test=function, count=1 + len(alike)) if alike else first
                if failure.type not in types:
                    name += f" ({failure.type}: {headline(self._mask(failure.message), 60)})"
                    types.add(failure.type)
                names.append(clip(printable(self._mask(name)), 200))
        return names

    def _failed_test(self, test: str, failure: Failure, limit: int) -> FailedTest:
        found = find_test(self._codebase, test, failure, self._test_files.get(test, ""))
        error = self._error(failure, found is None)
        stack = []
        for frame in frames_of(self._codebase, failure):
            lines = self._lines.of(frame.file)
            if 0 < frame.line <= len(lines):
                stack.append(f"{frame.file}:{frame.line}: {headline(lines[frame.line - 1])}")
        stack = list(dict.fromkeys(stack))
        values = [
            f"{entry.function}: {', '.join(entry.values)}"
            for entry in self._evidence.variables
            if entry.test == test
        ]
        result = FailedTest(
            id=clip(printable(self._mask(test)), min(160, limit // 4)),
            error=clip(error, limit // 3 if found else limit * 2 // 3),
            short_error="\n".join(headline(line, limit // 4) for line in error.splitlines()[:3]),
            stack=last_within(stack[:1] + stack[1:][-4:], limit // 4),
            variables=last_within([headline(line, limit // 8) for line in values], limit // 4),
        )
        if found is None:
            return result
        lines, failing = self._lines.of(found.outline.file), found.failing_lines
        after = range(failing.stop, found.lines.stop) if failing else range(0)
        room, set_up = limit - failure_size(result), list[Part]()
        for unit in found.set_up:
            set_up += cut(lines, unit.lines, room // 3 - size(set_up))
        parts = cut(lines, found.lines, room - size(set_up), failing[:1], after)
        before = range(found.lines.start, failing.stop) if failing else found.lines
        brief = set_up + cut(lines, before, limit * 3 // 4 - size(set_up), failing[:1])
        failing_code = "\n".join(part.code for part in brief if part.code is not None)
        return replace(result, set_up=set_up, parts=parts, failing_code=failing_code)

    def _error(self, failure: Failure, in_full: bool) -> str:
        message = failure.message.strip()
        error = message if message.startswith(failure.type) else f"{failure.type}: {message}".strip(": ")
        printed = re.search(r"^-+ Captured .*", failure.text, re.MULTILINE | re.DOTALL)
        if in_full or not failure.frames:
            error = f"{error}\n{failure.text.replace(message, '', 1)}".strip()
        elif printed:
            error += f"\n{clip(printed[0], 400)}"
        lines = (line.rstrip() for line in printable(self._mask(error)).split("\n"))
        return "\n".join(line for line in lines if line and not line.endswith("to get more diff"))


def _by_kind(failures: Mapping[str, Failure]) -> list[list[str]]:
    """The tests of each test function and type of error."""
    kinds: dict[tuple[str, str], list[str]] = {}
    for test, failure in failures.items():
        name = failure.message if failure.kind == "collection" else parse_id(test).function
        kinds.setdefault((name, failure.type), []).append(test)
    return list(kinds.values())
