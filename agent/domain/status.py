"""Where a session, a triage or an evaluation stands. Every view shows this, and works out none of it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..errors import Outcome

State = Outcome | Literal["running", "stopped", "failing", "in_progress", "complete", "blocked", "unreadable"]
"""An outcome; `running`, or `stopped` if the process died; the status of another agent's session."""
Stage = Literal["running", "stopped", "killed", "failed", "finished", "delivered"]
"""`stopped` ended in good order and can go on; `failed` did not reach its goal, or could not deliver."""
Tone = Literal["good", "live", "warn", "bad", "idle"]


class Wording(NamedTuple):
    stage: Stage
    label: str
    tone: Tone
    answer: str
    """To "is it fixed?"."""


STATES: dict[State, Wording] = {
    "resolved": Wording("finished", "Resolved", "good", "Fixed with this patch"),
    "nothing_to_fix": Wording("finished", "Nothing to fix", "good", "Nothing to fix: the tests already pass"),
    "reproduced": Wording("finished", "Reproduced", "good", "Not fixed yet: a new test shows the bug"),
    "not_reproduced": Wording("failed", "Not reproduced", "warn", "Not fixed: no test showed the bug"),
    "escalated": Wording("failed", "Escalated", "warn", "Not fixed: a person is needed"),
    "failing": Wording("finished", "Failing", "bad", "Not fixed: no fix was asked for"),
    "tests_unrunnable": Wording("failed", "Tests cannot run", "bad", "Not fixed: the tests cannot run"),
    "model_unavailable": Wording("failed", "Model unavailable", "bad", "Not fixed: the model did not answer"),
    "budget_exhausted": Wording("stopped", "Budget spent", "warn", "Not fixed: the budget is spent"),
    "interrupted": Wording("stopped", "Interrupted", "idle", "Not fixed: the run was interrupted"),
    "running": Wording("running", "Running", "live", "Not fixed yet: the loop is running"),
    "stopped": Wording("killed", "Killed", "idle", "Not fixed: the run was killed before it finished"),
    "in_progress": Wording("running", "In progress", "live", "Under investigation"),
    "complete": Wording("finished", "Complete", "good", "The investigation is complete"),
    "blocked": Wording("stopped", "Blocked", "warn", "The investigation is blocked"),
    "unreadable": Wording("failed", "Unreadable", "bad", "It cannot be read"),
}
RESULTS = {
    "passed": "the tests pass",
    "new_error": "a different failure",
    "same_error": "the same failure",
    "regression": "broke other tests",
}
NEXT_ACTIONS = {
    "resolved": "finish",
    "continue_debug": "go on debugging",
    "re_hypothesize": "look for another cause",
    "revert_all": "undo all changes",
    "escalate": "hand over to a person",
}


class Status(NamedTuple):
    state: State
    stage: Stage
    label: str
    tone: Tone
    answer: str
    next_steps: list[str]
    """Commands, each to be run as it is."""
    to_apply: bool = False
    """It has a patch, whole or partial, that waits to be delivered."""

    @classmethod
    def of(
        cls,
        state: State,
        next_steps: Sequence[str] = (),
        *,
        has_patch: bool = False,
        delivered: bool = False,
        undelivered: bool = False,
    ) -> "Status":
        """`undelivered`: the last delivery that was asked for failed."""
        status = cls(state, *STATES[state], list(next_steps))
        status = status._replace(to_apply=has_patch and state != "running" and (undelivered or not delivered))
        if undelivered:
            answer = f"{status.answer}, but it was not delivered"
            return status._replace(stage="failed", label="Not delivered", tone="bad", answer=answer)
        if delivered and status.tone == "good":
            return status._replace(stage="delivered", label="Delivered", answer=f"{status.answer}, delivered")
        if delivered:
            return status._replace(stage="delivered", label="Partly delivered")
        return status

    def with_failed_check(self) -> "Status":
        answer = "Not fixed: the tests pass, but the case's check does not"
        return self._replace(stage="failed", label="Check failed", tone="warn", answer=answer)


def delivery_facts(
    applied: Sequence[str], branch: str | None, pull_request: str | None, error: str | None
) -> dict[str, str]:
    """What was done with a patch, by label."""
    facts = {
        "Applied to": ", ".join(applied),
        "Committed to branch": branch,
        "Pull request": pull_request,
        "Not delivered": error,
    }
    return {label: text for label, text in facts.items() if text}
