"""Reports from CI: finding them, joining them, and the command that reruns one of their tests."""

import glob
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...domain.errors import UsageError
from ...domain.results import SEVERITY, CaseResult, Failure
from .ids import Identity, ids_of
from .reports import DIALECTS, is_report, read_tests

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


def read_reports(patterns: Sequence[str], root: Path | None) -> Reports:
    """Each pattern is a file, a folder or a glob. A UsageError names what is missing, broken or empty."""
    reports = Reports(list(dict.fromkeys(file for pattern in patterns for file in _files(pattern))))
    if len(reports.files) > MAX_REPORTS:
        raise UsageError(f"{len(reports.files):,} reports are more than the limit of {MAX_REPORTS:,}")
    worst: dict[Identity, tuple[CaseResult, str]] = {}
    disputed = set()
    for file in reports.files:
        runner, results = read_tests(file, root)
        if not results:
            reports.empty.append(file)
        for test, result in results.items():
            if test in worst:
                earlier = worst[test][0]
                if {earlier.status, result.status} == {"passed", "failed"}:
                    disputed.add(test)
                if SEVERITY[earlier.status] >= SEVERITY[result.status]:
                    continue
            worst[test] = result, "" if test.whole_suite else runner
        if len(worst) > MAX_TESTS:
            raise UsageError(f"with {file}, the reports hold more than the limit of {MAX_TESTS:,} tests")
    if not worst:
        raise UsageError(f"{reports.empty[0]} holds no test cases: did the tests run?")
    ids = ids_of(worst)
    for test, (result, runner) in worst.items():
        result.id = ids[test]
        reports.results[result.id], reports.runners[result.id] = result, runner
    reports.passes_elsewhere = {ids[test] for test in disputed}
    return reports


def files_matching(pattern: str) -> list[Path]:
    path = Path(pattern).expanduser()
    matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    found = (match.rglob("*.[xX][mM][lL]") if match.is_dir() else [match] for match in matches)
    # "._" files are what macOS adds to an archive.
    return sorted({file for files in found for file in files if not file.name.startswith("._")})


def _files(pattern: str) -> list[Path]:
    """A file that is named must be a report; other XML that a folder or glob brings in is passed over."""
    files = files_matching(pattern)
    if files == [Path(pattern).expanduser()]:
        return files
    if reports := [file for file in files if is_report(file, or_broken=True)]:
        return reports
    exists = files or Path(pattern).is_dir()
    raise UsageError(f"{pattern} {'holds no JUnit XML report' if exists else 'matches no file'}")


def rerun_command(runner: str, results: Sequence[CaseResult]) -> str:
    """How that runner is usually asked for these tests, or for the first where it takes only one."""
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
