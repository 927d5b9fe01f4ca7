"""Reports from CI: finding them, joining them, and the command that reruns one of their tests."""

import glob
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import UsageError
from ..runners.junit import is_report, read_unmasked
from ..runners.results import SEVERITY, CaseResult

MAX_REPORTS = 20_000
MAX_TESTS = 1_000_000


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
    for file in reports.files:
        runner, results = read_unmasked(file, root)
        if not results:
            reports.empty.append(file)
        for result in results:
            if earlier := reports.results.get(result.id):
                if {earlier.status, result.status} == {"passed", "failed"}:
                    reports.passes_elsewhere.add(result.id)
                if SEVERITY[earlier.status] >= SEVERITY[result.status]:
                    continue
            reports.results[result.id], reports.runners[result.id] = result, runner
        if len(reports.results) > MAX_TESTS:
            raise UsageError(f"with {file}, the reports hold more than the limit of {MAX_TESTS:,} tests")
    if not reports.results:
        raise UsageError(f"{reports.empty[0]} holds no test cases: did the tests run?")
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
    first = results[0]
    owner, _, name = first.id.rpartition("::") if runner in ("go", "surefire") else first.id.partition("::")
    whole_file = first.id == first.file
    match runner:
        case "pytest":
            words = ["python", "-m", "pytest", *(_not_an_option(result.id) for result in results)]
        case "surefire":
            words = ["mvn", "test", f"-Dtest={owner}#{name.partition('(')[0].partition('[')[0]}"]
        case "go":
            levels = "/".join(f"^{_literal(level)}$" for level in name.split("/"))
            words = ["go", "test", _not_an_option(owner), "-run", levels]
        case "nextest":
            words = ["cargo", "nextest", "run", "--", first.id.rpartition("::")[2]]
        case "node" | "jest" | "vitest" | "mocha":
            words = (
                ["node", "--test"] if runner == "node" else ["npx", runner, *["run"] * (runner == "vitest")]
            )
            option = {"node": "--test-name-pattern", "mocha": "--grep"}.get(runner, "--testNamePattern")
            title = re.sub(r" \(\d+\)$", "", (name or owner).rpartition(" > ")[2])
            words += [] if whole_file else [f"{option}={_literal(title)}"]
            words += [_not_an_option(first.file)] if first.file else []
        case _:
            return ""
    return shlex.join(words)


def _literal(name: str) -> str:
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name)


def _not_an_option(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "@")) else path
