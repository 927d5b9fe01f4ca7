"""A triage under way: the project and the executor that its steps share, and the batch that they fill."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..batch.executor import Executor
from ..batch.job import Drive
from ..domain.results import CaseResult
from ..errors import CancelledError, UsageError
from ..frameworks.junit.sets import Reports, read_reports
from ..frameworks.runner import Runner
from ..host.files import state_folder
from ..host.locks import sole_writer
from ..host.settings import Settings
from ..llm.budget import CostCap
from ..llm.client import ModelClient
from ..project import Project
from ..session.session import Session
from ..session.store import new_id, sessions_folder
from ..workspace.copy import Workspace
from .batch import Batch, triage_folder
from .state import TriageState

OnProgress = Callable[[Batch], None]

_CHECKOUT_MARKS = (".git", "pyproject.toml", "package.json", "pom.xml", "go.mod", "Cargo.toml")


class Triage:
    """Can be opened from the state at any step. Each part is made on first use, so reports need no copy.

    A step reads `state`, and changes only `batch` and `stop`, which are its own copies.
    """

    def __init__(
        self,
        state: TriageState,
        settings: Settings,
        drive: Drive,
        cancel: threading.Event,
        on_progress: OnProgress | None = None,
    ) -> None:
        self.repo, self.cancel = state.repo.resolve(), cancel
        self.own_reports = [pattern for pattern in state.junit if pattern in settings.test_cmd]
        """Those that the test command itself writes."""
        self.settings = settings.changed(junit=self.own_reports or None)
        self._drive, self._on_progress = drive, on_progress
        self._resources = ExitStack()
        self.project = self._resources.enter_context(Project(self.repo, self.settings, cancel=self.cancel))
        self._executor: Executor | None = None
        self.masker = self.project.masker
        self.cap = replace(state.cap) if state.cap else CostCap.of(settings)
        """For the diagnoses and the sessions together."""
        self.lock = threading.RLock()
        """Held while the batch is changed or saved, since sessions end on their own threads."""
        self._held: set[Path] = set()
        self.begin_step(state)
        if state.batch and (state.fix or self.folder.exists()):
            self.hold()

    def check_after_pause(self) -> None:
        """Raises UsageError if the state that this was opened from no longer holds."""
        state, file = self.state, self.folder / "triage.json"
        if state.batch and file.exists() and Batch.load(file).outcome in ("resolved", "escalated", "failing"):
            raise UsageError(f"triage {self.batch.id} has ended since this checkpoint: start it again")
        if state.start and state.start.base != self.workspace.base:
            raise UsageError("the project changed during the pause: start the triage again")

    def begin_step(self, state: TriageState) -> None:
        self.state, self.stop = state, state.stop
        self.batch = state.batch.working_copy() if state.batch else Batch(id=new_id(), fix=state.fix)

    def close(self) -> None:
        self.cancel.set()
        self._resources.close()

    def stop_sessions(self) -> None:
        if self._executor:
            self._executor.cancel()

    @cached_property
    def workspace(self) -> Workspace:
        workspace = self.project.workspace
        if start := self.state.start:
            workspace.test_code.update({path: set(names) for path, names in start.test_code.items()})
        return workspace

    @property
    def test_code(self) -> dict[str, list[str]]:
        return {path: sorted(names) for path, names in self.workspace.test_code.items()}

    @cached_property
    def runner(self) -> Runner:
        _, runner = self.workspace, self.project.runner
        runner.on_news = lambda news: self.announce(f"{self.batch.step.partition(': ')[0]}: {news}")
        if suite := self.state.suite:
            runner.learn_duration(suite)
        return runner

    @cached_property
    def reports(self) -> Reports:
        """They are not in the state, which may be stored or traced, since their text is not yet masked."""
        root = self.repo if any((self.repo / mark).exists() for mark in _CHECKOUT_MARKS) else None
        reports = read_reports(self.state.junit, root)
        # The ids of failures are as a run here would have them: a test's parameter can be a secret.
        for test in failures_among(reports.results):
            if (masked := self.masker.mask_parameters(test)) != test:
                reports.results[masked] = reports.results.pop(test).model_copy(update={"id": masked})
                reports.runners[masked] = reports.runners.pop(test)
                reports.passes_elsewhere |= {masked} if test in reports.passes_elsewhere else set()
        return reports

    @cached_property
    def failed(self) -> dict[str, CaseResult]:
        """The results of the failing tests: the suite's, or else the reports'."""
        here = failures_among(self.state.suite.results) if self.state.suite else {}
        try:
            return {test: here.get(test) or self.reports.results[test] for test in self.state.failing}
        except KeyError as error:
            raise UsageError(f"the reports no longer hold {error}: start the triage again") from error

    @property
    def executor(self) -> Executor:
        with self.lock:
            if self._executor is None:
                executor = Executor(
                    self._drive,
                    sessions_folder(self.repo),
                    jobs=self.state.jobs,
                    scheduler=self.state.scheduler,
                    max_cost=self.cap,
                    on_progress=self._follow,
                )
                self._executor = self._resources.enter_context(executor)
            return self._executor

    def model_client(self) -> ModelClient:
        """Its time counts from now, so each step opens its own."""
        log, usage = self.folder / "calls.jsonl", self.batch.usage
        return ModelClient(
            self.settings, usage, log, self.masker, notify=self.warn, cancel=self.cancel, cap=self.cap
        )

    @property
    def folder(self) -> Path:
        return triage_folder(self.repo) / self.batch.id

    def hold(self) -> None:
        """Become the only writer of the batch, until the triage is closed or the process ends."""
        if self.folder not in self._held:
            state_folder(self.repo)
            busy = UsageError(f"triage {self.batch.id} is fixing the same failures: wait for it or stop it")
            self._resources.enter_context(sole_writer(self.folder, busy, patience=1))
            self._held.add(self.folder)

    def save(self) -> None:
        """A stored batch with no outcome and no writer counts as killed."""
        with self.lock:
            try:
                self.hold()
                self.batch.save(self.folder / "triage.json")
            except OSError as error:
                if self.state.fix:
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

    def _follow(self, session_id: str, session: Session) -> None:
        with self.lock:
            group = next(group for group in self.batch.groups if group.session_id == session_id)
            group.step = session.dashboard.current_step
            self.batch.charge(group, session.usage)
        self.show()


def failures_among(results: dict[str, CaseResult]) -> dict[str, CaseResult]:
    return {test: result for test, result in results.items() if result.status in ("failed", "flaky")}
