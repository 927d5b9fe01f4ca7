"""Rendering the session and the copy into requests that fit the model's window, and sending them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from ..domain.diffs import without_headers
from ..domain.markdown import backticks
from ..domain.suspects import Finding
from ..domain.text import clip, first_lines
from ..edits.reply import REPLY_LIMIT
from ..errors import ModelUnavailableError
from ..evidence.conventions import conventions_for
from ..evidence.pack import CHARACTERS_PER_TOKEN, PackedEvidence, extra_tokens, pack
from ..host.phrases import say
from ..llm.calls import Message
from ..llm.client import ContextOverflowError, Reply
from ..session.run import Conversation, Progress, Tree
from ..session.session import Session
from . import conversation, hypotheses, policy
from .journal import Journal
from .toolkit import Toolkit
from .trees import error_line

T = TypeVar("T")

SMALL_MODEL_SHARE = 0.19
"""Of `evidence_tokens`, for variants written for small models."""
WINDOW_SHARE = 0.45
CONVENTIONS_SHARE = 0.25
CONVERSATION_SHARE = 0.8
"""One that would fill more of the window starts afresh."""
REPACKS = 3
_OF_A_PASS = ("conclude", "extend")


def ask(
    session: Session,
    tools: Toolkit,
    purpose: str,
    template: str = "",
    *,
    unreadable: bool = False,
    **options: Any,
) -> Reply:
    """Take the conversation's next turn. A small model and the consultant get a request that stands alone.

    `options` are those of `ModelClient.text`.
    """
    run, template = session.loop, template or purpose
    converses = purpose != "consult" and not tools.client.is_small
    tools.check_out(run.trees.kept.patch)

    def take_turn(talk: Conversation) -> Reply:
        if not talk.turns:
            room = min(int(tools.client.window * WINDOW_SHARE / 2), 4 * talk.evidence_tokens)
            run.located.findings = _latest(run.located.findings, room)
        variables = _turn(session, tools, talk) | {"unreadable": unreadable}
        if template in _OF_A_PASS:
            variables |= _passed(session, tools)
        else:
            variables |= _situation(session, tools, talk) | {"dossier": _dossier(session, tools, talk)}
        request = tools.prompts.render(template, **variables)
        turn = conversation.next_turn(talk, tools.masker.mask(request))
        messages: list[Message] = [{"role": "system", "content": tools.prompts.render("system")}]
        messages += ({"role": each.role, "content": each.content} for each in (*talk.turns, turn))
        size = sum(len(each["content"]) for each in messages) / CHARACTERS_PER_TOKEN
        if talk.turns and size > tools.client.window * CONVERSATION_SHARE:
            raise ContextOverflowError
        reply = tools.client.text(purpose, messages, **options)
        if converses:
            conversation.add(talk, turn, tools.masker.mask(reply.text))
            run.conversation = talk
        return reply

    def afresh(tokens: int) -> Reply:
        progress = run.progress
        return take_turn(
            Conversation(first_iteration=progress.iteration, breadth=progress.breadth, evidence_tokens=tokens)
        )

    if converses and run.conversation.turns:
        with suppress(ContextOverflowError):
            return take_turn(run.conversation)
    uses = 0 if tools.prompts.small_model else extra_tokens(run.located.evidence)
    return fitted(
        tools, 1 + 0.5 * min(run.progress.breadth, 4) + uses / tools.settings.evidence_tokens, afresh
    )


def fitted(tools: Toolkit, scale: float, call: Callable[[int], T]) -> T:
    """Give `call` the tokens that its evidence may have: `scale` times the usual, less after an overflow."""
    wanted = scale * tools.settings.evidence_tokens * (SMALL_MODEL_SHARE if tools.prompts.small_model else 1)
    for _ in range(REPACKS + 1):
        tokens = int(min(wanted, tools.client.window * WINDOW_SHARE))
        try:
            return call(tokens)
        except ContextOverflowError:
            wanted = tokens / 2
    raise ModelUnavailableError(f"the context window of {tools.client.model} is too small for the prompt")


def conventions(session: Session, tools: Toolkit, files: Sequence[str], evidence_tokens: int) -> str:
    """Those that hold for these files. They shrink with the evidence, if that has had to."""
    if tools.prompts.small_model:
        return ""
    share = CONVENTIONS_SHARE * min(1, evidence_tokens / tools.settings.evidence_tokens)
    limit = int(tools.client.window * share * CHARACTERS_PER_TOKEN)
    found = conventions_for(tools.workspace, files, tools.masker, limit)
    for file in found.cut:
        Journal(session).warn("conventions_cut", file)
    for file in found.unreadable:
        Journal(session).warn("conventions_unreadable", file)
    return found.text


def to_keep(reply: Reply, tools: Toolkit) -> str:
    """A reply that runs ahead, if the session can hold it unaltered. Else its edit is asked for again."""
    is_fit = (
        not reply.cut_off and len(reply.text) <= REPLY_LIMIT and tools.masker.mask(reply.text) == reply.text
    )
    return reply.text if is_fit else ""


def plan_lines(tools: Toolkit, progress: Progress) -> int:
    """The size that a planned change may have now; 0 if none may be made."""
    return tools.settings.max_plan_lines * policy.may_plan(progress)


def diff_of(tree: Tree, tools: Toolkit) -> str:
    """The tree's patch as a model reads it."""
    return without_headers(tools.patch_text(tree))


def _latest(findings: Sequence[Finding], tokens: int) -> list[Finding]:
    """As many as fit. Where even the last does not, its start."""
    kept: list[Finding] = []
    room = tokens * CHARACTERS_PER_TOKEN
    for finding in reversed(findings):
        if len(finding.text) <= room:
            kept.insert(0, finding)
        elif not kept:
            kept.append(Finding(request=finding.request, text=first_lines(finding.text, room)))
        room -= len(finding.text)
    return kept


