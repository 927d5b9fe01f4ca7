"""How each state of a session is put to a reader."""

from typing import Literal, NamedTuple

from ...agent.session.listing import State


class Wording(NamedTuple):
    label: str
    tone: Literal["good", "live", "warn", "bad", "idle"]
    answer: str
    """To "is it fixed?"."""
    command: str = ""
    """The debugloop command that takes the session further."""


STATES: dict[State, Wording] = {
    "resolved": Wording("Resolved", "good", "Fixed with this patch", "apply"),
    "nothing_to_fix": Wording("Nothing to fix", "good", "Nothing to fix: the tests already pass"),
    "escalated": Wording("Escalated", "warn", "Not fixed: a person is needed", "resume"),
    "tests_unrunnable": Wording("Tests cannot run", "bad", "Not fixed: the tests cannot run", "doctor"),
    "model_unavailable": Wording("Model unavailable", "bad", "Not fixed: the model did not answer", "resume"),
    "budget_exhausted": Wording("Budget spent", "warn", "Not fixed: the budget is spent", "resume"),
    "interrupted": Wording("Interrupted", "idle", "Not fixed: the run was interrupted", "resume"),
    "running": Wording("Running", "live", "Not fixed yet: the loop is running"),
    "stopped": Wording("Stopped", "idle", "Not fixed: the run stopped before it finished", "resume"),
    "in_progress": Wording("In progress", "live", "Under investigation"),
    "complete": Wording("Complete", "good", "The investigation is complete"),
    "blocked": Wording("Blocked", "warn", "The investigation is blocked"),
    "unreadable": Wording("Unreadable", "bad", "The session cannot be read"),
}
