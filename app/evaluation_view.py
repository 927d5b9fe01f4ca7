"""Showing an evaluation as it goes, and its result. The HTML report words its figures in the same way."""

from collections.abc import Callable

from rich import box
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from ..agent.domain.text import counted, headline
from ..agent.domain.usage import Usage
from ..agent.evaluation.improvement.record import Candidate, Improvement
from ..agent.evaluation.plan import Estimate
from ..agent.evaluation.summary import Comparison, Evaluation, Interval, Result, VariantSummary
from .terminal import COLOURS, err, out, plain

UNKNOWN = "-"
_SHOWN_K = {2, 3, 5, 10}
_ENDINGS = {
    "complete": "The others ended in errors.",
    "running": "It is still running.",
    "budget_exhausted": "It was stopped by the cap on cost.",
    "model_unavailable": "It stopped because the provider kept failing.",
    "interrupted": "It was interrupted.",
}

_DIFFERING_SHOWN = 10
CANDIDATE_COLUMNS = ("Candidate", "Parent", "Fixed", "Score", "Tokens", "Cost")


def shown(value: float | None, form: str = ".1f", unit: str = "") -> str:
    return UNKNOWN if value is None else f"{unit}{value:{form}}"


def percent(share: float | None) -> str:
    return shown(share, ".0%")


def span(interval: Interval | None) -> str:
    return UNKNOWN if interval is None else " to ".join(map(percent, interval))


def points(difference: float) -> str:
    """With a decimal where rounding would hide which side of zero it is on."""
    return f"{100 * difference:+.{0 if abs(difference) >= 0.01 else 1}f}" if difference else "0"


def gap(pair: Comparison) -> str:
    if pair.difference is None:
        return f"{pair.b} minus {pair.a}: unknown"
    low, high = map(points, pair.interval)
    p_value = "p < 0.001" if pair.p_value < 0.001 else f"p = {pair.p_value:.3f}"
    return (
        f"{pair.b} minus {pair.a}: {points(pair.difference)} points (95% interval {low} to {high}), {p_value}"
    )


def scope(evaluation: Evaluation) -> str:
    sizes = (
        (len(evaluation.cases), "case"),
        (len(evaluation.variants), "variant"),
        (evaluation.repeats, "repeat"),
    )
    return ", ".join(counted(*size) for size in sizes)


def shortfall(evaluation: Evaluation) -> str:
    """Why fewer attempts are done than were planned; empty if all are."""
    if evaluation.ending == "complete" and not evaluation.open_errors:
        return ""
    return f"{evaluation.done} of {evaluation.planned} attempts are done. {_ENDINGS[evaluation.ending]}"


def rows(evaluation: Evaluation) -> dict[str, list[str]]:
    """Each measure, with its value for each variant."""

    def row(value: Callable[[VariantSummary], str]) -> list[str]:
        return [value(variant) for variant in evaluation.variants]

    measured = {k for variant in evaluation.variants for k in variant.pass_at_k}
    return {
        "Model": row(lambda v: v.model or UNKNOWN),
        "Fixed": row(lambda v: f"{v.fixed} of {v.attempts}"),
        "Fix rate": row(lambda v: percent(v.fix_rate)),
        "95% interval": row(lambda v: span(v.interval)),
        **{
            f"pass@{k}": [percent(variant.pass_at_k.get(k)) for variant in evaluation.variants]
            for k in sorted(measured & (_SHOWN_K | {evaluation.repeats}) - {1})
        },
        "Passed the tests, failed the check": row(lambda v: str(v.failed_check)),
        "Errors, not counted": row(lambda v: str(v.errors)),
        "Iterations per attempt": row(lambda v: shown(v.iterations)),
        "Refused edits per attempt": row(lambda v: shown(v.refused_edits)),
        "Regressions per attempt": row(lambda v: shown(v.regressions)),
        "Consults per attempt": row(lambda v: shown(v.consults)),
        "Tokens per attempt": row(lambda v: shown(v.tokens, ",.0f")),
        "Seconds per attempt": row(lambda v: shown(v.seconds)),
        "Lines changed per fix": row(lambda v: shown(v.lines_changed)),
        "Dollars per fix": row(lambda v: shown(v.cost_per_fix, ".4f", "$")),
        "Confidence: Brier score": row(lambda v: shown(v.confidence_brier, ".2f")),
        "Confidence: AUC": row(lambda v: shown(v.confidence_auc, ".2f")),
    }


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
        show_result(result, f"[{len(self._results)}/{self._total}]")
        fixed = sum(result.fixed for result in self._results)
        spent = sum(result.usage.cost_usd or 0 for result in self._results)
        self._bar.update(
            self._task, advance=1, description=f"{fixed} fixed" + f", ${spent:.2f}" * bool(spent)
        )

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


def show_result(result: Result, count: str = " ") -> None:
    place = f"{count} {result.case}, {result.variant}, repeat {result.repeat}: "
    status = plain(result.verdict[0], COLOURS[result.verdict[1]])
    reason = "" if result.fixed or not result.reason else f" ({headline(result.reason)})"
    err.print(plain(place) + status + plain(reason, "dim"))


def spent(usage: Usage) -> str:
    return f"{usage.tokens:,} tokens" + f", {shown(usage.cost_usd, '.2f', '$')}" * bool(usage.cost_usd)


def conclusion(record: Improvement) -> str:
    return record.explanation if record.ending == "complete" else f"No verdict yet. {_ENDINGS[record.ending]}"


def candidate_row(each: Candidate) -> list[str]:
    fixed = f"{each.fixed} of {each.attempts}" if each.attempts else UNKNOWN
    cost = shown(each.usage.cost_usd, ".4f", "$")
    return [each.name, each.parent, fixed, shown(each.score, ".3f"), f"{each.usage.tokens:,}", cost]


def show_improvement(record: Improvement) -> None:
    table = Table(*CANDIDATE_COLUMNS, box=box.SIMPLE_HEAD, pad_edge=False)
    for each in record.candidates:
        table.add_row(*map(plain, candidate_row(each)), style="bold" if each.name == record.best else "")
    out.print(table, soft_wrap=False)
    out.print(plain(conclusion(record), "bold"))
    if record.comparison:
        out.print(plain(f"  {gap(record.comparison)}"))
    if record.variant:
        out.print(plain(f"Variant: {record.variant} (beside it: improved.diff)"))
    out.print(plain(f"In all: {spent(record.usage)}"))


def show(evaluation: Evaluation) -> None:
    out.print(plain(f"\n{evaluation.suite}: {scope(evaluation)}", "bold"))
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for variant in evaluation.variants:
        table.add_column(plain(variant.name), justify="right", overflow="fold")
    for measure, values in rows(evaluation).items():
        table.add_row(measure, *map(plain, values), style="bold" if measure == "Fix rate" else "")
    out.print(table, soft_wrap=False)
    for pair in evaluation.comparisons:
        out.print(plain(pair.explanation, "bold"))
        out.print(plain(f"  {gap(pair)}"))
        for case in pair.differing[:_DIFFERING_SHOWN]:
            out.print(plain(f"  {case.case}: {pair.a} {case.a_rate:.0%}, {pair.b} {case.b_rate:.0%}", "dim"))
        if len(pair.differing) > _DIFFERING_SHOWN:
            out.print(plain(f"  and {len(pair.differing) - _DIFFERING_SHOWN} more in the report", "dim"))
        out.print()
