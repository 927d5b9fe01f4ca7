"""Reading a session by path, and changing it by a group of updates that stands or falls as one."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from ..domain.text import headline, problems_in
from ..errors import UsageError
from ..host.files import MEGABYTE
from ..host.masking import Masker
from .json_schema import check_path
from .paths import DEPTH_LIMIT, PathError, assign, parse, value_at
from .session import Session

SIZE_LIMIT = 8 * MEGABYTE
COUNT_LIMIT = 1000

_FIXED = ("run", "metadata.formatVersion")
_KEPT_BY_THE_LOOP = ("iterations", "plannedChanges", "usage")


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
