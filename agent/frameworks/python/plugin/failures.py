"""An exception as plain data: type, message, frames and a short account."""

from __future__ import annotations

import linecache
import sys
import traceback
from types import FrameType
from typing import Any

from .compared import HELD

_FRAMEWORK = (
    "_pytest.",
    "pluggy.",
    "importlib.",
    "unittest.case.",
    "unittest.loader.",
    "unittest.suite.",
    "doctest.",
    f"{__package__}.",
)
_OUTER_FRAMES, _INNER_FRAMES = 15, 25
_LINKED_ERRORS = 4
# Twice what is shown in the end: secrets are masked later, and a cut must not split one that stays.
TEXT_LIMIT = 16_000


def clip(text: str, limit: int = TEXT_LIMIT) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n...\n{text[-limit // 2 :]}"


def describe(error: BaseException) -> dict[str, Any]:
    error = _unwrapped(error)
    stack = list(traceback.walk_tb(error.__traceback__))
    is_check = isinstance(error, AssertionError) or type(error).__name__ == "Failed"
    return {
        "type": type(error).__name__,
        "message": _message(error),
        "frames": _frames(error),
        "text": clip(_account(error, _LINKED_ERRORS)),
        **HELD.facts(stack, [frame for frame, _ in stack if _is_own(frame)], is_check),
    }


def describe_doctest(error: BaseException, account: str) -> dict[str, Any]:
    """Its first failing example is the outermost frame, in place of the code that doctest compiled."""
    first: Any = getattr(error, "failures", [error])[0]
    if not hasattr(first, "example"):
        return describe(error)
    test, example = first.test, first.example
    place = [test.filename, (test.lineno or 0) + example.lineno + 1, test.name.rpartition(".")[2]]
    if hasattr(first, "exc_info"):
        failure = describe(first.exc_info[1])
    else:
        message = f"{example.source.strip()}: expected {example.want.strip()!r}, got {first.got.strip()!r}"
        failure = {"type": "DocTestFailure", "message": clip(message), "frames": []}
    return {**failure, "frames": [place, *failure["frames"]], "text": clip(account)}


def _unwrapped(error: BaseException) -> BaseException:
    """pytest wraps whatever goes wrong while it imports a test module or a conftest file."""
    while type(error).__name__ in ("CollectError", "ConftestImportFailure"):
        inner = error.__cause__ or error.__context__
        if inner is None:
            break
        error = inner
    return error


def _message(error: BaseException) -> str:
    if hasattr(error, "formatrepr"):
        return f"fixture {getattr(error, 'argname', '')!r} cannot be provided"
    try:
        return clip("\n".join([str(error), *getattr(error, "__notes__", ())]))
    except Exception:
        return "(its message cannot be printed)"


def _is_own(frame: FrameType) -> bool:
    is_framework = f"{frame.f_globals.get('__name__')}.".startswith(_FRAMEWORK)
    return not is_framework and not frame.f_code.co_filename.startswith("<")


def _frames(error: BaseException) -> list[list[Any]]:
    frames = [
        [frame.f_code.co_filename, line or 0, frame.f_code.co_name]
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _is_own(frame)
    ]
    if isinstance(error, SyntaxError) and error.filename and not error.filename.startswith("<"):
        frames.append([error.filename, error.lineno or 0, "<module>"])
    del frames[_OUTER_FRAMES:-_INNER_FRAMES]
    return frames


def _account(error: BaseException, depth: int) -> str:
    lines = []
    previous = None
    for frame in _frames(error):
        if frame != previous:
            file, line, function = previous = frame
            lines += [f"{file}:{line}: in {function}", f"    {linecache.getline(file, line).strip()[:400]}"]
    lines += [f"E   {line}" for line in f"{type(error).__name__}: {_message(error)}".splitlines()]
    if depth:
        for heading, linked in _linked(error):
            lines += ["", heading, _account(linked, depth - 1)]
    return "\n".join(lines)


def _linked(error: BaseException) -> list[tuple[str, BaseException]]:
    if sys.version_info >= (3, 11) and isinstance(error, BaseExceptionGroup):  # noqa: F821
        return [("One of its errors:", member) for member in error.exceptions[:3]]
    if error.__cause__ is not None:
        return [("Caused by:", error.__cause__)]
    if error.__context__ is not None and not error.__suppress_context__:
        return [("Raised while handling:", error.__context__)]
    return []
