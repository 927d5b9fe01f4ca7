"""Where a session stands, and the commands that take it further."""

from collections.abc import Iterator

from ..domain.results import blocks_everything
from ..domain.status import State, Status
from ..host.commands import as_flags, command, repo_holding
from ..host.settings import ITERATION_CEILING
from .run import Run
from .session import Session
from .store import SessionFolder


def status_of(session: Session, folder: SessionFolder, held: bool = False) -> Status:
    """Ask whether it is held before loading it, or a run that ends in between looks killed."""
    if (run := session.run) is None:
        return Status.of(session.dashboard.status)
    state: State = run.outcome or ("running" if held else "stopped")
    repo, delivery = repo_holding(folder.path), run.delivery
    steps = [command(repo, *words) for words in _next_steps(state, run, folder)] if repo else []
    has_patch = state in ("resolved", "reproduced") or folder.partial_patch.exists()
    return Status.of(
        state, steps, has_patch=has_patch, delivered=delivery.is_done, undelivered=bool(delivery.error)
    )


def _next_steps(state: State, run: Run, folder: SessionFolder) -> Iterator[list[str]]:
    delivery, resume = run.delivery, ["resume", folder.id]
    if run.awaits_update and state != "running" and not delivery.is_done:
        yield [*resume, "--update-snapshots"]
        return
    is_partial = state not in ("resolved", "reproduced")
    if not is_partial or (state != "running" and folder.partial_patch.exists()):
        apply = ["apply", folder.id, *["--partial"] * is_partial]
        if delivery.retry is not None:
            yield [*apply, *delivery.retry]
        elif delivery.error:
            yield _new_session(run, folder)
        elif not delivery.is_done:
            yield apply
    escalation = run.progress.escalation if state == "escalated" else None
    varying = escalation.tests if escalation and escalation.kind in ("flaky", "passes_unchanged") else []
    flaky = [*(test for test, why in run.chance.set_aside.items() if why == "flaky"), *varying]
    if flaky and state != "running" and not run.setup.settings.get("flaky"):
        named = [test for test in flaky if not blocks_everything(test)]
        yield ["fix", *(named if len(named) <= _TESTS_NAMED else []), "--flaky", *as_flags(_flags(run))]
    match state:
        case "escalated" if escalation and escalation.kind in ("flaky", "too_rare"):
            pass
        case "escalated" if run.progress.iteration > ITERATION_CEILING:
            yield _new_session(run, folder)
        case "escalated" if escalation and escalation.file:
            yield [*resume, "--allow-edit", escalation.file]
        case "budget_exhausted" | "tests_unrunnable" if run.resume_flags:
            yield [*resume, *run.resume_flags]
        case "budget_exhausted" if not run.setup.settings.get("max_cost"):
            yield [*resume, "--max-cost", "1"]
        case "tests_unrunnable" | "model_unavailable":
            checked = {name: value for name, value in _flags(run).items() if name in _CHECKED_BY_DOCTOR}
            yield ["doctor", *as_flags(checked)]
            yield resume
        case "resolved" | "nothing_to_fix" | "running":
            pass
        case _:
            yield resume


_TESTS_NAMED = 20
_CHECKED_BY_DOCTOR = ("test_cmd", "python", "profile", "model", "base_url")


def _flags(run: Run) -> dict[str, object]:
    return {name: value for name, value in run.setup.settings.items() if name in run.setup.flags}


def _new_session(run: Run, folder: SessionFolder) -> list[str]:
    """A new session on the same task. A stored command or endpoint shows in it, for the user to see."""
    task = ["--bug", str(folder.bug)] if run.task.bug else run.task.requested
    return ["fix", *task, *as_flags(_flags(run))]
