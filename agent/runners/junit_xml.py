"""Getting the test cases out of a JUnit XML file that may be huge, damaged or hostile."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from ..errors import UsageError
from ..files import MEGABYTE, read_bytes

REPORT_LIMIT = 256 * MEGABYTE
MAX_ELEMENTS = 3_000_000
MAX_DEPTH = 100
HEAD = 65_536

_CHUNK = MEGABYTE
SUITES = ("testsuites", "testsuite")
# XML forbids control characters, but runners copy them from coloured output all the same.
_FORBIDDEN = re.compile(
    r"(?:\x1b|&#27;|&#x1[bB];)\[[0-9;]{0,40}[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|"
    r"&#(?:[0-8]|1[124-9]|2\d|3[01]|x0?[0-8bcefBCEF]|x1[0-9a-fA-F]);"
)


def decoded(data: bytes) -> str:
    """The document from its first tag on. PowerShell re-encodes a file and leaves its declaration."""
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return text[max(text.find("<", 0, HEAD), 0) :]


def root_tag(text: str) -> str:
    """Raises ParseError, or DefusedXmlException for a document type, where entities would be declared."""
    head = io.StringIO(without_controls(text[:HEAD]))
    _, root = next(iterparse(head, events=("start",), forbid_dtd=True))
    return str(root.tag).rpartition("}")[2]


def without_controls(text: str) -> str:
    return _FORBIDDEN.sub("", text)


def document(path: Path) -> str:
    """The text of a report whose start is sound. A UsageError names the file and the cause."""
    text = decoded(read_bytes(path, REPORT_LIMIT))
    if not text or text.isspace():
        raise UsageError(f"{path} is empty: did the test run end before writing its report?")
    try:
        tag = root_tag(text)
    except DefusedXmlException as error:
        raise UsageError(f"{path} has a DOCTYPE, which could declare entities: remove it") from error
    except ParseError as error:
        raise UsageError(f"{path} is not XML: {error}") from error
    if tag not in SUITES:
        raise UsageError(f"{path} is not a JUnit report: its root is <{tag[:40]}>, not <testsuites>")
    return text


def cases_in(text: str, path: Path) -> Iterator[tuple[Element, list[Element]]]:
    """Each <testcase> with the suites around it, outermost first; valid until the next is asked for."""
    around: list[Element] = []
    for count, (event, element) in enumerate(_events(text)):
        if event == "start":
            if element.tag[0] == "{":
                element.tag = element.tag.rpartition("}")[2]
            around.append(element)
            if len(around) > MAX_DEPTH:
                raise UsageError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels")
            if count > 2 * MAX_ELEMENTS:
                raise UsageError(f"{path} has more than the limit of {MAX_ELEMENTS:,} elements: split it")
            continue
        around.pop()
        if element.tag == "testcase":
            yield element, around
        elif element.tag in ("error", "failure") and around[-1].tag == "testsuite":
            # A suite that could not start has no case to carry its error.
            case = Element("testcase", name=around[-1].get("name", "suite"))
            case.append(element)
            yield case, around
        if around and around[-1].tag in SUITES:
            element.clear()


def _events(text: str) -> Iterator[tuple[str, Element]]:
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    for start in range(0, len(text), _CHUNK):
        parser.feed(text[start : start + _CHUNK])
        yield from cast("Iterator[tuple[str, Element]]", parser.read_events())
    parser.close()
    yield from cast("Iterator[tuple[str, Element]]", parser.read_events())
