"""Giving each group of a triage its own session of the fix graph."""

from ...agent.errors import CancelledError
from ...agent.jobs.job import Job, JobResult
from ...agent.llm.endpoint import choose_model
from ...agent.loop.ending import OTHER_FAILURES
from ...agent.prompts import Prompts
from ...agent.session.session import Session
from ...agent.session.store import SessionFolder, sessions_folder
from ...agent.session.usage import Usage
from ...agent.triage.batch import RESUMABLE, Group
from ...agent.triage.combining import is_cleared
from ...agent.triage.desk import Desk
from .executor import Executor


class SessionDesk(Desk):
    """A desk that can start sessions, here or on a cluster."""

    _executor: Executor | None = None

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
            )
        )
        with self.lock:
            self._record(group, result)
            self.save()
        self.show()

    def _sessions(self) -> Executor:
        if self._executor is None:
            executor = Executor(
                sessions_folder(self.repo),
                jobs=self.request.jobs,
                scheduler=self.request.scheduler,
                max_cost=max(0, self.settings.max_cost - self.spent_on_diagnoses),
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
            group.reason = group.reason or "the total budget is spent (--max-cost)"
            self.stop = self.stop or (result.outcome, group.reason)
        if folder and run and group.outcome == "resolved":
            for warning in run.warnings:
                if OTHER_FAILURES not in warning:  # Those are just the other groups.
                    self.warn(f"{group.id}: {warning}")
            patched = folder.report(run.kept.report)
            for other in self.batch.groups:
                if other is not group and is_cleared(other, patched):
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
