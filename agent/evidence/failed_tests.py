"""The failing tests as a request shows them: each with its case, its code, its error and its values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..domain.differences import differing_texts, shortened
from ..domain.ids import parse_id
from ..domain.results import Failure
from ..domain.suspects import Evidence
from ..domain.text import clip, first_lines, headline, listed, printable
from ..host.phrases import say
from ..languages.outline import IDENTIFIER, Outline
from .cases import CaseFinder, Entry, is_generic, subtest_of
from .codebase import Codebase
from .excerpt import GAP_COST, MaskedLines, Part, cut, joined, last_within, narrowed, size, without
from .grouping import group_failures
from .locate import with_stack
from .source import CaseSource, find_test, frames_of

NAMED_TESTS = 100
"""Further failing tests are only counted."""
CASE_NAME = 48
TEST_CODE = 1800
DRIVER_CODE = 600
"""A longer test gives way once its case is shown."""
LONG_TEST = 800
"""What is shown of a test that is too long to show up to its failing line."""
LATER_TEST = 1300
SMALL_DATA = 900
NEIGHBOURS = 3
"""Lines on each side of a case."""
PARAGRAPH = 10

_OWN_DIFF = re.compile(
    r"^(?:assert |Expected: |- Expected ).*|\A(?:[^\n]* != |\w+ differ: |Items in the ).*?(?: : |\Z)",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Case:
    """The entry of a data file, or the row of a table, with its neighbours."""

    file: str
    parts: list[Part]
    """Empty if it is among the test's own lines, or is the expected output that the difference shows."""
    line: int = 0
    quote: str = ""
    """That line."""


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
    file: str = ""
    """The one that `parts` and `set_up` are from."""
    cases: list[Case] = field(default_factory=list)
    difference: str = ""


def failure_size(test: FailedTest) -> int:
    lines = [test.id, test.error, *test.stack, *test.variables]
    code = size([*test.set_up, *test.parts]) + sum(map(_case_size, test.cases))
    return (
        90 + code + sum(len(line) + 8 for line in lines) + (len(test.difference) + 20) * bool(test.difference)
    )


def _case_size(case: Case) -> int:
    return 45 + len(case.file) + len(case.quote) + size(case.parts)


