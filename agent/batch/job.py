"""A session that a batch wants run, running it in this process, and what came of it."""

import re
import shlex
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..domain.results import SuiteRun
from ..domain.text import headline
from ..domain.usage import Usage
from ..errors import CancelledError, DebugloopError, Outcome
from ..evidence.bisection import Bisected
from ..host.settings import Settings
from ..project import Project
from ..session.session import Session
from ..session.store import SessionFolder

# With a dollar sign before it, it is the shell's.
_PLACEHOLDER = re.compile(r"(?<!\$)\{(dest|suite|python)\}")


class SharedStart(BaseModel):
    """What a batch has found by running the whole suite, which its sessions then need not do."""

    suite: SuiteRun
    base: str
    test_code: dict[str, list[str]]


class Job(BaseModel):
    """Commands may use {dest}, {suite} and {python}, which are filled in where the job runs."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str
    """The id of its session."""
    repo: Path | None = None
    setup: str = ""
    """Builds the repository in {dest}, when there is no `repo`."""
    worker_setup: str = ""
    """Builds the test environment in a cluster worker's copy of the repository."""
    tests: list[str] = []
    bug: str = ""
    settings: Settings
    check: str = ""
    """Judges the patched copy, by its exit status."""
    check_dir: Path | None = None
    """The suite's folder."""
    title: str = ""
    bisected: Bisected | None = None
    start: SharedStart | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.repo is None) != bool(self.setup):
            raise ValueError("a job has either a repo or a setup command")
        return self

    def command(self, template: str, dest: Path) -> str:
        values = {"dest": dest, "suite": self.check_dir or ".", "python": sys.executable}
        return _PLACEHOLDER.sub(lambda name: shlex.quote(str(values[name[1]])), template)


class JobResult(BaseModel):
    id: str
    outcome: Outcome | None = None
    """None if the job could not be set up."""
    error: str = ""
    """Trouble with the set-up or the provider, which says nothing about the model's skill."""
    session: Path | None = None
    """The session's folder on this machine, if it got as far as having one."""
    usage: Usage = Field(default_factory=Usage)
    check_passed: bool | None = None
    """None if there is no check, or no fix to judge."""
    seconds: float = 0

    @classmethod
    def of(cls, session: Session, folder: Path) -> Self:
        run, usage = session.loop, session.usage
        error = run.reason if run.outcome in ("tests_unrunnable", "model_unavailable") else ""
        return cls(
            id=run.id, outcome=run.outcome, error=error, session=folder, usage=usage, seconds=usage.seconds
        )


def is_finished(session: Session) -> bool:
    return session.loop.outcome in ("resolved", "nothing_to_fix", "escalated", "not_reproduced")


def is_about_to_spend(session: Session) -> bool:
    """Where a total budget stops a session. A change that was paid for is still tested and concluded."""
    asking = "write_test", "analyze", "consult", "minimal_change"
    return session.loop.outcome is None and session.loop.node in asking


def passes_check(job: Job, repo: Path, folder: SessionFolder, cancel: threading.Event) -> bool:
    """Run `check` as a test command would be: in a fresh patched copy, which the environment imports."""
    with Project(
        repo, job.settings, logs=folder.logs / "check", session=folder.path, cancel=cancel
    ) as project:
        project.workspace.restore(folder.fix_patch.read_bytes())
        project.sandbox.show(filter(None, [job.check_dir]))
        command = job.command(job.check, project.workspace.root)
        run = project.runner_with(job.settings.changed(test_cmd=command, junit=[])).run()
    # Code under test can end pytest halfway with status 0.
    return run.exit_status == 0 and run.finished


Drive = Callable[[Job, Path, SessionFolder, Callable[[Session], None], threading.Event], Session]
"""Starts or resumes a job's session in this repository. It must be one that a worker can import."""


def run_job(
    drive: Drive,
    job: Job,
    find_repo: Callable[[], Path],
    folder: SessionFolder,
    on_progress: Callable[[Session], None],
    cancel: threading.Event,
) -> JobResult:
    """Start or resume the session unless it is finished, then judge its fix. Trouble is in the result."""
    result = JobResult(id=job.id)
    try:
        session = folder.load() if folder.file.exists() else None
        if session:
            result = JobResult.of(session, folder.path)
        repo = find_repo()
        if not (session and is_finished(session)):
            result = JobResult.of(drive(job, repo, folder, on_progress, cancel), folder.path)
        if job.check and result.outcome == "resolved":
            result.check_passed = passes_check(job, repo, folder, cancel)
    except CancelledError:
        result.outcome, result.error = "interrupted", ""
    except Exception as error:
        result.outcome, result.error = None, described(error)
    return result


def described(error: BaseException) -> str:
    """One job's trouble, even a fault of ours, must not cost the batch its other results."""
    return (
        str(error) if isinstance(error, DebugloopError) else headline(f"{type(error).__name__}: {error}", 500)
    )
