"""Why a run stopped. Each error is one short message for a person, and an exit status."""

from collections.abc import Sequence
from typing import Literal

Outcome = Literal[
    "resolved",
    "nothing_to_fix",
    "reproduced",
    "not_reproduced",
    "escalated",
    "tests_unrunnable",
    "model_unavailable",
    "budget_exhausted",
    "interrupted",
]

EXIT_STATUS: dict[Outcome, int] = {
    "resolved": 0,
    "nothing_to_fix": 0,
    "reproduced": 0,
    "not_reproduced": 1,
    "escalated": 1,
    "tests_unrunnable": 3,
    "model_unavailable": 4,
    "budget_exhausted": 5,
    "interrupted": 130,
}


class DebugloopError(Exception):
    """An expected failure. Its message names the cause and, where there is one, the remedy."""

    exit_status = 1


class UsageError(DebugloopError):
    """Wrong arguments, settings or input files."""

    exit_status = 2


class RunStoppedError(DebugloopError):
    """Ends a run early, with an outcome that the session records."""

    outcome: Outcome

    def __init__(self, message: str = "", flags: Sequence[str] = ()) -> None:
        """`flags` are those with which `resume` gets past it."""
        super().__init__(message)
        self.flags = flags

    def __init_subclass__(cls) -> None:
        cls.exit_status = EXIT_STATUS[cls.outcome]


class UnrunnableTestsError(RunStoppedError):
    """No interpreter, no tests, or a missing third-party dependency."""

    outcome = "tests_unrunnable"


class ModelUnavailableError(RunStoppedError):
    """The endpoint cannot be reached, refuses the key, or is out of credit."""

    outcome = "model_unavailable"


class BudgetExhaustedError(RunStoppedError):
    """A cap on cost, calls or time was reached."""

    outcome = "budget_exhausted"


class OutOfTimeError(BudgetExhaustedError):
    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"reached the cap of {seconds:g} s (--max-time)", ["--max-time", f"{max(60, 2 * seconds):g}"]
        )


class CancelledError(RunStoppedError):
    """The caller set the run's cancel event."""

    outcome = "interrupted"
