"""Stored triages: finding one, taking up one that was stopped, and where each now stands."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

from ..domain.status import STATES, State, Status
from ..errors import UsageError
from ..host.commands import command, repo_holding
from ..host.locks import has_writer
from ..session.status import status_of as session_status
from ..session.store import SessionFolder, sessions_folder
from .batch import FIXABLE, RESUMABLE, Batch, triage_folder

_RECENT = 20

SESSIONS_SUGGESTED = 3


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


def stopped_batch(repo: Path, fresh: Batch, failing: Collection[str]) -> Batch | None:
    """The last batch of this suite, if it has work left and its failures are still the ones to fix.

    Flaky groups that were left alone are such work: their tests may pass in this run.
    """

    def has_flaky_left(batch: Batch) -> bool:
        return fresh.fix_flaky and _left_flaky(batch) and not batch.is_delivered

    alike = (batch for batch in _recent(repo) if batch.command == fresh.command)
    if not (last := next((batch for batch in alike if batch.fix or has_flaky_left(batch)), None)):
        return None
    is_stopped = last.fix and bool(last.groups) and last.outcome in (None, *RESUMABLE)
    if is_stopped and last.base == fresh.base:
        return last
    # A log or a summary written into the project changes the fingerprint, and must not cost the work done.
    is_same = set(last.tests_of(*FIXABLE)) <= set(failing) <= set(last.tests)
    return last if is_same and (is_stopped or (has_flaky_left(last) and last.base == fresh.base)) else None


def _left_flaky(batch: Batch) -> bool:
    return not batch.fix_flaky and any(group.kind == "flaky" for group in batch.groups)


def delivered_sessions(repo: Path) -> dict[str, int]:
    """Those whose patch is in a combined one that was delivered, each with its model calls by then."""
    return {
        group.session_id: group.usage.calls
        for batch in _recent(repo, limit=None)
        for group in batch.fixed
        if batch.is_delivered and group.session_id
    }


def _recent(repo: Path, limit: int | None = _RECENT) -> Iterator[Batch]:
    """Newest first; one that cannot be read is passed over."""
    files = sorted(triage_folder(repo).glob("*/triage.json"), key=lambda file: -file.stat().st_mtime_ns)
    for file in islice(files, limit):
        with suppress(UsageError):
            yield Batch.load(file)


def load_with_status(folder: Path) -> tuple[Batch, Status]:
    """The stored batch, with each group as its session now stands."""
    held = has_writer(folder)
    batch = Batch.load(folder / "triage.json")
    return batch, refresh_status(batch, folder, held)


def refresh_status(batch: Batch, folder: Path, held: bool = False) -> Status:
    """Bring the groups, `stage` and `next_steps` up to date."""
    repo, state = repo_holding(folder), batch.outcome or ("running" if held else "stopped")
    of_sessions = list(_follow_sessions(batch, repo, state)) if repo else []
    steps = [command(repo, *words) for words in _next_steps(batch, state)]
    if state in ("resolved", "escalated"):
        steps += [step for each in of_sessions[:SESSIONS_SUGGESTED] for step in each]
    has_patch, undelivered = bool(batch.patch_file), bool(batch.delivery_error)
    status = Status.of(
        state, steps, has_patch=has_patch, delivered=batch.is_delivered, undelivered=undelivered
    )
    batch.stage, batch.next_steps = status.stage, status.next_steps
    return status


def _follow_sessions(batch: Batch, repo: Path, state: State) -> Iterator[list[str]]:
    """Gives the next steps of those whose patch is not in the combined one."""
    for group in batch.groups:
        if not group.session_id or group.outcome in ("resolved", "dropped"):
            continue
        if not group.outcome and state in ("running", "stopped"):
            group.step = STATES[state].label
        with suppress(UsageError):  # It was pruned, has yet to be written, or is on a worker.
            folder = SessionFolder.named(sessions_folder(repo), group.session_id)
            held = folder.is_held()
            session = folder.load()
            status = session_status(session, folder, held)
            if status.stage in ("running", "killed"):
                group.step = session.dashboard.current_step if held else status.label
            elif session.loop.outcome != group.outcome and not (held and group.step):
                later = batch.outcome and status.state == "resolved"
                group.outcome, group.step = session.loop.outcome, ""
                group.reason = session.loop.reason + " Its patch is not in the combined one." * bool(later)
            yield status.next_steps


def _next_steps(batch: Batch, state: State) -> Iterator[list[str]]:
    again = ["triage", *batch.arguments]
    if batch.changes and ("--baseline", "last") in pairwise(again):  # As an earlier release stored it.
        again[again.index("--baseline") + 1] = batch.changes.baseline
    left_flaky = state in ("failing", "escalated") and _left_flaky(batch)
    if state in (*RESUMABLE, "stopped", "tests_unrunnable"):
        yield again if batch.arguments or not batch.fix else [*again, "--fix"]
    elif state == "failing" and batch.tests_of(*FIXABLE) and not left_flaky:
        yield [*again, "--fix"]
    elif batch.retry is not None:
        yield ["apply", batch.id, *batch.retry]
    elif batch.delivery_error:
        yield again
    elif state != "running" and batch.patch_file and not (batch.applied or batch.branch):
        yield ["apply", batch.id]
    if left_flaky:
        yield [*again, *(flag for flag in ("--fix", "--flaky") if flag not in again)]
