"""Showing a run of the loop as it goes, and its result."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rich.text import Text

from ..agent.domain.status import STATES, delivery_facts
from ..agent.domain.text import counted, dollars, headline
from ..agent.domain.usage import Usage
from ..agent.loop.result import FixResult
from ..agent.session.session import Session
from .terminal import COLOURS, coloured_diff, err, labelled, plain

if TYPE_CHECKING:
    from ..agent.triage.batch import Batch

_EVENT_STYLES = {"hypothesis": "magenta", "note": "yellow", "evidence": "dim", "milestone": "bold"}


class LiveRun:
    """Call it with the session after each step. A terminal gets a spinner; anything else, plain lines."""

    def __init__(self, events_seen: int = 0) -> None:
        self._events_seen = events_seen
        self._confidence_seen: int | None = None
        self._node_seen = ""
        self._status = err.status("")

    def __enter__(self) -> Self:
        if err.is_terminal:
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    def __call__(self, session: Session) -> None:
        run = session.loop
        if self._confidence_seen is None:
            model = run.setup.model or "not chosen yet"
            err.print(plain(f"Session {run.id}, model {model}, prompts {run.setup.prompts}", "dim"))
            self._confidence_seen = len(session.confidence_journey)
        events = session.timeline[self._events_seen : -1 if run.outcome else None]
        self._events_seen = len(session.timeline)
        for event in events:
            if event.type != "phase_start" and not (event.type == "phase_complete" and int(event.phase) > 1):
                err.print(plain(event.event, _EVENT_STYLES.get(event.type, "")))
        draft = run.progress.draft
        is_new_step, self._node_seen = run.node != self._node_seen, run.node
        diff = draft.plan.diff if draft.plan else draft.change.diff
        if is_new_step and run.node == "test" and diff:
            err.print(plain(f"Change: {headline(draft.change.description or '', 200)}", "bold"))
            err.print(coloured_diff(diff))
        if len(session.confidence_journey) > self._confidence_seen:
            self._confidence_seen = len(session.confidence_journey)
            err.print(plain(f"Confidence {session.dashboard.confidence:g}/10", "dim"))
        if run.node != "end":
            self._show_step(session)

    def _show_step(self, session: Session) -> None:
        run = session.loop
        looping = run.node not in ("write_test", "reproduce", "bisect", "locate", "conclude", "escalate")
        step, limit = session.dashboard.current_step, run.progress.limit
        if looping:
            step = f"[{min(run.progress.iteration, limit)}/{limit}] {step}"
        if not err.is_terminal:
            err.print(plain(f"{step}..."))
            return
        title = next((each.title for each in session.hypotheses if each.id == run.progress.hypothesis), "")
        facts = [f"{headline(title, 50)} ({session.dashboard.confidence:g}/10)"] if title else []
        self._status.update(
            plain(step, "cyan") + plain(f"  {', '.join([*facts, _spent(session.usage)])}", "dim")
        )


def summary(result: FixResult) -> Iterator[Text]:
    """The closing summary, ending with the next command to type."""
    session = result.session()
    style = f"bold {COLOURS[STATES[result.outcome].tone]}"
    yield plain(f"\n{result.outcome.replace('_', ' ').capitalize()}. ", style) + plain(result.reason)
    if (written := session.loop.reproduction).patch:
        yield labelled("Test written by the model", ", ".join(written.tests))
        yield coloured_diff(written.diff)
        yield labelled("Without a fix", written.failure)
    if session.root_cause and session.fix and result.patch_file:
        cause = session.root_cause
        if len(session.fix.files) > 1:
            yield labelled("Cause", cause.explanation)
            yield from _section(f"Mended in {counted(len(session.fix.files), 'file')}", session.fix.files)
        else:
            yield labelled("Cause", f"{cause.file}:{cause.line_numbers or 1}: {cause.explanation}")
        yield coloured_diff(session.fix.implementation)
    yield from _section("Snapshots rewritten, for you to review", result.snapshots)
    yield from _section("Kindred places, left alone", result.kindred)
    if commit := result.guilty_commit:
        yield labelled("Guilty commit", f"{commit.sha[:10]} {commit.subject}")
    if handover := result.handover:
        failing = "Still failing with the partial patch" if result.partial_patch_file else "Still failing"
        yield from _section(failing, handover.failing)
        if handover.snapshot_difference:
            yield plain("The snapshots would change:", "bold")
            yield coloured_diff(handover.snapshot_difference)
        yield from _section("Tried", handover.tried)
        yield from _section("Ruled out", handover.ruled_out)
        yield from _section("Where to look next", handover.look_next)
        if any(" resume " in step for step in result.next_steps):
            yield plain("Give `resume` what you know with --hint.", "dim")
    yield from warnings(result)
    yield labelled("Spent", f"{_spent(result.usage)}, {result.usage.seconds:.0f} s")
    yield labelled("Session", _short(result.session_file))
    if result.patch_file:
        yield labelled("Patch", _short(result.patch_file))
    if result.partial_patch_file and (best := session.loop.trees.best):
        share = f"{best.passing} of {len(best.targets)} targets pass"
        yield labelled("Partial patch", f"{_short(result.partial_patch_file)} ({share})")
    yield from delivery(result)


def warnings(result: "FixResult | Batch") -> Iterator[Text]:
    return (labelled("Warning", warning, "bold yellow") for warning in result.warnings)


def delivery(result: "FixResult | Batch") -> Iterator[Text]:
    """What was done with the patch, and what to type next."""
    facts = delivery_facts(result.applied, result.branch, result.pull_request, result.delivery_error)
    for label, text in facts.items():
        yield labelled(label, text, "bold red" if text == result.delivery_error else "bold green")
    for step in result.next_steps:
        yield labelled("Next", step, "bold cyan")


def _spent(usage: Usage) -> str:
    cached = f" ({usage.cached_tokens:,} cached)" * bool(usage.cached_tokens)
    return f"{counted(usage.calls, 'call')}, {usage.tokens:,} tokens{cached}, {dollars(usage.cost_usd)}"


def _section(title: str, lines: list[str]) -> Iterator[Text]:
    if lines:
        yield plain(f"{title}:", "bold")
        yield plain("\n".join(f"  {line}" for line in lines))


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
