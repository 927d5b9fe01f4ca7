"""Reading a session by path, and changing it by a group of updates that stands or falls as one."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from ..domain.text import counted, headline, problems_in
from ..errors import UsageError
from ..host.files import MEGABYTE
from ..host.masking import Masker
from .session import Session, session_schema

LENGTH_LIMIT = 1000
DEPTH_LIMIT = 32
SIZE_LIMIT = 8 * MEGABYTE
COUNT_LIMIT = 1000

_FIXED = ("run", "metadata.formatVersion")
_KEPT_BY_THE_LOOP = ("iterations", "plannedChanges", "usage")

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


def read(session: Session, path: str = "") -> Any:
    """The value at `path`, or the whole document. None for a place that the schema allows but is unset."""
    value = session.document()
    if path and (value := value_at(value, path)) is None:
        check_path(path)
    return json.loads(json.dumps(value), parse_float=_whole_if_it_is)


def updated(session: Session, updates: Mapping[str, Any], masker: Masker) -> Session:
    """A copy with the updates masked and applied in order. A UsageError names the path that is at fault."""
    if not isinstance(updates, Mapping) or not all(isinstance(path, str) for path in updates):
        raise UsageError('updates must be an object of paths and values, like {"dashboard.progress": 25}')
    if len(updates) > COUNT_LIMIT:
        raise UsageError(f"a group may hold at most {COUNT_LIMIT} updates")
    before, after = session.document(), session.document()
    room = SIZE_LIMIT
    for path, value in updates.items():
        text = _as_json(path, value)
        if (room := room - len(text)) < 0:
            raise PathError(path, f"a group of updates may hold at most {SIZE_LIMIT // MEGABYTE} MB")
        given = json.loads(text, parse_float=_whole_if_it_is)
        if path.startswith("bugSummary"):
            given = masker.mask_all(given, masker.mask_report)
        assign(after, path, masker.mask_all(given))

    for path in _FIXED + (_KEPT_BY_THE_LOOP if session.run else ()):
        if value_at(after, path) != value_at(before, path):
            raise PathError(path, "debugloop keeps this itself, and it cannot be updated")
    after["run"] = session.run
    try:
        result = Session.model_validate(after, strict=True, by_alias=True, by_name=False)
    except ValidationError as error:
        raise UsageError(f"nothing was changed: {problems_in(error)}") from error
    if result.timeline[: len(session.timeline)] != session.timeline:
        raise PathError("timeline", "it can only grow; read it again and add events at its end")
    if repeated := _repeated_ids(result) - _repeated_ids(session):
        raise PathError("hypotheses", f"the id {headline(min(repeated))!r} is used twice")
    return result


def _as_json(path: str, value: Any) -> str:
    too_deep = PathError(path, f"a session may be nested at most {DEPTH_LIMIT} deep")
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False)
        (path + text).encode()
    except (TypeError, ValueError) as error:
        raise PathError(path, f"the value is not JSON: {error}") from error
    except RecursionError as error:
        raise too_deep from error
    level = [value]
    for _ in range(DEPTH_LIMIT - len(parse(path)) + 1):
        containers = (item for item in level if isinstance(item, dict | list | tuple))
        level = [each for item in containers for each in (item.values() if isinstance(item, dict) else item)]
    if level:
        raise too_deep
    return text


def _repeated_ids(session: Session) -> set[str]:
    uses = Counter(hypothesis.id for hypothesis in session.hypotheses)
    return {name for name, count in uses.items() if count > 1}


def _whole_if_it_is(number: str) -> float:
    """JSON has one kind of number: whoever wrote 25 should not read 25.0, and 3.0 is a fine count."""
    return int(number[:-2]) if number.endswith(".0") else float(number)


def check_path(path: str) -> None:
    """Raise PathError unless some valid session has a value at this path."""
    steps = parse(path)
    node = session_schema()
    definitions = node["$defs"]
    for depth, step in enumerate(steps):
        options = [_resolved(option, definitions) for option in node.get("anyOf", [node])]
        if any("type" not in option for option in options):
            return
        kind = "array" if isinstance(step, int) else "object"
        parent = next((option for option in options if option["type"] == kind), None)
        place = spell(steps[:depth]) or "a session"
        if parent is None:
            raise PathError(path, f"{place} is not an {kind}")
        keys = parent.get("properties", {})
        child = parent.get("items") or keys.get(step, parent.get("additionalProperties", True))
        if child is True:
            return
        if child is False:
            close = get_close_matches(str(step), keys, n=1)
            advice = f"did you mean {close[0]}?" if close else f"its keys are {', '.join(keys)}"
            raise PathError(path, f"{place} has no such key; {advice}")
        node = child


def _resolved(node: dict[str, Any], definitions: dict[str, dict[str, Any]]) -> dict[str, Any]:
    return definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
