"""Choosing the tests whose runs are worth tracing."""

from bisect import bisect
from collections import Counter
from collections.abc import Sequence

from ..domain.ids import parse_id
from ..domain.results import SuiteRun, blocks_everything
from ..domain.text import words_in
from ..domain.traces import Trace, TraceRequest
from ..frameworks.runner import Runner

PASSING_TESTS = 100
PASSING_SECONDS = 1.5
CASES_PER_TEST = 10
KILLED_TESTS = 2


def trace(runner: Runner, run: SuiteRun, tests: Sequence[str], files: Sequence[str], seconds: float) -> Trace:
    """Trace these failing tests and their neighbours in `files`, for at most `seconds`.

    What there was no time for is left out, as are tests that hang or cannot be collected. Of a test
    that was killed and left no stack, only the stack is taken.
    """
    failing, spent = [], 0.0
    for test in tests:
        result = run.results.get(test)
        if (
            result
            and result.failure
            and result.failure.kind == "error"
            and spent + result.seconds < seconds / 4
        ):
            failing.append(test)
            spent += result.seconds
    killed = [
        test
        for test in tests
        if (failure := run.failure_of(test))
        and failure.kind == "crash"
        and not (failure.frames or blocks_everything(test))
    ][:KILLED_TESTS]
    if not (failing or killed) or not files:
        return Trace()
    passing = neighbours(run, failing, min(seconds / 4, PASSING_SECONDS)) if failing else []
    traced = runner.trace(TraceRequest(failing, passing, files, seconds, killed=killed))
    if passing and (disturbed := _gone_otherwise(run, traced)):
        # The neighbours ran first, and left something behind.
        alone = runner.trace(TraceRequest(disturbed, [], files, seconds))
        traced.failing, traced.run = traced.failing | alone.failing, alone.run
    for test in _gone_otherwise(run, traced):
        traced.failing[test].failed = False
    return traced


def _gone_otherwise(run: SuiteRun, traced: Trace) -> list[str]:
    """The tests that failed with another type of error when they were traced."""
    pairs = (
        (test, run.failure_of(test), traced.run and traced.run.failure_of(test)) for test in traced.failing
    )
    return [
        test
        for test, real, seen in pairs
        if real and seen and seen.kind == "error" and real.type != seen.type
    ]


def neighbours(run: SuiteRun, failing: Sequence[str], seconds: float) -> list[str]:
    """The passing tests most like the failing ones, nearest first, that ran within `seconds` in all.

    A test that runs nearly the same code clears the most lines, so likeness is by file, name and position.
    """
    order = {test: place for place, test in enumerate(run.results)}
    passing = run.having("passed")
    functions = {test: parse_id(test).function for test in (*passing, *failing)}
    words = {function: words_in(function) for function in set(functions.values())}
    spread = Counter(word for found in words.values() for word in found)
    wanted = {word for test in failing for word in words[functions[test]]}
    places: dict[str, list[int]] = {}
    for test in sorted(failing, key=lambda test: order[test]):
        places.setdefault(parse_id(test).module, []).append(order[test])

    def distance(test: str) -> tuple[bool, float, int]:
        likeness = sum(1 / spread[word] for word in sorted(words[functions[test]] & wanted))
        near = places.get(parse_id(test).module, [])
        after = bisect(near, order[test])
        near = near[max(0, after - 1) : after + 1]
        return not near, -likeness, min((abs(order[test] - place) for place in near), default=0)

    chosen: list[str] = []
    cases: Counter[str] = Counter()
    for test in sorted(passing, key=distance):
        cases[functions[test]] += 1
        if cases[functions[test]] <= CASES_PER_TEST and run.results[test].seconds <= seconds / 2:
            seconds -= run.results[test].seconds
            chosen.append(test)
    return chosen[:PASSING_TESTS]
