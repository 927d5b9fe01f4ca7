"""Reading a reply, which may hold an analysis, look-ups, an edit and a conclusion. Reading is lenient."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import get_args

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from ..domain.ending import Conclusion
from ..domain.suspects import Lookup
from ..edits.reply import COMMAND_LIMIT, REPLY_LIMIT, RUN_LINE, command_in, parse_reply
from ..host.refusal import EditRefusedError
from ..llm.structured import BadReplyError, objects_in, read_object

LOOKUPS_PER_REPLY = 8

_KINDS = "|".join(get_args(Lookup.model_fields["kind"].annotation))
_LOOKUP = re.compile(rf"(?m)^[ \t>*`-]*LOOKUP\b[*`:]* +(?:(?i:({_KINDS})):? +)?(\S.*)")
_MORE_THAN_LOOKUPS = re.compile(r"(?m)^[^\w\n]{0,20}(?:<{5,}|HANDOVER:)")
_EDIT = re.compile(
    r"""(?mx) ^[^\w\n]{0,20} (?: <{4,9}\ ?SEARCH | PLAN\W{0,2}:
    | \w[\w./-]{0,300}\.\w++ (?:::\S{1,300}+)? [^\w\n]*+\n++``` )"""
)
_CODE = re.compile(
    r"""(?msx) ^[ \t]*<{4,9}\ ?SEARCH .*? (?:^[ \t]*>{4,9}\ ?REPLACE|\Z)
    | ^[ \t]*(`{3,})[^`\n]*\n (?:(?P<json>\s*\{.*?)|.*?) (?:^[ \t]*\1[ \t]*$|\Z)"""
)
_RECORD_KEYS = {"theory", "explanation"}
_OPENING_FENCE = re.compile(r"(?m)^[ \t]*+`{3,}+\w*+\s*+\Z")
_CLOSING_FENCE = re.compile(r"\s*+`{3,}")


class Parts:
    """A reply's JSON records, and the rest of it. JSON inside an edit belongs to the edit."""

    def __init__(self, reply: str) -> None:
        prose = _CODE.sub(lambda code: code[0] if code["json"] else " " * len(code[0]), reply[:REPLY_LIMIT])
        rest, end = [], 0
        for found, place in objects_in(prose):
            if _RECORD_KEYS & found.keys():
                start, stop = place.start, place.stop
                opening, closing = _OPENING_FENCE.search(prose, end, start), _CLOSING_FENCE.match(prose, stop)
                if opening and closing:
                    start, stop = opening.start(), closing.end()
                rest.append(reply[end:start])
                end = stop
        self._prose, self.rest = prose, "\n".join([*rest, reply[end:]])
        self.has_edit = bool(_EDIT.search(self.rest) or RUN_LINE.search(self.rest))

    def analysis(self) -> "Analysis | None":
        """A reply that only edits, looks up or hands over is one too."""
        try:
            analysis = read_object(self._prose, Analysis)
        except BadReplyError:
            analysis = Analysis(theory="")
        with suppress(EditRefusedError):
            said = parse_reply(self.rest)
            analysis.handover = analysis.handover or said.handover or ""
            if self.has_edit:
                analysis.theory = analysis.theory or said.plan or said.description
        analysis.requests = [] if self.has_edit else [*analysis.requests, *lookups_in(self.rest)]
        says_something = analysis.theory.strip() or analysis.handover or analysis.requests or self.has_edit
        return analysis if says_something else None

    @property
    def lookups(self) -> list[Lookup]:
        return analysis.requests if (analysis := self.analysis()) else []

    def conclusion(self, clean: Callable[[str], str]) -> Conclusion | None:
        with suppress(BadReplyError):
            return read_object(self._prose, Conclusion, clean)
        return None


def lookups_in(reply: str) -> list[Lookup]:
    """What a reply asks to see, if it makes no edit. A kind that is left out is told by the form."""
    found = []
    for line in () if _MORE_THAN_LOOKUPS.search(reply) or RUN_LINE.search(reply) else _LOOKUP.finditer(reply):
        kind, target = (line[1] or "").lower(), line[2].strip().strip("`")
        if kind == "run":
            target, _ = command_in(reply[line.start(2) :][: 2 * COMMAND_LIMIT].split("\n"))
        if not kind and not target.startswith("="):
            is_file = re.fullmatch(r"[^\s:]*(?:/[^\s:]+|\.(?:py|[jt]sx?|go|rs|java))(?::[\d-]+)?", target)
            kind = "lines" if is_file else "search" if " " in target else "definition"
        if kind:
            found.append(Lookup.model_validate({"kind": kind, "target": target}))
    return found


def as_stored(lookups: Sequence[Lookup], bounded: Callable[[str, int], str]) -> list[Lookup]:
    """A command that is too long stays so, since a part of it must not run."""
    return [
        Lookup(kind=each.kind, target=bounded(each.target, COMMAND_LIMIT + 1 if each.kind == "run" else 300))
        for each in lookups[:LOOKUPS_PER_REPLY]
    ]


class Analysis(BaseModel):
    # The evidence comes first so that a model reasons before it commits to a theory.
    evidence: str = ""
    theory: str
    title: str = ""
    related_to_change: bool = True
    still_valid: bool = True
    confidence: float = Field(default=0.5, allow_inf_nan=False)
    requests: list[Lookup] = []
    handover: str = ""

    @field_validator("confidence")
    @classmethod
    def _as_fraction(cls, value: float) -> float:
        """Models also answer out of 10 or 100."""
        scale = 1 if value <= 1 else 10 if value <= 10 else 100
        return min(1.0, max(0.0, value / scale))

    @field_validator("handover", mode="before")
    @classmethod
    def _no_means_no(cls, value: object) -> object:
        declined = str(value).strip(" .").lower() in ("none", "null", "no", "false", "n/a")
        return "" if declined else value

    @field_validator("requests", "evidence", "title", "related_to_change", "still_valid", mode="before")
    @classmethod
    def _null_means_default(cls, value: object, info: ValidationInfo) -> object:
        return cls.model_fields[str(info.field_name)].default if value is None else value


class Sentence(BaseModel):
    """All that a small model is asked for, in place of an analysis or a conclusion."""

    cause: str = Field(json_schema_extra={"maxLength": 240})


class Validity(BaseModel):
    """Whether the written tests fail on what the bug report says, and what else the report tells."""

    reason: str = ""
    valid: bool
    untested: list[str] = []
    title: str = ""
    impact: str = ""
    steps: list[str] = []
