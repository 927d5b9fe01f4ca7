"""Telling a test report in a format that we do not read from the other files that CI leaves beside it."""

import re
from contextlib import suppress
from pathlib import Path

from .xml import HEAD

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


def looks_like_a_report(path: Path) -> bool:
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
