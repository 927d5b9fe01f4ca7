"""The Python API for finding suspects: no model, no key and no graph."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import BaseModel

from ..agent.domain.suspects import GuiltyCommit, Suspect, Variables
from ..agent.evidence import bisection
from ..agent.evidence import locate as evidence
from ..agent.evidence.codebase import Codebase
from ..agent.frameworks.targets import choose_targets
from ..agent.host.files import project_folder
from ..agent.host.settings import Settings, load_settings
from ..agent.loop.suspects import summary
from ..agent.project import Project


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
    guilty_commit: GuiltyCommit | None = None


def locate(
    repo: Path | str = ".",
    tests: Sequence[str] = (),
    *,
    settings: Settings | None = None,
    since: str = "",
    bisect: bool = False,
    on_progress: Callable[[str], None] = lambda step: None,
    cancel: threading.Event | None = None,
) -> LocateResult:
    """Run the tests in a private copy and rank what may make them fail. Nothing is written to `repo`.

    `tests` chooses the targets (default: all that fail). The recent change is the uncommitted diff, or
    that since the revision `since`. Raises UsageError, UnrunnableTestsError or CancelledError.
    """
    repo = project_folder(repo)
    settings = settings or load_settings(repo)
    with Project(repo, settings, cancel=cancel) as project:
        workspace, masker = project.workspace, project.masker
        change, runner = workspace.previous_change(since), project.runner
        runner.on_news = on_progress
        on_progress(f"Running {runner.command}")
        run = runner.baseline()
        on_progress(run.summary())
        if not (targets := choose_targets(run, tests)):
            return LocateResult(summary="The tests pass: there is nothing to locate.")
        guilty = (
            bisection.bisect(runner, run, targets, since, on_progress) if bisect else bisection.Bisected("")
        )
        found = evidence.locate(
            workspace, runner, run, targets, settings, masker, change, guilty=guilty.lines
        )
        codebase = Codebase(workspace)
        files = {suspect.file for suspect in found.suspects}
        lines = {file: masker.mask(codebase.text(file) or "").split("\n") for file in files}
    suspects = [
        LocatedSuspect(**dict(s), source="\n".join(lines[s.file][s.start_line - 1 : s.end_line]))
        for s in found.suspects
    ]
    return LocateResult(
        summary=f"{guilty.summary}\n{summary(found)}".strip(),
        guilty_commit=guilty.commit,
        tests=targets,
        suspects=suspects,
        variables=found.variables,
    )
