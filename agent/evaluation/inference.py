"""Intervals and tests on fix rates. The unit is the case: a caller gives one rate per case, never repeats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy import stats
from statsmodels.stats.power import normal_sample_size_one_tail
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

from .summary import Interval, Verdict

ALPHA = 0.05
POWER = 0.8
NEGLIGIBLE = 0.05
"""Variants are called the same when the whole interval lies within this of zero."""
WORTH_FINDING = 0.1
"""The difference to plan for when a smaller one was seen."""

_RESAMPLES = 9_999
# Agresti and Min's half case in each cell of the paired table, as differences and their weights.
# Without it, variants that agree on a few cases would seem to be known to be exactly equal.
_PADDING = {-1.0: 0.5, 0.0: 1.0, 1.0: 0.5}


@dataclass(frozen=True)
class Difference:
    estimate: float | None
    interval: Interval
    p_value: float
    verdict: Verdict
    cases_needed: int | None = None
    """Roughly how many cases in all would show a difference of `planned_for`."""
    planned_for: float = WORTH_FINDING


def rate_interval(rates: Sequence[float]) -> Interval:
    """Wilson's interval for the mean of one or more rates. Repeats do not narrow it."""
    low, high = proportion_confint(sum(rates), len(rates), ALPHA, method="wilson")
    return min(float(low), fmean(rates)), max(float(high), fmean(rates))


def paired_difference(a: Sequence[float], b: Sequence[float], comparisons: int = 1) -> Difference:
    """The mean of b less a. Interval, p-value and verdict always agree.

    The correction is Bonferroni's because, unlike the stepwise ones, it has intervals that match it.
    """
    if not a:
        return Difference(None, (-1.0, 1.0), 1.0, "too_little_data")
    differences = np.subtract(b, a)
    estimate = round(float(differences.mean()), 12) + 0.0
    alpha = ALPHA / comparisons
    padded = DescrStatsW([*differences, *_PADDING], weights=[*[1] * len(a), *_PADDING.values()], ddof=1)
    low, high = (float(end) for end in np.clip(padded.tconfint_mean(alpha), -1, 1))
    # The t test belongs to the interval but flatters a handful of cases, so the exact test must agree.
    p_value = min(1.0, comparisons * max(float(padded.ttest_mean()[1]), _sign_flip_test(differences)))
    if p_value < ALPHA:
        return Difference(estimate, (low, high), p_value, "b_better" if estimate > 0 else "a_better")
    interval = min(low, 0.0), max(high, 0.0)
    if max(-low, high) <= NEGLIGIBLE:
        return Difference(estimate, interval, p_value, "same")
    planned_for = max(abs(estimate), WORTH_FINDING)
    needed = _cases_needed(planned_for, float(padded.std), alpha)
    return Difference(estimate, interval, p_value, "too_little_data", max(needed, len(a) + 1), planned_for)


def _sign_flip_test(differences: np.ndarray) -> float:
    """How often swapping the variants within cases gives as large a gap: McNemar's test, with repeats."""
    differing = differences[differences != 0]
    if not differing.size:
        return 1.0
    if np.allclose(abs(differing), abs(differing[0])):
        return float(stats.binomtest(int((differing > 0).sum()), differing.size).pvalue)
    signs = stats.permutation_test(
        (np.sort(differing),), np.sum, permutation_type="samples", n_resamples=_RESAMPLES, batch=1000, rng=0
    )
    return float(signs.pvalue)


def _cases_needed(difference: float, deviation: float, alpha: float) -> int:
    # A gap cannot be larger than the share of cases on which the variants differ.
    deviation = max(deviation, math.sqrt(difference * (1 - difference)))
    by_power = normal_sample_size_one_tail(difference, POWER, alpha / 2, std_null=deviation)
    # The exact test cannot go below 2 / 2**n with n differing cases.
    by_exact_test = math.ceil(math.log2(2 / alpha)) / difference
    return math.ceil(max(float(by_power), by_exact_test))


def pass_at(k: int, cases: Sequence[tuple[int, int]]) -> float:
    """The chance that one of k tries fixes a case, from (fixes, attempts) of cases with k or more."""
    fixes, attempts = np.transpose(cases)
    return float(np.mean(stats.hypergeom.sf(0, attempts, fixes, k)))


def brier_score(forecasts: Sequence[tuple[float, bool]]) -> float | None:
    return fmean((confidence - fixed) ** 2 for confidence, fixed in forecasts) if forecasts else None


def area_under_curve(forecasts: Sequence[tuple[float, bool]]) -> float | None:
    """The chance that a fix began with more confidence than a miss; None unless there are both."""
    fixes = [confidence for confidence, fixed in forecasts if fixed]
    misses = [confidence for confidence, fixed in forecasts if not fixed]
    if not fixes or not misses:
        return None
    return float(stats.mannwhitneyu(fixes, misses).statistic) / (len(fixes) * len(misses))
