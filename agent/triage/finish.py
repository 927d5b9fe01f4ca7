"""The last step: the batch's outcome, and delivering the combined patch."""

import json
from pathlib import Path

from ..domain.errors import RunStoppedError, UsageError
from ..domain.text import counted, headline
from ..host.files import read_bytes, write_atomically
from ..host.locks import sole_writer
from ..loop.retest import Retest, changed_since_test, stale_warnings
from ..session.store import SessionFolder, sessions_folder
from ..workspace.delivery import Description, Destination, deliver_patch
from .batch import BATCH_LIMIT, FIXABLE, Batch, folder_of, triage_folder
from .markdown import request_body
from .state import Triage
from .status import settle


def finish(triage: Triage) -> None:
    batch = triage.batch
    fixed = [group for group in batch.groups if group.outcome == "resolved"]
    found = f"{counted(batch.failing, 'failing test')} in {counted(len(batch.groups), 'group')}"
    if not batch.groups:
        batch.outcome, batch.reason = "nothing_to_fix", f"No failure among {counted(batch.total, 'test')}."
    elif triage.all_pass and len(fixed) == len(batch.groups):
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
    if batch.patch_file:
        write_atomically(triage.folder / "files.json", json.dumps(triage.workspace.digests).encode())
        if batch.outcome in ("resolved", "escalated") and any(triage.request.destination):
            _deliver_verified(triage, Path(batch.patch_file).read_bytes())
    settle(batch, triage.folder)
    triage.save()


def _deliver_verified(triage: Triage, patch: bytes) -> None:
    batch, start, run = triage.batch, triage.suite, triage.combined
    assert start and run
    triage.save()
    mended = [test for test in run.having("passed") if not start.passed(test)]
    flaky = [test for group in batch.groups if group.kind == "flaky" for test in group.tests]
    retest = Retest(triage.repo, triage.settings, patch, run, mended, flaky, triage.cancel)
    batch.delivery_error = retest.objection(triage.workspace.digests)
    if not batch.delivery_error:
        _deliver(batch, triage.repo, patch, triage.request.destination)


def deliver_stored(repo: Path, batch_id: str, to: Destination) -> Batch:
    """Deliver the combined patch of an earlier triage, and name what has changed since it was tested."""
    folder = folder_of(repo, batch_id)
    if folder is None:
        raise UsageError(f"no triage {headline(batch_id)} in {triage_folder(repo)}")
    to.check(repo)
    with sole_writer(folder, UsageError(f"triage {batch_id} is running: wait for it or stop it")):
        batch = Batch.load(folder / "triage.json")
        if not batch.patch_file:
            raise UsageError(f"triage {batch_id} has no patch")
        patch = read_bytes(folder / "fix.patch", BATCH_LIMIT)
        changed = changed_since_test(repo, patch, SessionFolder(folder).tested_files())
        batch.warnings = list(dict.fromkeys([*batch.warnings, *stale_warnings(changed)]))
        _deliver(batch, repo, patch, to)
        settle(batch, folder)
        batch.save(folder / "triage.json")
    return batch


def _deliver(batch: Batch, repo: Path, patch: bytes, to: Destination) -> None:
    failure = " ".join(
        sorted(test for group in batch.groups if group.kind in FIXABLE for test in group.tests)
    )
    body = request_body(batch, sessions_folder(repo)) if to.pr else ""
    done = deliver_patch(repo, patch, to, Description(_commit_message(batch), body, failure))
    batch.applied, batch.branch = done.applied or batch.applied, done.branch or batch.branch
    batch.pull_request = done.pull_request or batch.pull_request
    batch.delivery_error, batch.retry = done.error, done.retry
    batch.warnings = list(dict.fromkeys([*batch.warnings, *done.warnings]))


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
