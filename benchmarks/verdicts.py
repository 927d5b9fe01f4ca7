"""How often `eval`'s verdicts and intervals are right, on simulated suites whose truth is known."""

import argparse
from dataclasses import dataclass

import numpy as np

from debugloop.agent.evaluation.inference import paired_difference, rate_interval

MEAN_RATE = 0.5


@dataclass
class Shares:
    """Of all trials."""

    verdicts: float
    b_better: float
    difference_covered: float
    rate_covered: float


def simulate(cases: int, repeats: int, gap: float, trials: int, *, related: bool = True) -> Shares:
    """A's rate on each case is drawn from Beta(0.5, 0.5); B also fixes a share of what A would miss.

    Unless `related`, B's rates start from a draw of their own: as good overall, but on other cases.
    """
    random = np.random.default_rng([cases, repeats, round(gap * 100), related])
    tally = np.zeros(4)
    for _ in range(trials):
        a_rates = random.beta(0.5, 0.5, cases)
        b_rates = a_rates if related else random.beta(0.5, 0.5, cases)
        b_rates = b_rates + (1 - b_rates) * gap / (1 - MEAN_RATE)
        a, b = (list(random.binomial(repeats, rates) / repeats) for rates in (a_rates, b_rates))
        found = paired_difference(a, b)
        low, high = rate_interval(a)
        tally += (
            found.verdict in ("a_better", "b_better"),
            found.verdict == "b_better",
            found.interval[0] <= gap <= found.interval[1],
            low <= MEAN_RATE <= high,
        )
    return Shares(*(tally / trials))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--cases", type=int, nargs="+", default=[10, 40])
    arguments = parser.parse_args()
    trials = arguments.trials
    print(
        "| Cases | Repeats | False verdicts, identical variants | False verdicts, equal on other cases "
        "| Fix rate covered | Difference covered, 0 points | Difference covered, 20 points "
        "| Power, 20 points |"
    )
    print("|---" * 8 + "|")
    for cases in arguments.cases:
        for repeats in (1, 5):
            identical = simulate(cases, repeats, 0, trials)
            unrelated = simulate(cases, repeats, 0, trials, related=False)
            apart = simulate(cases, repeats, 0.2, trials)
            shares = [identical.verdicts, unrelated.verdicts, identical.rate_covered]
            shares += [identical.difference_covered, apart.difference_covered, apart.b_better]
            print(f"| {cases} | {repeats} |", *(f"{share:.1%} |" for share in shares), flush=True)


if __name__ == "__main__":
    main()
