"""Telling flaky and order-dependent failures from steady ones, by running them again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..domain.results import SuiteRun
from ..domain.text import counted
from ..frameworks.registry import framework_of
from ..frameworks.runner import Runner
from .kinds import Classification

MAX_BISECTIONS = 10
MAX_BISECTION_RUNS = 60

_VARIES: Classification = ("flaky", "It both passed and failed on the same code, in the same order.")


@dataclass
class Reruns:
    """Experiments on the failures of one run. Afterwards `findings` has an entry for each test."""

    runner: Runner
    suite: SuiteRun
    times: int
    announce: Callable[[str], None]
    findings: dict[str, Classification] = field(default_factory=dict)
    polluters: dict[str, list[str]] = field(default_factory=dict)

    def examine(self, tests: Sequence[str]) -> None:
        """`tests` failed in the suite, and are in its order."""
        self.announce(f"Rerunning {counted(len(tests), 'failing test')}")
        selects = framework_of(self.suite).orders
        runs = [self._run(tests) for _ in range(self.times)]
        # Backwards, a test comes before any failing test that polluted it.
        backwards = self._run(tests[::-1]) if selects else runs[0]
        pass_apart = []
        for test in tests:
            passes = sum(run.passed(test) for run in runs)
            if 0 < passes < len(runs) or (passes and not selects):
                self.findings[test] = _VARIES
            elif passes or backwards.passed(test):
                pass_apart.append(test)
            elif runs[0].failure_of(test):
                apart = ", also apart from the passing tests" if selects else ""
                self.findings[test] = "bug", f"It failed in each of {len(runs) + selects + 1} runs{apart}."
            else:
                self.findings[test] = "bug", "A rerun did not reach it, so it may or may not be steady."
        if pass_apart:
            self._examine_order(pass_apart)

    def _examine_order(self, tests: list[str]) -> None:
        self.announce("Rerunning the suite in the same order")
        order = [
            test
            for test, result in self.suite.results.items()
            if result.failure is None or result.failure.kind == "error"
        ]
        for _ in range(self.times):
            if tests:
                again = self._run(order)
                self.findings |= {test: _VARIES for test in tests if again.passed(test)}
                tests = [test for test in tests if not again.passed(test)]
        for _ in range(MAX_BISECTIONS):
            if tests:
                self._find_polluters(tests[0], tests[1:], order)
                tests = [test for test in tests if test not in self.findings]
        for test in tests:
            self._depends_on(test, [])

    def _find_polluters(self, victim: str, others: list[str], order: list[str]) -> None:
        self.announce(f"Bisecting to find what pollutes {victim}")
        alone = [self._run([victim]).passed(victim) for _ in range(self.times + 1)]
        if not all(alone):
            self.findings[victim] = _VARIES if any(alone) else ("bug", "It fails alone and in the suite.")
            return
        bisection = Bisection(lambda before: self._run([*before, victim]).failure_of(victim) is not None)
        position = order.index(victim)
        # A later test can pollute too, when its module is imported during collection.
        polluters = bisection.search(order[:position]) or bisection.search(order[position + 1 :])
        if polluters and not all(bisection.fails_after(polluters) for _ in range(self.times)):
            self.findings[victim] = _VARIES
            return
        self._depends_on(victim, polluters)
        if polluters and (others := [test for test in others if test not in polluters]):
            polluted, clean = self._run([*polluters, *others]), self._run(others)
            for test in others:
                if polluted.failure_of(test) and clean.passed(test):
                    self._depends_on(test, polluters)

    def _depends_on(self, test: str, polluters: list[str]) -> None:
        after = f"after {' and '.join(polluters)}" if polluters else "in the suite; no polluter was found"
        self.findings[test] = "order_dependent", f"It passes alone and fails {after}."
        self.polluters[test] = polluters

    def _run(self, tests: Sequence[str]) -> SuiteRun:
        return self.runner.run(tests, in_order=True)


@dataclass
class Bisection:
    fails_after: Callable[[list[str]], bool]
    runs_left: int = MAX_BISECTION_RUNS

    def search(self, candidates: list[str]) -> list[str]:
        """The few candidates after which the victim fails; none if they are harmless or the runs ran out."""
        if not candidates or not self.fails_after(candidates):
            return []
        needed = self._narrow([], candidates, [])
        return needed if self.runs_left >= 0 else []

    def _narrow(self, before: list[str], candidates: list[str], after: list[str]) -> list[str]:
        """The victim is known to fail after all three lists together."""
        if len(candidates) == 1 or self.runs_left < 0:
            return candidates
        early, late = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        for half in (late, early):
            self.runs_left -= 1
            if self.fails_after(before + half + after):
                return self._narrow(before, half, after)
        # It takes a test from each half.
        early = self._narrow(before, early, late + after)
        return early + self._narrow(before + early, late, after)
