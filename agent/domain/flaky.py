"""Tests that fail by chance or after others: what is varied, what was seen, and what shows a fix."""

import math

from pydantic import BaseModel

LEAST_PASSES = 30
LUCK = 0.01
"""How often, at most, a patch that only halves the rate of failure may get through."""
TELLING_FAILURES = 5
"""So many give a rate that is worth going by."""

_ZONES = ("", "Pacific/Kiritimati", "", "Pacific/Pago_Pago", "America/St_Johns")


class Conditions(BaseModel, frozen=True):
    """Those of one run, apart from the code. The defaults are the user's own."""

    seed: int = 0
    """Of Python's hashes, and of any shuffling."""
    zone: str = ""
    is_shuffled: bool = False
    is_loaded: bool = False
    """The run shares one core with two busy loops."""

    @classmethod
    def nth(cls, number: int) -> "Conditions":
        """From 0. The lengths of the cycles share no factor, so each condition meets every other."""
        zone = _ZONES[number % len(_ZONES)]
        return cls(seed=number + 1, zone=zone, is_shuffled=number % 3 == 2, is_loaded=number % 4 == 3)


AS_USUAL = Conditions()


class FlakyTarget(BaseModel):
    """One target that both passed and failed on the same code."""

    test: str
    failed_before: int
    runs_before: int
    runs_after: int = 0
    """How often in a row it passed with the patch."""

    @property
    def passes_needed(self) -> int:
        """The measured rate is itself uncertain, so the luck is averaged over the rates that fit the count.

        With k failures behind a rate r, n passes at half that rate have the chance (1 + n r / 2k) ** -k,
        which is never less than that at the measured rate itself.
        """
        rate, failures = self.failed_before / self.runs_before, max(self.failed_before, TELLING_FAILURES)
        return max(LEAST_PASSES, math.ceil(2 * failures / rate * (LUCK ** (-1 / failures) - 1)))

    def __str__(self) -> str:
        after = f", and passed {self.runs_after} in a row with the patch" * bool(self.runs_after)
        return f"{self.test} failed {self.failed_before} of {self.runs_before} runs{after}"


class Streak(BaseModel):
    """How a flaky target did with one patch."""

    passes: int = 0
    ending: str = ""
    """The failure that ended it, as the model reads it. Empty if there were passes enough."""


class Side(BaseModel):
    """One of two runs that are set side by side. Its text is masked."""

    conditions: str
    calls: list[str] = []
    """From the first in which the two differ."""
    lines: list[str] = []
    """Those that only this run took."""
    output: str = ""
    """Its last words, under a command that tells nothing else."""


class Contrast(BaseModel):
    """What tells a flaky test's failing runs from its passing ones."""

    test: str
    factors: list[str] = []
    """The conditions that go with its failures, each with its count."""
    failing: Side
    passing: Side


class Polluter(BaseModel):
    """A test after which a target fails. Its text is masked."""

    test: str
    file: str = ""
    code: str = ""
    left: list[str] = []
    """The values and files that were seen to differ after it."""
    writes: list[str] = []
    """The lines on its way that may change what the target reads."""
