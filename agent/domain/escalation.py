"""Why a person is needed before the iterations are used up."""

import re
from typing import Literal

from pydantic import BaseModel

EscalationKind = Literal[
    "outdated_test", "model", "outdated_mark", "flaky", "too_rare", "passes_unchanged", "snapshots", "earlier"
]
"""The last holds the sentence of a session that was stored before hand-overs had kinds."""

_OUTDATED_TEST = re.compile(r"\W*OUTDATED_TEST\b[\s*`\]):.,-]*", re.IGNORECASE)


class Escalation(BaseModel):
    kind: EscalationKind
    said: str = ""
    """The model's reason, or the runner's words."""
    tests: list[str] = []
    file: str = ""
    """The test file that a person may open for the model, if that is the way on."""


def stated_by_model(handover: str) -> Escalation:
    """The model states the kind by a tag ahead of its reason. The reason's own words decide nothing."""
    tag = _OUTDATED_TEST.match(handover)
    return Escalation(kind="outdated_test" if tag else "model", said=handover[tag.end() if tag else 0 :])
