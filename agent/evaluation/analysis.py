"""From single results to what they say about each variant and each pair."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean

from ..domain.status import Status
from ..domain.text import counted, headline
from ..domain.usage import total_cost
from ..host.locks import has_writer
from ..llm.budget import NAME_THE_PRICE
from . import inference
from .folder import EvaluationFolder, Label, key_of
from .summary import Comparison, Disagreement, Ending, Evaluation, Result, VariantSummary, refresh_status

Samples = dict[str, list[Result]]
"""One variant's counted attempts, by case."""


def analyse(folder: EvaluationFolder, ending: Ending) -> Evaluation:
    plan, results = folder.plan, folder.results()
    asked = {v.name: Label(v.name, v.settings.model, v.prompts_hash, v.own) for v in plan.variants}
    labels = {name: asked.get(name) or folder.label_of(name) for name in folder.variant_names()}
    variants, comparisons = _figures(labels.values(), results, {c.id for c in plan.suite.cases if c.check})
    cost = folder.cost()
    warnings = [warning for name in labels for warning in _warnings(name, _of(name, results))]
    if ending == "budget_exhausted" and cost is None:
        warnings.append(f"A cap on cost cannot be kept while a model's price is unknown: {NAME_THE_PRICE}.")
    return Evaluation(
        id=folder.id,
        created_at=folder.created_at,
        suite=plan.suite.name,
        out=folder.out,
        ending=ending,
        cases=[case.id for case in plan.suite.cases],
        repeats=max([plan.repeats, *(result.repeat for result in results)]),
        planned=len({attempt.key for attempt in plan.attempts} | set(map(key_of, results))),
        cost_usd=cost,
        variants=variants,
        comparisons=comparisons,
        warnings=[*warnings, *_mixed_releases(folder)],
        results=results,
        earlier_variants=[name for name in labels if name not in asked],
    )


def load_with_status(folder: Path) -> tuple[Evaluation, Status]:
    held = has_writer(folder)
    evaluation = Evaluation.load(folder / "eval.json")
    if evaluation.format_version < 3 and any(result.failed_check for result in evaluation.results):
        _count_again(evaluation)
    return evaluation, refresh_status(evaluation, held)


def _count_again(evaluation: Evaluation) -> None:
    """Formats 1 and 2 counted a patch that failed its check as a fix."""
    stored = evaluation.variants
    evaluation.variants, evaluation.comparisons = _figures(map(Label.of, stored), evaluation.results, set())
    for variant, then in zip(evaluation.variants, stored, strict=True):
        variant.check_rate = then.check_rate
    evaluation.warnings = [each for each in evaluation.warnings if "that count as fixes" not in each]


def _figures(
    labels: Iterable[Label], results: list[Result], checked: set[str]
) -> tuple[list[VariantSummary], list[Comparison]]:
    variants = [_summarise(label, _of(label.name, results), checked) for label in labels]
    samples = {variant.name: _by_case(_of(variant.name, results)) for variant in variants}
    pairs = list(combinations(samples, 2))
    return variants, [_compare(a, b, samples, len(pairs)) for a, b in pairs]


def _of(variant: str, results: list[Result]) -> list[Result]:
    return [result for result in results if result.variant == variant]


def _mixed_releases(folder: EvaluationFolder) -> Iterable[str]:
    results = folder.results()
    others = Counter(result.variant for result in results if key_of(result) in folder.from_other_releases)
    if 0 < others.total() < sum(result.is_sample for result in results):
        shares = ", ".join(f"{count} of {name}" for name, count in others.items())
        yield f"Another release made some attempts ({shares}), and its prompts and defaults may differ."


def _by_case(results: Iterable[Result]) -> Samples:
    samples = defaultdict(list)
    for result in results:
        if result.is_sample:
            samples[result.case].append(result)
    return dict(samples)


def _rate(repeats: Sequence[Result]) -> float:
    return fmean(result.fixed for result in repeats)


def _mean(values: Iterable[float]) -> float | None:
    return fmean(listed) if (listed := list(values)) else None


