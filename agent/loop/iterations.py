"""Closing an iteration: what becomes of its change, and its record."""

from .. import policy
from ..runners.compare import Verdict
from ..runners.results import SuiteRun
from ..session.iteration import Iteration, ResultRecord
from ..session.run import Attempt, Draft, Run, Tree
from ..session.session import Session
from ..text import clip
from . import hypotheses, journal, trees
from .bench import Bench
from .diffs import changed_lines

CONFIDENCE_AFTER_A_MISS = 0.6
"""The share of its confidence that a hypothesis keeps when a change made for it does not help."""
CONFIDENCE_AFTER_A_PASS = 0.9


def settle(session: Session, bench: Bench, verdict: Verdict, suite: SuiteRun, tree: Tree | None) -> None:
    """Close an iteration whose change was tested. `tree` is the changed tree if it is to be kept."""
    run = session.loop
    attempt = Attempt(
        iteration=run.iteration,
        hypothesis=run.hypothesis,
        change=run.draft.change_patch,
        component=_changed_suspect(run),
        result=verdict.result,
        kept=tree is not None,
        progress=tree is not None and (verdict.progress or verdict.result == "passed"),
        first_of_two=tree is not None and verdict.result != "passed" and policy.opens_pair(run),
        refusals=len(run.draft.refusals),
        detail=verdict.detail,
    )
    confidence = session.dashboard.confidence / 10
    if tree:
        before = run.kept
        trees.keep(run, bench, tree)
        won = trees.gain_foothold(run, bench, tree)
        run.before_pair = before if attempt.first_of_two and not won else None
        if won:
            hypotheses.confirm(
                session, f"Its change made {tree.passing} of {len(tree.targets)} targets pass."
            )
    elif verdict.result != "new_error":
        run.dead_ends.append(run.draft.tree_patch)
        journal.set_confidence(session, confidence * CONFIDENCE_AFTER_A_MISS, verdict.detail)
    if verdict.result == "passed":
        journal.set_confidence(
            session, max(confidence, CONFIDENCE_AFTER_A_PASS), "The tests pass, repeatedly."
        )
    hypotheses.add_evidence(session, f"Iteration {run.iteration}: {verdict.detail}")
    result = ResultRecord(
        command=run.command,
        passed=verdict.result == "passed",
        output_summary=f"{suite.summary()}. {verdict.detail}",
        compared_to_previous=verdict.result,
    )
    _close(session, bench, attempt, result)


def spend(session: Session, bench: Bench, detail: str) -> None:
    """Close an iteration that gave no change to test. Confidence is left as it is."""
    run = session.loop
    attempt = Attempt(
        iteration=run.iteration, hypothesis=run.hypothesis, refusals=len(run.draft.refusals), detail=detail
    )
    _close(session, bench, attempt, ResultRecord())


def hand_over(session: Session, bench: Bench, reason: str) -> None:
    session.loop.escalation = f"The model handed over: {clip(bench.masker.mask(reason), 1500)}"
    spend(session, bench, session.loop.escalation)


def _close(session: Session, bench: Bench, attempt: Attempt, result: ResultRecord) -> None:
    run, draft = session.loop, session.loop.draft
    if not attempt.kept:
        run.breadth += 1
        if run.before_pair:
            trees.keep(run, bench, run.before_pair)
            run.before_pair, run.attempts[-1].kept = None, False
            attempt.detail += " Step 1 of the pair was undone with it."
    action = policy.next_action(run, attempt)
    session.iterations.append(
        Iteration(
            iteration=attempt.iteration,
            error_analysis=draft.analysis,
            hypothesis_update=draft.update,
            change=draft.change,
            test_result=result,
            next_action=action,
            iterations_remaining=run.limit - attempt.iteration,
        )
    )
    run.attempts.append(attempt)
    run.draft = Draft()
    fate = (
        f"{attempt.result}, change {'kept' if attempt.kept else 'undone'}" if attempt.result else "no change"
    )
    journal.record(session, f"Iteration {attempt.iteration}: {fate}; next: {action}", "milestone")


def _changed_suspect(run: Run) -> str:
    lines = changed_lines(run.draft.change.diff or "")
    around = [
        suspect
        for suspect in run.evidence.suspects
        if suspect.file == run.draft.change.file
        and any(suspect.start_line <= line <= suspect.end_line + 1 for line in lines)
    ]
    return min(around, key=lambda each: each.end_line - each.start_line).function if around else ""
