"""Keeping the session's public sections in step with the loop: timeline, phases, confidence, dashboard."""

from ..domain.caveats import Caveat, CaveatKind
from ..errors import EXIT_STATUS, Outcome
from ..session.run import Node
from ..session.schema import ConfidenceStep, Event, EventType, now
from ..session.session import Session

PHASE_NAMES = ("Reproduce", "Locate", "Hypothesize", "Debug loop", "Verify")

STEPS: dict[Node, str] = {
    "write_test": "Writing a test from the report",
    "reproduce": "Reproducing the failure",
    "autofix": "Applying the tools' own fixes",
    "bisect": "Looking for the guilty commit",
    "locate": "Locating the fault",
    "consult": "Consulting a second model",
    "analyze": "Analyzing the error",
    "update_hypothesis": "Updating the hypothesis",
    "gather": "Gathering what the model asked for",
    "minimal_change": "Making one minimal change",
    "test": "Testing the change",
    "verify": "Verifying the pass",
    "decide": "Deciding what comes next",
    "revert_all": "Undoing all changes",
    "re_hypothesize": "Ruling out the hypothesis",
    "conclude": "Writing the conclusion",
    "escalate": "Writing the hand-over",
}


class Journal:
    """What a step writes for people to read."""

    def __init__(self, session: Session) -> None:
        self.session = session

    @property
    def phase(self) -> int:
        run = self.session.loop
        match run.node:
            case "autofix" | "test" | "decide" if run.progress.draft.is_autofix:
                return 0
            case "write_test" | "reproduce":
                return 0
            case "bisect" | "locate":
                return 1
            case "analyze" | "update_hypothesis" if not run.progress.attempts:
                return 2
            case "gather" if not (run.progress.attempts or run.progress.draft.update):
                return 2
            case "verify" | "conclude":
                return 4
            case "decide" if (trial := run.progress.draft.trial) and trial.result == "passed":
                return 4
            case "escalate" if not run.progress.attempts:
                return 0
            case _:
                return 3

    def record(self, event: str, kind: EventType) -> None:
        self.session.timeline.append(Event(timestamp=now(), phase=str(self.phase), event=event, type=kind))

    def note(self, event: str) -> None:
        self.record(event, "note")

    def warn(self, kind: CaveatKind, subject: str = "") -> None:
        """A note that also stands beside the result."""
        if (caveat := Caveat(kind=kind, subject=subject)) not in self.session.loop.warnings:
            self.session.loop.warnings.append(caveat)
            self.note(str(caveat))

    def set_confidence(self, confidence: float, reasoning: str) -> None:
        """`confidence` is from 0 to 1; the dashboard and the journey hold it from 0 to 10."""
        self.session.dashboard.confidence = scaled = round(confidence * 10, 1)
        self.session.confidence_journey.append(
            ConfidenceStep(phase=str(self.phase), confidence=scaled, timestamp=now(), reasoning=reasoning)
        )

    def complete_phase(self, number: int, summary: str) -> None:
        phase = self.session.phases.numbered(number)
        phase.complete, phase.summary = True, summary
        self.session.timeline.append(
            Event(timestamp=now(), phase=str(number), event=summary, type="phase_complete")
        )

    def enter(self, node: Node) -> None:
        """Record that `node` runs next."""
        run, dashboard = self.session.loop, self.session.dashboard
        run.node = node
        if node == "end":
            return
        phase = self.phase
        started = {event.phase for event in self.session.timeline if event.type == "phase_start"}
        if str(phase) not in started:
            self.session.phases.numbered(phase)
            self.record(PHASE_NAMES[phase], "phase_start")
        progress = (
            0,
            10,
            20,
            30 + 55 * min(run.progress.iteration - 1, run.progress.limit) // run.progress.limit,
            90,
        )[phase]
        dashboard.status, dashboard.completed_at = "in_progress", None
        dashboard.progress = max(dashboard.progress, progress)
        dashboard.current_phase, dashboard.current_step = f"Phase {phase}", STEPS[node]

    def finish(self, outcome: Outcome, reason: str) -> None:
        """Record how the run ended. `run.node` is left as it is: that is where `resume` enters."""
        run, dashboard = self.session.loop, self.session.dashboard
        run.outcome, run.reason, run.resume_flags = outcome, reason, []
        dashboard.current_step = outcome.replace("_", " ").capitalize()
        self.record(f"{dashboard.current_step}: {reason}", "milestone")
        if not EXIT_STATUS[outcome]:
            dashboard.status, dashboard.progress, dashboard.completed_at = "complete", 100, now()
        else:
            dashboard.status = "blocked"
