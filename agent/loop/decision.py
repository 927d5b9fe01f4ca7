"""Applying the decision tree: keep or undo the change, record the iteration, and name what comes next."""

from ..domain.escalation import stated_by_model
from ..domain.status import NEXT_ACTIONS, RESULTS
from ..domain.text import headline
from ..frameworks.verdict import compare
from ..host.phrases import say
from ..session.run import Attempt, Draft, Held, Repair, Trial
from ..session.schema import Iteration, ResultRecord
from ..session.session import Session
from . import hypotheses, own_fixes, policy, snapshots
from .journal import Journal
from .toolkit import Toolkit
from .trees import keep, outdated_marks, record_gain

CONFIDENCE_AFTER_A_MISS = 0.6
"""The share of its confidence that a hypothesis keeps when a change made for it does not help."""
CONFIDENCE_AFTER_A_PASS = 0.9


def decide(session: Session, tools: Toolkit) -> None:
    progress = session.loop.progress
    draft = progress.draft
    attempt = Attempt(
        iteration=progress.iteration,
        hypothesis=progress.hypothesis,
        refusals=draft.times_refused,
        extends=draft.extends,
    )
    result = ResultRecord()
    if draft.trial and draft.is_autofix and draft.trial.result != "passed":
        own_fixes.settle(session, tools, draft.trial)
        return
    if draft.trial:
        result = _weigh(session, tools, draft.trial, attempt)
    elif progress.held and policy.stands_by_held(progress):  # Nothing new was tried: no iteration is spent.
        progress.held.conclusion = draft.conclusion or progress.held.conclusion
        progress.draft, progress.next_action = Draft(), policy.after_standing(progress)
        session.iterations[-1].next_action = progress.next_action
        snapshots.settle(session, tools)
        return
    elif draft.extends and draft.handover:  # Nothing more was tried, so no iteration is spent.
        progress.draft, progress.next_action = Draft(), "resolved"
        return
    elif draft.handover:
        attempt.detail = _hand_over(session, tools, draft.handover)
    elif draft.refusals:
        attempt.detail = say("refused_thrice", reason=headline(draft.refusals[-1].reason, 300))
    else:  # The analysis gave up the hypothesis. No change was asked for, so no iteration is spent.
        progress.next_action = "re_hypothesize"
        return
    _close_iteration(session, attempt, result)
    if (held := progress.held) and held.iteration == attempt.iteration:
        if progress.next_action == "continue_debug":
            progress.draft = snapshots.question(held, draft)
        else:
            snapshots.settle(session, tools)


def _weigh(session: Session, tools: Toolkit, trial: Trial, attempt: Attempt) -> ResultRecord:
    """Keep or undo a change that was tested, and move the confidence."""
    progress, journal, passed = session.loop.progress, Journal(session), trial.result == "passed"
    draft, confidence = progress.draft, session.dashboard.confidence / 10
    attempt.change, attempt.component, attempt.planned = draft.change_patch, draft.component, bool(draft.plan)
    attempt.result, attempt.detail, attempt.commands = trial.result, trial.detail, draft.commands
    attempt.kept = policy.keeps_change(progress, trial)
    attempt.progress = attempt.kept and (trial.progress or passed)
    if attempt.kept:
        _keep_change(session, tools, trial, attempt)
    elif trial.update:
        held = Held(
            iteration=attempt.iteration,
            patch=draft.tree_patch,
            tree=trial.tree,
            update=trial.update,
            conclusion=draft.conclusion,
        )
        snapshots.hold(session, tools, held)
        attempt.progress = True
        journal.set_confidence(max(confidence, CONFIDENCE_AFTER_A_PASS), "The targets pass, repeatedly.")
    elif trial.result != "new_error" and not draft.extends:
        session.loop.trees.dead_ends.append(draft.tree_patch)
        journal.set_confidence(confidence * CONFIDENCE_AFTER_A_MISS, trial.detail)
    if passed:
        session.loop.ending.conclusion = draft.conclusion
        journal.set_confidence(max(confidence, CONFIDENCE_AFTER_A_PASS), "The tests pass, repeatedly.")
    hypotheses.add_evidence(session, f"Iteration {progress.iteration}: {trial.detail}")
    suite = tools.report(trial.tree)
    return ResultRecord(
        command=suite.command,
        passed=passed,
        output_summary=f"{suite.summary()}. {trial.detail}",
        compared_to_previous=trial.result,
    )


def _keep_change(session: Session, tools: Toolkit, trial: Trial, attempt: Attempt) -> None:
    run, tree, suite = session.loop, trial.tree, tools.report(trial.tree)
    progress, trees = run.progress, run.trees
    if trial.result == "passed":
        progress.repair = progress.held = None
    elif repair := progress.repair:
        overall = compare(tools.report(repair.before), suite, repair.before.targets, run.baseline.unstable)
        if overall.result != "regression":
            progress.repair = None
            tree.targets, tree.passing = overall.targets, sum(map(suite.passed, overall.targets))
    if trial.result == "regression":
        progress.repair = progress.repair or Repair(before=trees.kept, steps_left=policy.REPAIR_STEPS + 1)
        attempt.detail += say("plan_stays")
    elif trial.result == "new_error" and not progress.repair:
        progress.escalation = outdated_marks(suite, trial.failing, tools)
    keep(trees, tools, tree)
    attempt.gained_targets = not progress.repair and record_gain(trees, tools, tree)
    if attempt.gained_targets:
        hypotheses.confirm(session, f"Its change made {tree.passing} of {len(tree.targets)} targets pass.")


def _hand_over(session: Session, tools: Toolkit, reason: str) -> str:
    trees = session.loop.trees
    escalation = session.loop.progress.escalation = stated_by_model(reason)
    if escalation.kind == "outdated_test":
        suite, workspace = tools.report(trees.kept), tools.workspace
        files = [each.file for each in session.loop.chance.polluters]
        files += [suite.results[test].file for test in trees.failures]
        closed = [file for file in files if workspace.is_visible(file) and not workspace.is_allowed(file)]
        escalation.file = max(closed, key=lambda file: file.rpartition("/")[2] in reason, default="")
    return say("handed_over", reason=escalation.said)


def _close_iteration(session: Session, attempt: Attempt, result: ResultRecord) -> None:
    progress = session.loop.progress
    draft = progress.draft
    if not (attempt.kept or attempt.progress):
        progress.breadth += 1
    if progress.repair:
        progress.repair.steps_left -= 1
        attempt.detail += "" if progress.repair.steps_left else say("plan_undone")
    if draft.plan:
        session.planned_changes.append(draft.plan)
    action = progress.next_action = policy.next_action(progress, attempt)
    session.iterations.append(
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
    fate = "no change"
    if draft.trial and draft.trial.update:
        fate = "the targets pass, but other tests' snapshots differ"
    elif attempt.result:
        fate = f"{RESULTS[attempt.result]}, change {'kept' if attempt.kept else 'undone'}"
    Journal(session).record(
        f"Iteration {attempt.iteration}: {fate}; next: {NEXT_ACTIONS[action]}", "milestone"
    )
