"""The decision tree and the consult gate. Every function is pure: it reads the loop's state and answers."""

from collections.abc import Sequence
from typing import Literal

from ..domain.results import Comparison
from ..session.iteration import NextAction
from ..session.run import Attempt, Progress
from ..session.session import Session

GATHERS_PER_ITERATION = 2
REFUSALS_PER_ITERATION = 3
FIRST_CONSULT_ITERATION = 3
LINES_ASKED_FOR = 5
PLANS_WITHOUT_FOOTHOLD = 2
STEPS_TO_MEND = 2

IntoAnalysis = Literal["analyze", "consult"]


def is_stuck(attempts: Sequence[Attempt]) -> bool:
    """Two tries in a row without progress, under whatever hypotheses. A first step of two is no try."""
    tries = [attempt for attempt in attempts if not attempt.first_of_two]
    return (
        len(tries) >= 2 and tries[-1] is attempts[-1] and not any(attempt.progress for attempt in tries[-2:])
    )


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
    return sum(each.planned and not each.won_foothold for each in progress.attempts) < PLANS_WITHOUT_FOOTHOLD


def opens_pair(progress: Progress) -> bool:
    """The drafted change is the first step of two, and there is room for the second."""
    return (
        progress.draft.first_of_two and progress.before_pair is None and progress.iteration < progress.limit
    )


def keeps_change(progress: Progress, result: Comparison, *, self_inflicted: bool) -> bool:
    """`self_inflicted`: the new error is a hang, or an undefined name or import on the changed lines."""
    match result:
        case "passed":
            return True
        case "new_error":
            return not self_inflicted
        case "same_error":
            return opens_pair(progress)
        case "regression":
            return progress.draft.plan is not None and progress.iteration < progress.limit


def next_action(progress: Progress, attempt: Attempt) -> NextAction:
    """What follows `attempt`, which is not yet among `progress.attempts`."""
    if attempt.result == "passed":
        return "resolved"
    if progress.escalation or attempt.iteration >= progress.limit:
        return "escalate"
    if progress.mending:
        return "continue_debug" if progress.mending.steps_left else "revert_all"
    if attempt.result == "regression":
        return "revert_all"
    misses = [  # A pair is one try, so its first step is no miss.
        tried
        for tried in (*progress.attempts, attempt)
        if tried.hypothesis == attempt.hypothesis and tried.result == "same_error" and not tried.first_of_two
    ]
    return "re_hypothesize" if attempt in misses and len(misses) > 1 else "continue_debug"


def must_rethink(progress: Progress) -> bool:
    """The analysis gave up a theory that was tested. A new error that we caused is mended first."""
    diagnosis, last = progress.draft.diagnosis, progress.attempts[-1] if progress.attempts else None
    if not diagnosis or diagnosis.still_valid or progress.draft.rethought:
        return False
    if not last or not progress.hypothesis or last.hypothesis != progress.hypothesis:
        return False
    return not (last.result == "new_error" and diagnosis.related_to_change)


def into_analysis(session: Session) -> IntoAnalysis:
    """The gate on every way into `analyze`."""
    return "consult" if may_consult(session.loop.progress) else "analyze"


def after_write_test(session: Session) -> Literal["write_test", "reproduce", "end"]:
    run = session.loop
    return "end" if run.outcome else "reproduce" if run.reproduction.patch else "write_test"


def after_reproduce(
    session: Session,
) -> Literal["write_test", "bisect", "locate", "conclude", "escalate", "end"]:
    run = session.loop
    if run.outcome:
        return "end"
    if run.task.bug and not run.reproduction.patch:
        return "write_test"  # Only on resuming: the written test no longer fits the user's files.
    if run.trees.kept.targets and run.trees.kept.passing == len(run.trees.kept.targets):
        return "conclude"  # Only on resuming: the user's own edits completed the foothold.
    if run.progress.escalation or run.progress.iteration > run.progress.limit:
        return "escalate"
    return "bisect" if run.task.bisect else "locate"


def after_hypothesis(session: Session) -> Literal["minimal_change", "gather", "re_hypothesize", "escalate"]:
    run = session.loop
    if run.progress.escalation:
        return "escalate"
    if must_rethink(run.progress):
        return "re_hypothesize"
    if run.progress.draft.diagnosis and run.progress.draft.diagnosis.requests and may_gather(run.progress):
        return "gather"
    return "minimal_change"


def after_gather(session: Session) -> Literal["analyze", "minimal_change"]:
    """A model asks for a second analysis by giving no theory yet."""
    diagnosis = session.loop.progress.draft.diagnosis
    return "minimal_change" if diagnosis and diagnosis.theory else "analyze"


def after_change(
    session: Session,
) -> Literal["test", "minimal_change", "revert_all", "escalate"] | IntoAnalysis:
    draft = session.loop.progress.draft
    if draft.change_patch:
        return "test"
    if draft.refusals:
        return "minimal_change"
    action = session.iterations[-1].next_action
    return action if action == "escalate" or action == "revert_all" else into_analysis(session)


def after_test(
    session: Session,
) -> Literal["verify", "conclude", "revert_all", "re_hypothesize", "escalate"] | IntoAnalysis:
    """Also the way out of `verify`, whose failure is a test result like any other."""
    if session.loop.progress.draft.passed:
        return "verify"
    match action := session.iterations[-1].next_action:
        case "resolved":
            return "conclude"
        case "continue_debug":
            return into_analysis(session)
        case _:
            return action
