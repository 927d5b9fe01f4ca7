"""The reports that Node's runners write by themselves, under the ids that our hooks give the same tests."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import fromstring
from pydantic import BaseModel

from ...domain.results import Failure, Status
from ...domain.text import colourless
from ..events import Recording
from ..junit.reports import DIALECTS
from ..stacks import frames_in

_SKIPPED = ("pending", "skipped", "todo", "disabled")


class Case(NamedTuple):
    file: str
    titles: list[str]
    """Those of its suites and its own. Empty for the file as a whole."""
    status: Status
    said: str = ""


class _Assertion(BaseModel):
    ancestorTitles: list[str]
    title: str
    status: str
    failureMessages: list[str] | None = None


class _File(BaseModel):
    name: str
    status: str
    message: str = ""
    assertionResults: list[_Assertion]


class _Jest(BaseModel):
    testResults: list[_File]


class _Error(BaseModel, frozen=True):
    stack: str = ""
    message: str = ""


class _Test(BaseModel, frozen=True):
    title: str
    fullTitle: str
    file: str = ""
    err: _Error = _Error()
    speed: str | None = None
    """It tells a test that passed from a skipped one of the same name."""


class _Mocha(BaseModel):
    passes: set[_Test]
    pending: set[_Test]
    failures: list[_Test]
    tests: list[_Test]


def of_jest(report: str) -> Iterator[Case]:
    """Vitest writes the same format."""
    for file in _Jest.model_validate_json(report).testResults:
        for test in file.assertionResults:
            status: Status = "skipped" if test.status in _SKIPPED else "failed"
            # Vitest 1 names the file's own suite with an empty title.
            titles = [*filter(None, test.ancestorTitles), test.title]
            said = "".join((test.failureMessages or [])[:1])
            yield Case(file.name, titles, "passed" if test.status == "passed" else status, said)
        if file.status == "failed" and all(each.status != "failed" for each in file.assertionResults):
            yield Case(file.name, [], "failed", file.message)


def of_mocha(report: str) -> Iterator[Case]:
    """It joins the titles of nested suites, and does not tell where. A hook that fails counts as a test."""
    read = _Mocha.model_validate_json(report)
    tests = set(read.tests)
    for test in [*read.tests, *(each for each in read.failures if each not in tests)]:
        suites, said = test.fullTitle.removesuffix(test.title).strip(), test.err.stack or test.err.message
        status: Status = "skipped" if test in read.pending else "failed"
        is_pass = test in read.passes and not said
        yield Case(test.file, [*filter(None, [suites]), test.title], "passed" if is_pass else status, said)


def of_node(report: str) -> Iterator[Case]:
    def within(suite: Element, titles: list[str]) -> Iterator[Case]:
        for each in suite:
            name, file, failure = each.get("name", ""), each.get("file", ""), each.find("failure")
            if each.tag == "testsuite":
                yield from within(each, [*titles, name])
            elif each.tag == "testcase":
                status: Status = "passed" if failure is None else "failed"
                status = status if each.find("skipped") is None else "skipped"
                said = "" if failure is None else (failure.text or "").strip()
                is_file = (
                    not titles and f"/{file or name}".endswith(f"/{name.lstrip('/')}") and _is_script(name)
                )
                yield Case(file or name * is_file, [] if is_file else [*titles, name], status, said)

    return within(fromstring(re.sub(r"[\x00-\x08\x0b-\x1f]", "", colourless(report))), [])


def record(cases: Iterable[Case], recording: Recording) -> None:
    sanitizer, seen = recording.sanitizer, Counter[str]()
    for file, titles, status, said in cases:
        name = file and os.path.relpath(os.path.realpath(sanitizer.root / file), sanitizer.root)
        title = " > ".join(re.sub(r"\s*[\r\n]\s*", " ", each) for each in titles)
        seen[test := "::".join(filter(None, [name, title]))] += 1
        failure = None
        if status == "failed":
            kind, message = DIALECTS["jest"].error("", "", said := colourless(said).strip())
            frames = [each for each in frames_in(said, sanitizer.root) if each.in_project]
            failure = sanitizer.failure(Failure(type=kind, message=message.strip(), frames=frames))
            failure.kind = "error" if titles else "collection"
        recording.add(sanitizer.test_id(test + f" [{seen[test]}]" * (seen[test] > 1)), status, failure)


def _is_script(name: str) -> bool:
    return bool(re.fullmatch(r"\S+\.[cm]?[jt]sx?", name))
