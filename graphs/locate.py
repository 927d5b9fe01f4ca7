"""The Python API for finding suspects: no model, no key and no graph."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import BaseModel

from ..agent.errors import UsageError
from ..agent.evidence import locate as evidence
from ..agent.evidence.codebase import Codebase
from ..agent.evidence.describe import summary
from ..agent.evidence.model import Suspect, Variables
from ..agent.masking import Masker
from ..agent.runners.runner import Runner
from ..agent.runners.targets import choose_targets
from ..agent.settings import Settings, load_settings
from ..agent.workspace.copy import Workspace


class LocatedSuspect(Suspect):
    source: str
    """Its lines, with secrets masked."""


class LocateResult(BaseModel):
    summary: str
    tests: list[str] = []
    """The failing targets; empty if they all pass."""
    suspects: list[LocatedSuspect] = []
    """Best first."""
    variables: list[Variables] = []


def locate(
    repo: Path | str = ".",
    tests: Sequence[str] = (),
    *,
    settings: Settings | None = None,
    since: str = "",
    on_progress: Callable[[str], None] = lambda step: None,
    cancel: threading.Event | None = None,
) -> LocateResult:
    """Run the tests in a private copy and rank what may make them fail. Nothing is written to `repo`.

    `tests` chooses the targets (default: all that fail). The recent change is the uncommitted diff, or
    that since the revision `since`. Raises UsageError, UnrunnableTestsError or CancelledError.
    """
    if not (repo := Path(repo).resolve()).is_dir():
        raise UsageError(f"{repo} is not a folder")
    settings = settings or load_settings(repo)
    masker = Masker.for_project(repo, settings)
    with Workspace.create(repo, settings) as workspace:
        change = workspace.previous_change(since)
        runner = Runner(workspace, settings, workspace.scratch / "logs", masker, cancel)
        on_progress(f"Running {runner.command}")
        run = runner.baseline()
        on_progress(run.summary())
        if not (targets := choose_targets(run, tests)):
            return LocateResult(summary="The tests pass: there is nothing to locate.")
        found = evidence.locate(workspace, runner, run, targets, settings, masker, change)
        codebase = Codebase(workspace)
        files = {suspect.file for suspect in found.suspects}
        lines = {file: masker.mask(codebase.text(file) or "").split("\n") for file in files}
    suspects = [
        LocatedSuspect(**dict(s), source="\n".join(lines[s.file][s.start_line - 1 : s.end_line]))
        for s in found.suspects
    ]
    return LocateResult(summary=summary(found), tests=targets, suspects=suspects, variables=found.variables)
