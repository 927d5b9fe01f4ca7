"""Intervals and tests on fix rates. The unit is the case: a caller gives one rate per case, never repeats."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from statistics import NormalDist, fmean

import numpy as np

from .summary import Interval, Verdict

ALPHA = 0.05
POWER = 0.8
NEGLIGIBLE = 0.05
"""Variants are called the same when the whole interval lies within this of zero."""
WORTH_FINDING = 0.1
"""The difference to plan for when a smaller one was seen."""

_RESAMPLES = 9_999
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(200)
_normal_quantile = NormalDist().inv_cdf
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
    rate, pull = fmean(rates), _normal_quantile(ALPHA / 2) ** 2 / len(rates)
    centre, margin = rate + pull / 2, math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    low, high = (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
    return min(max(low, 0.0), rate), max(min(high, 1.0), rate)


def paired_difference(a: Sequence[float], b: Sequence[float], comparisons: int = 1) -> Difference:
    """The mean of b less a. Interval, p-value and verdict always agree.

    The correction is Bonferroni's because, unlike the stepwise ones, it has intervals that match it.
    """
    if not a:
        return Difference(None, (-1.0, 1.0), 1.0, "too_little_data")
    differences = np.subtract(b, a)
    estimate = round(float(differences.mean()), 12) + 0.0
    alpha = ALPHA / comparisons
    padded, weights = np.append(differences, [*_PADDING]), [*[1.0] * len(a), *_PADDING.values()]
    mean, freedom = float(np.average(padded, weights=weights)), sum(weights) - 1
    deviation = math.sqrt(np.dot(weights, (padded - mean) ** 2) / freedom)
    error = deviation / math.sqrt(sum(weights))
    margin = _critical_t(alpha, freedom) * error
    low, high = max(mean - margin, -1.0), min(mean + margin, 1.0)
    # The t test belongs to the interval but flatters a handful of cases, so the exact test must agree.
    p_value = min(1.0, comparisons * max(_t_tails(mean / error, freedom), _sign_flip_test(differences)))
    if p_value < ALPHA:
        return Difference(estimate, (low, high), p_value, "b_better" if estimate > 0 else "a_better")
    interval = min(low, 0.0), max(high, 0.0)
    if max(-low, high) <= NEGLIGIBLE:
        return Difference(estimate, interval, p_value, "same")
    planned_for = max(abs(estimate), WORTH_FINDING)
    needed = _cases_needed(planned_for, deviation, alpha)
    return Difference(estimate, interval, p_value, "too_little_data", max(needed, len(a) + 1), planned_for)


def _t_tails(t: float, freedom: float) -> float:
    """Student's two-sided p-value. With t = sqrt(freedom) / tan(x), the density of x is a power of sin(x)."""

    def area(angle: float) -> float:
        return angle * float(_NODE_WEIGHTS @ np.sin(angle * (_NODES + 1) / 2) ** (freedom - 1))

    return area(math.atan2(math.sqrt(freedom), abs(t))) / area(math.pi / 2)


def _critical_t(alpha: float, freedom: float) -> float:
    step = 2**-44
    return step * bisect_left(range(2**62), True, key=lambda steps: _t_tails(steps * step, freedom) <= alpha)


def _sign_flip_test(differences: np.ndarray) -> float:
    """How often swapping the variants within cases gives as large a gap: McNemar's test, with repeats."""
    differing = np.sort(differences[differences != 0])
    size, gap = differing.size, differing.sum()
    if not size:
        return 1.0
    if np.allclose(abs(differing), abs(differing[0])):
        fewer = int(min((differing > 0).sum(), (differing < 0).sum()))
        return min(1.0, 2 * sum(math.comb(size, count) for count in range(fewer + 1)) / (1 << size))
    if 2**size <= _RESAMPLES:
        gaps = (np.array(list(product((1, -1), repeat=size))) * differing).sum(axis=1)
    else:
        # The published figures depend on this seed and this way of drawing.
        swap, pairs = np.random.default_rng(0).permuted, np.column_stack([differing, -differing])
        gaps = np.array([gap, *(swap(pairs, axis=1)[:, 0].sum() for _ in range(_RESAMPLES))])
    rounding = abs(gap) * 100 * np.finfo(float).eps
    return min(1.0, 2 * float(min(np.mean(gaps <= gap + rounding), np.mean(gaps >= gap - rounding))))


def _cases_needed(difference: float, deviation: float, alpha: float) -> int:
    # A gap cannot be larger than the share of cases on which the variants differ.
    deviation = max(deviation, math.sqrt(difference * (1 - difference)))
    by_power = ((_normal_quantile(POWER) - _normal_quantile(alpha / 2)) * deviation / difference) ** 2
    # The exact test cannot go below 2 / 2**n with n differing cases.
    by_exact_test = math.ceil(math.log2(2 / alpha)) / difference
    return math.ceil(max(by_power, by_exact_test))


def pass_at(k: int, cases: Sequence[tuple[int, int]]) -> float:
    """The chance that one of k tries fixes a case, from (fixes, attempts) of cases with k or more."""
    return fmean(1 - math.comb(attempts - fixes, k) / math.comb(attempts, k) for fixes, attempts in cases)


def brier_score(forecasts: Sequence[tuple[float, bool]]) -> float | None:
    return fmean((confidence - fixed) ** 2 for confidence, fixed in forecasts) if forecasts else None


def area_under_curve(forecasts: Sequence[tuple[float, bool]]) -> float | None:
    """The chance that a fix began with more confidence than a miss; None unless there are both."""
    fixes = [confidence for confidence, fixed in forecasts if fixed]
    misses = sorted(confidence for confidence, fixed in forecasts if not fixed)
    if not fixes or not misses:
        return None
    beaten = fmean(bisect_left(misses, fix) + bisect_right(misses, fix) for fix in fixes) / 2
    return beaten / len(misses)
