"""A session that a batch wants run, building its repository, running it here, and what came of it."""

import re
import shlex
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Self
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..domain.results import SuiteRun
from ..domain.suspects import Evidence
from ..domain.text import clip, headline, printable
from ..domain.usage import Usage
from ..errors import CancelledError, DebugloopError, Outcome, UsageError
from ..evidence.bisection import Bisected
from ..host.process import execute, inheritable
from ..host.settings import Settings
from ..host.temp import TempFolder
from ..loop.toolkit import OnProgress
from ..project import Project
from ..session.session import Session
from ..session.store import SessionFolder

# With a dollar sign before it, it is the shell's.
_PLACEHOLDER = re.compile(r"(?<!\$)\{(dest|suite|python)\}")

SETUP_SECONDS = 3600


class SharedStart(BaseModel):
    """What a batch has found by running the whole suite, which its sessions then need not do."""

    suite: SuiteRun
    base: str
    test_code: dict[str, list[str]]


class Job(BaseModel):
    """Commands may use {dest}, {suite} and {python}, which are filled in where the job runs."""

    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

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
    """The suite's folder, if a command needs it."""
    title: str = ""
    since: str = ""
    bisected: Bisected | None = None
    start: SharedStart | None = None
    patch: bytes = b""
    is_steady: bool = False
    polluters: list[str] = []
    evidence: Evidence | None = None
    """These four are for the session's `GivenStart`."""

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

    @classmethod
    def of(cls, session: Session, folder: Path) -> Self:
        run = session.loop
        error = run.reason if run.outcome in ("tests_unrunnable", "model_unavailable") else ""
        return cls(id=run.id, outcome=run.outcome, error=error, session=folder, usage=session.usage)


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


Drive = Callable[[Job, Path, SessionFolder, OnProgress, threading.Event], Session]
"""Starts or resumes a job's session in this repository. It must be one that a worker can import."""


def run_job(
    drive: Drive,
    job: Job,
    find_repo: Callable[[], Path],
    folder: SessionFolder,
    on_progress: OnProgress,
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
    if isinstance(error, DebugloopError):
        return str(error)
    return headline(f"{type(error).__name__}: {error}", 500)


class Builds:
    """Thread-safe. All of it goes on `close`."""

    def __init__(self) -> None:
        self._folder = TempFolder(Path(tempfile.gettempdir()))
        self._made: dict[Hashable, Path | UsageError] = {}
        self._locks: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._guard = threading.Lock()

    def close(self) -> None:
        self._folder.remove()

    def once(self, key: Hashable, make: Callable[[Path], object]) -> Path:
        """The path that `make` created for this key. A UsageError from it is remembered too."""
        with self._guard:
            lock = self._locks[key]
        with lock:
            if key not in self._made:
                path = Path(tempfile.mkdtemp(dir=self._folder.path)) / "repo"
                try:
                    make(path)
                    self._made[key] = path
                except UsageError as error:
                    self._made[key] = error
        if isinstance(made := self._made[key], UsageError):
            raise UsageError(str(made))
        return made

    def repo_of(self, job: Job, cancel: threading.Event) -> Path:
        """The job's repository, built by its `setup` if it has none."""

        def build(dest: Path) -> None:
            self.run(job, job.setup, dest, job.check_dir or dest.parent, cancel)
            if not dest.is_dir():
                raise UsageError(f"the set-up command made no folder at {{dest}}: {job.setup}")

        return job.repo or self.once((job.setup, job.check_dir), build)

    def run(self, job: Job, template: str, dest: Path, folder: Path, cancel: threading.Event) -> None:
        """Run a set-up command in `folder`; UsageError unless it succeeds."""
        settings, deadline = job.settings, time.monotonic() + SETUP_SECONDS
        # Installing a project runs its code, which has no more right to the key than its tests do.
        environment = inheritable(settings)
        command, mark = ["/bin/sh", "-c", job.command(template, dest)], self._folder.scratch / uuid4().hex
        done = execute(command, folder, environment, mark, lambda: time.monotonic() > deadline, cancel)
        if done.status != 0:
            ending = f"exited with {done.status}" if done.status else f"took over {SETUP_SECONDS} s"
            output = Project(folder, settings).masker.mask(printable(done.output)).strip()
            raise UsageError(f"the set-up command {ending}: {clip(output, 2000) or template}")
