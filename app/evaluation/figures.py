"""The figures that the table and the page both show, as text."""

from collections.abc import Callable

from ...agent.domain.text import counted
from ...agent.evaluation.summary import Comparison, Evaluation, Interval, VariantSummary

UNKNOWN = "-"
_SHOWN_K = {2, 3, 5, 10}
_ENDINGS = {
    "running": "It is still running.",
    "budget_exhausted": "It was stopped by the cap on cost.",
    "model_unavailable": "It stopped because the provider kept failing.",
    "interrupted": "It was interrupted.",
}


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
    """Why there are fewer results than planned; empty if there are not."""
    if evaluation.ending == "complete":
        return ""
    return (
        f"{len(evaluation.results)} of {evaluation.planned} attempts have run. {_ENDINGS[evaluation.ending]}"
    )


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
        "Passes the hidden check": row(lambda v: percent(v.check_rate)),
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
