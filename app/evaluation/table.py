"""An evaluation in the terminal: its estimate, its progress and its table."""

from rich import box
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from ...agent.domain.text import counted, headline
from ...agent.evaluation.plan import Estimate
from ...agent.evaluation.summary import Evaluation, Result
from ..terminal import COLOURS, err, out, plain
from . import figures

_DIFFERING_SHOWN = 10


def describe(estimate: Estimate) -> str:
    done = estimate.planned - estimate.to_run
    if not estimate.to_run:
        return f"All {counted(done, 'attempt')} are done already."
    cost = "price unknown"
    if estimate.cost_usd:
        cost = " to ".join(dict.fromkeys(f"${dollars:.2f}" for dollars in estimate.cost_usd))
    tokens = " to ".join(dict.fromkeys(f"{round(count, -3):,}" for count in estimate.tokens)) + " tokens"
    earlier = f" ({done} done already)" if done else ""
    return f"{counted(estimate.to_run, 'attempt')} to run{earlier}. Estimate: {tokens}, {cost}."


class Watcher:
    """A line for each finished attempt and, on a terminal, a progress bar below them."""

    def __init__(self) -> None:
        columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=err, transient=True, disable=not err.is_terminal)
        self._task = self._bar.add_task("")
        self._total = 0
        self._results: list[Result] = []

    def start(self, estimate: Estimate) -> None:
        err.print(plain(describe(estimate)))
        self._total = estimate.to_run
        self._bar.update(self._task, total=self._total)
        self._bar.start()

    def add(self, result: Result) -> None:
        self._results.append(result)
        place = (
            f"[{len(self._results)}/{self._total}] {result.case}, {result.variant}, repeat {result.repeat}: "
        )
        status = plain(result.verdict[0], COLOURS[result.verdict[1]])
        reason = "" if result.fixed or not result.reason else f" ({headline(result.reason)})"
        err.print(plain(place) + status + plain(reason, "dim"))
        fixed = sum(result.fixed for result in self._results)
        spent = sum(result.usage.cost_usd or 0 for result in self._results)
        self._bar.update(
            self._task, advance=1, description=f"{fixed} fixed" + f", ${spent:.2f}" * bool(spent)
        )

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


def show(evaluation: Evaluation) -> None:
    out.print(plain(f"\n{evaluation.suite}: {figures.scope(evaluation)}", "bold"))
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for variant in evaluation.variants:
        table.add_column(plain(variant.name), justify="right", overflow="fold")
    for measure, values in figures.rows(evaluation).items():
        table.add_row(measure, *map(plain, values), style="bold" if measure == "Fix rate" else "")
    out.print(table, soft_wrap=False)
    for pair in evaluation.comparisons:
        out.print(plain(pair.explanation, "bold"))
        out.print(plain(f"  {figures.gap(pair)}"))
        for case in pair.differing[:_DIFFERING_SHOWN]:
            out.print(plain(f"  {case.case}: {pair.a} {case.a_rate:.0%}, {pair.b} {case.b_rate:.0%}", "dim"))
        if len(pair.differing) > _DIFFERING_SHOWN:
            out.print(plain(f"  and {len(pair.differing) - _DIFFERING_SHOWN} more in the report", "dim"))
        out.print()
