"""What a triage was asked to do, and what it has found so far: the state of its graph."""

import glob
import operator
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from ..batch.executor import newest
from ..batch.job import SharedStart
from ..domain.results import SuiteRun
from ..domain.suspects import Evidence
from ..errors import Outcome
from ..evidence.bisection import Bisected
from ..host.commands import as_options, from_anywhere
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
    against: str = ""
    fix: bool = False
    jobs: int = Field(default=1, ge=1, le=256)
    scheduler: str = ""
    worker_setup: str = ""
    apply: bool = False
    branch: str = ""
    pr: bool = False
    signoff: bool = False

    @property
    def destination(self) -> Destination:
        return Destination(self.apply, self.branch, self.pr, self.signoff)

    def arguments(self, own_reports: Collection[str]) -> list[str]:
        """Of a command that asks for the same from any folder.

        A report that the test command writes stays as that command names it, which is how it is recognised.
        """
        reports = [each if self.run_suite and each in own_reports else _absolute(each) for each in self.junit]
        flags = TriageOptions.model_fields.keys() - {"repo", "junit", "run_suite"}
        chosen = {"junit": reports, **self.model_dump(exclude_defaults=True, include=flags)}
        if self.baseline:
            chosen["baseline"] = from_anywhere(self.baseline)
        return as_options(chosen)

    @property
    def reads_reports_only(self) -> bool:
        return bool(self.junit) and not (self.run_suite or self.fix or self.bisect or self.against)


def _absolute(pattern: str) -> str:
    path = Path(pattern).expanduser()
    return str(path.absolute() if path.exists() else glob.escape(str(Path.cwd())) / path)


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
    evidence: dict[str, Evidence] = {}
    """By group, what tracing found, for its session."""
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
