"""Paths into a session document, such as `hypotheses[0].status` or `phases.phase-1.complete`."""

import re
from typing import Any

from ..domain.text import counted, headline
from ..errors import UsageError

LENGTH_LIMIT = 1000
DEPTH_LIMIT = 32

Step = str | int
"""A key of an object, or an index into an array."""

_KEY, _INDEX = r"[^.\[\]]+", r"\[(0|[1-9][0-9]{0,5})\]"
_PATH = re.compile(rf"{_KEY}(?:\.{_KEY}|{_INDEX})*")
_STEP = re.compile(rf"({_KEY})|{_INDEX}")


class PathError(UsageError):
    """A path that is malformed or leads nowhere. The message starts with the path."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"{headline(path)!r}: {reason}")


def parse(path: str) -> list[Step]:
    if len(path) > LENGTH_LIMIT:
        raise PathError(path, f"a path may be at most {LENGTH_LIMIT} characters long")
    if not _PATH.fullmatch(path):
        raise PathError(path, "write a path as keys and indices (0 to 999999), like hypotheses[0].status")
    steps: list[Step] = [key or int(index) for key, index in _STEP.findall(path)]
    if len(steps) > DEPTH_LIMIT:
        raise PathError(path, f"a path may have at most {DEPTH_LIMIT} steps")
    return steps


def spell(steps: list[Step]) -> str:
    """The inverse of `parse`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")


def value_at(document: dict[str, Any], path: str) -> Any:
    """None where nothing is set, which includes the place just past the end of an array."""
    steps = parse(path)
    value: Any = document
    for depth in range(len(steps)):
        if value is None:
            break
        value = _child(value, steps, depth)
    return value


def assign(document: dict[str, Any], path: str, value: Any) -> None:
    """Merge an object into the object that is there, and let anything else replace what is there.

    Missing objects and arrays on the way are made. The index just past the end of an array appends.
    """
    steps = parse(path)
    parent: Any = document
    for depth, step in enumerate(steps[:-1]):
        child = _child(parent, steps, depth)
        if child is None:
            if isinstance(step, int):
                raise PathError(path, f"there is no {spell(steps[: depth + 1])} yet; set it as a whole first")
            child = parent[step] = [] if isinstance(steps[depth + 1], int) else {}
        parent = child
    merged = _merged(_child(parent, steps, len(steps) - 1), value)
    if steps[-1] == len(parent):
        parent.append(merged)
    else:
        parent[steps[-1]] = merged


def _child(parent: Any, steps: list[Step], depth: int) -> Any:
    step = steps[depth]
    if isinstance(step, str) and isinstance(parent, dict):
        return parent.get(step)
    if isinstance(step, int) and isinstance(parent, list):
        if step <= len(parent):
            return parent[step] if step < len(parent) else None
        fault = f"has {counted(len(parent), 'item')}"
    else:
        fault = "is not an array" if isinstance(step, int) else "is not an object"
    raise PathError(spell(steps), f"{headline(spell(steps[:depth]))} {fault}")


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
