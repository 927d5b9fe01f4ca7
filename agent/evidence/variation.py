"""Running tests many times under changing conditions, and what tells their failures from their passes."""

import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, cycle, islice, zip_longest
from math import comb

from ..domain.flaky import AS_USUAL, TELLING_FAILURES, Conditions, Contrast, FlakyTarget, Side, Streak
from ..domain.results import SuiteRun
from ..domain.text import counted, headline, printable
from ..domain.traces import CaseTrace, TraceRequest
from ..frameworks.registry import framework_of
from ..frameworks.runner import SLOWDOWN, Runner
from ..frameworks.verdict import state_of
from ..host.phrases import say
from ..workspace.copy import Workspace
from .codebase import Codebase, reachable
from .excerpt import MaskedLines
from .trace import call_text

LEAST_RUNS = 20
RUNS_WITHOUT_FAILURE = 60
MOST_RUNS = 200
COMPANIONS = 30
COMPANION_SECONDS = 0.2
COINCIDENCE = 0.01
"""A condition is named if chance would crowd the failures into its runs less often than this."""
MOST_TRACES = 24
CALLS = 3
LINES = 5
OUTPUT_LIMIT = 600
LEAST_WAIT = 3

_CHANCE = re.compile(
    r"\b(?:(?i:(?:secure|fast)?rand(?:om)?|uuid|faker|hypothesis|shuffle)|secrets|crypto|"
    r"time|datetime|Date|Instant|SystemTime|chrono|set(?:Timeout|Interval|Immediate)|performance|"
    r"[Tt]hread(?:ing|s)?|concurrent|asyncio|multiprocessing|tokio|rayon|Worker|Promise|chan|go func)\b"
)
_SURROUNDINGS = re.compile(
    r"\b(?:subprocess|child_process|exec|socket|net|https?|requests|httpx|urllib|fetch|"
    r"os|fs|env|pathlib|tempfile|open|set|frozenset|hash|Hash(?:Map|Set)|map(?=\[))\b"
)
"""So common that they count only in the code nearest to a test."""


def may_vary(workspace: Workspace, files: set[str]) -> bool:
    """Whether these files, in any language, or those that they import, show some way to go differently."""
    if any(_SURROUNDINGS.search(text) or _CHANCE.search(text) for text in map(workspace.text, files)):
        return True
    imported = reachable(Codebase(workspace), files, 1).keys() - files
    return any(_CHANCE.search(workspace.text(file)) for file in imported)


@dataclass
class Sightings:
    """Of one test on unchanged code."""

    run: SuiteRun
    """The first in which it failed, once there is one."""
    failed: list[Conditions] = field(default_factory=list)
    passed: list[Conditions] = field(default_factory=list)
    passing_output: str = ""

    @property
    def runs(self) -> int:
        return len(self.failed) + len(self.passed)

    def suffice(self, runs: int) -> bool:
        is_telling = len(self.failed) >= TELLING_FAILURES
        return runs >= (LEAST_RUNS if is_telling else MOST_RUNS if self.failed else RUNS_WITHOUT_FAILURE)


