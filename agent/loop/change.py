"""Asking for one minimal change, and refusing those that are not worth a test run."""

import re
from functools import partial

from ..domain.change import ChangeSet
from ..domain.diffs import old_lines
from ..domain.ids import parse_id
from ..domain.results import linter_of
from ..domain.suspects import Suspect
from ..domain.text import headline, listed
from ..edits.change import NoChange, apply_reply
from ..edits.failing import Failing
from ..edits.policy import Answered
from ..evidence.source import source_of_test
from ..host.phrases import say
from ..host.refusal import EditQuestionedError, EditRefusedError
from ..llm.client import Reply
from ..session.run import Draft, Progress, Refusal, Run
from ..session.schema import ChangeRecord, PlannedChange
from ..session.session import Session
from . import commands, policy, prompt, style
from .journal import Journal
from .replies import Parts, as_stored, lookups_in
from .toolkit import Toolkit

TESTS_READ = 20
QUESTIONED_LIMIT = 12_000

_CONFIRM = re.compile(r"(?m)^[ *`]*CONFIRM\b")


def minimal_change(session: Session, tools: Toolkit) -> None:
    """One reply, new or sent ahead. It leaves a change, lookups, a refusal or a hand-over in the draft."""
    run = session.loop
    draft = run.progress.draft
    if draft.lookups or draft.handover:
        return  # An earlier reply asked for them, so that the change could be made; or a cap was reached.
    reply = Reply(draft.ahead, cut_off=False) if draft.ahead else _ask_for_change(session, tools)
    parts, draft.ahead = Parts(_confirmed(draft, reply.text) or reply.text), ""
    reply, conclusion = Reply(parts.rest, reply.cut_off), parts.conclusion(tools.bounded)
    if policy.may_gather(run.progress) and (lookups := parts.lookups):
        draft.lookups = as_stored(lookups, tools.bounded)
        return
    if draft.extends and not parts.has_edit:
        run.ending.conclusion, draft.handover = conclusion or run.ending.conclusion, say("no_reason")
        return
    draft.conclusion = conclusion or draft.conclusion
    if run.progress.held and _CONFIRM.search(reply.text) and not parts.has_edit:
        draft.tree_patch = run.progress.held.patch
        return
    tools.check_out(run.trees.kept.patch)
    shown = [suspect for suspect in run.located.evidence.suspects if suspect.label in draft.shown]
    try:
        change = _apply(session, tools, reply, shown)
    except EditRefusedError as error:
        draft.refusals.append(refusal := _refusal(tools, reply, error))
        deed = "questioned" if refusal.asks else "refused"
        Journal(session).note(f"Edit {deed}: {headline(refusal.reason, 300)}")
        style.fall_back(draft, reply.text)
        return
    if isinstance(change, NoChange):
        draft.handover = tools.bounded(change.reason) or say("no_reason")
    else:
        record(session, tools, change)


def _confirmed(draft: Draft, reply: str) -> str:
    """The edit that was questioned, if this reply stands by it and the session holds all of it."""
    last = draft.refusals[-1] if draft.refusals else None
    if last and last.asks and _CONFIRM.search(reply) and not Parts(reply).has_edit:
        return last.reply if len(last.reply) < QUESTIONED_LIMIT - 100 else ""
    return ""


def record(session: Session, tools: Toolkit, change: ChangeSet) -> None:
    progress = session.loop.progress
    draft = progress.draft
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
    draft.new_lines, draft.commands = change.new_lines, list(map(tools.masker.mask, change.commands))
    draft.component = _changed_suspect(change, session.loop.located.evidence.suspects)
    if change.plan is None and change.lines_changed > policy.LINES_ASKED_FOR:
        Journal(session).note(
            f"The change has {change.lines_changed} lines, more than the {policy.LINES_ASKED_FOR} asked for"
        )


def _ask_for_change(session: Session, tools: Toolkit) -> Reply:
    progress = session.loop.progress
    # A small model answers the same way each time unless it is made to vary.
    temperature = 0.8 if progress.attempts or progress.draft.times_refused else 0.0
    template = "extend" if progress.draft.extends else "change"
    return prompt.ask(session, tools, "change", template, temperature=temperature, max_tokens=500)


def _apply(session: Session, tools: Toolkit, reply: Reply, shown: list[Suspect]) -> ChangeSet | NoChange:
    trees, progress = session.loop.trees, session.loop.progress
    if reply.cut_off:
        raise EditRefusedError("reply_cut_off")
    if lookups_in(reply.text):
        raise EditRefusedError("no_more_lookups")
    plan_lines, failing = prompt.plan_lines(tools, progress), _failing(tools, session.loop)
    execute = partial(commands.written_by, session, tools) if tools.project.sandbox.can_go_offline else None
    change = apply_reply(
        tools.workspace,
        reply.text,
        shown,
        plan_lines,
        failing,
        _answered(tools, progress),
        execute,
        tools.toolchain,
    )
    if isinstance(change, NoChange):
        return change
    change = style.fitted(session, tools, change)
    if tools.folder.put_patch(tools.workspace.patch()) in trees.dead_ends:
        raise EditRefusedError("already_tested")
    return change


def _failing(tools: Toolkit, run: Run) -> Failing:
    trees = run.trees
    start, now = tools.report(trees.autofixed or trees.start), tools.report(trees.kept)
    tests = {parse_id(test).function: test for test in trees.kept.targets if not linter_of(test)}
    sources = [
        source_of_test(tools.workspace, test, now.failure_of(test) or start.failure_of(test))
        for test in list(tests.values())[:TESTS_READ]
    ]
    return Failing(
        tools.workspace, start, now if trees.kept.patch else start, "\n".join(sources), bool(run.flaky)
    )


def _answered(tools: Toolkit, progress: Progress) -> Answered:
    earlier = b"".join(tools.folder.patch(each.change) for each in progress.attempts).decode(errors="replace")
    return Answered(
        rules=[rule for each in progress.draft.refusals for rule in each.asks],
        lines={line[1:].strip() for line in earlier.split("\n") if line.startswith(("+", "-"))},
    )


def _refusal(tools: Toolkit, reply: Reply, error: EditRefusedError) -> Refusal:
    """A reply that is questioned is kept at length, since the model is to send it again."""
    doubts = error.doubts if isinstance(error, EditQuestionedError) else ()
    file, line = error.place or ("", 0)
    return Refusal(
        reply=tools.bounded(reply.text, QUESTIONED_LIMIT) if doubts else tools.bounded(reply.text),
        reason=tools.bounded(str(error)),
        rule=error.rule,
        file=file,
        line=line,
        asks=[each.rule for each in doubts],
    )


def _changed_suspect(change: ChangeSet, suspects: list[Suspect]) -> str:
    lines = old_lines(change.files[0].diff)
    around = [
        suspect
        for suspect in suspects
        if suspect.file == change.file
        and any(suspect.start_line <= line <= suspect.end_line + 1 for line in lines)
    ]
    return min(around, key=lambda each: each.end_line - each.start_line).function if around else ""