def _summarise(variant: Label, results: list[Result], checked: set[str]) -> VariantSummary:
    samples = _by_case(results)
    attempts = [result for result in results if result.is_sample]
    fixes = [result for result in attempts if result.fixed]
    rates = [_rate(repeats) for repeats in samples.values()]
    tallies = [(sum(result.fixed for result in repeats), len(repeats)) for repeats in samples.values()]
    # A k that only some cases reach would be measured on other bugs than the smaller ones.
    deepest = min((tries for _, tries in tallies), default=0)
    forecasts = [(result.confidence, result.fixed) for result in attempts if result.confidence is not None]
    cost = total_cost([result.usage.cost_usd for result in attempts])
    return VariantSummary(
        name=variant.name,
        model=next((result.model for result in attempts if result.model), variant.model),
        prompts_hash=variant.prompts_hash,
        settings=variant.settings,
        cases=len(samples),
        attempts=len(attempts),
        fixed=len(fixes),
        failed_check=sum(result.failed_check for result in attempts),
        errors=sum(result.is_error for result in results),
        cached=sum(result.status == "cached" for result in results),
        fix_rate=_mean(rates),
        interval=inference.rate_interval(rates) if rates else None,
        pass_at_k={k: inference.pass_at(k, tallies) for k in range(1, deepest + 1)},
        check_rate=_mean(bool(result.check_passed) for result in attempts if result.case in checked),
        iterations=_mean(result.iterations for result in attempts),
        lines_changed=_mean(result.lines_changed for result in fixes),
        refused_edits=_mean(result.refused_edits for result in attempts),
        regressions=_mean(result.regressions for result in attempts),
        consults=_mean(result.consults for result in attempts),
        tokens=_mean(result.usage.tokens for result in attempts),
        seconds=_mean(result.usage.seconds for result in attempts),
        cost_per_attempt=cost / len(attempts) if attempts and cost is not None else None,
        cost_per_fix=cost / len(fixes) if fixes and cost is not None else None,
        confidence_brier=inference.brier_score(forecasts),
        confidence_auc=inference.area_under_curve(forecasts),
    )


def _compare(a: str, b: str, samples: dict[str, Samples], comparisons: int) -> Comparison:
    cases = [case for case in samples[a] if case in samples[b]]
    a_rates, b_rates = ([_rate(samples[name][case]) for case in cases] for name in (a, b))
    found = inference.paired_difference(a_rates, b_rates, comparisons)
    differing = [
        Disagreement(
            case=case,
            a_rate=a_rate,
            b_rate=b_rate,
            a_sessions=[result.session for result in samples[a][case] if result.session],
            b_sessions=[result.session for result in samples[b][case] if result.session],
        )
        for case, a_rate, b_rate in zip(cases, a_rates, b_rates, strict=True)
        if a_rate != b_rate
    ]
    explanation = _explain(a, b, found, len(cases), len(differing))
    if unpaired := len(samples[a].keys() ^ samples[b].keys()):
        explanation += f" Left out: {counted(unpaired, 'case')} with results for only one of them."
    return Comparison(
        a=a,
        b=b,
        cases=len(cases),
        difference=found.estimate,
        interval=found.interval,
        p_value=found.p_value,
        verdict=found.verdict,
        explanation=explanation,
        cases_needed=found.cases_needed,
        differing=differing,
    )


def _explain(a: str, b: str, found: inference.Difference, cases: int, differing: int) -> str:
    if found.estimate is None:
        return f"Too little data: no case has results for both {a} and {b}."
    among = f"they differ on {differing} of {counted(cases, 'case')}"
    if found.verdict == "same":
        return f"{a} and {b} are within {100 * inference.NEGLIGIBLE:.0f} points of each other: {among}."
    if found.verdict == "too_little_data":
        return (
            f"Too little data to tell {a} from {b}: {among}. About {found.cases_needed} cases would show "
            f"a difference of {100 * found.planned_for:.0f} points."
        )
    better, worse = (a, b) if found.verdict == "a_better" else (b, a)
    return f"{better} is better than {worse} by {100 * abs(found.estimate):.0f} points: {among}."


def _warnings(name: str, results: list[Result]) -> list[str]:
    warnings = []
    for status, kind in (("provider_error", "provider error"), ("setup_error", "set-up error")):
        if errors := [result for result in results if result.status == status]:
            [(reason, _)] = Counter(result.reason for result in errors).most_common(1)
            case = next(result.case for result in errors if result.reason == reason)
            example = f"On {case}: {headline(reason, 300)}"
            warnings.append(f"{name}: {counted(len(errors), kind)}, not counted as attempts. {example}")
    if cached := sum(result.status == "cached" for result in results):
        warnings.append(f"{name}: {counted(cached, 'repeat')} came from the server's cache; not counted.")
    repeated = [repeats for repeats in _by_case(results).values() if len(repeats) > 1]
    if repeated and all(len({result.replies_hash for result in repeats}) == 1 for repeats in repeated):
        warnings.append(f"{name}: every repeat got the same replies, word for word, so repeats add nothing.")
    return warnings
