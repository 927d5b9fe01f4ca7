"""Where an evaluation stands, and the command that takes it further."""

from pathlib import Path

from ..domain.status import State, Status
from ..host.commands import command
from ..host.locks import has_writer
from .summary import Evaluation


def current(folder: Path) -> tuple[Evaluation, Status]:
    held = has_writer(folder)
    evaluation = Evaluation.load(folder / "eval.json")
    return evaluation, settle(evaluation, held)


def settle(evaluation: Evaluation, held: bool = False) -> Status:
    """Bring `stage` and `next_steps` up to date."""
    state: State = evaluation.ending
    statuses = {result.status for result in evaluation.results}
    if state == "running" and not held:
        state = "stopped"
    elif state == "complete" and statuses and statuses <= {"provider_error", "setup_error"}:
        state = "model_unavailable" if "provider_error" in statuses else "tests_unrunnable"
    is_whole = len(evaluation.results) >= evaluation.planned and not any(
        r.is_error for r in evaluation.results
    )
    can_go_on = evaluation.arguments and state != "running" and not (state == "complete" and is_whole)
    again = command(evaluation.repo, "eval", *evaluation.arguments, "--out", str(evaluation.out))
    status = Status.of(state, [again] if can_go_on else [])
    evaluation.stage, evaluation.next_steps = status.stage, status.next_steps
    return status
