"""Closing an iteration: what becomes of its change, and its record."""

from ..domain.escalation import stated_by_model
from ..domain.results import SuiteRun
from ..domain.status import NEXT_ACTIONS, RESULTS
from ..frameworks.verdict import Verdict
from ..host.phrases import say
from ..session.iteration import Iteration, ResultRecord
from ..session.run import Attempt, Draft, Mending, Progress, Tree, Trees
from . import hypotheses, policy
from .journal import Journal
from .toolkit import Toolkit
from .trees import gain_foothold, keep

CONFIDENCE_AFTER_A_MISS = 0.6
"""The share of its confidence that a hypothesis keeps when a change made for it does not help."""
CONFIDENCE_AFTER_A_PASS = 0.9


def settle(
    tools: Toolkit,
    trees: Trees,
    progress: Progress,
    journal: Journal,
    verdict: Verdict,
    suite: SuiteRun,
    tree: Tree | None,
) -> None:
    """Close an iteration whose change was tested. `tree` is the changed tree if it is to be kept."""
    attempt = Attempt(
        iteration=progress.iteration,
        hypothesis=progress.hypothesis,
        change=progress.draft.change_patch,
        component=progress.draft.component,
        result=verdict.result,
        kept=tree is not None,
        progress=tree is not None and (verdict.progress or verdict.result == "passed"),
        first_of_two=tree is not None and verdict.result != "passed" and policy.opens_pair(progress),
        planned=progress.draft.plan is not None,
        refusals=progress.draft.times_refused,
        detail=verdict.detail,
    )
    confidence = journal.session.dashboard.confidence / 10
    if tree:
        before = trees.kept
        keep(trees, tools, tree)
        if verdict.result == "regression":
            progress.mending = progress.mending or Mending(before=before, steps_left=policy.STEPS_TO_MEND + 1)
            attempt.detail += say("plan_stays")
        won = attempt.won_foothold = not progress.mending and gain_foothold(trees, tools, tree)
        progress.before_pair = before if attempt.first_of_two and not won else None
        if won:
            hypotheses.confirm(
                journal, progress, f"Its change made {tree.passing} of {len(tree.targets)} targets pass."
            )
    elif verdict.result != "new_error":
        trees.dead_ends.append(progress.draft.tree_patch)
        journal.set_confidence(confidence * CONFIDENCE_AFTER_A_MISS, verdict.detail)
    if verdict.result == "passed":
        journal.set_confidence(max(confidence, CONFIDENCE_AFTER_A_PASS), "The tests pass, repeatedly.")
    hypotheses.add_evidence(journal, progress, f"Iteration {progress.iteration}: {verdict.detail}")
    result = ResultRecord(
        command=suite.command,
        passed=verdict.result == "passed",
        output_summary=f"{suite.summary()}. {verdict.detail}",
        compared_to_previous=verdict.result,
    )
    _close(tools, trees, progress, journal, attempt, result)


def spend(tools: Toolkit, trees: Trees, progress: Progress, journal: Journal, detail: str) -> None:
    """Close an iteration that gave no change to test. Confidence is left as it is."""
    attempt = Attempt(
        iteration=progress.iteration,
        hypothesis=progress.hypothesis,
        refusals=progress.draft.times_refused,
        detail=detail,
    )
    _close(tools, trees, progress, journal, attempt, ResultRecord())


def hand_over(tools: Toolkit, trees: Trees, progress: Progress, journal: Journal, reason: str) -> None:
    escalation = progress.escalation = stated_by_model(tools.bounded(reason))
    if escalation.kind == "outdated_test":
        suite, workspace = tools.report(trees.kept), tools.workspace
        files = [suite.results[test].file for test in trees.failures]
        closed = [file for file in files if workspace.is_visible(file) and not workspace.is_allowed(file)]
        escalation.file = max(closed, key=lambda file: file.rpartition("/")[2] in reason, default="")
    spend(tools, trees, progress, journal, say("handed_over", reason=escalation.said))


def _close(
    tools: Toolkit, trees: Trees, progress: Progress, journal: Journal, attempt: Attempt, result: ResultRecord
) -> None:
    draft = progress.draft
    if not attempt.kept:
        progress.breadth += 1
        if progress.before_pair:
            keep(trees, tools, progress.before_pair)
            progress.before_pair, progress.attempts[-1].kept = None, False
            attempt.detail += say("pair_undone")
    if progress.mending:
        progress.mending.steps_left -= 1
        attempt.detail += "" if progress.mending.steps_left else say("plan_undone")
    if draft.plan:
        journal.session.planned_changes.append(draft.plan)
    action = policy.next_action(progress, attempt)
    journal.session.iterations.append(
        Iteration(
            iteration=attempt.iteration,
            error_analysis=draft.analysis,
            hypothesis_update=draft.update,
            change=draft.change,
            test_result=result,
            next_action=action,
            iterations_remaining=progress.limit - attempt.iteration,
        )
    )
    progress.attempts.append(attempt)
    progress.draft = Draft()
    fate = (
        f"{RESULTS[attempt.result]}, change {'kept' if attempt.kept else 'undone'}"
        if attempt.result
        else "no change"
    )
    journal.record(f"Iteration {attempt.iteration}: {fate}; next: {NEXT_ACTIONS[action]}", "milestone")
