"""Finding the reports among the other files that CI leaves."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...errors import UsageError
from .reports import is_report
from .xml import FORMATS, HEAD, SUFFIXES

NO_REPORTS_IN = frozenset({".git", ".debugloop", "node_modules", "site-packages", "__pycache__"})

_ARCHIVE = re.compile(
    r"(?i)(?!.*cov).*(?:\.(?:xml|trx)|(?:junit|results?|reports?)[\w.-]*(?<!html))\.(?:gz|tgz|zip|bz2|xz|zst)"
)
# Pages and logs say again what a report says, and code may hold examples of any.
_NO_REPORT = re.compile(r"(?i)\..*|.*\.(?:html?|log|md|svg|png|jpe?g|webm|mp4|xs[dl]|[cm]?[jt]s|py|class)")
_XML = re.compile(
    r"""<(?:testng-results|failsafe-summary|robot|Catch|Catch2TestRun|doctest|TestLog|TestResult|TestRun
        |FailedTests|CUNIT_TEST_RUN_REPORT|testExecutions|unittest-results|testcase|test-case|Testing)[\s>]
      | opentest4j\.org/reporting
      | <(?i:[\w:-]{0,30}(?:test|case|spec|scenario)[\w-]{0,30}
        \s[^<>]{0,2000}?\b(?:result|status|outcome)=)""",
    re.VERBOSE,
)
_JSON = re.compile(
    r""""(?:numFailedTests|numFailedTestSuites|\$report_type|nodeid|full_description|testID|fullTitle)"\s*:
      | "Action"\s*:\s*"(?:start|run|pass|fail|output|build-fail)"
      | "type"\s*:\s*"(?:suite|test)"\s*,\s*"event"
      | "(?:status|outcome|result|state)"\s*:\s*"(?i:pass(?:ed)?|fail(?:ed|ure)?|broken|(?:un)?expected)"
      | "(?:passed|passes)"\s*:\s*\d""",
    re.VERBOSE,
)
_TAP = re.compile(r"(?m)^(?:TAP version \d+\s*$|not ok\b|ok \d+\b|Bail out!)")
_WRITTEN_BESIDE_JUNIT = ("testng-results.xml", "failsafe-summary.xml")
_COUNTS_A_FAILURE = re.compile(r'\b(?:failed|failures|errors)(?:="|>)[1-9]')


def files_matching(pattern: str) -> list[Path]:
    path = Path(pattern).expanduser()
    matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    found = (_files_in(match) if match.is_dir() else [match] for match in matches)
    # "._" files are what macOS adds to an archive.
    return sorted({file for files in found for file in files if not file.name.startswith("._")})


def _files_in(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = set(folders) - NO_REPORTS_IN
        yield from filter(Path.is_file, (Path(folder, name) for name in names))


def reports_matching(pattern: str) -> list[Path]:
    """A file that is named must be a report. Of a folder or glob, what is no report is passed over."""
    files = files_matching(pattern)
    if files == [Path(pattern).expanduser()]:
        return files
    reports = []
    for file in files:
        if is_report(file, or_broken=file.suffix.lower() in SUFFIXES):
            reports.append(file)
        elif _looks_like_a_report(file):
            raise UsageError(
                f"{file} looks like a test report, but is not {FORMATS}, so its failures would be missed: "
                "have its runner write JUnit XML, or give a glob that leaves it out"
            )
    if reports:
        return reports
    exists = files or Path(pattern).is_dir()
    raise UsageError(f"{pattern} {f'holds no report in {FORMATS}' if exists else 'matches no file'}")


def _looks_like_a_report(path: Path) -> bool:
    """One in a format that we do not read, as opposed to the other files that CI leaves beside it."""
    if _ARCHIVE.fullmatch(path.name):
        return True
    if _NO_REPORT.fullmatch(path.name) or _is_said_again(path):
        return False
    head = _head(path)
    pattern = {"<": _XML, "{": _JSON, "[": _JSON}.get(head[:1], _TAP)
    return bool(pattern.search(head))


def _is_said_again(path: Path) -> bool:
    """TestNG and Failsafe write a file of their own beside JUnit's, which must agree that something fails."""
    others = list(path.parent.rglob("TEST-*.xml")) if path.name in _WRITTEN_BESIDE_JUNIT else []
    return bool(others) and (not _fails(path) or any(map(_fails, others)))


def _fails(path: Path) -> bool:
    return bool(_COUNTS_A_FAILURE.search(_head(path)))


def _head(path: Path) -> str:
    """Its ASCII, which is all that the signs need, in any Unicode encoding."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(HEAD).replace(b"\0", b"").decode("ascii", "ignore").lstrip()
    return ""
