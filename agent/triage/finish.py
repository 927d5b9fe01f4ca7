"""The last step: the batch's outcome, and delivering the combined patch."""

from contextlib import suppress
from pathlib import Path

from ..domain.results import CaseResult, SuiteRun
from ..domain.text import counted, headline
from ..errors import RunStoppedError, UsageError
from ..host import ci
from ..host.files import read_bytes
from ..host.locks import sole_writer
from ..loop.retest import Retest, open_for_delivery
from ..project import Project
from ..session.session import Session
from ..session.store import SessionFolder, sessions_folder
from ..workspace.commits import is_in
from ..workspace.delivery import Deliverer, Delivery, Description, Destination, PlannedCommit
from .batch import BATCH_LIMIT, FIXABLE, Batch, Kind, folder_of, triage_folder
from .history import settle
from .markdown import request_body
from .run import Triage


def finish(triage: Triage) -> None:
    batch, run = triage.batch, triage.state.combined
    fixed = [group for group in batch.groups if group.outcome == "resolved"]
    found = f"{counted(batch.failing, 'failing test')} in {counted(len(batch.groups), 'group')}"
    if not batch.groups:
        batch.outcome, batch.reason = "nothing_to_fix", f"No failure among {counted(batch.total, 'test')}."
    elif run and run.finished and not batch.remaining and len(fixed) == len(batch.groups):
        batch.outcome, batch.reason = "resolved", f"{found}; the whole suite passes with the combined patch."
    elif triage.stop:
        batch.outcome, batch.reason = (
            triage.stop[0],
            f"{found}. Stopped: {triage.masker.mask(triage.stop[1])}",
        )
    elif batch.fix:
        batch.outcome, batch.reason = "escalated", f"{found}; {len(fixed)} fixed."
    else:
        batch.outcome, batch.reason = "failing", f"{found}."
    # A stopped batch is delivered when it has been resumed, or the same branch would be asked for twice.
    if batch.patch_file and batch.outcome in ("resolved", "escalated"):
        _deliver_verified(triage, Path(batch.patch_file).read_bytes())
    settle(batch, triage.folder)
    triage.save()


def _deliver_verified(triage: Triage, patch: bytes) -> None:
    batch, start, run = triage.batch, triage.state.suite, triage.state.combined
    assert start and run
    triage.save()
    mended = [test for test in run.having("passed") if not start.passed(test)]
    to, project = triage.state.destination, Project(triage.repo, triage.settings, cancel=triage.cancel)
    retest = Retest(project, SessionFolder(triage.folder), run, mended, _tests(batch, "flaky"))
    deliverer = Deliverer(triage.repo, patch, retest, triage.masker)
    batch.delivery_error = ""
    if any(to):
        _deliver(batch, deliverer, retest, to)
    if ci.is_ci() and not to.pr:
        deliverer.test_request_now()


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
        project, test_ban = open_for_delivery(repo, _a_session_of(batch, repo), to)
        # Of its last run, a stored triage has only the failures.
        left = {test: CaseResult(id=test, status="failed") for test in batch.remaining}
        run = SuiteRun(command=batch.command, kind="", results=left)
        mended = [test for group in batch.groups if group.outcome == "resolved" for test in group.tests]
        retest = Retest(
            project, SessionFolder(folder), run, mended, _tests(batch, "flaky"), test_ban=test_ban
        )
        _deliver(batch, Deliverer(repo, patch, retest, project.masker), retest, to)
        settle(batch, folder)
        batch.save(folder / "triage.json")
    return batch


def _a_session_of(batch: Batch, repo: Path) -> Session | None:
    """It has the settings that the triage ran with."""
    for group in batch.groups:
        with suppress(UsageError):
            return SessionFolder.named(sessions_folder(repo), group.session_id or "").load()
    return None


def _tests(batch: Batch, *kinds: Kind) -> list[str]:
    return sorted(test for group in batch.groups if group.kind in kinds for test in group.tests)


def _deliver(batch: Batch, deliverer: Deliverer, retest: Retest, to: Destination) -> None:
    def body(draft: PlannedCommit) -> str:
        shown = batch.model_copy(deep=True)
        for group in shown.groups:
            if group.guilty_commit and not is_in(deliverer.repo, group.guilty_commit.sha, draft.base.commit):
                group.guilty_commit = None
        return request_body(shown, sessions_folder(deliverer.repo))

    description = Description(_commit_message(batch), body, " ".join(_tests(batch, *FIXABLE)))
    changed = retest.changed(deliverer.patch) if to.apply else []
    objection = retest.project.masker.mask(retest.objection(deliverer.patch, changed))
    done = Delivery(error=objection) if objection else deliverer.deliver(to, description)
    batch.applied, batch.branch = done.applied or batch.applied, done.branch or batch.branch
    batch.pull_request = done.pull_request or batch.pull_request
    batch.delivery_error, batch.retry = done.error, done.retry


def stop(triage: Triage, error: RunStoppedError) -> None:
    """Record an early end. A batch that has no groups yet holds nothing worth keeping."""
    triage.batch.outcome, triage.batch.reason = error.outcome, triage.masker.mask(str(error))
    settle(triage.batch, triage.folder)
    if triage.batch.groups:
        triage.save()


def _commit_message(batch: Batch) -> str:
    fixed = [group for group in batch.groups if group.outcome == "resolved"]
    subject = f"Fix {counted(sum(len(group.tests) for group in fixed), 'failing test')}"
    lines = [f"- {headline(group.title, 60)} ({counted(len(group.tests), 'test')})" for group in fixed]
    return "\n\n".join([subject, "\n".join(lines), f"debugloop triage {batch.id}"])
