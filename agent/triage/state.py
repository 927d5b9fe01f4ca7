"""What a triage was asked to do, and what it has found so far: the state of its graph."""

import operator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from ..batch.executor import newest
from ..batch.job import SharedStart
from ..domain.results import SuiteRun
from ..errors import Outcome
from ..evidence.bisection import Bisected
from ..llm.budget import CostCap
from ..workspace.delivery import Destination
from .batch import Batch, Kind

Classification = tuple[Kind, str]
"""A kind, and the evidence for it."""
Stop = tuple[Outcome, str]
"""Why the batch cannot be finished now; what has been done is still reported."""


class TriageOptions(BaseModel):
    """The flags of `debugloop triage`."""

    repo: Path = Path()
    junit: list[str] = []
    run_suite: bool = False
    """Run the suite even though `junit` is given."""
    explain: bool = False
    bisect: bool = False
    since: str = ""
    baseline: str = ""
    fix: bool = False
    jobs: int = Field(default=1, ge=1, le=256)
    scheduler: str = ""
    worker_setup: str = ""
    apply: bool = False
    branch: str = ""
    pr: bool = False

    @property
    def destination(self) -> Destination:
        return Destination(self.apply, self.branch, self.pr)

    @property
    def arguments(self) -> list[str]:
        reports = (str(Path(report).absolute()) if Path(report).exists() else report for report in self.junit)
        words = [word for report in reports for word in ("--junit", report)]
        flags = TriageOptions.model_fields.keys() - {"repo", "junit", "run_suite"}
        chosen = self.model_dump(exclude_defaults=True, include=flags)
        for name, value in chosen.items():
            words += [f"--{name.replace('_', '-')}", *[str(value)] * (value is not True)]
        return words

    @property
    def reads_reports_only(self) -> bool:
        return bool(self.junit) and not (self.run_suite or self.fix or self.bisect)


class TriageState(TriageOptions):
    """With the user's files and reports, this is all that the next step needs."""

    batch: Annotated[Batch | None, newest] = None
    stop: Annotated[Stop | None, newest] = None
    resumed: bool = False
    """The batch is a stopped one, which has its groups already."""
    earlier: Batch | None = None
    """The triage that `baseline` names."""
    start: SharedStart | None = None
    """None if only reports were read."""
    failing: list[str] = []
    classifications: dict[str, Classification] = {}
    """By test."""
    polluters: dict[str, list[str]] = {}
    bisected: dict[str, Bisected] = {}
    """By group."""
    cap: CostCap | None = None
    """With what the diagnoses have spent of it."""
    slots: int = 1
    """How many sessions run at once."""
    attempted: Annotated[list[str], operator.add] = []
    """The groups that were given a session."""
    combined: SuiteRun | None = None
    """The run with the combined patch."""

    @property
    def suite(self) -> SuiteRun | None:
        return self.start.suite if self.start else None
