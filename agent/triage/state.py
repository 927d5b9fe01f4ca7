"""What a triage was asked to do, and all that it works with while it runs."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, Field

from ..domain.results import CaseResult, SuiteRun
from ..errors import CancelledError, Outcome, UsageError
from ..evidence.bisection import Bisected
from ..frameworks.junit.sets import Reports
from ..frameworks.runner import Runner
from ..host.commands import as_flags, given_for
from ..host.files import state_folder
from ..host.locks import sole_writer
from ..host.settings import Settings
from ..llm.budget import CostCap
from ..project import Project
from ..session.store import new_id
from ..workspace.copy import Workspace
from ..workspace.delivery import Destination
from .batch import Batch, triage_folder
from .kinds import Classification

OnProgress = Callable[[Batch], None]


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
        chosen = self.model_dump(exclude_defaults=True, exclude={"repo", "junit", "run_suite"})
        for name, value in chosen.items():
            words += [f"--{name.replace('_', '-')}", *[str(value)] * (value is not True)]
        return words

    @property
    def reads_reports_only(self) -> bool:
        return bool(self.junit) and not (self.run_suite or self.fix or self.bisect)


class Triage:
    """Only `batch` outlives the process. The copy is made on first use, so reports alone need none."""

    def __init__(
        self, request: TriageOptions, settings: Settings, on_progress: OnProgress | None = None
    ) -> None:
        self.request, self.settings, self.repo = request, settings, request.repo.resolve()
        self.cancel = threading.Event()
        self.resources = ExitStack()
        self.project = self.resources.enter_context(Project(self.repo, settings, cancel=self.cancel))
        self.masker = self.project.masker
        self.lock = threading.RLock()
        """Held while the batch is changed or saved, since sessions end on their own threads."""
        flags = as_flags(given_for(self.repo, settings))
        arguments = list(map(self.masker.mask, [*request.arguments, *flags]))
        self.batch = Batch(id=new_id(), fix=request.fix, arguments=arguments)
        self.baseline: Batch | None = None
        self.resumed = False
        self.suite: SuiteRun | None = None
        self.reports: Reports | None = None
        self.failed: dict[str, CaseResult] = {}
        self.findings: dict[str, Classification] = {}
        self.polluters: dict[str, list[str]] = {}
        self.bisected: dict[str, Bisected] = {}
        """By group."""
        self.cap = CostCap.of(settings)
        """For the diagnoses and the sessions together."""
        self.combined: SuiteRun | None = None
        """The run with the combined patch."""
        self.all_pass = False
        """Whether the whole suite ran to its end and passed with the combined patch."""
        self.stop: tuple[Outcome, str] | None = None
        """Why the batch cannot be finished now; what has been done is still reported."""
        self._on_progress = on_progress

    @property
    def workspace(self) -> Workspace:
        return self.project.workspace

    @cached_property
    def runner(self) -> Runner:
        runner = self.project.runner_with(self.settings)
        runner.on_news = lambda news: self.announce(f"{self.batch.step.partition(': ')[0]}: {news}")
        return runner

    @property
    def folder(self) -> Path:
        return triage_folder(self.repo) / self.batch.id

    def hold(self, batch: Batch) -> None:
        """Become the only writer of this batch, until the triage is closed or the process ends."""
        state_folder(self.repo)
        busy = UsageError(f"triage {batch.id} is fixing the same failures: wait for it or stop it")
        self.resources.enter_context(sole_writer(triage_folder(self.repo) / batch.id, busy))
        batch.arguments, self.batch = self.batch.arguments, batch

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
