"""Making a stopped or escalated session ready to run again."""

from .. import policy
from ..errors import UsageError
from ..session.run import Node
from ..session.session import Session
from ..settings import ITERATION_CEILING
from ..text import clip, counted, headline
from . import hypotheses, journal, starting
from .bench import Bench


def reopen(session: Session, bench: Bench, hint: str) -> None:
    """Set the limit, take in what a person said or changed, and choose the node to enter."""
    run = session.loop
    escalated = run.outcome == "escalated"
    run.limit = _limit(session, bench.settings.max_iterations)
    hints = [hint]
    if run.handover:
        hints += [
            event.event for event in session.timeline[run.handover.timeline_length :] if event.type == "note"
        ]
    hints = [clip(bench.masker.mask(text.strip()), 4000) for text in hints if text.strip()]
    run.hints += hints
    run.outcome, run.reason, run.handover = None, "", None
    if escalated:
        run.escalation = ""
        _adopt_persons_hypothesis(session)
        session.recommendations = None
        run.node = policy.into_analysis(session) if session.phases.locate.complete else "reproduce"
    journal.record(
        session, f"Resumed with a hint: {headline(hints[0], 200)}" if hints else "Resumed", "milestone"
    )
    journal.enter(session, _entry(session, bench))


def _limit(session: Session, max_iterations: int) -> int:
    """A changed `max_iterations` is the new total. Otherwise an escalation earns as many again, up to 10."""
    run = session.loop
    done = run.iteration - 1
    if max_iterations != run.settings.get("max_iterations"):
        limit = max_iterations
    elif run.outcome == "escalated":
        limit = min(ITERATION_CEILING, done + max_iterations)
    else:
        return run.limit
    if limit <= done:
        remedy = "start a new session" if done >= ITERATION_CEILING else "raise --max-iterations"
        raise UsageError(
            f"session {run.id} has had {counted(done, 'iteration')}, of at most {limit}: {remedy}"
        )
    return limit


def _adopt_persons_hypothesis(session: Session) -> None:
    """The last open hypothesis is tested next, whoever added it; one that was ruled out is let go."""
    ruled_out = {entry.id for entry in session.ruled_out}
    candidates = [
        each
        for each in session.hypotheses
        if each.status in ("pending", "testing")
        and (each.id not in ruled_out or each.id != session.loop.hypothesis)
    ]
    current = hypotheses.current(session)
    if candidates:
        candidates[-1].status, session.loop.hypothesis = "testing", candidates[-1].id
        session.ruled_out = [entry for entry in session.ruled_out if entry.id != candidates[-1].id]
    elif current is None or current.status != "confirmed":
        session.loop.hypothesis = ""


def _entry(session: Session, bench: Bench) -> Node:
    run = session.loop
    if run.node in ("reproduce", "end"):  # At the end already if nothing failed: that may have changed.
        return "reproduce"
    present = starting.storable(bench)
    same_tests = all(run.settings.get(key) == present[key] for key in ("test_cmd", "python", "junit"))
    if same_tests and bench.workspace.base == run.base:
        return run.node
    journal.note(
        session, "The project or its test command changed since the last run, so it is tested afresh"
    )
    run.escalation = ""
    return "reproduce"
