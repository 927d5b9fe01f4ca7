"""What a failed test held: the two values that it compared, and the texts that tell which case it ran.

Texts are given whole or not at all, since half a secret would escape masking.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from inspect import getargvalues
from itertools import islice
from pathlib import PurePath
from pprint import pformat
from traceback import walk_stack
from types import CodeType, FrameType
from typing import Any

CHARACTERS = 3_000_000
"""For all the failures of one process."""
SIDE_LIMIT = 300_000
ITEMS_LIMIT = 20_000
INPUT_LIMIT = 2000
INPUTS = 30
FEW = 6

_EXPECTED = re.compile(r"_?(?:expected|desired|want|wanted|golden)(?:_\w+)?")
_GOT = re.compile(r"_?(?:actual|got|result|output|received|observed)(?:_\w+)?")
# Masking knows such a value only by its name, which is not kept.
_SECRET = re.compile(r"pass|pwd|secret|token$|key$|auth|credential", re.IGNORECASE)
_EQUALITY = re.compile(r"assert(?!Not|Almost|Count)\w*Equal")


class Held:
    def __init__(self) -> None:
        self._left = CHARACTERS
        self._asserted: tuple[CodeType, int, Any, Any] | None = None

    def note_assertion(self, left: object, right: object) -> None:
        """pytest tells of the sides of an `==` just before it raises the error."""
        for frame, line in walk_stack(sys._getframe(1)):
            if "@pytest_ar" in frame.f_globals and frame.f_code.co_name != "pytest_assertrepr_compare":
                self._asserted = frame.f_code, line, left, right
                break

    def facts(
        self, stack: list[tuple[FrameType, int]], own: list[FrameType], is_check: bool
    ) -> dict[str, Any]:
        """`own` are the frames that are not the test framework's."""
        found: dict[str, Any] = {}
        with suppress(Exception):
            if self._left > 0:
                found["inputs"] = [*islice(dict.fromkeys(_inputs(own)), INPUTS)]
                self._left -= sum(map(len, found["inputs"]))
            if self._left > 0 and is_check and (sides := self._sides(stack, own)):
                found["compared"] = _texts(sides)
                self._left -= sum(len(text) for _, text in found["compared"])
        self._asserted = None
        return found

    def _sides(self, stack: list[tuple[FrameType, int]], own: list[FrameType]) -> dict[str, Any]:
        if self._asserted and self._asserted[:2] == (stack[-1][0].f_code, stack[-1][1]):
            return {"left": self._asserted[2], "right": self._asserted[3]}
        for frame, _ in stack:
            if frame.f_globals.get("__name__") == "unittest.case" and _EQUALITY.fullmatch(
                frame.f_code.co_name
            ):
                names = getargvalues(frame).args
                return {"first": frame.f_locals[names[1]], "second": frame.f_locals[names[2]]}
        # A helper that compares by itself, and then only says that they differ.
        held = own[-1].f_locals
        named = [
            name for form in (_EXPECTED, _GOT) for name in sorted(filter(form.fullmatch, held), key=len)[:1]
        ]
        kinds = {type(held[name]) for name in named}
        is_pair = len(named) == 2 and len(kinds) == 1 and kinds <= {str, bytes, list, tuple, dict, set}
        return {name: held[name] for name in named} if is_pair else {}


def _texts(sides: dict[str, Any]) -> list[tuple[str, str]]:
    values = list(sides.values())
    if any(isinstance(each, (list, tuple, dict, set)) and len(each) > ITEMS_LIMIT for each in values):
        return []
    if all(type(each) is list and each and all(map(_is_line, each)) for each in values):
        values = ["".join(each) for each in values]
    if not all(isinstance(each, str) for each in values):
        values = [pformat(each, width=100) for each in values]
    return list(zip(sides, values)) if max(map(len, values)) <= SIDE_LIMIT else []


def _is_line(value: object) -> bool:
    return type(value) is str and value.endswith("\n")


def _inputs(own: list[FrameType]) -> Iterator[str]:
    """Those of the frames in the test's own file. No code of the project is run."""
    frames = [frame for frame in own[:4] if frame.f_code.co_filename == own[0].f_code.co_filename]
    held = [value for frame in frames for name, value in frame.f_locals.items() if _is_input(name)]
    inner = [each for value in held[:INPUTS] for each in _parts(value)]
    for value in (*held, *inner):
        if issubclass(type(value), (str, PurePath)) and 0 < len(text := str(value)) <= INPUT_LIMIT:
            yield text


def _is_input(name: object) -> bool:
    is_public = type(name) is str and name.isidentifier() and name[0] != "_"
    return is_public and not _GOT.fullmatch(str(name)) and not _SECRET.search(str(name))


def _parts(value: Any) -> list[Any]:
    """Those of one row or case. A longer collection would be the whole table."""
    if type(value) in (tuple, list, dict):
        if len(value) > FEW:
            return []
        return [each for key, each in value.items() if _is_input(key)] if type(value) is dict else [*value]
    with suppress(AttributeError, TypeError):
        fields = object.__getattribute__(value, "__dict__")
        return [field for name, field in islice(fields.items(), INPUTS) if _is_input(name)]
    return []


HELD = Held()
