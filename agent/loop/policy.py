"""The decision tree and the consult gate. Every function is pure: it reads the loop's state and answers."""

from collections.abc import Sequence
from typing import Literal

from ..session.run import Attempt, Progress, Trial
from ..session.schema import NextAction
from ..session.session import Session

GATHERS_PER_ITERATION = 6
"""Rounds of lookups."""
REFUSALS_PER_ITERATION = 3
FIRST_CONSULT_ITERATION = 3
LINES_ASKED_FOR = 5
PLANS_WITHOUT_GAIN = 2
REPAIR_STEPS = 2


def is_stuck(attempts: Sequence[Attempt]) -> bool:
    """Two tries in a row without progress, under whatever hypotheses."""
    return len(attempts) >= 2 and not any(attempt.progress for attempt in attempts[-2:])


def may_consult(progress: Progress) -> bool:
    return (
        progress.consults_allowed
        and progress.consult is None
        and progress.iteration >= FIRST_CONSULT_ITERATION
        and is_stuck(progress.attempts)
    )


def may_gather(progress: Progress) -> bool:
    return progress.draft.gathers < GATHERS_PER_ITERATION


def may_plan(progress: Progress) -> bool:
    return sum(each.planned and not each.gained_targets for each in progress.attempts) < PLANS_WITHOUT_GAIN


def may_extend(session: Session) -> bool:
    """The model is shown kindred places once, and only while it has an iteration in which to mend them."""
    ending, progress = session.loop.ending, session.loop.progress
    is_open = not (ending.was_asked or ending.snapshots)  # These were verified for this very patch.
    return bool(ending.kindred) and is_open and progress.iteration <= progress.limit


def stands_by_held(progress: Progress) -> bool:
    """The model has seen the snapshots that its patch changes, and confirms it or sends it again."""
    return progress.held is not None and progress.draft.tree_patch == progress.held.patch


def after_standing(progress: Progress) -> NextAction:
    """What becomes of a held patch that the model will not mend."""
    return "resolved" if progress.updates_snapshots else "escalate"


def keeps_change(progress: Progress, trial: Trial) -> bool:
    if progress.draft.extends or trial.update:
        return trial.result == "passed"
    match trial.result:
        case "passed":
            return True
        case "new_error":
            return not trial.is_hopeless
        case "same_error":
            return False
        case "regression":  # A planned change is there to be debugged.
            return not trial.is_hopeless and bool(progress.draft.plan) and progress.iteration < progress.limit


def next_action(progress: Progress, attempt: Attempt) -> NextAction:
    """What follows `attempt`, which is not yet among `progress.attempts`."""
    if attempt.result == "passed" or (attempt.extends and not progress.escalation):
        return "resolved"
    if progress.held and progress.held.iteration == attempt.iteration:
        return "continue_debug" if attempt.iteration < progress.limit else after_standing(progress)
    if progress.escalation or attempt.iteration >= progress.limit:
        return "escalate"
    if progress.repair:
        return "continue_debug" if progress.repair.steps_left else "revert_all"
    if attempt.result == "regression":
        return "revert_all"
    earlier = [tried.result for tried in progress.attempts if tried.hypothesis == attempt.hypothesis]
    return (
        "re_hypothesize" if attempt.result == "same_error" and "same_error" in earlier else "continue_debug"
    )


def must_rethink(progress: Progress) -> bool:
    """The analysis gave up a theory that was tested. A new error that we caused is mended first."""
    diagnosis, last = progress.draft.diagnosis, progress.attempts[-1] if progress.attempts else None
    if not diagnosis or diagnosis.still_valid or progress.draft.rethought:
        return False
    if not last or not progress.hypothesis or last.hypothesis != progress.hypothesis:
        return False
    return not (last.result == "new_error" and diagnosis.related_to_change)


def into_analysis(session: Session) -> Literal["analyze", "consult"]:
    """The gate on every way into a new analysis."""
    return "consult" if may_consult(session.loop.progress) else "analyze"


def after_write_test(session: Session) -> Literal["write_test", "reproduce", "end"]:
    run, written = session.loop, session.loop.reproduction
    is_done = written.patch and not (written.untested and written.tries_left)
    return "end" if run.outcome else "reproduce" if is_done else "write_test"


def after_reproduce(
    session: Session,
) -> Literal["write_test", "autofix", "bisect", "locate", "conclude", "escalate", "end"]:
    run = session.loop
    if run.outcome:
        return "end"
    if run.task.bug and not run.reproduction.patch:
        return "write_test"  # Only on resuming: the written test no longer fits the user's files.
    if run.trees.kept.targets and run.trees.kept.passing == len(run.trees.kept.targets):
        return "conclude"  # Only on resuming: the user's own edits completed the partial patch.
    if run.progress.escalation or run.progress.iteration > run.progress.limit:
        return "escalate"
    return "autofix" if run.progress.draft.is_autofix else into_search(session)


def into_search(session: Session) -> Literal["bisect", "locate"]:
    return "bisect" if session.loop.task.bisect else "locate"


def after_autofix(session: Session) -> Literal["test", "bisect", "locate"]:
    return "test" if session.loop.progress.draft.change_patch else into_search(session)


def after_analysis(session: Session) -> Literal["update_hypothesis", "gather"]:
    """A model asks for a second analysis by giving no theory yet."""
    draft = session.loop.progress.draft
    has_answered = draft.diagnosis and (draft.diagnosis.theory or draft.diagnosis.handover)
    return "gather" if draft.lookups and not has_answered else "update_hypothesis"


def after_gather(session: Session) -> Literal["analyze", "minimal_change"]:
    """Back to the node that asked."""
    draft = session.loop.progress.draft
    return "minimal_change" if draft.update or draft.extends else "analyze"


def after_hypothesis(session: Session) -> Literal["minimal_change", "decide"]:
    progress = session.loop.progress
    return "decide" if progress.draft.handover or must_rethink(progress) else "minimal_change"


def after_change(session: Session) -> Literal["test", "gather", "minimal_change", "decide"]:
    draft = session.loop.progress.draft
    if stands_by_held(session.loop.progress):
        return "decide"
    if draft.change_patch:
        return "test"
    if draft.handover or draft.times_refused >= REFUSALS_PER_ITERATION:
        return "decide"
    return "gather" if draft.lookups else "minimal_change"


def after_test(session: Session) -> Literal["verify", "decide"]:
    trial = session.loop.progress.draft.trial
    return "verify" if trial and (trial.result == "passed" or trial.changes_snapshots) else "decide"


def after_decision(
    session: Session,
) -> Literal[
    "conclude",
    "minimal_change",
    "analyze",
    "consult",
    "revert_all",
    "re_hypothesize",
    "escalate",
    "bisect",
    "locate",
]:
    match action := session.loop.progress.next_action:
        case "resolved":
            return "conclude"
        case None:  # The tools' own fixes were not enough.
            return into_search(session)
        case "continue_debug" if session.loop.progress.draft.refusals:
            return "minimal_change"  # The model is asked about the snapshots that its patch changes.
        case "continue_debug":
            return into_analysis(session)
        case _:
            return action


def after_conclusion(session: Session) -> Literal["minimal_change", "end"]:
    return "end" if session.loop.outcome else "minimal_change"
