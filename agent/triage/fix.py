"""Giving each group of a triage its own session of the fix graph."""

import threading

from ..batch.executor import WorkQueue
from ..batch.job import Job, JobResult
from ..domain.caveats import CaveatKind
from ..domain.results import SuiteRun
from ..errors import CancelledError
from ..session.store import SessionFolder
from .batch import RESUMABLE, Batch, Group, Kind
from .order import in_turn, must_wait
from .run import Triage
from .stack import Stack


class Fixer:
    """Works through the groups that await a fix, here or on a cluster, each from the patches so far."""

    def __init__(self, triage: Triage) -> None:
        self.triage = triage
        self._queue = WorkQueue(in_turn(triage.batch.waiting), triage.executor, must_wait)
        self._stack = Stack(triage)
        self._earlier = triage.batch.fixed
        """Those that a stopped batch had fixed, until the stack has their patches."""
        self._stack_lock = threading.Lock()
        """Taken before the triage's own, which must stay free while tests run."""

    def work(self) -> tuple[list[str], bool]:
        """For many threads. Gives the groups that this one gave a session, and whether all are done."""
        attempted = []

        def fix(group: Group) -> None:
            with self._stack_lock:
                job = self._begin(group)
            if job:
                attempted.append(group.id)
                result = self.triage.executor.run(job)
                with self.triage.lock:
                    passed = _record(self.triage, group, result)
                    self.triage.save()
                self.triage.show()
                if passed:
                    with self._stack_lock:
                        self._stack.add([group], passed)

        return attempted, self._queue.drain(fix)

    def _begin(self, group: Group) -> Job | None:
        """None if a patch has cleared the group meanwhile, or a session has found the model unavailable."""
        triage, batch, stack = self.triage, self.triage.batch, self._stack
        if triage.cancel.is_set():
            raise CancelledError("stopped on request")
        stack.add(self._earlier)
        self._earlier = []
        stack.catch_up(group)
        with triage.lock:
            if not batch.awaits_fix(group):
                return None
            if triage.stop and triage.stop[0] == "model_unavailable":
                group.outcome, group.reason = triage.stop
                return None
            if not group.session_id:
                group.session_id, group.builds_on = f"{batch.id}-{group.id}", list(stack.patches)
            group.outcome, group.reason, group.step = None, "", "Starting"
            triage.save()
            turns = [each for each in batch.groups if batch.is_to_fix(each)]
            number = sum(bool(each.step) or not batch.awaits_fix(each) for each in turns)
            triage.announce(f"Fixing {group.id}, group {number} of {len(turns)}")
        return self._job(group)

    def _job(self, group: Group) -> Job:
        triage, state, stack = self.triage, self.triage.state, self._stack
        assert group.session_id and state.start
        job = Job(
            id=group.session_id,
            repo=triage.repo,
            worker_setup=state.worker_setup,
            tests=stack.remaining(group),
            settings=triage.settings,
            title=group.title,
            patch=stack.patch(),
            polluters=group.polluters,
            bisected=state.bisected.get(group.id),
        )
        # A cluster's worker has no history, and an environment of its own, in which tests may go otherwise.
        if state.scheduler:
            return job
        start = state.start.model_copy(update={"suite": stack.run, "test_code": triage.test_code})
        known = {"since": state.since, "is_steady": stack.is_steady(group), "evidence": stack.evidence(group)}
        return job.model_copy(update={"start": start, **known})


def _record(triage: Triage, group: Group, result: JobResult) -> SuiteRun | None:
    """Gives the run on which its patch passed, if it has one."""
    folder = SessionFolder(result.session) if result.session else None
    run = folder.load().loop if folder else None
    group.outcome, group.step = result.outcome or "error", ""
    group.reason = triage.masker.mask(result.error or (run.reason if run else ""))
    group.snapshot_difference = run.handover.snapshot_difference if run and run.handover else ""
    if run is None:
        group.session_id = None
    else:
        triage.batch.charge(group, result.usage)
        measured = {target.test for target in run.flaky}
        triage.batch.flaky = [*(each for each in triage.batch.flaky if each.test not in measured), *run.flaky]
    if result.outcome in RESUMABLE and result.outcome:
        group.reason = group.reason or triage.cap.objection()
        triage.stop = triage.stop or (result.outcome, group.reason)
    if not (folder and run and group.outcome == "resolved"):
        return None
    group.snapshots = run.ending.snapshots
    _split_off(triage.batch, group, run.chance.set_aside)
    for warning in run.warnings:
        if not warning.is_of_batch:
            triage.warn(f"{group.id}: {warning}")
    return folder.report(run.trees.kept.report)


def _split_off(batch: Batch, group: Group, set_aside: dict[str, CaveatKind]) -> None:
    """The tests that its session set aside are not fixed, so they get a group of their own."""
    if tests := [test for test in group.tests if test in set_aside]:
        group.tests = [test for test in group.tests if test not in set_aside]
        kind: Kind = "environment" if {set_aside[test] for test in tests} == {"cannot_run"} else "flaky"
        said = f"The session of {group.id} set it aside."
        rest = Group(id=f"{group.id}b", kind=kind, title=group.title, tests=tests, evidence=[said])
        batch.groups = [*batch.groups, rest]
