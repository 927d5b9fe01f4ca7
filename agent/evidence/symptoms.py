"""What a failure shows of its cause, in forms that can be compared by equality."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ..domain.file_names import is_test_file
from ..domain.ids import parse_id
from ..domain.results import Failure, Frame

_ASSERTION = re.compile(r"(?i)assert|comparisonfailure|^failed$|^error$|^testcodefailure$")
_LANGUAGE_ERROR = re.compile(
    r"(?:Type|Attribute|Index|Key|Name|UnboundLocal|ZeroDivision|Overflow|Reference|Recursion)Error\b|"
    r"(?:NullPointer|OutOfBounds|ClassCast|Arithmetic)Exception\b|^StopIteration$|^panic$"
)
_PYTHON_CAUSE, _JAVA_CAUSE = "\n\nThe above exception was the direct cause", "\nCaused by: "
_VARYING = re.compile(r"[\d/](?:(?<=/)tmp/\S*|(?<=\d)[\da-fx-]*)")
_QUOTED_WORD = re.compile(r"'[^'\s]*'|\"[^\"\s]*\"")
_CALLED = re.compile(r"where .{0,200}? = (?:[\w.]{0,100}\.)?(\w{1,100})\(")
_WORD = re.compile(r"[a-z]+|[A-Z][a-z]+|[A-Z]+(?![a-z])")
_ABSENT_NAMES = [
    re.compile(pattern)
    for pattern in (
        r"(?:module|type object) '(?P<owner>[\w.]+)' has no attribute '(?P<name>\w+)'",
        r"'(?P<owner>[A-Z]\w*)(?<!NoneType)' object has no attribute '(?P<name>\w+)'",
        r"cannot import name '(?P<name>\w+)' from '(?P<owner>[\w.]+)'",
        r"No module named '(?P<owner>[\w.]+)\.(?P<name>\w+)'",
        r"(?P<owner>[\w.]+)\(\) got an unexpected keyword argument '(?P<name>\w+)'",
        r"`(?:(?P<owner>[\w.]+)[.:])?(?P<name>\w+)` (?:was|is|has been) (?:removed|moved|renamed)",
        r"^(?:name ')?(?P<name>\w+)'? is not defined",
        r"module '(?P<owner>[\w./@-]+)' does not provide an export named '(?P<name>\w+)'",
        r"^(?:\(0 ?, )?(?P<owner>[\w.$]+)\.(?P<name>\w+)\)? is not a (?:function|constructor)",
        r"undefined: (?:(?P<owner>\w+)\.)?(?P<name>\w+)",
        r"(?:cannot find (?:function|value|type)|no (?:method|field)(?: named)?) `(?P<name>\w+)`",
    )
]


class AbsentName(NamedTuple):
    """A name that is not there, and the module, class or function that should have it, if the error says."""

    name: str
    owner: str


@dataclass(slots=True)
class Symptom:
    test: str
    failure: Failure
    test_function: str
    """The test function, without parameters or subtests."""
    frames: list[Frame]
    """The project's own, outermost first."""
    origin: Frame | None
    """Where the error arose, if that was in the code under test and not in a test."""
    said: str
    """The message's first line."""
    is_assertion: bool
    """A test found a wrong value, which says nothing of where it was made."""

    @classmethod
    def of(cls, test: str, failure: Failure) -> "Symptom":
        frames = [frame for frame in failure.frames if frame.in_project]
        origin = frames[-1] if frames and not holds_tests(frames[-1].file) else None
        said = failure.message[:300].partition("\n")[0]
        is_assertion = origin is None and _is_assertion(failure.type)
        return cls(test, failure, _test_function_of(test), frames, origin, said, is_assertion)

    @property
    def is_language_error(self) -> bool:
        """The language raised it, so the line itself is at fault or was handed something wrong."""
        if _is_language_error(self.failure.type):
            return True
        # A report's frames go on into the stated cause, so it is that error which they end in.
        text, cause = self.failure.text, ""
        if _PYTHON_CAUSE in text:
            cause = text.partition(_PYTHON_CAUSE)[0].rpartition("\n")[2]
        elif _JAVA_CAUSE in text:
            cause = text.rpartition(_JAVA_CAUSE)[2].partition(":")[0]
        return _is_language_error(cause[:300])

    @property
    def absent_name(self) -> AbsentName | None:
        return None if self.is_assertion and self.failure.type != "Error" else _absent_name_in(self.said)

    @property
    def file(self) -> str:
        """The test's file, or whatever else the report files it under."""
        parts = parse_id(self.test_function)
        return self.frames[0].file if parts.is_module and self.frames else parts.module

    @property
    def name(self) -> str:
        return parse_id(self.test_function).own_name

    @property
    def called(self) -> str:
        """The function whose result a failed pytest assertion shows."""
        found = _CALLED.search(self.failure.message, 0, 1000) if self.is_assertion else None
        return found[1] if found else ""


@lru_cache(maxsize=4096)
def _absent_name_in(said: str) -> AbsentName | None:
    found = next(filter(None, (pattern.search(said) for pattern in _ABSENT_NAMES)), None)
    return AbsentName(found["name"], found.groupdict().get("owner") or "") if found else None


def _test_function_of(test: str) -> str:
    """The test that a case, or a subtest of Go's, is one of."""
    parts = parse_id(test)
    subtest = "".join(parts.own_name.partition("/")[1:]) if parts.own_name.startswith("Test") else ""
    return parts.function.removesuffix(subtest) or test


@lru_cache(maxsize=65_536)
def holds_tests(file: str) -> bool:
    # The folders above another machine's checkout say nothing about the file.
    is_absolute = file.startswith("/") or file[1:2] == ":"
    return is_test_file("/".join(file.split("/")[-3:]) if is_absolute else file)


def without_numbers(message: str) -> str:
    """Without numbers, addresses and temporary paths."""
    return _VARYING.sub("#", message)


@lru_cache(maxsize=4096)
def without_names(message: str) -> str:
    """Without quoted names and values; quoted sentences stay."""
    return _QUOTED_WORD.sub("''", message)


def words(name: str) -> list[str]:
    """Of snake_case, camelCase or a sentence, without a leading 'test'."""
    found = " ".join(_WORD.findall(name[:200])).lower().split()
    return found[1:] if found[:1] == ["test"] else found


@lru_cache(maxsize=1024)
def _is_assertion(error: str) -> bool:
    return _ASSERTION.search(error) is not None


@lru_cache(maxsize=1024)
def _is_language_error(error: str) -> bool:
    return _LANGUAGE_ERROR.search(error) is not None
