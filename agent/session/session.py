"""The whole session document."""

from typing import Any

from pydantic import Field, model_validator

from ..domain.suspects import GuiltyCommit
from ..domain.usage import Usage
from ..errors import UsageError
from .iteration import Iteration
from .migration import migrated
from .run import Run
from .schema import (
    BugSummary,
    CodebaseMap,
    ConfidenceStep,
    Dashboard,
    Event,
    Fix,
    Hypothesis,
    Metadata,
    Phases,
    PlannedChange,
    Recommendations,
    RootCause,
    RuledOut,
    Section,
)


class Session(Section):
    """A bug investigation. `run` is absent from one that another agent keeps by itself."""

    dashboard: Dashboard = Field(default_factory=Dashboard)
    bug_summary: BugSummary = Field(default_factory=BugSummary)
    phases: Phases = Field(default_factory=Phases)
    hypotheses: list[Hypothesis] = []
    ruled_out: list[RuledOut] = []
    timeline: list[Event] = []
    confidence_journey: list[ConfidenceStep] = []
    codebase_map: CodebaseMap | None = None
    root_cause: RootCause | None = None
    fix: Fix | None = None
    recommendations: Recommendations | None = None
    metadata: Metadata = Field(default_factory=Metadata)
    iterations: list[Iteration] = []
    planned_changes: list[PlannedChange] = []
    guilty_commit: GuiltyCommit | None = None
    usage: Usage = Field(default_factory=Usage)
    run: Run | None = None

    @model_validator(mode="before")
    @classmethod
    def _up_to_date(cls, document: Any) -> Any:
        return migrated(document)

    @property
    def loop(self) -> Run:
        """`run`, for code that only makes sense on a session that the loop drives."""
        if self.run is None:
            raise UsageError(
                "this session was not started by `debugloop fix`, so it has no run to go on with"
            )
        return self.run

    def document(self) -> dict[str, Any]:
        """The session as it stands on disk: what is unknown is left out."""
        unused = set() if self.planned_changes else {"planned_changes"}
        return self.model_dump(mode="json", exclude_none=True, exclude=unused) | {
            "usage": self.usage.model_dump()
        }
