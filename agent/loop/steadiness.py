"""Before any change: which targets fail steadily, which only after other tests, and which by chance."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from ..domain.escalation import Escalation
from ..domain.flaky import FlakyTarget
from ..domain.results import SuiteRun, own_tests, signature
from ..domain.text import listed
from ..evidence import pollution
from ..frameworks.targets import tests_named
from .judge import Judge
from .nearest_tests import with_earlier
from .trees import keep

SHARE_OF_TIME = 0.25
"""Of `max_time`, for measuring how often the tests fail."""
CONTRASTS = 2


def sort_out(judge: Judge) -> None:
    """Set aside the start's targets that no run here can judge. With `flaky`, take on those that vary."""
    tools, trees, run = judge.tools, judge.trees, judge.session.loop
    first, given = tools.report(trees.start), run.task.given_start
    lacking = defaultdict(list)
    for test in own_tests(trees.start.targets):
        if (failure := first.failure_of(test)) and (lacked := tools.runner.missing(failure)):
            lacking[lacked].append(test)
    for lacked, tests in lacking.items():
        judge.set_aside(tests, "cannot_run", lacked)
    targets, flaky = trees.start.targets, list[str]()
    while found := _flaky_targets(judge, first, [test for test in targets if test not in flaky]):
        flaky += found
    if tools.settings.flaky and not (given and given.is_steady):
        seconds = SHARE_OF_TIME * tools.settings.max_time
        named = filter(first.passed, tests_named(first, run.task.requested))
        if tests := [*own_tests(targets), *named] or judge.variation(first).first_failures(seconds):
            suite, flaky = _measured(judge, first, tests, flaky, seconds)
            trees.start = tools.tested_tree(suite, [*dict.fromkeys([*targets, *(x.test for x in run.flaky)])])
            keep(trees, tools, trees.start)
    if flaky or run.flaky:
        judge.session.bug_summary.frequency = "Intermittent"
    kind: Literal["too_rare", "flaky"] = "too_rare" if tools.settings.flaky else "flaky"
    if flaky and set(own_tests(trees.start.targets)) <= set(flaky):
        run.progress.escalation = Escalation(kind=kind, tests=flaky)
    elif flaky:
        judge.set_aside(flaky, kind)


def _flaky_targets(judge: Judge, first: SuiteRun, targets: Sequence[str]) -> list[str]:
    """Rerun the failing targets. Gives those that vary, and notes which other tests the rest need.

    Targets that only the whole suite can run are not rerun: `Judge.passing_unchanged` makes up for it.
    """
    baseline, given, targets = judge.baseline, judge.session.loop.task.given_start, own_tests(targets)
    # The rerun of a hang would cost a whole timeout; `verify` still repeats any pass.
    if not targets or any(map(first.hangs, targets)) or judge.takes_whole_suite(first, targets):
        return []
    if given and given.in_batch and (given.is_steady or given.polluters):
        baseline.polluters = given.polluters
        _show_polluters(judge, first, given.polluters, targets[0])
        return []
    repeats, widened, runner = judge.repeats(first, targets), with_earlier(first, targets), judge.tools.runner
    victims: list[str] = []
    for tests in [targets, widened][: 1 + (len(widened) > len(targets))]:
        runs = [pollution.run_afresh(runner, tests) for _ in range(repeats)]
        if all(_error(again, test) == _error(first, test) for again in runs for test in targets):
            if tests is widened and not _is_polluted(judge, first, targets, victims):
                baseline.needs_earlier = True
                judge.journal.note("The targets need the earlier tests of their files, so those run too")
            return []
        runs.append(pollution.run_afresh(runner, tests))
        if flaky := [test for test in targets if len({again.passed(test) for again in runs}) > 1]:
            return flaky
        victims = victims or list(filter(runs[0].passed, targets))
    baseline.needs_earlier = len(widened) > len(targets)
    if all(_fails_alike(first, runs, test) for test in targets):
        return []
    if _is_polluted(judge, first, targets, victims):
        baseline.needs_earlier = False
        return []
    # With no test to blame for the first failure, it may have been chance.
    for _ in range(judge.tools.settings.reruns if victims and not baseline.polluters else 0):
        if flaky := list(filter(pollution.run_afresh(runner, None).passed, victims)):
            baseline.needs_earlier = False
            return flaky
    baseline.needs_order = True
    judge.journal.note("The targets behave differently alone, so they are run within the whole suite")
    return []


