"""What a triage was asked to do, and what it works with."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, Field

from ..errors import CancelledError, Outcome, UsageError
from ..locks import sole_writer
from ..masking import Masker
from ..runners.results import CaseResult, SuiteRun
from ..runners.runner import Runner
from ..session.store import new_id, state_folder
from ..settings import Settings
from ..workspace.copy import Workspace
from .batch import Batch, triage_folder
from .kinds import Finding
from .reports import Reports

Progress = Callable[[Batch], None]


class Request(BaseModel):
    """The flags of `debugloop triage`."""

    repo: Path = Path()
    junit: list[str] = []
    run_suite: bool = False
    """Run the suite even though `junit` is given."""
    explain: bool = False
    baseline: str = ""
    fix: bool = False
    jobs: int = Field(default=1, ge=1, le=256)
    scheduler: str = ""
    worker_setup: str = ""
    apply: bool = False
    branch: str = ""

    @property
    def reads_reports_only(self) -> bool:
        return bool(self.junit) and not (self.run_suite or self.fix)


class Desk:
    """Only `batch` outlives the process. The copy is made on first use, so reports alone need none."""

    def __init__(self, request: Request, settings: Settings, on_progress: Progress | None = None) -> None:
        self.request, self.settings, self.repo = request, settings, request.repo.resolve()
        self.cancel = threading.Event()
        self.masker = Masker.for_project(self.repo, settings)
        self.resources = ExitStack()
        self.lock = threading.RLock()
        """Held while the batch is changed or saved, since sessions end on their own threads."""
        self.batch = Batch(id=new_id(), fix=request.fix)
        self.baseline: Batch | None = None
        self.resumed = False
        self.suite: SuiteRun | None = None
        self.reports: Reports | None = None
        self.failed: dict[str, CaseResult] = {}
        self.findings: dict[str, Finding] = {}
        self.polluters: dict[str, list[str]] = {}
        self.spent_on_diagnoses = 0.0
        self.all_pass = False
        """Whether the whole suite ran to its end and passed with the combined patch."""
        self.stop: tuple[Outcome, str] | None = None
        """Why the batch cannot be finished now; what has been done is still reported."""
        self._on_progress = on_progress

    @cached_property
    def workspace(self) -> Workspace:
        return self.resources.enter_context(Workspace.create(self.repo, self.settings))

    @cached_property
    def runner(self) -> Runner:
        return Runner(
            self.workspace, self.settings, self.workspace.scratch / "logs", self.masker, self.cancel
        )

    @property
    def folder(self) -> Path:
        return triage_folder(self.repo) / self.batch.id

    def hold(self, batch: Batch) -> None:
        """Become the only writer of this batch, until the desk is closed or the process ends."""
        state_folder(self.repo)
        busy = UsageError(f"triage {batch.id} is fixing the same failures: wait for it or stop it")
        self.resources.enter_context(sole_writer(triage_folder(self.repo) / batch.id, busy))
        self.batch = batch

    def save(self) -> None:
        with self.lock:
            try:
                state_folder(self.repo)
                self.batch.save(self.folder / "triage.json")
            except OSError as error:
                if self.request.fix:
                    raise
                self.warn(f"The result was not saved in {self.folder.parent}: {error.strerror}")

    def warn(self, warning: str) -> None:
        if warning not in self.batch.warnings:
            self.batch.warnings.append(warning)

    def announce(self, step: str) -> None:
        if self.cancel.is_set():
            raise CancelledError("stopped on request")
        self.batch.step = step
        self.show()

    def show(self) -> None:
        if self._on_progress:
            with self.lock:
                self._on_progress(self.batch)
