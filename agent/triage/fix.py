"""Giving each group of a triage its own session of the fix graph."""

from ..batch.executor import WorkQueue
from ..batch.job import Job, JobResult, SharedStart
from ..errors import CancelledError
from ..session.store import SessionFolder
from .batch import RESUMABLE, Group
from .combine import is_cleared
from .run import Triage


class Fixer:
    """Works through the groups that await a fix, in the order of their rank, here or on a cluster."""

    def __init__(self, triage: Triage) -> None:
        self.triage = triage
        self._queue = WorkQueue(triage.batch.waiting, triage.executor)
        self._start: SharedStart | None = None
        # A cluster's worker has an environment of its own, in which the tests may go otherwise.
        if triage.state.start and not triage.state.scheduler:
            self._start = triage.state.start.model_copy(update={"test_code": triage.test_code})

    def work(self) -> tuple[list[str], bool]:
        """For many threads. Gives the groups that this one gave a session, and whether all are done."""
        attempted = []

        def fix(group: Group) -> None:
            if job := self._begin(group):
                attempted.append(group.id)
                self.triage.show()
                result = self.triage.executor.run(job)
                with self.triage.lock:
                    _record(self.triage, group, result)
                    self.triage.save()
                self.triage.show()

        return attempted, self._queue.drain(fix)

    def _begin(self, group: Group) -> Job | None:
        """None if a finished session has cleared the group meanwhile, or has found the model unavailable."""
        triage = self.triage
        with triage.lock:
            if triage.cancel.is_set():
                raise CancelledError("stopped on request")
            if not group.awaits_fix:
                return None
            if triage.stop and triage.stop[0] == "model_unavailable":
                group.outcome, group.reason = triage.stop
                return None
            group.session_id = group.session_id or f"{triage.batch.id}-{group.id}"
            group.outcome, group.reason, group.step = None, "", "Starting"
            triage.save()
        return Job(
            id=group.session_id,
            repo=triage.repo,
            worker_setup=triage.state.worker_setup,
            tests=group.tests,
            settings=triage.settings,
            title=group.title,
            since=triage.state.since,
            start=self._start,
            bisected=triage.state.bisected.get(group.id),
        )


def _record(triage: Triage, group: Group, result: JobResult) -> None:
    folder = SessionFolder(result.session) if result.session else None
    run = folder.load().loop if folder else None
    group.outcome, group.step = result.outcome or "error", ""
    group.reason = triage.masker.mask(result.error or (run.reason if run else ""))
    group.snapshot_difference = run.handover.snapshot_difference if run and run.handover else ""
    if run is None:
        group.session_id = None
    else:
        triage.batch.charge(group, result.usage)
    if result.outcome in RESUMABLE and result.outcome:
        group.reason = group.reason or triage.cap.objection()
        triage.stop = triage.stop or (result.outcome, group.reason)
    if folder and run and group.outcome == "resolved":
        group.snapshots = run.ending.snapshots
        for warning in run.warnings:
            if not warning.is_of_batch:
                triage.warn(f"{group.id}: {warning}")
        suite, patched = triage.state.suite, folder.report(run.trees.kept.report)
        for other in triage.batch.groups:
            if other is not group and suite and is_cleared(other, suite, patched):
                group.clears = [*group.clears, other.id]
                if other.awaits_fix and not other.step:
                    other.outcome, other.reason = "resolved", f"The patch of {group.id} clears it."
