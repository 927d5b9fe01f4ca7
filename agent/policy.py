"""The decision tree and the consult gate. Every function is pure: it reads the loop's state and answers."""

from collections.abc import Sequence
from typing import Literal

from .session.iteration import Comparison, NextAction
from .session.run import Attempt, Run
from .session.session import Session

GATHERS_PER_ITERATION = 2
REFUSALS_PER_ITERATION = 3
FIRST_CONSULT_ITERATION = 3
LINES_ASKED_FOR = 5

IntoAnalysis = Literal["analyze", "consult"]


def is_stuck(attempts: Sequence[Attempt]) -> bool:
    """Two iterations in a row without progress, under whatever hypotheses."""
    return len(attempts) >= 2 and not any(attempt.progress for attempt in attempts[-2:])


def may_consult(run: Run) -> bool:
    return (
        run.consults_allowed
        and run.consult is None
        and run.iteration >= FIRST_CONSULT_ITERATION
        and is_stuck(run.attempts)
    )


def may_gather(run: Run) -> bool:
    return run.draft.gathers < GATHERS_PER_ITERATION


def opens_pair(run: Run) -> bool:
    """The drafted change is the first step of two, and there is room for the second."""
    return run.draft.first_of_two and run.before_pair is None and run.iteration < run.limit


def keeps_change(run: Run, result: Comparison, *, self_inflicted: bool) -> bool:
    """`self_inflicted`: the new error is a hang, or an undefined name or import on the changed lines."""
    match result:
        case "passed":
            return True
        case "new_error":
            return not self_inflicted
        case "same_error":
            return opens_pair(run)
        case "regression":
            return False


def next_action(run: Run, attempt: Attempt) -> NextAction:
    """What follows `attempt`, which is not yet among `run.attempts`."""
    if attempt.result == "passed":
        return "resolved"
    if run.escalation or attempt.iteration >= run.limit:
        return "escalate"
    if attempt.result == "regression":
        return "revert_all"
    misses = [  # A pair is one try, so its first step is no miss.
        tried
        for tried in (*run.attempts, attempt)
        if tried.hypothesis == attempt.hypothesis and tried.result == "same_error" and not tried.first_of_two
    ]
    return "re_hypothesize" if attempt in misses and len(misses) > 1 else "continue_debug"


def must_rethink(run: Run) -> bool:
    """The analysis gave up a theory that was tested. A new error that we caused is mended first."""
    diagnosis, last = run.draft.diagnosis, run.attempts[-1] if run.attempts else None
    if not diagnosis or diagnosis.still_valid or run.draft.rethought:
        return False
    if not last or not run.hypothesis or last.hypothesis != run.hypothesis:
        return False
    return not (last.result == "new_error" and diagnosis.related_to_change)


def into_analysis(session: Session) -> IntoAnalysis:
    """The gate on every way into `analyze`."""
    return "consult" if may_consult(session.loop) else "analyze"


def after_reproduce(session: Session) -> Literal["locate", "conclude", "escalate", "end"]:
    run = session.loop
    if run.outcome:
        return "end"
    if run.kept.targets and run.kept.passing == len(run.kept.targets):
        return "conclude"  # Only on resuming: the user's own edits completed the foothold.
    return "escalate" if run.escalation or run.iteration > run.limit else "locate"


def after_hypothesis(session: Session) -> Literal["minimal_change", "gather", "re_hypothesize", "escalate"]:
    run = session.loop
    if run.escalation:
        return "escalate"
    if must_rethink(run):
        return "re_hypothesize"
    if run.draft.diagnosis and run.draft.diagnosis.requests and may_gather(run):
        return "gather"
    return "minimal_change"


def after_change(session: Session) -> Literal["test", "minimal_change", "escalate"] | IntoAnalysis:
    draft = session.loop.draft
    if draft.change_patch:
        return "test"
    if draft.refusals:
        return "minimal_change"
    return "escalate" if session.iterations[-1].next_action == "escalate" else into_analysis(session)


def after_test(
    session: Session,
) -> Literal["verify", "conclude", "revert_all", "re_hypothesize", "escalate"] | IntoAnalysis:
    """Also the way out of `verify`, whose failure is a test result like any other."""
    if session.loop.draft.passed:
        return "verify"
    match action := session.iterations[-1].next_action:
        case "resolved":
            return "conclude"
        case "continue_debug":
            return into_analysis(session)
        case _:
            return action
