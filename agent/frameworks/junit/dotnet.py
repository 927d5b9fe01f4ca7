"""The reports of .NET's runners (TRX, NUnit 2 and 3, xUnit.net 2 and 3), put into JUnit's form.

An outcome that is not known to be a pass or a skip is a failure, and so is a run that fails with no test.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from ...domain.ids import parse_id
from ...domain.results import CaseResult
from ..stacks import StackReader
from .dialects import Dialect
from .ids import as_the_runner_names_it

_TITLE = ".NET tests"
_PASSED = ("pass", "passed", "success", "warning", "completed", "passedbutrunaborted")
_SKIPPED = ("skip", "skipped", "ignored", "inconclusive", "notexecuted", "notrun", "pending")
_THROWN = re.compile(r"(?:[^\n]{1,500} threw exception[:.]\s*|\w+: )?([\w.`+]{0,200}Exception) ?: ")
_DURATION = re.compile(r"(\d{1,4}):(\d\d):(\d\d(?:\.\d{1,9})?)")


class DotNet(Dialect):
    name, titles = "dotnet", (_TITLE,)

    def identity(self, case: Element, suites: list[Element], stacks: StackReader) -> tuple[str, str]:
        return self.joined(case.get("classname", ""), case.get("name") or "unnamed", suites), ""

    def may_be_retried(self, case: Element, suite: Element) -> bool:
        """The rows of a theory may share a name."""
        return False

    def error(self, declared: str, said: str, text: str) -> tuple[str, str]:
        if thrown := _THROWN.match(said):
            return thrown[1], said[thrown.end() :]
        return declared or ("AssertionException" if re.match(r"Assert|Expected", said) else "Failed"), said

    def rerun(self, results: Sequence[CaseResult]) -> list[str]:
        test = parse_id(as_the_runner_names_it(results[0].id))
        method = test.own_name.partition("(")[0].strip()
        steps = filter(None, [test.owner, method if re.fullmatch(r"[\w.+]+", method) else ""])
        return [
            "dotnet",
            "test",
            *(["--filter", f"FullyQualifiedName~{name}"] if (name := ".".join(steps)) else []),
        ]


class _Entry(NamedTuple):
    assembly: str
    owner: str
    name: str
    outcome: str
    seconds: str = ""
    message: str = ""
    trace: str = ""

    @property
    def has_failed(self) -> bool:
        return self.outcome.lower() not in (*_PASSED, *_SKIPPED)


def as_junit(root: Element) -> bytes:
    """Raises ValueError for another format whose root has the same name."""
    report = Element("testsuites", name=_TITLE)
    suites: dict[str, Element] = {}
    for entry in READERS[root.tag](root):
        assembly = re.split(r"[\\/]", entry.assembly)[-1]
        if assembly not in suites:
            suites[assembly] = SubElement(report, "testsuite", name=assembly)
        name = entry.name.removeprefix(f"{entry.owner}.")
        case = SubElement(suites[assembly], "testcase", classname=entry.owner, name=name, time=entry.seconds)
        if entry.has_failed:
            message = entry.message.strip() or f"The outcome is {entry.outcome or 'not given'}"
            SubElement(case, "failure", message=message).text = f"{message}\n{entry.trace}"
        elif entry.outcome.lower() in _SKIPPED:
            SubElement(case, "skipped")
    return bytes(tostring(report, encoding="utf-8"))


def _trx(run: Element) -> Iterator[_Entry]:
    summary = run.find("ResultSummary")
    if summary is None and run.find("Results") is None:
        raise ValueError("its <TestRun> has no <Results>")
    methods = {each.get("id"): each.find("TestMethod") for each in run.findall("TestDefinitions/*")}

    def entries(result: Element) -> list[_Entry]:
        method = methods.get(result.get("testId"))
        facts = {} if method is None else method.attrib
        took = _DURATION.fullmatch(result.get("duration", ""))
        own = _Entry(
            facts.get("codeBase", ""),
            facts.get("className", "").partition(",")[0],
            result.get("testName") or facts.get("name", ""),
            result.get("outcome", ""),
            f"{3600 * int(took[1]) + 60 * int(took[2]) + float(took[3]):f}" if took else "",
            result.findtext("Output/ErrorInfo/Message", ""),
            result.findtext("Output/ErrorInfo/StackTrace", ""),
        )
        rows = [row for inner in result.findall("InnerResults/*") for row in entries(inner)]
        return _with_whole(rows, own) if rows else [own]

    found = [entry for result in run.findall("Results/*") for entry in entries(result)]
    if summary is None:
        yield from found
        return
    # xUnit.net also logs each failed test as an error of the run.
    errors = (
        each.findtext("Text", "") for each in summary.findall("RunInfos/*") if each.get("outcome") == "Error"
    )
    said = "\n".join(text for text in errors if "[FAIL]" not in text)
    outcome = _counted(summary.find("Counters"), "failed", "error", "timeout", "aborted") or summary.get(
        "outcome"
    )
    whole = _Entry("", "", "the test run", outcome or "Completed", message=said)
    yield from _with_whole(found, whole, is_own="aborted" in said or summary.get("outcome") == "Aborted")


def _nunit(suite: Element, assembly: str = "", fixture: str = "") -> list[_Entry]:
    name = suite.get("fullname") or suite.get("name", "")
    assembly = suite.get("name", "") if suite.get("type") == "Assembly" else assembly
    fixture = name if suite.get("type") == "TestFixture" and "fullname" in suite.attrib else fixture
    found = []
    for each in (*suite, *suite.findall("results/*")):
        if each.tag == "test-suite":
            found += _nunit(each, assembly, fixture)
        elif each.tag == "test-case":
            full = each.get("fullname") or each.get("name", "")
            # NUnit 2 gives no class, but begins the name with it.
            dotted = re.match(r"[\w.+`]+(?=\.)", full)
            owner = fixture or each.get("classname") or (dotted[0] if dotted else "")
            found.append(_failure_of(each, _Entry(assembly, owner, full, _nunit_outcome(each))))
    is_root = suite.tag != "test-suite"
    title = "the test run" if is_root else re.split(r"[\\/]", name)[-1]
    counted = _counted(suite, "failed", "failures", "errors", "invalid") if is_root else ""
    whole = _failure_of(suite, _Entry(assembly, "", title, counted or _nunit_outcome(suite) or "Passed"))
    return _with_whole(found, whole, is_own=suite.get("site") == "TearDown")


def _nunit_outcome(element: Element) -> str:
    if element.get("label") in ("Invalid", "Cancelled", "Error"):
        return element.attrib["label"]
    ran = "Skipped" if element.get("executed", "").lower() == "false" else ""
    success = {"true": "Success", "false": "Failure"}.get(element.get("success", "").lower(), "")
    return element.get("result") or ran or success


def _xunit(root: Element) -> Iterator[_Entry]:
    for assembly in root.findall("assembly"):
        file = assembly.get("name", "")
        found = [
            _failure_of(
                each, _Entry(file, each.get("type", ""), each.get("name", ""), each.get("result", ""))
            )
            for each in assembly.iter("test")
        ]
        for error in assembly.findall("errors/error"):
            found.append(
                _failure_of(error, _Entry(file, error.get("name", ""), error.get("type", ""), "Error"))
            )
        yield from _with_whole(
            found, _Entry(file, "", "the test run", _counted(assembly, "failed", "errors") or "Pass")
        )


def _failure_of(element: Element, entry: _Entry) -> _Entry:
    """With what NUnit and xUnit.net both say of a test."""
    return entry._replace(
        seconds=element.get("duration") or element.get("time", ""),
        message=element.findtext("failure/message") or element.findtext("reason/message", ""),
        trace=element.findtext("failure/stack-trace", ""),
    )


def _counted(totals: Element | None, *names: str) -> str:
    """The outcome that the totals give, if they count any failure."""
    return "Failed" * (totals is not None and any(totals.get(name, "").strip("0 ") for name in names))


def _with_whole(parts: list[_Entry], whole: _Entry, *, is_own: bool = False) -> list[_Entry]:
    """What holds tests is an entry too, if its failure is its own or none of theirs explains it."""
    is_told = whole.has_failed and (is_own or not any(each.has_failed for each in parts))
    return [*parts, whole] if is_told else parts


READERS: dict[str, Callable[[Element], Iterable[_Entry]]] = {
    "TestRun": _trx,
    "test-run": _nunit,
    "test-results": _nunit,
    "assemblies": _xunit,
}
"""By the tag of the report's root."""
