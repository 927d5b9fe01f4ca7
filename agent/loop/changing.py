"""Asking for one minimal change, and refusing those that are not worth a test run."""

from .. import policy
from ..llm.client import Reply
from ..session.iteration import ChangeRecord
from ..session.run import Refusal
from ..session.session import Session
from ..text import clip, headline
from ..workspace.edits import Change, EditRefusedError, Handover, apply_reply
from . import briefing, iterations, journal
from .bench import Bench


def minimal_change(session: Session, bench: Bench) -> None:
    run, draft = session.loop, session.loop.draft
    # A small model answers the same way each time unless it is made to vary.
    temperature = 0.8 if draft.refusals or run.attempts else 0.0
    reply = briefing.ask(
        session,
        bench,
        "change",
        lambda messages: bench.client.text("change", messages, temperature=temperature, max_tokens=500),
        diagnosis=draft.diagnosis,
        refusals=draft.refusals,
    )
    try:
        change = _apply(session, bench, reply)
    except EditRefusedError as refusal:
        _refuse(session, bench, reply, str(refusal))
        return
    if isinstance(change, Handover):
        iterations.hand_over(session, bench, change.reason)
        return
    draft.change = ChangeRecord(
        file=change.file,
        diff=bench.masker.mask(change.diff),
        description=clip(bench.masker.mask(change.description), 500) or f"Change {change.file}",
        lines_changed=change.lines_changed,
    )
    draft.change_patch = bench.folder.put_patch(change.patch)
    draft.tree_patch = bench.folder.put_patch(bench.workspace.patch())
    draft.new_lines, draft.first_of_two = change.new_lines, change.first_of_two
    if change.lines_changed > policy.LINES_ASKED_FOR:
        journal.note(
            session,
            f"The change has {change.lines_changed} lines, more than the {policy.LINES_ASKED_FOR} asked for",
        )


def _apply(session: Session, bench: Bench, reply: Reply) -> Change | Handover:
    run = session.loop
    if reply.cut_off:
        raise EditRefusedError("The reply was cut off. Send a shorter one, with only the lines that change.")
    shown = [suspect for suspect in run.evidence.suspects if suspect.label in run.draft.shown]
    change = apply_reply(bench.workspace, reply.text, shown)
    if isinstance(change, Change) and bench.folder.put_patch(bench.workspace.patch()) in run.dead_ends:
        raise EditRefusedError("Exactly this code was tested before and did not work. Change something else.")
    return change


def _refuse(session: Session, bench: Bench, reply: Reply, reason: str) -> None:
    draft, reason = session.loop.draft, bench.masker.mask(reason)
    draft.refusals.append(Refusal(reply=clip(bench.masker.mask(reply.text), 1500), reason=clip(reason, 1500)))
    journal.note(session, f"Edit refused: {headline(reason, 200)}")
    if len(draft.refusals) == policy.REFUSALS_PER_ITERATION:
        iterations.spend(
            session, bench, f"Three edits were refused, the last because: {headline(reason, 200)}"
        )
