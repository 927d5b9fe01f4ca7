"""Making a stopped or escalated session ready to run again."""

from ..domain.text import clip, counted, headline
from ..errors import UsageError
from ..host.settings import ITERATION_CEILING
from ..llm.calls import read_calls
from ..session.run import Conversation, Delivered, Ending, Node, Reproduction
from ..session.session import Session
from ..session.store import SessionFolder
from ..workspace.apply import is_applied
from . import hypotheses, policy, stored_settings
from .journal import Journal
from .toolkit import Toolkit


def renew_caps(session: Session, folder: SessionFolder) -> None:
    """A run that a person resumes may spend as much again."""
    setup = session.loop.setup
    setup.earlier_calls, setup.earlier_seconds = len(read_calls(folder.calls)), session.usage.seconds


def reopen(session: Session, tools: Toolkit, hint: str, total: int | None = None) -> None:
    """Set the limit, take in what a person said or changed, and choose the node to enter."""
    run = session.loop
    escalated, reproduced = run.outcome == "escalated", run.outcome == "reproduced"
    unreproduced = run.outcome == "not_reproduced"
    takes_held = _takes_held_patch(session, tools, hint)
    if not takes_held:
        run.progress.limit = _limit(session, tools.settings.max_iterations, is_total=total is not None)
    hints = [hint]
    if run.handover:
        hints += [
            event.event for event in session.timeline[run.handover.timeline_length :] if event.type == "note"
        ]
    hints = [clip(tools.masker.mask_report(text.strip()), 4000) for text in hints if text.strip()]
    run.task.hints += hints
    run.outcome, run.reason, run.handover, run.delivery = None, "", None, Delivered()
    run.warnings = [warning for warning in run.warnings if not warning.is_of_patch]
    if ignored := stored_settings.distrusted(session):
        Journal(session).note(f"This session was not made here, so its {', '.join(ignored)} did not count")
    if unreproduced:
        run.node, run.reproduction.tries_left = "write_test", Reproduction().tries_left
    run.task.test_only &= not reproduced
    if escalated:
        run.progress.escalation = None
        _adopt_persons_hypothesis(session)
        session.recommendations = None
        run.node = policy.into_analysis(session) if session.phases.locate.complete else "reproduce"
    Journal(session).record(
        f"Resumed with a hint: {headline(hints[0], 200)}" if hints else "Resumed", "milestone"
    )
    entry = "reproduce" if takes_held else _entry(session, tools)
    if escalated or entry == "reproduce" or run.setup.prompts_hash != tools.prompts.hash:
        run.conversation, run.ending = (
            Conversation(),
            Ending(snapshots=run.ending.snapshots if entry == "conclude" else []),
        )
    Journal(session).enter(entry)


def _takes_held_patch(session: Session, tools: Toolkit, hint: str) -> bool:
    """The user allows the snapshots of a held patch to be rewritten, and has nothing to tell the model."""
    run = session.loop
    if not (run.progress.held and tools.settings.update_snapshots):
        return False
    if is_applied(tools.repo, tools.folder.patch(run.progress.held.tree.patch)):
        raise UsageError(
            f"the patch of session {run.id} is applied already: update the snapshots with your test runner"
        )
    return run.awaits_update and not hint.strip()


def _limit(session: Session, max_iterations: int, is_total: bool) -> int:
    """One that is given or changed is the new total. Else an escalation earns as many again, up to 10."""
    run = session.loop
    done = run.progress.iteration - 1
    if is_total or max_iterations != run.setup.settings.get("max_iterations"):
        limit = max_iterations
    elif run.outcome == "escalated":
        limit = min(ITERATION_CEILING, done + max_iterations)
    else:
        return run.progress.limit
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
        and (each.id not in ruled_out or each.id != session.loop.progress.hypothesis)
    ]
    current = hypotheses.current(session)
    if candidates:
        candidates[-1].status, session.loop.progress.hypothesis = "testing", candidates[-1].id
        session.ruled_out = [entry for entry in session.ruled_out if entry.id != candidates[-1].id]
    elif current is None or current.status != "confirmed":
        session.loop.progress.hypothesis = ""


def _entry(session: Session, tools: Toolkit) -> Node:
    run = session.loop
    if run.node == "end":  # Nothing failed, which may have changed.
        return "reproduce"
    if not is_outdated(session, tools):
        return run.node
    Journal(session).note(
        "The project or its test command changed since the last run, so it is tested afresh"
    )
    run.progress.escalation = None
    return "reproduce"


def is_outdated(session: Session, tools: Toolkit) -> bool:
    """Whether the next node would rely on test runs that were made on other files, or in another way."""
    run = session.loop
    if run.node in ("write_test", "reproduce"):
        return False
    present = stored_settings.storable(tools.settings, tools.masker)
    same_tests = all(run.setup.settings.get(key) == present[key] for key in ("test_cmd", "python", "junit"))
    same_tests &= bool(run.setup.settings.get("flaky")) == tools.settings.flaky
    return not same_tests or tools.workspace.base != run.baseline.base


def after_pause(paused: Session, stored: Session) -> Session:
    """What a graph goes on with, given its checkpoint's session and the one on disk."""
    ours, theirs = paused.loop, stored.loop
    if (ours.node, ours.progress, ours.delivery) != (theirs.node, theirs.progress, theirs.delivery):
        raise UsageError(
            f"session {ours.id} has gone on since this checkpoint: use `debugloop resume`, or start a new run"
        )
    session = paused if ours.updates == theirs.updates else stored
    session.usage, session.timeline = stored.usage, stored.timeline
    session.loop.outcome, session.loop.reason, session.loop.resume_flags = None, "", []
    Journal(session).enter(ours.node)
    return session
