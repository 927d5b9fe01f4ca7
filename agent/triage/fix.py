"""Giving each group of a triage its own session of the fix graph."""

from ..batch.executor import Executor
from ..batch.job import Drive, Job, JobResult, SharedStart
from ..domain.usage import Usage
from ..errors import CancelledError
from ..host.settings import Settings
from ..llm.endpoint import choose_model
from ..llm.prompts import Prompts
from ..session.session import Session
from ..session.store import SessionFolder, sessions_folder
from .batch import RESUMABLE, Group
from .combine import is_cleared
from .state import OnProgress, Triage, TriageOptions


class FixingTriage(Triage):
    """A triage that can start sessions, here or on a cluster."""

    def __init__(
        self, drive: Drive, options: TriageOptions, settings: Settings, on_progress: OnProgress | None = None
    ) -> None:
        super().__init__(options, settings, on_progress)
        self._drive = drive
        self._executor: Executor | None = None

    def slots(self) -> int:
        """How many sessions may run at once. Raises UsageError, before any test runs, if none could."""
        request = self.request
        if request.explain or (request.fix and not request.scheduler):
            choose_model(self.settings)
            Prompts.load(self.settings.prompts)
        return self._sessions().slots if request.fix and request.scheduler else request.jobs

    def stop_everything(self) -> None:
        self.cancel.set()
        with self.lock:
            if self._executor:
                self._executor.cancel()

    def fix_group(self, group_id: str) -> None:
        """Run or resume the group's session, unless a finished one has cleared it meanwhile."""
        with self.lock:
            group = next(group for group in self.batch.groups if group.id == group_id)
            if self.cancel.is_set():
                raise CancelledError("stopped on request")
            if not group.awaits_fix:
                return
            if self.stop and self.stop[0] == "model_unavailable":
                group.outcome, group.reason = self.stop
                return
            group.session_id = group.session_id or f"{self.batch.id}-{group.id}"
            group.outcome, group.reason, group.step = None, "", "Starting"
            self.save()
            executor = self._sessions()
        self.show()
        result = executor.run(
            Job(
                id=group.session_id,
                repo=self.repo,
                worker_setup=self.request.worker_setup,
                tests=group.tests,
                settings=self.settings,
                title=group.title,
                start=self._start(),
                bisected=self.bisected.get(group.id),
            )
        )
        with self.lock:
            self._record(group, result)
            self.save()
        self.show()

    def _start(self) -> SharedStart | None:
        """A cluster's worker has an environment of its own, in which the tests may go otherwise."""
        if self.request.scheduler or not self.suite:
            return None
        test_code = {path: sorted(names) for path, names in self.workspace.test_code.items()}
        return SharedStart(suite=self.suite, base=self.workspace.base, test_code=test_code)

    def _sessions(self) -> Executor:
        if self._executor is None:
            executor = Executor(
                self._drive,
                sessions_folder(self.repo),
                jobs=self.request.jobs,
                scheduler=self.request.scheduler,
                max_cost=self.cap,
                on_progress=self._follow,
            )
            self._executor = self.resources.enter_context(executor)
        return self._executor

    def _follow(self, session_id: str, session: Session) -> None:
        with self.lock:
            group = next(group for group in self.batch.groups if group.session_id == session_id)
            group.step = session.dashboard.current_step
            self._charge(group, session.usage)
        self.show()

    def _record(self, group: Group, result: JobResult) -> None:
        folder = SessionFolder(result.session) if result.session else None
        run = folder.load().loop if folder else None
        group.outcome, group.step = result.outcome or "error", ""
        group.reason = self.masker.mask(result.error or (run.reason if run else ""))
        if run is None:
            group.session_id = None
        else:
            self._charge(group, result.usage)
        if result.outcome in RESUMABLE and result.outcome:
            group.reason = group.reason or self.cap.objection()
            self.stop = self.stop or (result.outcome, group.reason)
        if folder and run and group.outcome == "resolved":
            for warning in run.warnings:
                if not warning.is_of_batch:
                    self.warn(f"{group.id}: {warning}")
            patched = folder.report(run.trees.kept.report)
            for other in self.batch.groups:
                if other is not group and self.suite and is_cleared(other, self.suite, patched):
                    group.clears.append(other.id)
                    if other.awaits_fix and not other.step:
                        other.outcome, other.reason = "resolved", f"The patch of {group.id} clears it."

    def _charge(self, group: Group, usage: Usage) -> None:
        """`usage` is the session's total so far; the batch's grows by what is new."""
        total = self.batch.usage
        for name, value in usage:
            before, was = getattr(total, name), getattr(group.usage, name)
            setattr(total, name, None if None in (before, was, value) else before + value - was)
        group.usage = usage.model_copy()
