"""The last step: the batch's outcome, and delivering the combined patch."""

from pathlib import Path

from ..errors import RunStoppedError
from ..text import counted, headline
from ..workspace.delivery import deliver_patch
from .batch import Batch
from .desk import Desk


def finish(desk: Desk) -> None:
    batch = desk.batch
    fixed = [group for group in batch.groups if group.outcome == "resolved"]
    found = f"{counted(batch.failing, 'failing test')} in {counted(len(batch.groups), 'group')}"
    if not batch.groups:
        batch.outcome, batch.reason = "nothing_to_fix", f"No failure among {counted(batch.total, 'test')}."
    elif desk.all_pass and len(fixed) == len(batch.groups):
        batch.outcome, batch.reason = "resolved", f"{found}; the whole suite passes with the combined patch."
    elif desk.stop:
        batch.outcome, batch.reason = desk.stop[0], f"{found}. Stopped: {desk.masker.mask(desk.stop[1])}"
    elif batch.fix:
        batch.outcome, batch.reason = "escalated", f"{found}; {len(fixed)} fixed."
    else:
        batch.outcome, batch.reason = "failing", f"{found}."
    # A stopped batch is delivered when it has been resumed, or the same branch would be asked for twice.
    if batch.patch_file and batch.outcome in ("resolved", "escalated"):
        patch, asked = Path(batch.patch_file).read_bytes(), desk.request
        batch.applied, batch.branch, batch.delivery_error = deliver_patch(
            desk.repo, patch, apply=asked.apply, branch=asked.branch, message=_commit_message(batch)
        )
    desk.save()


def stop(desk: Desk, error: RunStoppedError) -> None:
    """Record an early end. A batch that has no groups yet holds nothing worth keeping."""
    desk.batch.outcome, desk.batch.reason = error.outcome, desk.masker.mask(str(error))
    if desk.batch.groups:
        desk.save()


def _commit_message(batch: Batch) -> str:
    fixed = [group for group in batch.groups if group.outcome == "resolved"]
    subject = f"Fix {counted(sum(len(group.tests) for group in fixed), 'failing test')}"
    lines = [f"- {headline(group.title, 60)} ({counted(len(group.tests), 'test')})" for group in fixed]
    return "\n\n".join([subject, "\n".join(lines), f"debugloop triage {batch.id}"])
