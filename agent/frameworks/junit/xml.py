"""Getting the test cases out of an XML report that may be huge, damaged or hostile."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import Element, ParseError, XMLPullParser
from xml.parsers.expat import errors

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from ...domain.results import UNEXPLAINED
from ...domain.text import counted
from ...errors import UsageError
from ...host.files import MEGABYTE, read_bytes
from ...host.phrases import say
from .dialects import OUTPUT
from .dotnet import READERS, as_junit

REPORT_LIMIT = 256 * MEGABYTE
MAX_ELEMENTS = 3_000_000
MAX_DEPTH = 100
HEAD = 65_536

_CHUNK = MEGABYTE
SUITES = ("testsuites", "testsuite")
ROOTS = (*SUITES, *READERS)
SUFFIXES = (".xml", ".trx")
FORMATS = "JUnit XML, TRX, NUnit or xUnit.net"
FAILED = ("failure", "error")
RETRIED = ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")
WHOLE_SUITE = "whole suite"
"""The tag of a case that stands for a failure of the suite itself. No element in a file can have it."""

# XML forbids control characters, but runners copy them from coloured output all the same.
_FORBIDDEN = re.compile(
    rb"(?:\x1b|&#27;|&#x1[bB];)\[[0-9;]{0,40}[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]|"
    rb"&#(?:[0-8]|1[124-9]|2\d|3[01]|x0?[0-8bcefBCEF]|x1[0-9a-fA-F]);"
)
_BANNER = re.compile(rb"\A[^<\0]++(?=<[^\0])")
_DECLARED = re.compile(rb"\A(<\?xml [^>]{0,40}?)encoding=['\"]([\w-]+)['\"]")
_ADVICE = {
    errors.codes[errors.XML_ERROR_INCORRECT_ENCODING]: "; save it as UTF-8 and declare that",
    errors.codes[errors.XML_ERROR_INVALID_TOKEN]: "; if the character there is in another encoding than "
    "the file declares, save the file as UTF-8",
}


@dataclass(slots=True)
class _Tally:
    """What the content of a suite accounts for, of the failures in its totals."""

    count: int = 0
    unbounded: bool = False
    """Runners count one failed test many times: for each subtest, retry or phase."""


def from_first_tag(data: bytes) -> bytes:
    """Drops a banner, and a declared encoding that the first bytes disprove (PowerShell, .NET)."""
    has_mark = data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if has_mark and not data.startswith(codecs.BOM_UTF8):
        data = data.decode("utf-16", "replace").encode()
    data = _BANNER.sub(b"", data)
    declared = _DECLARED.match(data)
    if declared and (has_mark or declared[2].lower() in (b"utf-16", b"utf8")):
        return declared[1] + data[declared.end() :]
    return data


def root_tag(data: bytes) -> str:
    """Raises ParseError, or DefusedXmlException for a document type, where entities would be declared."""
    head = io.BytesIO(without_controls(data[:HEAD]))
    try:
        _, root = next(iterparse(head, events=("start",), forbid_dtd=True))
    except DefusedXmlException:
        raise
    except (LookupError, ValueError) as error:
        raise ParseError(f"{error}; save it as UTF-8 and declare that") from error
    return str(root.tag).rpartition("}")[2]


def without_controls(data: bytes) -> bytes:
    # In UTF-16 these bytes are halves of ordinary characters.
    return data if b"\0" in data[:4] else _FORBIDDEN.sub(b"", data)


def cause_of(error: ParseError) -> str:
    return f"{error}{_ADVICE.get(getattr(error, 'code', 0), '')}"


def document(path: Path) -> bytes:
    """A report whose start is sound, from its first tag on. A UsageError names the file and the cause."""
    data = from_first_tag(read_bytes(path, REPORT_LIMIT))
    if not data.removeprefix(codecs.BOM_UTF8).strip():
        raise UsageError(f"{path} is empty: did the test run end before writing its report?")
    try:
        tag = root_tag(data)
    except DefusedXmlException as error:
        raise UsageError(f"{path} has a DOCTYPE, which could declare entities: remove it") from error
    except ParseError as error:
        raise UsageError(f"{path} is not XML: {cause_of(error)}") from error
    if tag not in ROOTS:
        raise UsageError(f"{path} is not a report in {FORMATS}: its root is <{tag[:40]}>")
    return data


def cases_in(data: bytes, path: Path) -> Iterator[tuple[Element, list[Element]]]:
    """Each case, and each output of a whole suite, with the suites around it, outermost first.

    It is valid until the next is asked for.
    """
    if root_tag(data) not in SUITES:
        [(_, root)] = deque(_bounded_events(data, path), maxlen=1)
        try:
            data = as_junit(root)
        except ValueError as error:
            raise UsageError(f"{path} is not a report in {FORMATS}: {error}") from error
    around: list[Element] = []
    tallies = [_Tally()]
    for event, element in _bounded_events(data, path):
        if event == "start":
            around.append(element)
            if element.tag in SUITES:
                tallies.append(_Tally())
            continue
        around.pop()
        if element.tag == "testcase" or (element.tag in OUTPUT and around and around[-1].tag == "testsuite"):
            yield element, around
        elif element.tag in SUITES:
            if failure := _unexplained(element, tallies.pop(), tallies[-1]):
                yield _whole_suite(element, Element("error", failure)), [*around, element]
        elif element.tag in FAILED or element.tag in RETRIED:
            tallies[-1].count += 1
            tallies[-1].unbounded |= element.tag in FAILED and not is_todo(around[-1])
            if element.tag in FAILED and around[-1].tag in SUITES:
                yield _whole_suite(around[-1], element), around
        if around and around[-1].tag in SUITES:
            element.clear()


def is_todo(case: Element) -> bool:
    """Node reports the failure of a test marked as still to do, but does not hold it against the run."""
    return case.tag == "testcase" and any(each.get("type") == "todo" for each in case.findall("skipped"))


def _unexplained(suite: Element, tally: _Tally, outer: _Tally) -> dict[str, str]:
    """The attributes of a failure for totals that nothing in the suite accounts for. Adds to `outer`."""
    totals = (suite.get(name, "").strip() for name in ("failures", "errors"))
    total = sum(int(text) for text in totals if len(text) < 20 and text.isdecimal())
    outer.count += max(total, tally.count)
    outer.unbounded |= tally.unbounded and not total
    if tally.unbounded or total <= tally.count:
        return {}
    name, missing = suite.get("name") or "the report", counted(total - tally.count, "failure")
    return {"type": UNEXPLAINED, "message": say("unexplained_totals", name=name, missing=missing)}


def _whole_suite(suite: Element, failure: Element) -> Element:
    case = Element(WHOLE_SUITE, name=suite.get("name") or "suite")
    case.append(failure)
    return case


def _bounded_events(data: bytes, path: Path) -> Iterator[tuple[str, Element]]:
    """Their tags have no namespace."""
    depth = 0
    for count, (event, element) in enumerate(_events(data)):
        if event == "start":
            depth += 1
            if element.tag[0] == "{":
                element.tag = element.tag.rpartition("}")[2]
            if depth > MAX_DEPTH:
                raise UsageError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels")
            if count > 2 * MAX_ELEMENTS:
                raise UsageError(f"{path} has more than the limit of {MAX_ELEMENTS:,} elements: split it")
        else:
            depth -= 1
        yield event, element


def _events(data: bytes) -> Iterator[tuple[str, Element]]:
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    for start in range(0, len(data), _CHUNK):
        parser.feed(data[start : start + _CHUNK])
        yield from cast("Iterator[tuple[str, Element]]", parser.read_events())
    parser.close()
    yield from cast("Iterator[tuple[str, Element]]", parser.read_events())
