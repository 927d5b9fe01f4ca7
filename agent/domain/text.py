"""Bounding and defusing text that came from users, tests or models, and the words in it."""

import re
from collections.abc import Sequence
from functools import lru_cache

from pydantic import ValidationError

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_COLOUR = re.compile(r"\x1b(?:\[[\d;]*m|\(B)")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|s|e)$")


def printable(text: str) -> str:
    """Drop terminal escape sequences and spell out every other control character but tab and newline."""
    text = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n")
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def colourless(output: str) -> str:
    return _COLOUR.sub("", output).replace("\r\n", "\n")


def literal_pattern(text: str) -> str:
    """Like `re.escape`, for JavaScript and Go, which may refuse some of the escapes that Python makes."""
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, cut from the middle, since errors put their point at either end."""
    if len(text) <= limit:
        return text
    head = max(0, (limit - 5) // 2)
    tail = max(0, limit - 5 - head)
    return f"{text[:head]} ... {text[len(text) - tail :]}"[:limit]


def first_lines(text: str, limit: int) -> str:
    """The first whole lines that fit, and a mark if more followed."""
    if len(text) <= limit:
        return text.rstrip("\n")
    start = text[: max(0, limit - 4)]
    return (start.rpartition("\n")[0] or start) + "\n..." if start else ""


def headline(text: str, limit: int = 100) -> str:
    """The first line, at most `limit` characters long."""
    line = text.strip().partition("\n")[0]
    return line if len(line) <= limit else line[: limit - 3].rstrip() + "..."


def counted(number: int, noun: str) -> str:
    """'1 test', '2 tests'."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """'a, b and 3 more'."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def problems_in(error: ValidationError) -> str:
    """The first few faults of a validation error on one line, each naming its field."""
    faults = []
    for fault in error.errors()[:3]:
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in fault["loc"])
        message = fault["msg"].removeprefix("Value error, ")
        message = "unknown key" if fault["type"] == "extra_forbidden" else message
        faults.append(f"{headline(place.lstrip('.'))}: {message}" if place else message)
    return "; ".join(faults)


@lru_cache(maxsize=2**15)
def _stem(word: str) -> str:
    return _ENDING.sub("", word.lower())


def stems_in(text: str) -> list[str]:
    return [_stem(word) for word in _WORD.findall(text) if len(word) > 1]


def words_in(text: str) -> set[str]:
    return {_stem(word) for word in set(_WORD.findall(text)) if len(word) > 1} - {"test"}


def dollars(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:.4f}"
