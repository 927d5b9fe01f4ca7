"""Rendering the session and the copy into a prompt that fits the model's window."""

from collections.abc import Callable
from typing import TypeVar

from ..domain.diffs import without_headers
from ..domain.text import clip
from ..errors import ModelUnavailableError
from ..evidence.pack import extra_tokens, pack
from ..llm.calls import Message
from ..llm.client import ContextOverflowError
from ..session.run import (
    Progress,
    Tree,
)
from ..session.session import Session
from . import hypotheses, policy
from .toolkit import Toolkit

T = TypeVar("T")

SMALL_MODEL_SHARE = 0.27
"""Of `evidence_tokens`, for variants written for small models."""
WINDOW_SHARE = 0.45
REPACKS = 3


def ask(
    session: Session, tools: Toolkit, template: str, call: Callable[[list[Message]], T], **variables: object
) -> T:
    """Render `template` for the kept tree and hand it to `call`, with less evidence after an overflow."""
    run = session.loop
    tools.check_out(run.trees.kept.patch)
    small = tools.prompts.small_model
    suite = tools.report(run.trees.kept)
    failures = run.trees.failures | {
        test: failure for test in run.targets if (failure := suite.failure_of(test))
    }
    diagnosis = run.progress.draft.diagnosis
    kept = {each.iteration for each in run.progress.attempts if each.change in run.trees.kept.changes}
    plan = "".join(each.diff for each in session.planned_changes if each.iteration in kept)

    def with_evidence(tokens: int) -> T:
        dossier = pack(
            tools.workspace,
            run.located.evidence,
            failures,
            tools.masker,
            tokens=tokens,
            breadth=run.progress.breadth,
            previous_change=run.baseline.previous_change,
            guilty_commit=session.guilty_commit.sha[:10] if session.guilty_commit else "",
            plan=plan,
            findings=run.located.findings,
            focus=diagnosis.theory if diagnosis and not small else "",
            test_files={test: suite.results[test].file for test in failures if test in suite.results},
        )
        run.progress.draft.shown = [suspect.label for suspect in dossier.shown]
        situation = _situation(session, tools, room=max(200, min(1500, tokens)))
        return call(tools.prompts.messages(template, "system", dossier=dossier, **situation, **variables))

    extra = 0 if small else extra_tokens(run.located.evidence, run.located.findings)
    scale = 1 + 0.5 * min(run.progress.breadth, 4) + extra / tools.settings.evidence_tokens
    return fitted(tools, scale, with_evidence)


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


def plan_lines(tools: Toolkit, progress: Progress) -> int:
    """The size that a planned change may have now; 0 if none may be made."""
    return tools.settings.max_plan_lines * policy.may_plan(progress)


def diff_of(tree: Tree, tools: Toolkit) -> str:
    """The tree's patch as a model reads it."""
    return without_headers(tools.patch_text(tree))


def _situation(session: Session, tools: Toolkit, room: int) -> dict[str, object]:
    """What has happened so far. `room` bounds each free text, in characters."""
    run = session.loop
    in_place = {each.iteration for each in run.progress.attempts if each.change in run.trees.kept.changes}
    undone = {each.iteration: each.diff for each in session.planned_changes if each.iteration not in in_place}
    attempts = [
        {
            "iteration": attempt.iteration,
            "result": attempt.result,
            "detail": attempt.detail,
            "in_place": attempt.kept and attempt.change in run.trees.kept.changes,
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

    def bounded(text: str) -> str:
        return clip(tools.masker.mask(text), room)

    return {
        "command": run.baseline.command,
        "description": "" if description == run.baseline.generated_description else bounded(description),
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
        "best_partial": clip(diff_of(lost, tools), room) if lost else "",
        "plan_lines": plan_lines(tools, run.progress),
        "editable_tests": [
            file
            for file in tools.workspace.files()
            if tools.workspace.is_allowed(file) and tools.workspace.is_test(file)
        ][:10],
    }
