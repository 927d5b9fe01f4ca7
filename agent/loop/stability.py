"""Telling chance from cause, so that no edit is credited or blamed for a test that merely varies."""

import re
from collections.abc import Sequence

from ..errors import UsageError
from ..runners.compare import Verdict, compare, signature, unstable_ids
from ..runners.results import SuiteRun
from ..session.run import Tree
from ..session.session import Session
from ..text import counted
from . import journal
from .bench import Bench

QUICK_SUITE_SECONDS = 30
"""A suite this quick is run twice at the start if it has parameters, whose ids may change between runs."""
QUICK_TARGETS_SECONDS = 5
MOST_REGRESSIONS_BY_CHANCE = 20
_SOURCES_OF_CHANCE = re.compile(
    r"\b(?:random|secrets|uuid|time|datetime|threading|concurrent|asyncio|multiprocessing|subprocess|socket"
    r"|requests|httpx|urllib|os|pathlib|tempfile|open|set|frozenset|hash|hypothesis|faker)\b"
)


def flaky_targets(session: Session, bench: Bench, first: SuiteRun, targets: Sequence[str]) -> list[str]:
    """Rerun the failing targets. Returns those that vary, and notes if they need the whole suite to fail."""
    run, runner = session.loop, bench.runner
    if any((failure := first.failure_of(test)) and failure.kind == "hang" for test in targets):
        return []  # Each rerun would cost a whole timeout; `verify` still repeats any pass.
    reruns = bench.settings.reruns
    has_parameters = any("[" in test for test in first.results)
    whole = [runner.run()] if has_parameters and first.seconds < QUICK_SUITE_SECONDS else []
    alone = [runner.run(targets) for _ in range(_repeats(session, bench, first, targets))]
    if any(_error(again, test) != _error(first, test) for again in alone for test in targets):
        run.needs_order = True
        whole += [runner.run() for _ in range(reruns + 1 - len(whole))]
        alone.append(runner.run(targets))
    for again in whole:
        _note_unstable(session, first, again)
    flaky = [
        test
        for test in targets
        if any(not again.failure_of(test) for again in whole)
        or len({again.passed(test) for again in alone}) > 1
    ]
    if run.needs_order and not flaky:
        journal.note(session, "The targets behave differently alone, so they are run within the whole suite")
    return flaky


def judge_change(session: Session, bench: Bench) -> tuple[SuiteRun, Verdict]:
    """Run the full command on the copy as it is, and compare with the kept tree, discounting chance."""
    run = session.loop
    before, after = bench.report(run.kept), bench.runner.run()

    def verdict() -> Verdict:
        return compare(before, after, run.kept.targets, run.unstable)

    if after.finished and any(test not in after.results for test in verdict().regressed):
        changed = bench.workspace.patch()
        bench.check_out(run.kept.patch)
        _note_unstable(session, before, bench.runner.run())
        bench.workspace.restore(changed)
    regressed = verdict().regressed
    if after.finished and 0 < len(regressed) <= MOST_REGRESSIONS_BY_CHANCE:
        failures = [after.failure_of(test) for test in regressed if test not in run.kept.targets]
        if len(failures) == len(regressed) and all(each and each.kind == "error" for each in failures):
            _mark_unstable(session, _failed_by_chance(bench, regressed))
    return after, verdict()


def repeat_pass(session: Session, bench: Bench, tree: Tree) -> list[str]:
    """Run the targets again on the copy, which is at `tree`. Returns those that do not pass this time."""
    targets = tree.targets
    for _ in range(_repeats(session, bench, bench.report(tree), targets)):
        again = bench.runner.run(None if session.loop.needs_order else targets)
        if failing := [test for test in targets if not again.passed(test)]:
            return failing
    return []


def _repeats(session: Session, bench: Bench, suite: SuiteRun, targets: Sequence[str]) -> int:
    """Reruns are spent where they can tell something: on code that shows some way to vary."""
    run, reruns = session.loop, bench.settings.reruns
    results = [suite.results[test] for test in targets if test in suite.results]
    files = {result.file for result in results} | {suspect.file for suspect in run.evidence.suspects}
    files |= {frame.file for failure in run.failures.values() for frame in failure.frames if frame.in_project}
    files |= {
        record.file or "" for record in (run.draft.change, *(each.change for each in session.iterations))
    }
    if suite.kind == "pytest" and not any(_may_vary(bench, file) for file in files):
        return max(1, reruns - 1)
    alone = suite.kind == "pytest" and not run.needs_order
    seconds = sum(result.seconds for result in results) if alone else suite.seconds
    return 2 * reruns if seconds < QUICK_TARGETS_SECONDS else reruns


def _may_vary(bench: Bench, file: str) -> bool:
    try:
        return bench.workspace.is_visible(file) and bool(
            _SOURCES_OF_CHANCE.search(bench.workspace.read(file))
        )
    except UsageError:
        return True


def _failed_by_chance(bench: Bench, tests: Sequence[str]) -> list[str]:
    """All of `tests` if each can be seen to pass with the change too; else none, since one is enough."""
    alone = [bench.runner.run(tests) for _ in range(bench.settings.reruns + 1)]
    if not all(any(again.passed(test) for again in alone) for test in tests):
        return []
    # Passing alone every time proves nothing: the change may have made another test pollute it.
    doubtful = [test for test in tests if all(again.passed(test) for again in alone)]
    for _ in range(bench.settings.reruns):
        if doubtful:
            whole = bench.runner.run()
            doubtful = [test for test in doubtful if not whole.passed(test)]
    return [] if doubtful else list(tests)


def _error(suite: SuiteRun, test: str) -> str | None:
    failure = suite.failure_of(test)
    return signature(failure) if failure else None


def _note_unstable(session: Session, first: SuiteRun, second: SuiteRun) -> None:
    """Both are full runs of one tree."""
    if not (first.finished and second.finished):
        return
    if renamed := unstable_ids(first, second):
        session.loop.unstable = sorted({*session.loop.unstable, *renamed})
        journal.warn(session, "Some test ids change between runs, so those tests cannot be compared by id")
    targets = set(session.loop.kept.targets)
    _mark_unstable(session, [t for t in first.having("passed") if second.failure_of(t) and t not in targets])


def _mark_unstable(session: Session, tests: Sequence[str]) -> None:
    if tests:
        session.loop.unstable = sorted({*session.loop.unstable, *tests})
        names = ", ".join(tests[:3])
        journal.warn(
            session,
            f"Not counted as regressions: {counted(len(tests), 'flaky test')} beside the targets ({names})",
        )
