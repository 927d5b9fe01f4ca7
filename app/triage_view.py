"""Showing a triage as it goes, and its result."""

from collections.abc import Iterator, Sequence
from typing import Self

from rich.console import Group as Stack
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from ..agent.domain.text import counted, dollars, headline
from ..agent.triage.batch import Batch, Group
from .fix_view import delivery
from .terminal import coloured_diff, err, labelled, plain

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
            command = [labelled("Command", headline(batch.command, 300), "dim")] if batch.command else []
            self._live.update(Stack(*command, self._spinner, *([_table(batch)] if batch.groups else [])))
            return
        if batch.command:
            self._say("command", f"Command: {batch.command}")
        self._say("", f"{batch.step}...")
        for group in batch.groups:
            if group.step or group.outcome:
                self._say(group.id, f"{group.id}: {group.state}")

    def _say(self, subject: str, line: str) -> None:
        if self._said.get(subject) != line:
            self._said[subject] = line
            err.print(plain(line))


def summary(batch: Batch) -> Iterator[Text]:
    """The groups by rank, then the outcome, ending with what to type next."""
    for group in batch.groups[:GROUPS_SHOWN]:
        yield from _group(group)
    if len(batch.groups) > GROUPS_SHOWN:
        yield plain(f"\n{counted(len(batch.groups) - GROUPS_SHOWN, 'further group')}: see --json", "dim")
    outcome = batch.outcome or "interrupted"
    heading = plain(f"\n{outcome.replace('_', ' ').capitalize()}. ", f"bold {_STYLES.get(outcome, 'red')}")
    yield heading + plain(batch.reason)
    ran = {"Command": batch.command, "Merge base": batch.merge_base[:10]}
    yield from (labelled(label, text) for label, text in ran.items() if text)
    if changes := batch.changes:
        yield labelled(f"Since {changes.baseline}", str(changes))
        yield from _listed("New", changes.new)
        yield from _listed("Gone", changes.gone)
        yield from _listed("Not run", changes.not_run)
    if batch.patch_file:
        yield from _listed("Still failing", batch.remaining)
    if batch.snapshots:
        yield labelled("Snapshots rewritten, for you to review", ", ".join(batch.snapshots))
    for warning in batch.warnings[:GROUPS_SHOWN]:
        yield labelled("Warning", warning, "bold yellow")
    if batch.usage.calls:
        yield labelled("Spent", f"{counted(batch.usage.calls, 'call')}, {dollars(batch.usage.cost_usd)}")
    facts = {"Triage": batch.id if batch.groups else "", "Patch": batch.patch_file}
    yield from (labelled(label, text) for label, text in facts.items() if text)
    yield from delivery(batch)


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
            group.kind + " (on base too)" * bool(group.fails_on_base),
            str(len(group.tests)),
            plain(group.title),
            plain(group.state, _STYLES.get(group.outcome or "", "cyan")),
            dollars(group.usage.cost_usd) if group.usage.calls else "",
        )
    return table


def _group(group: Group) -> Iterator[Text]:
    labels = [group.kind, counted(len(group.tests), "test"), *group.marks]
    yield plain(f"\n{group.id} ", "bold cyan") + plain(f"({', '.join(labels)}) ") + plain(group.title, "bold")
    yield from _listed("  Tests", group.tests)
    yield from _listed("  Suspects", [suspect.place for suspect in group.suspects[:3]])
    facts = {"Fails at": group.failure.place if group.failure else "", "Evidence": " ".join(group.evidence)}
    facts |= {"Diagnosis": group.diagnosis, "Reproduce": group.command}
    yield from (labelled(f"  {label}", text, "dim") for label, text in facts.items() if text)
    if commit := group.guilty_commit:
        yield labelled("  Guilty commit", f"{commit.sha[:10]} {commit.subject}", "dim")
    if group.outcome:
        session = f" (session {group.session_id})" if group.session_id else ""
        yield labelled(
            f"  {group.state.capitalize()}", group.reason + session, _STYLES.get(group.outcome, "red")
        )
    if group.snapshot_difference:
        yield coloured_diff(group.snapshot_difference)


def _listed(label: str, items: Sequence[str]) -> Iterator[Text]:
    lines = [headline(item, 300) for item in items[:TESTS_SHOWN]]
    lines += [f"and {len(items) - TESTS_SHOWN} more"] * (len(items) > TESTS_SHOWN)
    if lines:
        yield labelled(label, ("\n" + " " * (len(label) + 2)).join(lines), "dim")
