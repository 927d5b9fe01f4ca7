"""Telling chance from cause, so that no edit is credited or blamed for a test that merely varies."""

from collections.abc import Sequence

from ..runners.compare import Verdict, compare, signature, unstable_ids
from ..runners.results import SuiteRun
from ..session.session import Session
from ..text import counted
from . import journal
from .bench import Bench

QUICK_SUITE_SECONDS = 30
"""A suite this quick is run twice at the start, which shows varying tests before any change is made."""
MOST_REGRESSIONS_BY_CHANCE = 20


def flaky_targets(session: Session, bench: Bench, first: SuiteRun, targets: Sequence[str]) -> list[str]:
    """Rerun the failing targets. Returns those that vary, and notes if they need the whole suite to fail."""
    run, runner = session.loop, bench.runner
    if any((failure := first.failure_of(test)) and failure.kind == "hang" for test in targets):
        return []  # Each rerun would cost a whole timeout; `verify` still repeats any pass.
    reruns = bench.settings.reruns
    whole = [runner.run()] if reruns > 1 and first.seconds < QUICK_SUITE_SECONDS else []
    alone = [runner.run(targets) for _ in range(reruns - len(whole))]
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


def repeat_pass(session: Session, bench: Bench, targets: Sequence[str]) -> list[str]:
    """Run the targets again on the copy as it is. Returns those that do not pass this time."""
    for _ in range(max(1, bench.settings.reruns - 1)):
        again = bench.runner.run(None if session.loop.needs_order else targets)
        if failing := [test for test in targets if not again.passed(test)]:
            return failing
    return []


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
    varying = [test for test in first.having("passed") if second.failure_of(test)]
    _mark_unstable(session, [test for test in varying if test not in session.loop.kept.targets])


def _mark_unstable(session: Session, tests: Sequence[str]) -> None:
    if tests:
        session.loop.unstable = sorted({*session.loop.unstable, *tests})
        names = ", ".join(tests[:3])
        journal.warn(
            session,
            f"Not counted as regressions: {counted(len(tests), 'flaky test')} beside the targets ({names})",
        )