def _dossier(session: Session, tools: Toolkit, talk: Conversation) -> PackedEvidence:
    """Packed alike throughout a conversation, so that only what a kept change has altered is new."""
    run = session.loop
    suite = tools.report(run.trees.kept)
    failures = run.trees.failures | {
        test: failure for test in run.targets if (failure := suite.failure_of(test))
    }
    kept = {each.iteration for each in run.progress.attempts if each.change in run.trees.kept.changes}
    plans = (each for each in session.planned_changes if each.iteration < talk.first_iteration)
    dossier = pack(
        tools.workspace,
        run.located.evidence,
        failures,
        tools.masker,
        tokens=talk.evidence_tokens,
        breadth=talk.breadth,
        previous_change=run.baseline.previous_change,
        guilty_commit=session.guilty_commit.sha[:10] if session.guilty_commit else "",
        plan="".join(each.diff for each in plans if each.iteration in kept),
        test_files={test: suite.results[test].file for test in failures if test in suite.results},
    )
    run.progress.draft.shown = [suspect.label for suspect in dossier.shown]
    run.progress.draft.shown_lines = dossier.lines
    files = [suspect.file for suspect in dossier.shown]
    rules = conventions(session, tools, files, talk.evidence_tokens)
    return replace(dossier, findings=run.located.findings, conventions=rules)


def _turn(session: Session, tools: Toolkit, talk: Conversation) -> dict[str, object]:
    """What every template gets: the forms that the reply may take."""
    progress, is_small = session.loop.progress, tools.client.is_small
    return {
        "in_conversation": bool(talk.turns),
        "ahead": () if is_small else tools.prompts.ahead,
        "json_only": is_small,
        "can_gather": policy.may_gather(progress) and not tools.prompts.small_model,
        "can_run": tools.project.sandbox.can_go_offline,
        "plan_lines": plan_lines(tools, progress),
        "refusals": progress.draft.refusals,
        "fence": backticks,
    }


def _passed(session: Session, tools: Toolkit) -> dict[str, object]:
    run = session.loop
    start, attempts = tools.report(run.trees.start), run.progress.attempts
    return {
        "failures": [error_line(test, start.failure_of(test)) for test in run.trees.start.targets[:2]],
        "theory": clip(hypotheses.theory_of_patch(session), 800),
        "diff": first_lines(diff_of(run.trees.kept, tools), 2400),
        "undone": any(each.extends and not each.kept for each in attempts),
        "findings": run.located.findings,
        "was_formatted": any(each in run.style.formatted for each in run.trees.kept.changes),
        "has_record": bool(run.ending.conclusion),
        "kindred": run.ending.kindred,
    }


def _situation(session: Session, tools: Toolkit, talk: Conversation) -> dict[str, object]:
    """What has happened so far."""
    run, room = session.loop, max(200, min(1500, talk.evidence_tokens))
    in_place = {each.iteration for each in run.progress.attempts if each.change in run.trees.kept.changes}
    undone = {each.iteration: each.diff for each in session.planned_changes if each.iteration not in in_place}
    attempts = [
        {
            "iteration": attempt.iteration,
            "result": attempt.result,
            "detail": attempt.detail + say("was_formatted") * (attempt.change in run.style.formatted),
            "in_place": attempt.kept and attempt.change in run.trees.kept.changes,
            "in_conversation": attempt.iteration >= talk.first_iteration
            and attempt.change not in run.style.formatted,
            "diff": clip(without_headers(record.change.diff or undone.get(attempt.iteration, "")), room),
        }
        for attempt, record in zip(run.progress.attempts, session.iterations, strict=False)
    ]
    ruled_out = {entry.id: f"{entry.title}: {entry.reason}" for entry in session.ruled_out}
    for each in session.hypotheses:
        if each.status == "rejected":
            ruled_out.setdefault(each.id, f"{each.title}: {each.rejection_reason or 'rejected'}")
    current = hypotheses.current(session)
    proposed = [each for each in session.hypotheses if each.status == "pending" and each is not current]
    lost = run.trees.best if run.trees.best and run.trees.best.passing > run.trees.kept.passing else None
    description = session.bug_summary.description
    description = "" if description == run.baseline.generated_description else description

    def bounded(text: str, limit: int = room) -> str:
        return clip(tools.masker.mask(text), limit)

    return {
        "command": run.baseline.command,
        "description": bounded(description, max(room, CHARACTERS_PER_TOKEN * talk.evidence_tokens)),
        "reported_error": bounded(run.task.reported_error),
        "hints": [bounded(hint) for hint in run.task.hints[-10:]],
        "advice": bounded(run.progress.consult.advice) if run.progress.consult else "",
        "iteration": run.progress.iteration,
        "limit": run.progress.limit,
        "attempts": attempts[-5:],
        "ruled_out": [clip(bounded(text), 300) for text in list(ruled_out.values())[-8:]],
        "proposed": [bounded(f"{each.title}: {each.description}") for each in proposed[-3:]],
        "hypothesis": bounded(current.description) if current else "",
        "kept": clip(diff_of(run.trees.kept, tools), room),
        "best_partial": clip(diff_of(lost, tools), room) if lost and not run.progress.held else "",
        "flaky": run.flaky,
        "chance": run.chance,
        "diagnosis": run.progress.draft.diagnosis,
        "editable_tests": [
            file
            for file in tools.workspace.files()
            if tools.workspace.is_allowed(file) and tools.workspace.is_test(file)
        ][:10],
    }