def _is_polluted(judge: Judge, first: SuiteRun, targets: list[str], victims: list[str]) -> bool:
    """Whether a few tests were found after which every target fails as it did. `victims` pass alone."""
    if not victims:
        return False
    runner, victim = judge.tools.runner, victims[0]
    judge.tools.tell(f"looking for what pollutes {victim}")
    if not (polluters := pollution.find_polluters(runner, first, victim)):
        return False
    judge.baseline.polluters = polluters
    _show_polluters(judge, first, polluters, victim)
    again = pollution.run_afresh(runner, list(dict.fromkeys([*polluters, *targets])))
    return all(_error(again, test) == _error(first, test) for test in targets)


def _show_polluters(judge: Judge, first: SuiteRun, polluters: list[str] | None, victim: str) -> None:
    if polluters:
        judge.chance.polluters = pollution.described(judge.tools.runner, first, polluters, victim)
        judge.journal.record(f"{victim} passes alone, and fails after {listed(polluters)}", "milestone")


def _measured(
    judge: Judge, first: SuiteRun, tests: Sequence[str], flaky: Sequence[str], seconds: float
) -> tuple[SuiteRun, list[str]]:
    """Find how often these fail. `flaky` have been seen to vary already.

    Gives the first run as it would be had each flaky one failed in it, and those that never failed again.
    """
    run, variation = judge.session.loop, judge.variation(first)
    seen = variation.measure(tests, seconds)
    unseen = [test for test in tests if not seen[test].failed]
    is_any_seen = any(each.failed and each.passed for each in seen.values())
    has_company = len(first.results) > len(tests) and not judge.takes_whole_suite(first, tests)
    if unseen and has_company and not is_any_seen:
        judge.baseline.needs_order = True
        seen |= variation.measure(unseen, seconds)
        judge.baseline.needs_order = any(seen[test].failed for test in unseen)
    failures = {}
    for test, each in seen.items():
        has_passed = each.passed or first.passed(test) or test in flaky
        if each.failed and has_passed:
            run.flaky.append(FlakyTarget(test=test, failed_before=len(each.failed), runs_before=each.runs))
            failures[test] = (first if first.results[test].status == "failed" else each.run).results[test]
            judge.journal.record(
                f"{run.flaky[-1]}, so a patch needs {run.flaky[-1].passes_needed} passes in a row",
                "milestone",
            )
    judge.chance.contrasts = [variation.contrast(test, seen[test]) for test in list(failures)[:CONTRASTS]]
    for test in list(failures)[:1]:
        judge.chance.failing_under = judge.tools.runner.traced_under = seen[test].failed[0]
        is_by_order = judge.baseline.needs_order or all(each.is_shuffled for each in seen[test].failed)
        if is_by_order and not judge.chance.polluters:
            found = pollution.find_polluters(judge.tools.runner, seen[test].run, test, seen[test].failed[0])
            _show_polluters(judge, first, found, test)
    too_rare = [test for test in tests if seen[test].passed and not (seen[test].failed or first.passed(test))]
    return first.with_failures(failures), too_rare


def _fails_alike(first: SuiteRun, runs: Sequence[SuiteRun], test: str) -> bool:
    """With the same error each time, or with one whose message is never the same twice."""
    errors = [_error(each, test) for each in (first, *runs)]
    places = {error and error.partition(": ")[0] for error in errors}
    return len(places) == 1 and len(set(errors)) in (1, len(errors))


def _error(suite: SuiteRun, test: str) -> str | None:
    failure = suite.failure_of(test)
    return signature(failure) if failure else None
