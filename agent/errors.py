"""The errors that callers may catch."""

from .domain.errors import (
    EXIT_STATUS,
    BudgetExhaustedError,
    CancelledError,
    DebugloopError,
    ModelUnavailableError,
    Outcome,
    RunStoppedError,
    UnrunnableTestsError,
    UsageError,
)

__all__ = [
    "EXIT_STATUS",
    "BudgetExhaustedError",
    "CancelledError",
    "DebugloopError",
    "ModelUnavailableError",
    "Outcome",
    "RunStoppedError",
    "UnrunnableTestsError",
    "UsageError",
]
