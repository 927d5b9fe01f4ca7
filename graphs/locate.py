"""The Python API for finding suspects: no model, no key and no graph."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import BaseModel

from ..agent.domain.suspects import GuiltyCommit, Suspect, Variables
from ..agent.evidence import bisection
from ..agent.evidence import locate as evidence
from ..agent.evidence.codebase import Codebase
from ..agent.evidence.excerpt import MaskedLines
from ..agent.evidence.upgrades import related_upgrades
from ..agent.frameworks.targets import choose_targets, modules_named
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

    `tests` chooses the targets (default: all that fail), and then only their files are run. The recent change
    is the uncommitted diff, or that since the revision `since`.
    Raises UsageError, UnrunnableTestsError or CancelledError.
    """
    repo = project_folder(repo)
    settings = settings or load_settings(repo)
    with Project(repo, settings, cancel=cancel) as project:
        change, runner = project.workspace.previous_change(since), project.runner
        runner.on_news = on_progress
        on_progress(f"Running {runner.command}")
        run = runner.baseline(modules_named(project.workspace, tests))
        on_progress(run.summary())
        if not (targets := choose_targets(run, tests)):
            return LocateResult(summary="The tests pass: there is nothing to locate.")
        guilty = bisection.Bisected("")
        if bisect:
            guilty = bisection.bisect(runner, run, targets, since, on_progress)
        found = evidence.locate(runner, run, targets, change, guilty=guilty.lines)
        found.upgrades = related_upgrades(runner, run, targets, found, since)
        lines = MaskedLines(Codebase(project.workspace), project.masker)
        suspects = [LocatedSuspect(**dict(each), source=lines.code_of(each)) for each in found.suspects]
    return LocateResult(
        summary=f"{guilty.summary}\n{summary(found)}".strip(),
        guilty_commit=guilty.commit,
        tests=targets,
        suspects=suspects,
        variables=found.variables,
    )
