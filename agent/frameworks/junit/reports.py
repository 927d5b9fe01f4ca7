"""The tests in a JUnit XML report, whichever runner wrote it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException

from ...domain.results import MESSAGE_LIMIT, SEVERITY, TEXT_LIMIT, UNEXPLAINED, CaseResult, Failure, Status
from ...domain.text import clip, printable
from ...errors import UsageError
from ...host.masking import Masker
from ..stacks import MAX_TRACE, StackReader
from .dialects import OUTPUT, Bun, CTest, Dialect, Go, Nextest, Node, Pytest, Script, Surefire, with_output
from .dotnet import DotNet
from .ids import Identity, place_of, project_of
from .xml import (
    FAILED,
    HEAD,
    RETRIED,
    ROOTS,
    WHOLE_SUITE,
    cases_in,
    cause_of,
    document,
    from_first_tag,
    is_todo,
    root_tag,
    without_controls,
)

DIALECTS = {
    each.name: each
    for each in (
        Pytest(),
        Node("node", "", "node --test", "--test-name-pattern"),
        Script("jest", "jest tests", "npx jest", "--testNamePattern"),
        Script("vitest", "vitest tests", "npx vitest run", "--testNamePattern"),
        Script("mocha", "Mocha Tests", "npx mocha", "--grep"),
        Bun(),
        Surefire(),
        CTest(),
        Go(),
        Nextest(),
        DotNet(),
        Dialect(),
    )
}
MOST_SHARING = 20
"""How many failures of a suite are given its output."""
_COULD_NOT_RUN = re.compile(r"Unable to find executable|Fixture dependency failed|Required Files Missing")
"""CTest counts these as failed, and reports them as skipped."""
_BY_TITLE = {title: each for each in DIALECTS.values() for title in each.titles}


def is_report(path: Path, *, or_broken: bool = False) -> bool:
    """Whether the file starts as a report of ours does; `or_broken` admits one too damaged to tell."""
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return root_tag(from_first_tag(file.read(HEAD))) in ROOTS
    except DefusedXmlException as error:
        return getattr(error, "name", "") in ROOTS
    except (OSError, ParseError):
        return or_broken


def read_tests(path: Path, root: Path | None) -> tuple[str, dict[Identity, CaseResult]]:
    """The runner's name in DIALECTS, and the unmasked results. A UsageError names a bad file and the cause.

    Totals that no failed test explains are a failure named after the suite. With a `root`, files are
    named relative to it. `ids_of` gives the final ids.
    """
    data = document(path)
    try:
        return _tests(data, path, root)
    except ParseError:
        data = without_controls(data)
    try:
        return _tests(data, path, root)
    except ParseError as error:
        raise UsageError(f"{path} is broken or cut off: {cause_of(error)}") from error


def presentable(failure: Failure, root: Path | None, masker: Masker) -> Failure:
    """The failure with its text bounded, masked and free of the root's path."""

    def cleaned(text: str, limit: int) -> str:
        text = text.replace(f"file://{root}/", "").replace(f"{root}/", "") if root else text
        return clip(masker.mask(printable(text)), limit)

    limits = {"type": 200, "message": MESSAGE_LIMIT, "text": TEXT_LIMIT}
    return failure.model_copy(update={key: cleaned(getattr(failure, key), limits[key]) for key in limits})


