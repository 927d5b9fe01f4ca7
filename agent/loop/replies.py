"""The JSON and the lookups that a model sends. Reading is lenient: only the main field must be there."""

import re
from collections.abc import Callable, Sequence

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from ..domain.suspects import Lookup

LOOKUPS_PER_REPLY = 5

_LOOKUP = re.compile(r"(?m)^[ \t>*`-]*LOOKUP\b[*`:]* +(?:(?i:(definition|lines|search|values)):? +)?(\S.*)")
_MORE_THAN_LOOKUPS = re.compile(r"(?m)^\W*(?:<{5,}|HANDOVER:)")


def lookups_in(reply: str) -> list[Lookup]:
    """What a change reply asks to see, if it makes no edit. A kind that is left out is told by the form."""
    found = []
    for kind, text in [] if _MORE_THAN_LOOKUPS.search(reply) else _LOOKUP.findall(reply):
        target = text.strip().strip("`")
        if not kind and not target.startswith("="):
            is_file = re.fullmatch(r"[^\s:]*(?:/[^\s:]+|\.(?:py|[jt]sx?|go|rs|java))(?::[\d-]+)?", target)
            kind = "lines" if is_file else "search" if " " in target else "definition"
        if kind:
            found.append(Lookup.model_validate({"kind": kind.lower(), "target": target}))
    return found


def as_stored(lookups: Sequence[Lookup], bounded: Callable[[str, int], str]) -> list[Lookup]:
    return [Lookup(kind=each.kind, target=bounded(each.target, 300)) for each in lookups[:LOOKUPS_PER_REPLY]]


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


class Conclusion(BaseModel):
    category: str = "Unclassified"
    explanation: str
    risk: str = ""
    short_term: list[str] = []
    long_term: list[str] = []
    monitoring: list[str] = []


class Sentence(BaseModel):
    """All that a small model is asked for, in place of either of the above."""

    cause: str = Field(json_schema_extra={"maxLength": 240})


class Validity(BaseModel):
    """Whether a written test fails on what the bug report says, and what else the report tells."""

    reason: str = ""
    valid: bool
    title: str = ""
    impact: str = ""
    steps: list[str] = []
