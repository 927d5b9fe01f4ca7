"""The HTML report: one file, with no script and no outside request."""

from collections import defaultdict
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...agent.domain.text import headline, printable
from ...agent.evaluation.summary import Evaluation, Result
from . import figures


def as_html(evaluation: Evaluation) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"headline": headline, "percent": figures.percent}
    grid: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in evaluation.results:
        grid[result.case, result.variant].append(result)
    measured = [variant for variant in evaluation.variants if variant.attempts]
    # Without a price for every model, tokens are the only cost that all variants share.
    in_dollars = all(variant.cost_per_attempt for variant in measured)
    costs = {v.name: (v.cost_per_attempt if in_dollars else v.tokens) or 0 for v in measured}
    return environment.get_template("report.html").render(
        evaluation=evaluation,
        figures=figures,
        grid=grid,
        differing={case.case for pair in evaluation.comparisons for case in pair.differing},
        costs=costs,
        cost_ticks=_ticks(max(costs.values(), default=0) or 4),
        in_dollars=in_dollars,
    )


def _ticks(highest: float) -> list[float]:
    """Five round values from zero, the last one beyond `highest`."""
    steps = (digit * 10.0**power for power in range(-6, 12) for digit in (1, 2, 3, 5))
    step = next((step for step in steps if 4 * step > 1.1 * highest), highest)
    return [round(step * number, 6) for number in range(5)]
