"""Showing a triage as it goes, and its result."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Self

from rich.console import Group as Stack
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from ..agent.evidence.model import Suspect
from ..agent.text import counted, headline
from ..agent.triage.batch import FIXABLE, RESUMABLE, Batch, Group
from .terminal import dollars, err, labelled, plain

GROUPS_SHOWN = 20
TESTS_SHOWN = 5

_STYLES = {"resolved": "green", "nothing_to_fix": "green", "escalated": "yellow", "dropped": "yellow"}


class LiveBatch:
    """Call it with the batch whenever that changes. A terminal gets a table; anything else, plain lines."""

    def __init__(self) -> None:
        self._live = Live(console=err, transient=True, refresh_per_second=8)
        self._spinner = Spinner("dots")
        self._said: dict[str, str] = {}

    def __enter__(self) -> Self:
        if err.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if err.is_terminal:
            self._live.stop()

    def __call__(self, batch: Batch) -> None:
        if err.is_terminal:
            self._spinner.update(text=plain(headline(batch.step), "cyan"))
            self._live.update(Stack(self._spinner, _table(batch)) if batch.groups else self._spinner)
            return
        self._say("", f"{batch.step}...")
        for group in batch.groups:
            if group.step or group.outcome:
                self._say(group.id, f"{group.id}: {state_of(group)}")

    def _say(self, subject: str, line: str) -> None:
        if self._said.get(subject) != line:
            self._said[subject] = line
            err.print(plain(line))


def state_of(group: Group) -> str:
    return group.step or (group.outcome or "").replace("_", " ")


def place_of(suspect: Suspect) -> str:
    return f"{suspect.file}:{suspect.start_line} {suspect.function}".rstrip()


def summary(batch: Batch) -> Iterator[Text]:
    """The groups by rank, then the outcome, ending with what to type next."""
    for group in batch.groups[:GROUPS_SHOWN]:
        yield from _group(group)
    if len(batch.groups) > GROUPS_SHOWN:
        yield plain(f"\n{counted(len(batch.groups) - GROUPS_SHOWN, 'further group')}: see --json", "dim")
    outcome = batch.outcome or "interrupted"
    heading = plain(f"\n{outcome.replace('_', ' ').capitalize()}. ", f"bold {_STYLES.get(outcome, 'red')}")
    yield heading + plain(batch.reason)
    if changes := batch.changes:
        counts = (
            f"{len(changes.new)} new, {len(changes.still_failing)} still failing, {len(changes.gone)} gone"
        )
        yield labelled(f"Since {changes.baseline}", counts)
        yield from _listed("Gone", changes.gone)
    if batch.patch_file:
        yield from _listed("Still failing", batch.remaining)
    for warning in batch.warnings[:GROUPS_SHOWN]:
        yield labelled("Warning", warning, "bold yellow")
    if batch.usage.calls:
        yield labelled("Spent", f"{counted(batch.usage.calls, 'call')}, {dollars(batch.usage.cost_usd)}")
    facts = {
        "Triage": batch.id if batch.groups else "",
        "Patch": batch.patch_file,
        "Applied to": ", ".join(batch.applied),
        "Committed to branch": batch.branch,
        "Not delivered": batch.delivery_error,
    }
    yield from (labelled(label, text) for label, text in facts.items() if text)
    if advice := _next(batch):
        yield labelled("Next", advice, "bold cyan")


def _table(batch: Batch) -> Table:
    """Running groups come first, since a long table is cut to the terminal's height."""
    error = Column("Error", no_wrap=True, ratio=3)
    state = Column("State", no_wrap=True, ratio=2)
    table = Table(
        "Group", "Kind", Column("Tests", justify="right"), error, state, "Cost", box=None, expand=True
    )
    for group in sorted(batch.groups, key=lambda group: not group.step)[: max(3, err.height - 4)]:
        table.add_row(
            group.id,
            group.kind,
            str(len(group.tests)),
            plain(group.title),
            plain(state_of(group), _STYLES.get(group.outcome or "", "cyan")),
            dollars(group.usage.cost_usd) if group.usage.calls else "",
        )
    return table


def _group(group: Group) -> Iterator[Text]:
    labels = [group.kind, counted(len(group.tests), "test"), *([group.trend] if group.trend else [])]
    yield plain(f"\n{group.id} ", "bold cyan") + plain(f"({', '.join(labels)}) ") + plain(group.title, "bold")
    yield from _listed("  Tests", group.tests)
    yield from _listed("  Suspects", [place_of(suspect) for suspect in group.suspects[:3]])
    facts = {"Evidence": " ".join(group.evidence), "Diagnosis": group.diagnosis, "Reproduce": group.command}
    yield from (labelled(f"  {label}", text, "dim") for label, text in facts.items() if text)
    if group.outcome:
        session = f" (session {group.session_id})" if group.session_id else ""
        yield labelled(
            f"  {state_of(group).capitalize()}", group.reason + session, _STYLES.get(group.outcome, "red")
        )


def _next(batch: Batch) -> str:
    if batch.fix and batch.outcome in RESUMABLE:
        return "run the same command again to resume"
    if batch.patch_file and not (batch.applied or batch.branch):
        return f"git apply {shlex.quote(batch.patch_file)}"
    if not batch.fix and any(group.kind in FIXABLE for group in batch.groups):
        return "add --fix for one patch per group"
    stuck = next((group for group in batch.groups if group.outcome == "escalated"), None)
    return f"debugloop resume {stuck.session_id} --hint 'what you know'" if stuck else ""


def _listed(label: str, items: Sequence[str]) -> Iterator[Text]:
    lines = [headline(item, 300) for item in items[:TESTS_SHOWN]]
    lines += [f"and {len(items) - TESTS_SHOWN} more"] * (len(items) > TESTS_SHOWN)
    if lines:
        yield labelled(label, ("\n" + " " * (len(label) + 2)).join(lines), "dim")
