"""Reports from CI: joining them into one result for each test, and what can be told from those alone."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ...domain.results import SEVERITY, CaseResult, Failure
from ...errors import UsageError
from .finding import reports_matching
from .ids import Identity, Origin, as_the_runner_names_it, ids_of, origin_of, packages_of
from .reports import DIALECTS, read_tests
from .table import ROWS

MAX_REPORTS = 20_000
MAX_TESTS = 1_000_000

MissingModule = Callable[[Failure], str | None]
_NO_MODULE = re.compile(r"No module named '(\w+)'|Cannot find (?:module|package) '([\w@][^':\\]*)'")


@dataclass
class Reports:
    """One result per test, the worst that any report has. Their text is not yet masked."""

    files: list[Path]
    results: dict[str, CaseResult] = field(default_factory=dict)
    runners: dict[str, str] = field(default_factory=dict)
    """By test."""
    passes_elsewhere: set[str] = field(default_factory=set)
    """Tests that fail in one report and pass in another."""
    empty: list[Path] = field(default_factory=list)


class _Worst(NamedTuple):
    result: CaseResult
    runner: str
    is_disputed: bool = False


def read_reports(patterns: Sequence[str], root: Path | None) -> Reports:
    """Each pattern is a file, a folder or a glob. A UsageError names what is missing, broken or empty."""
    files = list(dict.fromkeys(file for pattern in patterns for file in reports_matching(pattern)))
    if len(files) > MAX_REPORTS:
        raise UsageError(f"{len(files):,} reports are more than the limit of {MAX_REPORTS:,}")
    reports = joined(files, root)
    if not reports.results:
        raise UsageError(f"{reports.empty[0]} holds no test cases: did the tests run?")
    return reports


def joined(files: list[Path], root: Path | None) -> Reports:
    """One id in the reports of one package is one test. In those of two, each test is named after its own."""
    reports, count = Reports(files), 0
    found: dict[Origin, dict[Identity, _Worst]] = {}
    for file in files:
        runner, results = read_tests(file, root)
        if not results:
            reports.empty.append(file)
        tests = found.setdefault(origin_of(file), {})
        count -= len(tests)
        _add(
            tests,
            ((test, _Worst(each, "" if test.whole_suite else runner)) for test, each in results.items()),
        )
        if (count := count + len(tests)) > MAX_TESTS:
            raise UsageError(f"with {file}, the reports hold more than the limit of {MAX_TESTS:,} tests")
    for origin, leader in packages_of(found).items():
        if origin != leader:
            _add(found[leader], found.pop(origin).items())
    holders = Counter(chain.from_iterable(found.values()))
    worst: dict[Identity, _Worst] = {}
    for origin, tests in found.items():
        own = (
            test._replace(place=(*origin.steps, *test.place)) if holders[test] > 1 else test for test in tests
        )
        _add(worst, zip(own, tests.values(), strict=True))
    ids = ids_of(worst)
    for test, (result, runner, is_disputed) in worst.items():
        result.id = ids[test]
        reports.results[result.id], reports.runners[result.id] = result, runner
        if is_disputed:
            reports.passes_elsewhere.add(result.id)
    return reports


def _add(tests: dict[Identity, _Worst], more: Iterable[tuple[Identity, _Worst]]) -> None:
    for test, new in more:
        if (old := tests.setdefault(test, new)) is not new:
            differ = {old.result.status, new.result.status} == {"passed", "failed"}
            worse = max(old, new, key=lambda each: SEVERITY[each.result.status])
            tests[test] = worse._replace(is_disputed=differ or old.is_disputed or new.is_disputed)


def rerun_command(runner: str, results: Sequence[CaseResult]) -> str:
    """How that runner is usually asked for these tests, or for the first where it takes only one."""
    if row := next((each for each in ROWS if runner == (each.dialect or each.name)), None):
        return f"{row.typed} {shlex.join(row.select([as_the_runner_names_it(results[0].id)]))}".strip()
    return shlex.join(DIALECTS[runner].rerun(results))


def missing_by_report(results: Iterable[CaseResult]) -> MissingModule:
    """For reports alone: a module counts as a dependency unless a file of the project bears its name."""
    own: set[str] = set()

    def missing(failure: Failure) -> str | None:
        found = _NO_MODULE.match(failure.message)
        if found and not own:
            frames = (frame for result in results if result.failure for frame in result.failure.frames)
            for file in {frame.file for frame in frames if frame.in_project}:
                own.update(Path(file).with_suffix("").parts)
        module = found and (found[1] or found[2])
        return None if module in own else module

    return missing