def _tests(data: bytes, path: Path, root: Path | None) -> tuple[str, dict[Identity, CaseResult]]:
    stacks, dialect = StackReader(root), DIALECTS[""]
    results: dict[Identity, CaseResult] = {}
    namesakes: Counter[tuple[str, tuple[str, ...], str]] = Counter()
    attempts: dict[tuple[str, Element, str, str], Identity] = {}
    places: dict[tuple[Element, str], tuple[str, ...]] = {}
    silent: dict[Element, list[Failure]] = defaultdict(list)
    for case, suites in cases_in(data, path):
        if case.tag in OUTPUT:  # Gradle keeps only that of the whole class.
            for each in silent[suites[-1]][:MOST_SHARING]:
                each.text = with_output(each.text, (case.text or "")[-TEXT_LIMIT:])
            continue
        status, element = _status(case)
        whole_suite = case.tag == WHOLE_SUITE
        if whole_suite and case[0].get("type") == UNEXPLAINED:
            # gotestsum counts each line that the compiler prints as an error of the whole run.
            if suites[-1].tag == "testsuites" and _go_could_not_build(results.values()):
                continue
            name, file, project = case.get("name", ""), "", project_of(suites)
            name += f" [in {project}]" if project else ""
            failure: Failure | None = Failure(type=UNEXPLAINED, message=case[0].get("message", ""))
        else:
            dialect = _dialect(case, suites)
            name, file = dialect.identity(case, suites, stacks)
            failure = None if element is None else failure_in(element, case, stacks, dialect)
            if failure and all(case.find(tag) is None for tag in OUTPUT):
                silent[suites[-1]].append(failure)
        if failure and dialect.is_for_scripts and name == file:
            failure.kind = "collection"
        result = CaseResult(id=name, status=status, failure=failure, seconds=_seconds(case), file=file)
        origin = name, suites[-1], file, case.get("line", "")
        if origin in attempts and (whole_suite or name == file or dialect.may_be_retried(case, suites[-1])):
            results[attempts[origin]] = _repeated(results[attempts[origin]], result, dialect)
            continue
        if dialect.ids_hold_places and not whole_suite:
            test = Identity(name, ())
        else:
            if (suites[-1], file) not in places:
                places[suites[-1], file] = place_of(suites, file)
            # In a report merged from several machines, each has the same tests.
            place, machine = places[suites[-1], file], suites[-1].get("hostname", "")
            namesakes[name, place, machine] += not whole_suite
            test = Identity(name, place, 1 if whole_suite else namesakes[name, place, machine], whole_suite)
        attempts[origin] = test
        if test not in results or SEVERITY[result.status] > SEVERITY[results[test].status]:
            results[test] = result
    return dialect.name, results


def _go_could_not_build(results: Iterable[CaseResult]) -> bool:
    return any(each.failure and each.id.endswith("::TestMain") for each in results)


def _dialect(case: Element, suites: list[Element]) -> Dialect:
    titled = _BY_TITLE.get(suites[0].get("name", "")) or _BY_TITLE.get(suites[-1].get("name", ""))
    return titled or next((each for each in DIALECTS.values() if each.wrote(case, suites[-1])), DIALECTS[""])


def _status(case: Element) -> tuple[Status, Element | None]:
    failed = retried = skipped = None
    for child in reversed(case):
        if child.tag in FAILED or _COULD_NOT_RUN.fullmatch(child.get("message", "")):
            failed = child
        elif child.tag in RETRIED:
            retried = child
        elif child.tag == "skipped":
            skipped = child
    if failed is not None and (skipped is None or not is_todo(case)):
        return "failed", failed
    if skipped is not None or case.get("status") in ("notrun", "skipped", "disabled"):
        return "skipped", None
    return ("passed", None) if retried is None else ("flaky", retried)


def _repeated(first: CaseResult, second: CaseResult, dialect: Dialect) -> CaseResult:
    """The worst of two entries for one test, but a pass after a failure is a retry."""
    retried = first.status in ("failed", "flaky") or (
        dialect.hides_failed_attempts and first.status == "passed"
    )
    if second.status == "passed" and retried:
        return first.model_copy(update={"status": "flaky"})
    return max(
        first, second, key=lambda result: ("passed", "skipped", "flaky", "failed").index(result.status)
    )


def _seconds(case: Element) -> float:
    """0 for a time that is missing or written in a locale's own way; nothing depends on it."""
    time = case.get("time", "")
    return float(time) if len(time) < 30 and time.replace(".", "", 1).isdecimal() else 0


def failure_in(element: Element, case: Element, stacks: StackReader, dialect: Dialect) -> Failure:
    """Neither masked nor, beyond the message, cut to size."""
    output = dialect.output(case).strip()
    told = (element.findtext("stackTrace") or element.text or "").strip() or case.findtext("system-err")
    text = told or output
    if len(text) > MAX_TRACE:
        text = f"{text[: MAX_TRACE // 2 - 3]}\n...\n{text[-MAX_TRACE // 2 + 3 :]}"
    said = element.get("message", "")[:MAX_TRACE]
    if "\r" in text or "\r" in said:
        text, said = text.replace("\r\n", "\n"), said.replace("\r\n", "\n")
    owner = case.get("classname", "")
    error, message = dialect.error(element.get("type", ""), said, text)
    return Failure(
        kind="collection" if dialect.did_not_load(said, owner, text) else "error",
        type=error[:200],
        message=message[:MESSAGE_LIMIT].strip(),
        frames=stacks.frames(text, owner),
        text=with_output(text if told else message, output),
    )
