"""The public sections of a session. Keys are camelCase on disk, but for those of an iteration's record."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue
from pydantic.alias_generators import to_camel

from ..domain.results import Comparison
from ..domain.status import RESULTS

FORMAT_VERSION = 7


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _iso(text: str) -> str:
    datetime.fromisoformat(text)
    return text


Timestamp = Annotated[str, AfterValidator(_iso)]
Score = Annotated[float, Field(ge=1, le=10)]
Confidence = Annotated[float, Field(ge=0, le=10)]
EventType = Literal["phase_start", "phase_complete", "hypothesis", "evidence", "milestone", "note"]


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )


class Dashboard(Section):
    ticket_id: str = ""
    title: str = Field(default="", max_length=100)
    status: Literal["in_progress", "complete", "blocked"] = "in_progress"
    progress: float = Field(default=0, ge=0, le=100)
    confidence: Confidence = 0
    current_phase: str = ""
    current_step: str = ""
    started_at: Timestamp = Field(default_factory=now)
    completed_at: Timestamp | None = None
    top_suspects: list[str] | None = None
    hypothesis_count: int | None = Field(default=None, ge=0)


class BugSummary(Section):
    title: str = ""
    ticket_id: str = ""
    description: str = ""
    impact: Literal["Critical", "High", "Medium", "Low"] | None = None
    frequency: str | None = None
    environment: str | None = None
    reproduction_steps: str | list[str] = []


class SuspiciousComponent(Section):
    name: str
    likelihood: Score
    reasoning: str
    evidence: list[str]


class Subsection(Section):
    id: str
    title: str
    suspicious_components: list[SuspiciousComponent]
    key_findings: list[str]


class TopSuspect(Section):
    name: str
    average_likelihood: float
    appearances: int
    consolidated_reasoning: str


class LogPoint(Section):
    file: str
    line: int
    purpose: str
    data: list[str]


class InstrumentationPlan(Section):
    approach: str
    log_points: list[LogPoint]


class Phase(Section):
    complete: bool = False
    summary: str = ""
    findings: JsonValue = None


class LocatePhase(Phase):
    subsections: list[Subsection] | None = None
    top_suspects: list[TopSuspect] | None = None


class HypothesisPhase(Phase):
    hypotheses_generated: int = Field(default=0, ge=0)
    instrumentation_plan: InstrumentationPlan | None = None


class ExtraPhase(Phase):
    """Any phase past the first three. It may hold keys of its author's choosing."""

    model_config = ConfigDict(extra="allow")


class Phases(Section):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, ExtraPhase] = Field(init=False)

    reproduce: Phase = Field(default_factory=Phase, alias="phase-0")
    locate: LocatePhase = Field(default_factory=LocatePhase, alias="phase-1")
    hypothesize: HypothesisPhase = Field(default_factory=HypothesisPhase, alias="phase-2")

    def numbered(self, number: int) -> Phase:
        """The phase of that number, added if it is new."""
        if number < 3:
            return (self.reproduce, self.locate, self.hypothesize)[number]
        return self.__pydantic_extra__.setdefault(f"phase-{number}", ExtraPhase())


class Hypothesis(Section):
    id: str
    title: str
    description: str
    likelihood: Score
    status: Literal["pending", "testing", "confirmed", "rejected"]
    evidence_strength_score: Score
    testability_score: Score
    impact_scope: Score
    reasoning: str
    evidence: list[str] | None = None
    logs: list[str] | None = None
    conclusion: str | None = None
    rejection_reason: str | None = None


class RuledOut(Section):
    id: str
    title: str
    reason: str
    evidence: list[str]
    timestamp: Timestamp


class Event(Section):
    timestamp: Timestamp
    phase: str
    event: str
    type: EventType


class ConfidenceStep(Section):
    phase: str
    confidence: Confidence
    timestamp: Timestamp
    reasoning: str


class Component(Section):
    name: str
    path: str
    role: str
    relationships: list[str]
    suspicious_score: Score


class DataFlow(Section):
    source: str = Field(validation_alias="from", serialization_alias="from")
    to: str
    data_type: str
    transformations: list[str] | None = None


class CodebaseMap(Section):
    components: list[Component]
    data_flow: list[DataFlow] | None = None


class RootCause(Section):
    component: str
    file: str
    line_numbers: str | None = None
    category: str
    explanation: str
    evidence: list[str]


class Fix(Section):
    approach: str
    files: list[str]
    estimated_complexity: Literal["Simple", "Moderate", "Complex"]
    risk_assessment: str
    testing_strategy: str
    implementation: str


class PlannedChange(Section):
    iteration: int
    reason: str
    files: list[str]
    diff: str
    lines_changed: int
    untested: list[str] = []
    """Only in sessions of format version 2: places that were changed though no test needed it."""


class Recommendations(Section):
    immediate: list[str]
    short_term: list[str]
    long_term: list[str]
    monitoring: list[str]


class Metadata(Section):
    workflow_version: str | None = None
    project_type: str | None = None
    bug_complexity: str | None = None
    automation_level: str | None = None
    format_version: int = FORMAT_VERSION
    workflow_id: str = "bug-investigation"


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