@dataclass
class Variation:
    """Of the copy as it is. `suite` is a whole run, and `chosen` gives what must run for some tests' sake."""

    runner: Runner
    suite: SuiteRun
    chosen: Callable[[list[str]], list[str] | None]
    tell: Callable[[str], None]
    _hangs: bool = False
    _longest: float = 0

    def first_failures(self, seconds: float) -> list[str]:
        """For a suite that has just passed: those of the first varied run of it that has any."""
        deadline = time.monotonic() + seconds
        for number in range(LEAST_RUNS):
            self.tell(f"varied run {number + 1} of the suite")
            run = self.runner.run(conditions=Conditions.nth(number))
            failed = list(filter(self.suite.passed, run.having("failed", "flaky")))
            if failed or time.monotonic() > deadline:
                break
        return failed

    def measure(self, tests: Sequence[str], seconds: float) -> dict[str, Sightings]:
        """Until each test's rate of failure is known, or is too low to find, or the time is up."""
        seen, deadline = {test: Sightings(self.suite) for test in tests}, time.monotonic() + seconds
        for number in count():
            wanted = [test for test in tests if not seen[test].suffice(number)]
            if not wanted or (number >= TELLING_FAILURES and time.monotonic() > deadline):
                break
            failures = sum(len(each.failed) for each in seen.values())
            self._tell(number, f"{counted(number, 'varied run')}, {counted(failures, 'failure')}")
            run = self._run(wanted, conditions := self._nth(number))
            for test in wanted:
                if run.passed(test):
                    seen[test].passed.append(conditions)
                    seen[test].passing_output = run.output
                elif run.failure_of(test):
                    seen[test].run = seen[test].run if seen[test].failed else run
                    seen[test].failed.append(conditions)
        return seen

    def streaks(self, targets: Sequence[FlakyTarget]) -> dict[str, Streak]:
        """Each runs until it has passed often enough, or fails. It meets the conditions that it failed in."""
        found = {each.test: Streak() for each in targets}
        left = {each.test: each.passes_needed for each in targets}
        for number in count():
            if not left:
                break
            self._tell(number, f"{number} of {max(left.values())} passes in a row")
            run = self._run(list(left), conditions := self._nth(number))
            for test in list(left):
                if run.passed(test):
                    found[test].passes += 1
                # A companion that ends the process says nothing about the test.
                elif test in run.results or not conditions.is_shuffled:
                    said = {"conditions": _said(conditions), "state": state_of(run, test)}
                    found[test].ending = say("streak_ended", passes=found[test].passes, **said)
                if found[test].ending or found[test].passes >= left[test]:
                    del left[test]
        return found

    def contrast(self, test: str, seen: Sightings) -> Contrast:
        """With a traced run of each kind, where the runner can be traced."""
        codebase, masker = Codebase(self.runner.suite.workspace), self.runner.suite.masker
        passed = seen.passed or [AS_USUAL]
        bad, good, failing, passing = seen.failed[0], passed[0], None, None
        if not seen.run.hangs(test):
            bad, failing = self._traced(test, seen.failed, codebase, fails=True)
        if failing:
            good, passing = self._traced(test, passed, codebase, fails=False)
        sides = Side(conditions=_said(bad)), Side(conditions=_said(good))
        if not framework_of(self.suite).itemizes:
            sides[1].output = seen.passing_output[-OUTPUT_LIMIT:].strip()
        if failing and passing:
            calls = ([call_text(call, masker) for call in each.calls] for each in (failing, passing))
            differing = [pair for pair in zip_longest(*calls) if pair[0] != pair[1]][:CALLS]
            lines, masked = (_lines(failing), _lines(passing)), MaskedLines(codebase, masker)
            for at, side in enumerate(sides):
                side.calls = [pair[at] for pair in differing if pair[at]]
                side.lines = [
                    printable(f"{file}:{line}: {headline(code)}")
                    for file, line in sorted(lines[at] - lines[1 - at])
                    if (code := masked.between(file, line, line).strip(" \t{}"))
                ][:LINES]
        return Contrast(test=test, factors=list(_factors(seen)), failing=sides[0], passing=sides[1])

    def _traced(
        self, test: str, tried: list[Conditions], codebase: Codebase, *, fails: bool
    ) -> tuple[Conditions, CaseTrace | None]:
        """The conditions that once gave this result are the likeliest to give it again."""
        seconds = self.runner.suite.settings.trace_seconds
        deadline = time.monotonic() + seconds
        for conditions in islice(cycle(tried), MOST_TRACES):
            if time.monotonic() >= deadline:
                break
            order = self._order([test], conditions) or [test]
            request = TraceRequest([test], order[: order.index(test)], codebase.under_test, seconds)
            case = self.runner.trace(request, conditions).failing.get(test)
            if not case or case.failed == fails:
                return conditions, case
        return tried[0], None

    def _nth(self, number: int) -> Conditions:
        unshuffled = {} if framework_of(self.suite).selects else {"is_shuffled": False}
        return Conditions.nth(number).model_copy(update=unshuffled)

    def _run(self, tests: list[str], conditions: Conditions) -> SuiteRun:
        """Once a test is known to hang, each hang need only outlast the runs that end."""
        order, timeout = self._order(tests, conditions), None
        self._hangs = self._hangs or any(map(self.suite.hangs, tests))
        if self._hangs and self._longest:
            timeout = LEAST_WAIT + SLOWDOWN * self._longest
        elif self._hangs and order:
            timeout = self.runner.suite.settings.test_timeout_floor
        run = self.runner.run(order, timeout=timeout, in_order=True, conditions=conditions)
        self._hangs = self._hangs or any(map(run.hangs, tests))
        self._longest = max(self._longest, run.seconds * run.finished)
        return run

    def _order(self, tests: list[str], conditions: Conditions) -> list[str] | None:
        """A shuffled run takes in some of the tests' neighbours. A runner that cannot order has only that."""
        chosen = self.chosen(tests)
        if chosen is None or not conditions.is_shuffled:
            return chosen
        results = self.suite.results
        modules = {results[test].module for test in tests if test in results}
        others = [
            test
            for test in self.suite.having("passed")
            if results[test].module in modules
            and test not in chosen
            and results[test].seconds <= COMPANION_SECONDS
        ]
        share = min(COMPANIONS, (2 * len(others) + 2) // 3)
        return [*random.Random(conditions.seed).sample(others, share), *chosen]

    def _tell(self, number: int, news: str) -> None:
        if number and number % 10 == 0:
            self.tell(news)


def _lines(case: CaseTrace) -> set[tuple[str, int]]:
    steps = (*(marks for _, marks in case.steps), *case.passed)
    return {(file, line) for marks in steps for file, line, _ in marks if line}


def _factors(seen: Sightings) -> Iterator[str]:
    """Each condition is set against the runs that have it as the user does, by Fisher's exact test."""
    for name, usual in AS_USUAL.model_dump(exclude={"seed"}).items():
        failed = Counter(getattr(each, name) for each in seen.failed)
        runs = failed + Counter(getattr(each, name) for each in seen.passed)
        for value in (value for value in failed if value != usual):
            failures = failed[value] + failed[usual]
            as_lopsided = sum(
                comb(runs[value], own) * comb(runs[usual], failures - own)
                for own in range(failed[value], failures + 1)
            )
            if as_lopsided < COINCIDENCE * comb(runs[value] + runs[usual], failures):
                yield say(
                    "fails_under",
                    conditions=_said(Conditions(**{name: value})),
                    failed=failed[value],
                    runs=runs[value],
                    other_failures=failed[usual],
                    others=runs[usual],
                )


def _said(conditions: Conditions) -> str:
    parts = [
        conditions.seed and say("with_seed", seed=conditions.seed),
        conditions.zone and say("with_zone", zone=conditions.zone),
        conditions.is_shuffled and say("with_shuffle"),
        conditions.is_loaded and say("with_load"),
    ]
    return ", ".join(str(part) for part in parts if part) or say("as_usual")
