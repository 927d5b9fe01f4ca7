"""Keeping the session's public sections in step with the loop: timeline, phases, confidence, dashboard."""

from ..errors import Outcome
from ..session.run import Node
from ..session.schema import ConfidenceStep, Event, EventType, now
from ..session.session import Session

PHASE_NAMES = ("Reproduce", "Locate", "Hypothesize", "Debug loop", "Verify")

STEPS: dict[Node, str] = {
    "reproduce": "Reproducing the failure",
    "locate": "Locating the fault",
    "consult": "Consulting a second model",
    "analyze": "Analyzing the error",
    "update_hypothesis": "Updating the hypothesis",
    "gather": "Gathering what the model asked for",
    "minimal_change": "Making one minimal change",
    "test": "Testing the change",
    "verify": "Verifying the pass",
    "revert_all": "Undoing all changes",
    "re_hypothesize": "Ruling out the hypothesis",
    "conclude": "Writing the conclusion",
    "escalate": "Writing the hand-over",
}


def phase_of(session: Session) -> int:
    run = session.loop
    match run.node:
        case "reproduce":
            return 0
        case "locate":
            return 1
        case "analyze" | "update_hypothesis" | "gather" if not run.attempts:
            return 2
        case "verify" | "conclude":
            return 4
        case "escalate" if not run.attempts:
            return 0
        case _:
            return 3


def record(session: Session, event: str, kind: EventType) -> None:
    session.timeline.append(Event(timestamp=now(), phase=str(phase_of(session)), event=event, type=kind))


def note(session: Session, event: str) -> None:
    record(session, event, "note")


def warn(session: Session, warning: str) -> None:
    """A note that also stands beside the result."""
    if warning not in session.loop.warnings:
        session.loop.warnings.append(warning)
        note(session, warning)


def set_confidence(session: Session, confidence: float, reasoning: str) -> None:
    """`confidence` is from 0 to 1; the dashboard and the journey hold it from 0 to 10."""
    session.dashboard.confidence = scaled = round(confidence * 10, 1)
    session.confidence_journey.append(
        ConfidenceStep(phase=str(phase_of(session)), confidence=scaled, timestamp=now(), reasoning=reasoning)
    )


def complete_phase(session: Session, number: int, summary: str) -> None:
    phase = session.phases.numbered(number)
    phase.complete, phase.summary = True, summary
    session.timeline.append(Event(timestamp=now(), phase=str(number), event=summary, type="phase_complete"))


def enter(session: Session, node: Node) -> None:
    """Record that `node` runs next."""
    run, dashboard = session.loop, session.dashboard
    run.node = node
    if node == "end":
        return
    phase = phase_of(session)
    started = {event.phase for event in session.timeline if event.type == "phase_start"}
    if str(phase) not in started:
        session.phases.numbered(phase)
        record(session, PHASE_NAMES[phase], "phase_start")
    progress = (0, 10, 20, 30 + 55 * min(run.iteration - 1, run.limit) // run.limit, 90)[phase]
    dashboard.status, dashboard.completed_at = "in_progress", None
    dashboard.progress = max(dashboard.progress, progress)
    dashboard.current_phase, dashboard.current_step = f"Phase {phase}", STEPS[node]


def finish(session: Session, outcome: Outcome, reason: str) -> None:
    """Record how the run ended. `run.node` is left as it is: that is where `resume` enters."""
    run, dashboard = session.loop, session.dashboard
    run.outcome, run.reason = outcome, reason
    dashboard.current_step = outcome.replace("_", " ").capitalize()
    record(session, f"{dashboard.current_step}: {reason}", "milestone")
    if outcome in ("resolved", "nothing_to_fix"):
        dashboard.status, dashboard.progress, dashboard.completed_at = "complete", 100, now()
    else:
        dashboard.status = "blocked"