class FailedTests:
    def __init__(
        self, codebase: Codebase, evidence: Evidence, lines: MaskedLines, test_files: Mapping[str, str]
    ) -> None:
        self._codebase, self._evidence, self._lines, self._mask = codebase, evidence, lines, lines.masker.mask
        self._test_files, self._finder = test_files, CaseFinder(codebase)
        self.shown: list[str] = []
        self._code: list[tuple[str, list[Part]]] = []

    def within(self, failures: Mapping[str, Failure], limit: int, most: int) -> list[FailedTest]:
        """One for each test function and kind of error, while they fit; different reasons first."""
        leading = {cluster.members[0].test for cluster in group_failures(failures)}
        kinds = sorted(_by_kind(failures), key=lambda kind: kind[0] not in leading)
        tests: list[FailedTest] = []
        for first, *alike in kinds[: 4 * most]:
            if len(tests) == most or (tests and limit < 600):
                break
            failure = with_stack(failures[first], self._evidence.last_seen.get(first))
            if any(self._is_repeat(failure, failures[test]) for test in self.shown):
                continue
            room = min(limit, LATER_TEST) if tests else limit
            tests.append(replace(self._failed_test(first, failure, room), alike=len(alike)))
            self.shown.append(first)
            limit -= failure_size(tests[-1])
        return tests

    def others(self, failures: Mapping[str, Failure], limit: int) -> list[str]:
        """Those that `within` left out, a line for each module. If room is short, some are counted."""
        left_out = [test for test in failures if test not in self.shown]
        for most, has_cases in ((NAMED_TESTS, True), *((NAMED_TESTS // n, False) for n in (1, 2, 4, 10, 30))):
            rows = self._names(left_out, failures, most, has_cases)
            if sum(len(row) + 1 for row in rows) <= limit:
                return rows
        return []

    def _names(
        self, tests: list[str], failures: Mapping[str, Failure], most: int, has_cases: bool
    ) -> list[str]:
        """Each comes with its error if that is of a new type."""
        functions: dict[str, list[str]] = {}
        for test in tests:
            functions.setdefault(parse_id(test).function, []).append(test)
        types, owners = {failures[test].type for test in self.shown}, dict[str, list[str]]()
        for function, cases in list(functions.items())[:most]:
            owner, _, name = function.rpartition("::")
            if cases[1:] and not (has_cases and len(tests) <= most):
                name = say("test_cases", test=name, count=len(cases))
            else:
                name += "".join(clip(self._mask(parse_id(test).case), CASE_NAME) for test in cases)
            if new := next((failures[test] for test in cases if failures[test].type not in types), None):
                name += f" ({new.type}: {headline(self._mask(new.message), 60)})"
                types.add(new.type)
            owners.setdefault(owner, []).append(name)
        rows = [f"{owner}: " * bool(owner) + ", ".join(names) for owner, names in owners.items()]
        rest = sum(map(len, list(functions.values())[most:]))
        return [printable(self._mask(row)) for row in rows] + [say("more_tests", count=rest)] * bool(rest)

    def _failed_test(self, test: str, failure: Failure, limit: int) -> FailedTest:
        found = find_test(self._codebase, test, failure, self._test_files.get(test, ""))
        entries = self._finder.find(test, failure, found) if failure.kind != "collection" else []
        if found and any(entry.outline is found.outline and not entry.lines for entry in entries):
            found = None
        row = next(
            (e for e in entries if found and e.outline is found.outline and e.line in found.lines), None
        )
        error = self._error(failure, found is None and not entries)
        difference = first_lines(self._mask(failure.difference), limit // 3) if limit >= 600 else ""
        said = _OWN_DIFF.sub("", failure.message) if difference else failure.message
        if difference:
            said = self._error(failure.model_copy(update={"message": said, "text": ""}), False)
        stack = []
        for frame in frames_of(self._codebase, failure):
            lines = self._lines.of(frame.file)
            if 0 < frame.line <= len(lines):
                stack.append(f"{frame.file}:{frame.line}: {headline(lines[frame.line - 1])}")
        stack = list(dict.fromkeys(stack))
        subtest = subtest_of(failure)
        values = [
            f"{entry.function}: {', '.join(entry.values)}"
            for entry in self._evidence.variables
            if entry.test == test and not ((entries or difference) and self._ends_in_test(failure))
        ]
        result = FailedTest(
            id=clip(printable(self._mask(f"{test} {subtest}".strip())), min(200, limit // 4)),
            error=clip(said, limit // 10) if difference else shortened(error, limit // (4 if found else 2)),
            short_error="\n".join(headline(line, limit * 3 // 16) for line in error.splitlines()[:3]),
            stack=last_within(stack[:1] + stack[1:][-4:], limit // 5),
            variables=last_within([headline(line, limit // 10) for line in values], limit // 5),
            difference=difference,
        )
        if len(failure.subtests) > 1:
            names = listed([headline(self._mask(name), CASE_NAME) for name in failure.subtests], NAMED_TESTS)
            named = headline(say("failed_subtests", count=len(failure.subtests), names=names), limit // 5)
            result = replace(result, error=f"{result.error}\n{named}")
        for entry in entries:
            room = (limit - failure_size(result)) * 3 // 4
            is_told = entry is row or (entry is not entries[0] and _is_one_side(entry, difference))
            if _case_size(case := self._case(entry, 0 if is_told else room - 150, difference)) <= room:
                result.cases.append(case)
        if found is None:
            code = "\n".join(part.code or "..." for case in result.cases[:1] for part in case.parts)
            return replace(result, failing_code=first_lines(code, limit // 2))
        is_driver = not row and any(case.parts for case in result.cases) and is_generic(test, failure, found)
        result = self._with_code(
            result, found, row, min(limit - failure_size(result), TEST_CODE), limit * 9 // 16
        )
        if is_driver and len(found.text) > DRIVER_CODE:
            return replace(result, set_up=[], parts=self._driver(found, min(size(result.parts), DRIVER_CODE)))
        is_shown = (result.file, result.parts) in self._code
        self._code.append((result.file, result.parts))
        return replace(result, set_up=[], parts=[]) if is_shown else result

    def _driver(self, found: CaseSource, limit: int) -> list[Part]:
        """Only how it came by the values of its failing line."""
        failing = found.failing_lines
        kept = {*_setting(found.outline, found.lines, failing), *failing}
        span = range(min(kept, default=0), failing.stop)
        parts = without(self._lines.of(found.outline.file), span, {*span} - kept)
        return parts if len(kept) > len(failing) and size(parts) <= limit else []

    def _with_code(
        self, test: FailedTest, found: CaseSource, row: Entry | None, room: int, brief: int
    ) -> FailedTest:
        outline, failing = found.outline, found.failing_lines
        lines = self._narrowed(row, test.difference) if row else self._lines.of(outline.file)
        set_up: list[Part] = []
        for unit in found.set_up:
            set_up += cut(lines, unit.lines, room // 3 - size(set_up))
        before = range(found.lines.start, failing.stop) if failing else found.lines
        keys = [*failing[:1], *(row.lines if row else ()), *failing[1:PARAGRAPH]]
        if len(self._lines.between(outline.file, before[0], before[-1])) > TEST_CODE:
            keys += (setting := [] if row else _setting(outline, before, failing))
            room = min(room, LONG_TEST + sum(len(outline.line(at)) for at in setting))
        parts = cut(lines, found.lines, room - size(set_up), keys, range(before.stop, found.lines.stop))
        short = set_up + cut(lines, before, brief - size(set_up), failing[:1])
        code = "\n".join(part.code for part in short if part.code is not None)
        return replace(test, file=outline.file, set_up=set_up, parts=parts, failing_code=code)

    def _narrowed(self, entry: Entry, difference: str) -> list[str]:
        texts = [*differing_texts(difference), *entry.clues]
        return [narrowed(line, texts) for line in self._lines.of(entry.outline.file)]

    def _case(self, entry: Entry, limit: int, difference: str) -> Case:
        """A short file whole; else the case, its neighbours, and what the file defines for it."""
        outline, lines = entry.outline, self._narrowed(entry, difference)
        everything = range(1, len(lines) + 1)
        case = Case(outline.file, [], entry.line, headline(lines[entry.line - 1], 60) if entry.line else "")
        if len(outline.text) < min(limit, SMALL_DATA if entry.lines else 2 * SMALL_DATA):
            return replace(case, parts=cut(lines, everything, limit))
        if not entry.lines or limit <= 0:
            return replace(case, parts=cut(lines, everything, min(limit, 2 * SMALL_DATA), [entry.line]))
        first, last = entry.lines[0], entry.lines[-1]
        blanks = [at for at in range(first - PARAGRAPH, last + PARAGRAPH) if not outline.line(at).strip()]
        first = max((at for at in blanks if at < first), default=first) - NEIGHBOURS
        last = min((at for at in blanks if at > last), default=last) + NEIGHBOURS
        around = range(max(1, first), min(last, len(lines)) + 1)
        parts = cut(lines, around, limit, [entry.line, *entry.lines])
        names = set(IDENTIFIER.findall(" ".join(map(outline.line, entry.lines))))
        used = [unit for unit in outline.units if unit.name in names and unit.end < around.start]
        earlier: list[Part] = []
        for unit in used[-NEIGHBOURS:]:
            whole = without(lines, range(unit.start, min(outline.extent(unit).stop, around.start)), ())
            if size(whole) <= min(DRIVER_CODE // 2, limit - size(earlier + parts) - NEIGHBOURS * GAP_COST):
                earlier += whole
        return replace(case, parts=joined(earlier + parts))

    def _is_repeat(self, failure: Failure, shown: Failure) -> bool:
        """Whether the code under test raised the same error at the same place."""
        is_same = (failure.message, failure.frames[-1:]) == (shown.message, shown.frames[-1:])
        return is_same and not self._ends_in_test(failure)

    def _ends_in_test(self, failure: Failure) -> bool:
        return not any(self._codebase.may_suspect(frame.file) for frame in frames_of(self._codebase, failure))

    def _error(self, failure: Failure, in_full: bool) -> str:
        message = failure.message.strip()
        error = message if message.startswith(failure.type) else f"{failure.type}: {message}".strip(": ")
        printed = re.search(r"^-+ Captured .*", failure.text, re.MULTILINE | re.DOTALL)
        if in_full or not failure.frames:
            error = f"{error}\n{failure.text.replace(message, '', 1)}".strip()
        elif printed:
            error += f"\n{shortened(printed[0], 400)}"
        lines = (line.rstrip() for line in printable(self._mask(error)).split("\n"))
        return "\n".join(line for line in lines if line and not line.endswith("to get more diff"))


def _is_one_side(entry: Entry, difference: str) -> bool:
    alike = [row[1:] for row in difference.split("\n") if row.startswith(" ") and row.strip()]
    return bool(alike) and all(row in entry.outline.text for row in alike)


def _setting(outline: Outline, before: range, failing: range) -> list[int]:
    """The statements that last set the variables which the failing one rests on, nearest first."""
    wanted, found = {*IDENTIFIER.findall(" ".join(map(outline.line, failing)))}, list[int]()
    for at in reversed(range(before.start, failing.start)):
        target, equals, _ = outline.line(at).partition("= ")
        names = wanted & {*re.findall(r"(\w+)\s*(?:[,:}\]]|$)", target)}
        if equals and names and "(" not in target:
            found += (statement := outline.statement_at(at)[: 4 * PARAGRAPH])
            wanted = {*IDENTIFIER.findall(" ".join(map(outline.line, statement))), *wanted} - names
    return found


def _by_kind(failures: Mapping[str, Failure]) -> list[list[str]]:
    """The tests of each test function and type of error."""
    kinds: dict[tuple[str, str], list[str]] = {}
    for test, failure in failures.items():
        name = failure.message if failure.kind == "collection" else parse_id(test).function
        kinds.setdefault((name, failure.type), []).append(test)
    return list(kinds.values())
