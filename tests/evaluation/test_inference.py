import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.verdicts import simulate
from debugloop.agent.evaluation.inference import (
    area_under_curve,
    brier_score,
    paired_difference,
    pass_at,
    rate_interval,
)

RATES = st.sampled_from([0, 0.2, 1 / 3, 0.5, 0.8, 1])
PAIRS = st.lists(st.tuples(st.tuples(RATES, RATES), st.integers(1, 12)), min_size=1, max_size=4)


@given(PAIRS, st.sampled_from([1, 3, 190]))
def test_interval_p_value_and_verdict_never_contradict_one_another(runs, comparisons):
    a, b = zip(*(pair for pair, times in runs for _ in range(times)), strict=True)
    found = paired_difference(a, b, comparisons)
    low, high = found.interval
    assert -1 <= low <= found.estimate <= high <= 1
    assert low < high
    assert (found.p_value < 0.05) == (not low <= 0 <= high) == found.verdict.endswith("better")
    assert (found.verdict == "b_better") == (low > 0)
    assert (found.verdict == "too_little_data") == ((found.cases_needed or 0) > len(a))


def test_with_one_repeat_the_p_value_is_that_of_the_exact_mcnemar_test():
    a, b = [0] * 9 + [1] + [1] * 30, [1] * 9 + [0] + [1] * 30
    found = paired_difference(a, b)
    assert (found.estimate, found.verdict) == (0.2, "b_better")
    assert found.p_value == pytest.approx(2 * (1 + 10) / 2**10)
    assert paired_difference(b, a).verdict == "a_better"
    corrected = paired_difference(a, b, comparisons=3)
    assert corrected.p_value == pytest.approx(3 * found.p_value)
    assert corrected.verdict == "too_little_data"


@pytest.mark.parametrize(
    ("cases", "verdict"), [(1, "too_little_data"), (5, "too_little_data"), (6, "b_better")]
)
def test_a_clean_sweep_needs_six_cases(cases, verdict):
    assert paired_difference([0] * cases, [1] * cases).verdict == verdict


@pytest.mark.parametrize("rate", [0, 1])
def test_agreement_on_few_cases_is_not_sameness(rate):
    few, many = (paired_difference([rate] * cases, [rate] * cases) for cases in (6, 100))
    assert (few.estimate, few.p_value, few.verdict) == (0, 1, "too_little_data")
    assert few.interval[1] > 0.25
    assert many.verdict == "same"


def test_as_many_cases_as_asked_for_do_tell():
    a, b = [0, 0, 0, 1, 1, 1, 1, 0, 0, 1], [1, 1, 1, 0, 1, 1, 1, 0, 0, 1]
    needed = paired_difference(a, b).cases_needed
    assert 50 < needed < 120
    assert paired_difference(a * (needed // 10), b * (needed // 10)).verdict == "b_better"


def test_a_rate_has_wilsons_interval_also_at_the_extremes():
    assert rate_interval([1] * 8 + [0] * 2) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert rate_interval([0] * 10) == pytest.approx((0, 0.2775), abs=1e-4)
    assert rate_interval([1]) == pytest.approx((0.2065, 1), abs=1e-4)


def test_pass_at_k_is_the_chance_of_a_fix_among_k_of_the_attempts():
    assert pass_at(2, [(1, 4), (0, 4), (4, 4)]) == pytest.approx((0.5 + 0 + 1) / 3)


def test_confidence_is_scored_against_success():
    forecasts = [(0.9, True), (0.5, True), (0.5, False), (0.1, False)]
    assert brier_score(forecasts) == pytest.approx(0.13)
    assert area_under_curve(forecasts) == pytest.approx(3.5 / 4)
    assert area_under_curve(forecasts[:2]) is brier_score([]) is None


@pytest.mark.parametrize(("repeats", "trials"), [(1, 500), (5, 150)])
def test_simulated_identical_variants_are_rarely_told_apart(repeats, trials):
    shares = simulate(40, repeats, 0, trials)
    assert shares.verdicts <= 0.06
    assert min(shares.rate_covered, shares.difference_covered) >= 0.93


FIFTHS, HALVES = [n % 5 / 5 for n in range(40)], [n % 3 / 2 for n in range(40)]


@pytest.mark.parametrize(
    ("a", "b", "comparisons", "figures"),
    [
        ([0] * 9 + [1] * 31, [1] * 9 + [0] + [1] * 30, 1, (0.040661988442, 0.34029039251, 0.021484375, None)),
        (
            [0, 0.2, 0.4, 0.2, 1, 0.6, 0, 0.8],
            [0.4, 0.2, 1, 0.8, 0.8, 1, 0.6, 1],
            1,
            (-0.060272600429, 0.580272600429, 0.099473093515, 19),
        ),
        (FIFTHS, HALVES, 1, (-0.079234927653, 0.24590159432, 0.306630439917, 214)),
        (FIFTHS, HALVES, 3, (-0.117604513466, 0.284271180133, 0.919891319752, 285)),
        ([0], [1], 190, (-1, 1, 1, 17)),
        ([1] * 2000 + [0] * 20, [1] * 2005 + [0] * 15, 1, (0, 0.004846698145, 0.0625, None)),
    ],
)
def test_figures_equal_those_from_scipy_and_statsmodels(a, b, comparisons, figures):
    found = paired_difference(a, b, comparisons)
    assert (*found.interval, found.p_value, found.cases_needed) == pytest.approx(figures, abs=1e-11)
