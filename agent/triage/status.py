"""Where a triage and its groups stand now, and the commands that take them further."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..domain.status import State, Status
from ..errors import UsageError
from ..host.commands import command, repo_holding
from ..host.locks import has_writer
from ..session.status import status_of as session_status
from ..session.store import SessionFolder, sessions_folder
from .batch import FIXABLE, RESUMABLE, Batch

SESSIONS_SUGGESTED = 3


def current(folder: Path) -> tuple[Batch, Status]:
    """The stored batch, with each group as its session now stands."""
    held = has_writer(folder)
    batch = Batch.load(folder / "triage.json")
    return batch, settle(batch, folder, held)


def settle(batch: Batch, folder: Path, held: bool = False) -> Status:
    """Bring the groups, `stage` and `next_steps` up to date."""
    repo, state = repo_holding(folder), batch.outcome or ("running" if held else "stopped")
    of_sessions = list(_follow_sessions(batch, repo)) if repo else []
    steps = [command(repo, *words) for words in _next_steps(batch, state)]
    if state in ("resolved", "escalated"):
        steps += [step for each in of_sessions[:SESSIONS_SUGGESTED] for step in each]
    status = Status.of(state, steps, delivered=batch.is_delivered, undelivered=bool(batch.delivery_error))
    batch.stage, batch.next_steps = status.stage, status.next_steps
    return status


def _follow_sessions(batch: Batch, repo: Path) -> Iterator[list[str]]:
    """Gives the next steps of those whose patch is not in the combined one."""
    for group in batch.groups:
        if not group.session_id or group.outcome in ("resolved", "dropped"):
            continue
        with suppress(UsageError):  # It was pruned, or has yet to be written.
            folder = SessionFolder.named(sessions_folder(repo), group.session_id)
            held = folder.is_held()
            session = folder.load()
            status = session_status(session, folder, held)
            if status.stage in ("running", "killed"):
                group.step = session.dashboard.current_step if held else status.label
            elif session.loop.outcome != group.outcome:
                later = batch.outcome and status.state == "resolved"
                group.outcome = session.loop.outcome
                group.reason = session.loop.reason + " Its patch is not in the combined one." * bool(later)
            yield status.next_steps


def _next_steps(batch: Batch, state: State) -> Iterator[list[str]]:
    again = ["triage", *batch.arguments]
    if state in (*RESUMABLE, "stopped", "tests_unrunnable"):
        yield again if batch.arguments or not batch.fix else [*again, "--fix"]
    elif state == "failing" and any(group.kind in FIXABLE for group in batch.groups):
        yield [*again, "--fix"]
    elif batch.retry is not None:
        yield ["apply", batch.id, *batch.retry]
    elif batch.delivery_error:
        yield again
    elif state != "running" and batch.patch_file and not (batch.applied or batch.branch):
        yield ["apply", batch.id]
