"""Showing a run of the loop as it goes, and its result."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from rich.text import Text

from ..agent.loop.result import FixResult
from ..agent.session.session import Session
from ..agent.session.usage import Usage
from ..agent.text import counted, headline
from .terminal import coloured_diff, dollars, err, labelled, plain

_EVENT_STYLES = {"hypothesis": "magenta", "note": "yellow", "evidence": "dim", "milestone": "bold"}
_OUTCOME_STYLES = {"resolved": "bold green", "nothing_to_fix": "bold green", "escalated": "bold yellow"}


class LiveRun:
    """Call it with the session after each step. A terminal gets a spinner; anything else, plain lines."""

    def __init__(self, events_seen: int = 0) -> None:
        self._events_seen = events_seen
        self._confidence_seen: int | None = None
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
            err.print(
                plain(f"Session {run.id}, model {run.model or 'of the server'}, prompts {run.prompts}", "dim")
            )
            self._confidence_seen = len(session.confidence_journey)
        events = session.timeline[self._events_seen : -1 if run.outcome else None]
        self._events_seen = len(session.timeline)
        for event in events:
            if event.type != "phase_start" and not (event.type == "phase_complete" and int(event.phase) > 1):
                err.print(plain(event.event, _EVENT_STYLES.get(event.type, "")))
        if run.node == "test" and run.draft.change.diff:
            err.print(plain(f"Change: {headline(run.draft.change.description or '', 200)}", "bold"))
            err.print(coloured_diff(run.draft.change.diff))
        if len(session.confidence_journey) > self._confidence_seen:
            self._confidence_seen = len(session.confidence_journey)
            err.print(plain(f"Confidence {session.dashboard.confidence:g}/10", "dim"))
        if run.node != "end":
            self._show_step(session)

    def _show_step(self, session: Session) -> None:
        run = session.loop
        looping = run.node not in ("reproduce", "locate", "conclude", "escalate")
        count = f"[{min(run.iteration, run.limit)}/{run.limit}] " if looping else ""
        step = count + session.dashboard.current_step
        if not err.is_terminal:
            err.print(plain(f"{step}..."))
            return
        title = next((each.title for each in session.hypotheses if each.id == run.hypothesis), "")
        facts = [f"{headline(title, 50)} ({session.dashboard.confidence:g}/10)"] if title else []
        self._status.update(
            plain(step, "cyan") + plain(f"  {', '.join([*facts, _spent(session.usage)])}", "dim")
        )


def summary(result: FixResult, repo: Path) -> Iterator[Text]:
    """The closing summary, ending with the next command to type."""
    session = result.session()
    style = _OUTCOME_STYLES.get(result.outcome, "bold red")
    yield plain(f"\n{result.outcome.replace('_', ' ').capitalize()}. ", style) + plain(result.reason)
    if session.root_cause and session.fix and result.patch_file:
        cause = session.root_cause
        yield labelled("Cause", f"{cause.file}:{cause.line_numbers or 1}: {cause.explanation}")
        yield coloured_diff(session.fix.implementation)
    if handover := result.handover:
        yield from _section(
            "Still failing" + (" with the partial patch" if result.partial_patch_file else ""),
            handover.failing,
        )
        yield from _section("Tried", handover.tried)
        yield from _section("Ruled out", handover.ruled_out)
        yield from _section("Where to look next", handover.look_next)
    for warning in result.warnings:
        yield labelled("Warning", warning, "bold yellow")
    yield labelled("Spent", f"{_spent(result.usage)}, {result.usage.seconds:.0f} s")
    yield labelled("Session", _short(result.session_file))
    if result.patch_file:
        yield labelled("Patch", _short(result.patch_file))
    if result.partial_patch_file and (best := session.loop.best):
        yield labelled(
            "Partial patch",
            f"{_short(result.partial_patch_file)} ({best.passing} of {len(best.targets)} targets pass)",
        )
    yield from delivery(result)
    where = "" if repo == Path.cwd() else f" --repo {shlex.quote(str(repo))}"
    for command in _next_commands(result):
        yield labelled("Next", f"debugloop {command}{where}", "bold cyan")


def delivery(result: FixResult) -> Iterator[Text]:
    if result.applied:
        yield labelled("Applied to", ", ".join(result.applied), "bold green")
    if result.branch:
        yield labelled(
            "Committed to branch",
            f"{result.branch} (any uncommitted work is in a commit under the fix)",
            "bold green",
        )
    if result.delivery_error:
        yield labelled("Not delivered", result.delivery_error, "bold red")


def _next_commands(result: FixResult) -> list[str]:
    name = result.session_id
    match result.outcome:
        case "nothing_to_fix":
            return []
        case "resolved":
            return [f"report {name}" if result.applied or result.branch else f"apply {name}"]
        case "escalated":
            partial = [f"apply {name} --partial"] if result.partial_patch_file else []
            return [*partial, f"resume {name} --hint 'what you know'"]
        case "tests_unrunnable" | "model_unavailable":
            return ["doctor", f"resume {name}"]
        case _:
            return [f"resume {name}"]


def _spent(usage: Usage) -> str:
    tokens = usage.prompt_tokens + usage.completion_tokens
    return f"{counted(usage.calls, 'call')}, {tokens:,} tokens, {dollars(usage.cost_usd)}"


def _section(title: str, lines: list[str]) -> Iterator[Text]:
    if lines:
        yield plain(f"{title}:", "bold")
        yield plain("\n".join(f"  {line}" for line in lines))


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
