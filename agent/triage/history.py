"""Earlier triages: comparing with one, taking up one that was stopped, and what they delivered."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..errors import UsageError
from .batch import FIXABLE, RESUMABLE, Batch, Changes, triage_folder

_RECENT = 20


def find_baseline(repo: Path, name: str) -> Batch:
    """`name` is a file, a batch's id, or `last`."""
    if name == "last":
        complete = (batch for batch in _recent(repo) if batch.groups or batch.outcome == "nothing_to_fix")
        if batch := next(complete, None):
            return batch
        raise UsageError(f"no earlier triage in {triage_folder(repo)} to compare with")
    for file in (Path(name), Path(name) / "triage.json", triage_folder(repo) / name / "triage.json"):
        if file.exists() and not file.is_dir():
            return Batch.load(file)
    raise UsageError(f"{name} is neither a file nor the id of a triage in {triage_folder(repo)}")


def compare_with(batch: Batch, baseline: Batch) -> None:
    """A group is still failing if any of its tests failed then."""
    then, now = _failing(baseline), _failing(batch)
    batch.changes = Changes(
        baseline=baseline.id,
        new=[test for test in now if test not in then],
        still_failing=[test for test in now if test in then],
        gone=[test for test in then if test not in now],
    )
    for group in batch.groups:
        group.trend = "still_failing" if any(test in then for test in group.tests) else "new"


def stopped_batch(repo: Path, fresh: Batch, failing: Collection[str]) -> Batch | None:
    """The last batch that fixed this suite, if it was stopped and its failures are still the ones to fix."""
    last = next((batch for batch in _recent(repo) if batch.fix and batch.command == fresh.command), None)
    if last is None or not last.groups or last.outcome not in (None, *RESUMABLE):
        return None
    if last.base == fresh.base:
        return last
    # A log or a summary written into the project changes the fingerprint, and must not cost the work done.
    fixable = {test for group in last.groups if group.kind in FIXABLE for test in group.tests}
    return last if fixable <= set(failing) <= _failing(last).keys() else None


def delivered_sessions(repo: Path) -> dict[str, int]:
    """Those whose patch is in a combined one that was delivered, each with its model calls by then."""
    return {
        group.session_id: group.usage.calls
        for batch in _recent(repo, limit=None)
        for group in batch.groups
        if batch.is_delivered and group.session_id and group.outcome == "resolved"
    }


def _failing(batch: Batch) -> dict[str, None]:
    return dict.fromkeys(test for group in batch.groups for test in group.tests)


def _recent(repo: Path, limit: int | None = _RECENT) -> Iterator[Batch]:
    """Newest first; one that cannot be read is passed over."""
    files = sorted(triage_folder(repo).glob("*/triage.json"), key=lambda file: -file.stat().st_mtime_ns)
    for file in islice(files, limit):
        with suppress(UsageError):
            yield Batch.load(file)
