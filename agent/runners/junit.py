"""JUnit XML as pytest, Node, Jest, Vitest, Surefire, Go and cargo-nextest write it."""

import re
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException

from ..errors import UsageError
from ..masking import Masker
from ..text import clip, printable
from .junit_failure import failure_in
from .junit_xml import HEAD, SUITES, cases_in, decoded, document, root_tag, without_controls
from .results import MESSAGE_LIMIT, TEXT_LIMIT, CaseResult, Failure, Status
from .stacks import StackReader

_FAILED = ("failure", "error")
_RETRIED = ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")
_TITLES = {
    "pytest": "pytest",
    "pytest tests": "pytest",
    "jest tests": "jest",
    "vitest tests": "vitest",
    "Mocha Tests": "mocha",
    "nextest-run": "nextest",
}
_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_GO_TEST = re.compile(r"Test|Example|Fuzz")
_FOR_SCRIPTS = ("node", "jest", "vitest", "mocha")
_SCRIPT = re.compile(r"\S*[\\/.][^\n]{0,500}\.[cm]?[jt]sx?|[\w-]+\.[cm]?[jt]sx?")


class Report(NamedTuple):
    runner: str
    """pytest, node, jest, vitest, mocha, surefire, go or nextest; empty if the report does not tell."""
    results: list[CaseResult]


def is_report(path: Path, *, or_broken: bool = False) -> bool:
    """Whether the file starts as a JUnit report does; `or_broken` admits one too damaged to tell."""
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return root_tag(decoded(file.read(HEAD))) in SUITES
    except DefusedXmlException as error:
        return getattr(error, "name", "") in SUITES
    except (OSError, ParseError):
        return or_broken


def read_report(path: Path, root: Path | None, masker: Masker) -> list[CaseResult]:
    """One result per test, in the report's order. A UsageError names a bad file and the cause.

    Totals are ignored, since runners get them wrong. With a `root`, files are named relative to it.
    """
    results = read_unmasked(path, root).results
    for result in results:
        if result.failure:
            result.failure = presentable(result.failure, root, masker)
    return results


def read_unmasked(path: Path, root: Path | None) -> Report:
    """Like `read_report` and several times quicker; pass what you show or store through `presentable`."""
    text = document(path)
    try:
        return _report(text, path, root)
    except ParseError:
        text = without_controls(text)
    try:
        return _report(text, path, root)
    except ParseError as error:
        raise UsageError(f"{path} is broken or cut off: {error}") from error


def presentable(failure: Failure, root: Path | None, masker: Masker) -> Failure:
    """The failure with its text bounded, masked and free of the root's path."""

    def cleaned(text: str, limit: int) -> str:
        text = text.replace(f"file://{root}/", "").replace(f"{root}/", "") if root else text
        return clip(masker.mask(printable(text)), limit)

    limits = {"type": 200, "message": MESSAGE_LIMIT, "text": TEXT_LIMIT}
    return failure.model_copy(update={key: cleaned(getattr(failure, key), limits[key]) for key in limits})


def _report(text: str, path: Path, root: Path | None) -> Report:
    stacks, runner = StackReader(root), ""
    results: dict[str, CaseResult] = {}
    namesakes: Counter[str] = Counter()
    for case, suites in cases_in(text, path):
        runner = _runner(case, suites)
        test, file = _identity(case, suites, runner, stacks)
        status, element = _status(case)
        failure = None if element is None else failure_in(element, case, stacks, runner == "pytest")
        if failure and runner in _FOR_SCRIPTS and test == file:
            failure.kind = "collection"
        elif runner in _FOR_SCRIPTS:
            # These runners write a test once, and often without its file: a repeated name is another test.
            namesakes[test] += 1
            test += f" ({namesakes[test]})" if namesakes[test] > 1 else ""
        result = CaseResult(id=test, status=status, failure=failure, seconds=_seconds(case), file=file)
        results[test] = _repeated(results[test], result, runner) if test in results else result
    return Report(runner, list(results.values()))


def _runner(case: Element, suites: list[Element]) -> str:
    if runner := _TITLES.get(suites[0].get("name", "")) or _TITLES.get(suites[-1].get("name", "")):
        return runner
    owner = case.get("classname", "")
    if owner == "test":
        return "node"
    if "surefire" in suites[-1].get(_SCHEMA, ""):
        return "surefire"
    return "go" if owner == suites[-1].get("name") and _GO_TEST.match(case.get("name", "")) else ""


def _identity(case: Element, suites: list[Element], runner: str, stacks: StackReader) -> tuple[str, str]:
    """The test's id and, where the report tells, its file."""
    name, owner = case.get("name", "").strip() or "unnamed", case.get("classname", "").strip()
    file = case.get("file") or suites[-1].get("file") or ""
    if runner == "pytest":
        file, prefix = _pytest_owner(owner or name, file)
        return (f"{prefix}::{name}" if owner else prefix), file
    if runner in _FOR_SCRIPTS:
        file = file or next((text for text in (owner, name) if _SCRIPT.fullmatch(text)), "")
    place = stacks.place(file) if file else None
    relative = place[0] if place else file
    if name == file:
        return relative, relative
    if runner == "node":
        return " > ".join([*(suite.get("name", "") for suite in suites[1:]), name]), relative
    owner = relative if owner in (file, name) and file else owner or suites[-1].get("name", "")
    return (name if owner in ("", name) else f"{owner}::{name}"), relative


@lru_cache(maxsize=4096)
def _pytest_owner(dotted: str, file: str) -> tuple[str, str]:
    """The file and the start of the node id, which pytest writes as one dotted name."""
    parts = dotted.split(".")
    file = file.replace("\\", "/")
    if file and f"{dotted}.".startswith(file.removesuffix(".py").replace("/", ".") + "."):
        classes = parts[len(re.split(r"[./]", file.removesuffix(".py"))) :]
    else:
        modules = len(parts)
        while modules > 1 and parts[modules - 1].lstrip("_")[:1].isupper():
            modules -= 1
        file, classes = "/".join(parts[:modules]) + ".py", parts[modules:]
    return file, "::".join([file, *classes])


def _status(case: Element) -> tuple[Status, Element | None]:
    failed = retried = skipped = None
    for child in reversed(case):
        if child.tag in _FAILED:
            failed = child
        elif child.tag in _RETRIED:
            retried = child
        elif child.tag == "skipped":
            skipped = child
    if failed is not None and (skipped is None or skipped.get("type") != "todo"):
        return "failed", failed
    if skipped is not None or case.get("status") in ("notrun", "skipped", "disabled"):
        return "skipped", None
    return ("passed", None) if retried is None else ("flaky", retried)


def _repeated(first: CaseResult, second: CaseResult, runner: str) -> CaseResult:
    """The worst of two entries for one test, but a pass after a failure is a retry."""
    # pytest-rerunfailures writes an attempt that failed as an empty entry.
    retried = first.status in ("failed", "flaky") or (runner == "pytest" and first.status == "passed")
    if second.status == "passed" and retried:
        return first.model_copy(update={"status": "flaky"})
    return max(
        first, second, key=lambda result: ("passed", "skipped", "flaky", "failed").index(result.status)
    )


def _seconds(case: Element) -> float:
    """0 for a time that is missing or written in a locale's own way; nothing depends on it."""
    time = case.get("time", "")
    return float(time) if len(time) < 30 and time.replace(".", "", 1).isdecimal() else 0
