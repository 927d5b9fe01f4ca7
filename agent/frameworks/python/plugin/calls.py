"""Following one call in a failing test: its arguments, its lines and how it ends."""

from __future__ import annotations

from dis import opname
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, getargvalues
from types import FrameType
from typing import Any

from .values import ITEMS, glimpse

SUSPENDS = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR


def _instruction(frame: FrameType, ahead: int = 0) -> tuple[str, int]:
    code, place = frame.f_code.co_code, frame.f_lasti + 2 * ahead
    return (opname[code[place]], code[place + 1]) if 0 <= place < len(code) else ("", 0)


def is_resumed(frame: FrameType) -> bool:
    if not frame.f_code.co_flags & SUSPENDS or frame.f_lasti < 0:
        return False
    name, reason = _instruction(frame)
    return name != "RESUME" or bool(reason & 3)


class Call:
    """Follows one call to its end; that of a generator, through all that it yields."""

    def __init__(self, frame: FrameType, file: str, moment: int, step: Any) -> None:
        names, more, keywords, values = getargvalues(frame)
        given = [(name, values[name]) for name in (*names, more, keywords) if name and name in values]
        code = frame.f_code
        self.facts: dict[str, Any] = {"file": file, "line": code.co_firstlineno, "name": code.co_name}
        self.facts["arguments"] = [(name, type(value).__name__, glimpse(value, 1)) for name, value in given]
        self.facts.update(moment=moment, yielded=[] if code.co_flags & CO_GENERATOR else None)
        self.step, self.case = step, 0
        self.lines: set[int] = set()
        self.errors: set[str] = set()
        self.arising = ""
        self.line, self.thrown_at = 0, (-1, 0)

    def __call__(self, frame: FrameType, event: str, value: Any) -> Any:
        self.step(frame, event, value)
        if event == "line":
            self.lines.add(frame.f_lineno)
            self.line, self.arising = frame.f_lineno, ""
        elif event == "exception":
            # This is also how Python tells a loop or an `await` that its source has ended.
            is_signal = value[0] in (StopIteration, StopAsyncIteration)
            is_signal &= _instruction(frame)[0] in ("FOR_ITER", "SEND", "END_SEND", "YIELD_FROM", "END_FOR")
            if not is_signal:
                self.arising, self.thrown_at = value[0].__name__, (frame.f_lasti, frame.f_lineno)
                self.errors.add(self.arising)
        elif event == "return":
            self._leave(frame, value)
        return self

    def _leave(self, frame: FrameType, value: Any) -> None:
        """Python reports a return, a yield and a passing error alike: only the instruction tells."""
        name, flags = _instruction(frame)[0], frame.f_code.co_flags
        is_yield = name in ("YIELD_VALUE", "RESUME") or _instruction(frame, 1)[0] == "YIELD_FROM"
        # A `with` that lets an error through goes back to the instruction at which it arose.
        is_yield &= value is not None or frame.f_lasti != self.thrown_at[0] or self.line == self.thrown_at[1]
        if name in ("RETURN_VALUE", "RETURN_CONST"):
            is_bare = flags & (CO_GENERATOR | CO_ASYNC_GENERATOR) and value is None
            self.facts.update(ending="finished" if is_bare else "returned", result=glimpse(value))
        elif is_yield and flags & SUSPENDS and not self.arising:
            if flags & CO_GENERATOR:
                self.facts["yielded"][ITEMS:] = [
                    "..." if self.facts["yielded"][ITEMS - 1 :] else glimpse(value)
                ]
        else:
            # After a `finally` that caught an error of its own, there is no telling which one goes on.
            error = self.arising or (min(self.errors) if len(self.errors) == 1 else "")
            self.facts.update(ending="closed" if error == "GeneratorExit" else "raised", result=error)
