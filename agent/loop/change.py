"""Asking for one minimal change, and refusing those that are not worth a test run."""

from ..domain.change import ChangeSet
from ..domain.diffs import old_lines
from ..domain.suspects import Suspect
from ..domain.text import headline, listed
from ..edits.change import EditRefusedError, NoChange, apply_reply
from ..host.phrases import say
from ..llm.client import Reply
from ..session.iteration import ChangeRecord
from ..session.run import Located, Progress, Refusal, Trees
from ..session.schema import PlannedChange
from ..session.session import Session
from . import analyze, iterations, policy, prompt
from .journal import Journal
from .replies import lookups_in
from .step import Changes
from .toolkit import Toolkit

LOOKUPS_PER_ITERATION = 4
"""Rounds of them, those of the analysis included."""


def minimal_change(
    session: Session,
    tools: Toolkit,
    located: Changes[Located],
    trees: Changes[Trees],
    progress: Changes[Progress],
    journal: Journal,
) -> None:
    draft = progress.draft
    reply = _ask_for_change(session, tools, located, trees, progress, journal)
    shown = [suspect for suspect in located.evidence.suspects if suspect.label in draft.shown]
    try:
        change = _apply(tools, trees, reply, shown, prompt.plan_lines(tools, progress))
    except EditRefusedError as refusal:
        reason = tools.bounded(str(refusal))
        draft.refusals.append(Refusal(reply=tools.bounded(reply.text), reason=reason))
        journal.note(f"Edit refused: {headline(reason, 200)}")
        if len(draft.refusals) == policy.REFUSALS_PER_ITERATION:
            iterations.spend(
                tools, trees, progress, journal, say("refused_thrice", reason=headline(reason, 200))
            )
        return
    if isinstance(change, NoChange):
        iterations.hand_over(tools, trees, progress, journal, change.reason)
        return
    diff, description = tools.masker.mask(change.diff), tools.bounded(change.plan or change.description, 500)
    if change.plan is None:
        description = description or f"Change {change.file}"
        draft.change = ChangeRecord(
            file=change.file, diff=diff, description=description, lines_changed=change.lines_changed
        )
    else:
        files = [file.path for file in change.files]
        draft.change = ChangeRecord(description=description or f"Change {listed(files)}")
        draft.plan = PlannedChange(
            iteration=progress.iteration,
            reason=description,
            files=files,
            diff=diff,
            lines_changed=change.lines_changed,
        )
    draft.change_patch = tools.folder.put_patch(change.patch)
    draft.tree_patch = tools.folder.put_patch(tools.workspace.patch())
    draft.new_lines, draft.first_of_two = change.new_lines, change.first_of_two
    draft.component = _changed_suspect(change, located.evidence.suspects)
    if change.plan is None and change.lines_changed > policy.LINES_ASKED_FOR:
        journal.note(
            f"The change has {change.lines_changed} lines, more than the {policy.LINES_ASKED_FOR} asked for"
        )


def _ask_for_change(
    session: Session, tools: Toolkit, located: Located, trees: Trees, progress: Progress, journal: Journal
) -> Reply:
    """The first reply that does not ask to see something, or that asks once too often."""
    draft = progress.draft
    # A small model answers the same way each time unless it is made to vary.
    temperature = 0.8 if draft.refusals or progress.attempts else 0.0
    while True:
        can_gather = draft.gathers < LOOKUPS_PER_ITERATION
        reply = prompt.ask(
            session,
            tools,
            "change",
            lambda messages: tools.client.text("change", messages, temperature=temperature, max_tokens=500),
            diagnosis=draft.diagnosis,
            refusals=draft.refusals,
            can_gather=can_gather,
        )
        if not (can_gather and (requests := lookups_in(reply.text))):
            return reply
        analyze.fetch(requests, tools, trees, located, progress, journal)


def _apply(
    tools: Toolkit, trees: Trees, reply: Reply, shown: list[Suspect], plan_lines: int
) -> ChangeSet | NoChange:
    if reply.cut_off:
        raise EditRefusedError("reply_cut_off")
    if lookups_in(reply.text):
        raise EditRefusedError("no_more_lookups")
    change = apply_reply(tools.workspace, reply.text, shown, plan_lines)
    if isinstance(change, ChangeSet) and tools.folder.put_patch(tools.workspace.patch()) in trees.dead_ends:
        raise EditRefusedError("already_tested")
    return change


def _changed_suspect(change: ChangeSet, suspects: list[Suspect]) -> str:
    lines = old_lines(change.files[0].diff)
    around = [
        suspect
        for suspect in suspects
        if suspect.file == change.file
        and any(suspect.start_line <= line <= suspect.end_line + 1 for line in lines)
    ]
    return min(around, key=lambda each: each.end_line - each.start_line).function if around else ""
