"""The record of one iteration of the loop. Its keys are snake_case, on disk too."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from ..domain.results import Comparison
from ..domain.status import RESULTS

NextAction = Literal["continue_debug", "resolved", "revert_all", "escalate", "re_hypothesize"]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class ErrorAnalysis(_Record):
    error_type: str | None = None
    is_new_error: bool | None = None
    is_related_to_change: bool | None = None
    root_cause_theory: str | None = None


class HypothesisUpdate(_Record):
    original_hypothesis: str | None = None
    still_valid: bool | None = None
    new_confidence: float | None = Field(default=None, ge=0, le=1)
    evidence: str | None = None


class ChangeRecord(_Record):
    """Empty when the iteration ended with no change to test."""

    file: str | None = None
    diff: str | None = None
    description: str | None = None
    lines_changed: int | None = Field(default=None, le=10)


class ResultRecord(_Record):
    """Empty when no test ran."""

    command: str | None = None
    passed: bool | None = None
    output_summary: str | None = None
    compared_to_previous: Comparison | None = None


class Iteration(_Record):
    iteration: int = Field(ge=1, le=10)
    error_analysis: ErrorAnalysis
    hypothesis_update: HypothesisUpdate | None = None
    change: ChangeRecord
    test_result: ResultRecord
    next_action: NextAction
    iterations_remaining: int | None = None


def result_in_words(result: ResultRecord) -> str:
    """Another agent may record only whether the tests passed."""
    if result.compared_to_previous:
        return RESULTS[result.compared_to_previous]
    return {True: RESULTS["passed"], False: "the tests fail", None: "not tested"}[result.passed]
