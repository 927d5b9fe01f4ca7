"""Rendering the session and the copy into a prompt that fits the model's window."""

from collections.abc import Callable
from typing import TypeVar

from ..errors import ModelUnavailableError
from ..evidence.pack import pack
from ..llm.client import ContextOverflowError, Message
from ..session.run import Tree
from ..session.session import Session
from ..text import clip
from . import hypotheses
from .bench import Bench
from .diffs import without_headers

T = TypeVar("T")

SMALL_MODEL_SHARE = 0.27
"""Of `evidence_tokens`, for variants written for small models."""
WINDOW_SHARE = 0.45
REPACKS = 3


def ask(
    session: Session, bench: Bench, template: str, call: Callable[[list[Message]], T], **variables: object
) -> T:
    """Render `template` for the kept tree and hand it to `call`, with less evidence after an overflow."""
    run = session.loop
    bench.check_out(run.kept.patch)
    small = bench.prompts.small_model
    wanted = bench.settings.evidence_tokens * (SMALL_MODEL_SHARE if small else 1)
    wanted *= 1 + 0.5 * min(run.breadth + bool(run.findings), 4)
    diagnosis = run.draft.diagnosis
    for _ in range(REPACKS + 1):
        tokens = int(min(wanted, bench.client.window * WINDOW_SHARE))
        dossier = pack(
            bench.workspace,
            run.evidence,
            run.failures,
            bench.masker,
            tokens=tokens,
            breadth=run.breadth,
            previous_change=run.previous_change,
            findings=run.findings,
            focus=diagnosis.theory if diagnosis and not small else "",
        )
        run.draft.shown = [suspect.label for suspect in dossier.shown]
        situation = _situation(session, bench, room=max(200, min(1500, tokens)))
        try:
            return call(bench.prompts.messages(template, dossier=dossier, **situation, **variables))
        except ContextOverflowError:
            wanted = tokens / 2
    raise ModelUnavailableError(f"the context window of {bench.client.model} is too small for the prompt")


def diff_of(tree: Tree, bench: Bench) -> str:
    """The tree's patch as a model reads it."""
    return without_headers(bench.patch_text(tree))


def _situation(session: Session, bench: Bench, room: int) -> dict[str, object]:
    """What has happened so far. `room` bounds each free text, in characters."""
    run = session.loop
    attempts = [
        {
            "iteration": attempt.iteration,
            "result": attempt.result,
            "detail": attempt.detail,
            "in_place": attempt.kept and attempt.change in run.kept.changes,
            "diff": clip(without_headers(record.change.diff or ""), room),
        }
        for attempt, record in zip(run.attempts, session.iterations, strict=False)
    ]
    ruled_out = {entry.id: f"{entry.title}: {entry.reason}" for entry in session.ruled_out}
    for each in session.hypotheses:
        if each.status == "rejected":
            ruled_out.setdefault(each.id, f"{each.title}: {each.rejection_reason or 'rejected'}")
    current = hypotheses.current(session)
    proposed = [each for each in session.hypotheses if each.status == "pending" and each is not current]
    lost = run.best if run.best and run.best.passing > run.kept.passing else None
    description = session.bug_summary.description

    def bounded(text: str) -> str:
        return clip(bench.masker.mask(text), room)

    return {
        "command": run.command,
        "description": "" if description == run.generated_description else bounded(description),
        "reported_error": bounded(run.reported_error),
        "hints": [bounded(hint) for hint in run.hints[-10:]],
        "advice": bounded(run.consult.advice) if run.consult else "",
        "iteration": run.iteration,
        "limit": run.limit,
        "attempts": attempts[-5:],
        "ruled_out": [clip(bounded(text), 300) for text in list(ruled_out.values())[-8:]],
        "proposed": [bounded(f"{each.title}: {each.description}") for each in proposed[-3:]],
        "hypothesis": bounded(current.description) if current else "",
        "kept": clip(diff_of(run.kept, bench), room),
        "best_partial": clip(diff_of(lost, bench), room) if lost else "",
        "pair_open": run.before_pair is not None,
    }
