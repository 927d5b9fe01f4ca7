"""The last step: the batch's outcome, and delivering the combined patch."""

from contextlib import suppress
from pathlib import Path

from ..domain.results import CaseResult, SuiteRun
from ..domain.text import counted, headline
from ..errors import RunStoppedError, UsageError
from ..host import ci
from ..host.files import read_bytes, write_atomically
from ..host.locks import sole_writer
from ..loop.result import record_delivery
from ..loop.retest import PassedPatch, open_for_delivery
from ..project import Project
from ..session.session import Session
from ..session.store import SessionFolder, sessions_folder
from ..workspace.delivery import Delivery, Description, Destination
from .account import LAST_RUN, combined_proposal
from .batch import BATCH_LIMIT, FIXABLE, Batch, Group, folder_of, triage_folder
from .history import refresh_status
from .run import Triage


def finish(triage: Triage) -> None:
    batch, run = triage.batch, triage.state.combined
    fixed, found = batch.fixed, batch.summary
    if not batch.groups:
        batch.outcome, batch.reason = "nothing_to_fix", f"No failure among {counted(batch.total, 'test')}."
    elif run and run.finished and not batch.remaining and len(fixed) == len(batch.groups):
        batch.outcome, batch.reason = "resolved", f"{found}; the whole suite passes with the combined patch."
    elif triage.stop:
        batch.outcome, why = triage.stop
        batch.reason = f"{found}. Stopped: {triage.masker.mask(why)}"
    elif batch.fix:
        batch.outcome, batch.reason = "escalated", f"{found}; {len(fixed)} fixed."
    else:
        batch.outcome, batch.reason = "failing", f"{found}."
    # A stopped batch is delivered when it has been resumed, or the same branch would be asked for twice.
    if batch.patch_file and batch.outcome in ("resolved", "escalated"):
        _deliver_verified(triage, Path(batch.patch_file).read_bytes())
    refresh_status(batch, triage.folder)
    triage.save()


def _deliver_verified(triage: Triage, patch: bytes) -> None:
    batch, start, run = triage.batch, triage.state.suite, triage.state.combined
    assert start and run
    triage.save()
    by_chance = set(batch.tests_of("flaky")).difference(*(group.tests for group in batch.fixed))
    fixed = [test for test in run.having("passed") if not (start.passed(test) or test in by_chance)]
    to, project = triage.state.destination, Project(triage.repo, triage.settings, cancel=triage.cancel)
    passed = PassedPatch(project, SessionFolder(triage.folder), patch, run, fixed, batch.tests_of("flaky"))
    write_atomically(passed.folder.logs / LAST_RUN, run.model_dump_json(exclude_defaults=True).encode())
    batch.delivery_error = ""
    if any(to):
        _deliver(batch, passed, to)
    if ci.is_ci() and not to.pr:
        passed.deliverer.test_request_now()


def deliver_stored(repo: Path, batch_id: str, to: Destination) -> Batch:
    """Deliver the combined patch of an earlier triage if it passes on the files as they are now."""
    folder = folder_of(repo, batch_id)
    if folder is None:
        raise UsageError(f"no triage {headline(batch_id)} in {triage_folder(repo)}")
    to.check(repo)
    with sole_writer(folder, UsageError(f"triage {batch_id} is running: wait for it or stop it")):
        batch = Batch.load(folder / "triage.json")
        if not batch.patch_file:
            raise UsageError(f"triage {batch_id} has no patch")
        patch = read_bytes(folder / "fix.patch", BATCH_LIMIT)
        project, why_no_tests = open_for_delivery(repo, _a_session_of(batch, repo), to)
        # Of its last run, a stored triage has only the failures.
        left = {test: CaseResult(id=test, status="failed") for test in batch.remaining}
        run = SuiteRun(command=batch.command, kind="", results=left)
        fixed = [test for group in batch.fixed for test in group.tests]
        flaky = batch.tests_of("flaky")
        passed = PassedPatch(
            project, SessionFolder(folder), patch, run, fixed, flaky, why_no_tests=why_no_tests
        )
        stands = batch.is_delivered and not batch.delivery_error
        _deliver(batch, passed, to)
        # A delivery that took place stands, so only this caller hears that a later one failed.
        error = batch.delivery_error
        batch.delivery_error = "" if stands else error
        refresh_status(batch, folder)
        batch.save(folder / "triage.json")
        batch.delivery_error = error
    return batch


def _a_session_of(batch: Batch, repo: Path) -> Session | None:
    """It has the settings that the triage ran with."""
    for group in batch.groups:
        with suppress(UsageError):
            return SessionFolder.named(sessions_folder(repo), group.session_id or "").load()
    return None


def _deliver(batch: Batch, patch: PassedPatch, to: Destination) -> None:
    repo, masker = patch.project.repo, patch.project.masker
    description = Description(
        lambda planned: combined_proposal(batch, repo, patch.folder, patch.patch).worded(
            repo, masker, planned
        ),
        failure=" ".join(batch.tests_of(*FIXABLE) or batch.tests_of("flaky")),
    )
    done = patch.deliver(to, description)
    batch.applied, batch.branch = done.applied or batch.applied, done.branch or batch.branch
    batch.pull_request = done.pull_request or batch.pull_request
    batch.delivery_error, batch.retry = done.error, done.retry
    for group in [] if done.error else batch.fixed:
        with suppress(UsageError):  # It was pruned, or is being resumed.
            _tell_session(SessionFolder.find(sessions_folder(repo), group.session_id or ""), group, done)


def _tell_session(folder: SessionFolder, group: Group, done: Delivery) -> None:
    """Its patch went out in the combined one, unless it has made another since."""
    with folder.held():
        session = folder.load()
        if session.loop.outcome == "resolved" and session.usage.calls == group.usage.calls:
            record_delivery(session, done)
            folder.save(session)


def stop(triage: Triage, error: RunStoppedError) -> None:
    """Record an early end. A batch that has no groups yet holds nothing worth keeping."""
    triage.batch.outcome, triage.batch.reason = error.outcome, triage.masker.mask(str(error))
    refresh_status(triage.batch, triage.folder)
    if triage.batch.groups:
        triage.save()
