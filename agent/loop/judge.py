"""Telling chance from cause, so that no edit is credited or blamed for a test that merely varies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from ..domain.caveats import CaveatKind
from ..domain.flaky import Streak
from ..domain.results import WHOLE_COMMAND, SuiteRun, own_tests
from ..domain.text import listed
from ..evidence.variation import Variation, may_vary
from ..frameworks.ci_reports import stands_in
from ..frameworks.registry import framework_of
from ..frameworks.verdict import Verdict, cleared, compare, state_of, unstable_ids
from ..session.run import Tree
from ..session.session import Session
from ..workspace.copy import Written
from .journal import Journal
from .nearest_tests import can_run_apart, nearest_tests, overlaid, with_earlier
from .toolkit import Toolkit
from .trees import keep

QUICK_TARGETS_SECONDS = 5
MOST_REGRESSIONS_BY_CHANCE = 20
CHANCES_TO_FAIL = 5
LEAST_WAIT_FOR_HANG = 5


class Judge:
    """Runs the tests on the copy and gives verdicts. What it learns of flaky tests goes into the session."""

    def __init__(self, session: Session, tools: Toolkit) -> None:
        self.session, self.tools, self.journal = session, tools, Journal(session)
        self.baseline, self.trees, self.chance = (
            session.loop.baseline,
            session.loop.trees,
            session.loop.chance,
        )

    def set_aside(self, tests: Sequence[str], kind: CaveatKind, lacked: str = "") -> None:
        """They are targets no more, and their results count neither for a change nor against it."""
        trees, gone = self.trees, set(tests)
        for tree in filter(None, (trees.start, trees.kept, trees.autofixed, trees.last_gain, trees.best)):
            tree.targets = [test for test in tree.targets if test not in gone]
            tree.passing = sum(map(self.tools.report(tree).passed, tree.targets))
        keep(trees, self.tools, trees.kept)
        self.baseline.unstable = sorted({*self.baseline.unstable, *tests})
        self.chance.set_aside |= dict.fromkeys(tests, kind)
        self.journal.warn(kind, listed(tests, 3) + f" (lacking {lacked})" * bool(lacked))

    def variation(self, suite: SuiteRun) -> Variation:
        return Variation(self.tools.runner, suite, self._chosen, self.tools.tell)

    def try_nearest(self) -> tuple[SuiteRun, Verdict]:
        """Test the copy as it is: the targets and what the change can reach, or all if that is as quick."""
        after, verdict = self.probe()
        # A test that is missing may only have a new id, which the whole suite can tell.
        if after.part and (_lost_a_test(after, verdict) or verdict.failing == [WHOLE_COMMAND]):
            return self.try_whole()
        return (after, self._discounting_chance(after)) if after.part else self._weighed(after)

    def probe(self) -> tuple[SuiteRun, Verdict]:
        """One run as in `try_nearest`, taken at its word."""
        before, targets = self.tools.report(self.trees.kept), own_tests(self.trees.kept.targets)
        chosen = self._chosen(targets)
        tests = chosen and nearest_tests(self.tools.workspace, before, chosen)
        after = overlaid(before, tests, self.tools.runner.run(tests)) if tests else self.tools.runner.run()
        return (after := self._without_luck(after)), self.judge(after)

    def try_whole(self) -> tuple[SuiteRun, Verdict]:
        return self._weighed(self._without_luck(self.tools.runner.run()))

    def _without_luck(self, after: SuiteRun) -> SuiteRun:
        """A flaky target passes only if it goes on passing. Else it fails as it did at the start."""
        tools, flaky = self.tools, [each for each in self.session.loop.flaky if each.test in after.results]
        if not flaky:
            return after
        start = tools.report(self.trees.start)
        streaks = self.chance.streaks.setdefault(tools.folder.put_patch(tools.workspace.patch()), {})
        streaks |= {
            each.test: Streak(ending=state_of(after, each.test))
            for each in flaky
            if not after.passed(each.test)
        }
        streaks |= self.variation(start).streaks([each for each in flaky if each.test not in streaks])
        as_before = {
            test: start.results[test]
            for test in (each.test for each in flaky if streaks[each.test].ending)
            if after.passed(test) or _kind_of_error(after, test) == _kind_of_error(start, test)
        }
        return after.with_failures(as_before)

    def _weighed(self, after: SuiteRun) -> tuple[SuiteRun, Verdict]:
        tools, trees = self.tools, self.trees
        if after.finished and after.having("passed"):
            own = cache(lambda patch: tools.folder.put_report(self._run_on(patch)))
            for tree in (trees.start, trees.kept):
                if not stands_in(tools.report(tree), after):
                    tree.report = own(tree.patch)
                    self.journal.note(
                        "The report does not bear out the whole run, so the suite ran unpatched"
                    )
        if _lost_a_test(after, self.judge(after)):
            self._note_unstable(tools.report(trees.kept), self._run_on(trees.kept.patch))
        return after, self._discounting_chance(after)

    @contextmanager
    def _visiting(self, patch: str) -> Iterator[None]:
        """Make the copy another tree for a while."""
        present = self.tools.workspace.patch()
        self.tools.check_out(patch)
        yield
        self.tools.workspace.restore(present)

    def _run_on(self, patch: str) -> SuiteRun:
        with self._visiting(patch):
            return self.tools.runner.run()

    def _discounting_chance(self, after: SuiteRun) -> Verdict:
        regressed = self.judge(after).regressed
        if after.finished and 0 < len(regressed) <= MOST_REGRESSIONS_BY_CHANCE:
            failures = [after.failure_of(test) for test in regressed if test not in self.trees.kept.targets]
            if len(failures) == len(regressed) and all(each and each.kind == "error" for each in failures):
                self._mark_unstable(self._failed_by_chance(regressed))
        return self.judge(after)

    def judge(self, suite: SuiteRun) -> Verdict:
        """A run against the kept tree's. A pass must hold against the start too."""
        verdict = self._against(self.trees.kept, suite)
        if not self.trees.kept.patch:
            return verdict
        overall = self._against(self.trees.start, suite)
        # A snapshot that a planned change broke has become a target, but is none of the user's.
        if overall.snapshots or (verdict.result == "passed" and overall.result == "regression"):
            return overall
        return replace(verdict, snapshots=[])

    def _against(self, tree: Tree, suite: SuiteRun) -> Verdict:
        return compare(self.tools.report(tree), suite, tree.targets, self.baseline.unstable)

    def repeat_pass(self, tree: Tree) -> list[str]:
        """Run the targets again on the copy, which is at `tree`. Returns those that do not pass this time."""
        targets = own_tests(tree.targets)
        for _ in range(self.repeats(self.tools.report(tree), targets)):
            again = self.run_targets(targets)
            if failing := [test for test in targets if not again.passed(test)]:
                return failing
        return []

    def unearned(self, tree: Tree) -> list[str]:
        """The targets that pass on `tree`, but by now without it too."""
        start, suite = self.tools.report(self.trees.start), self.tools.report(tree)
        gained = cleared(start, suite, self.trees.start.targets)
        return self.passing_unchanged(tree, gained)[0] if gained else []

    def passing_unchanged(self, tree: Tree, targets: Sequence[str]) -> tuple[list[str], Written]:
        """Run these of the start's targets unpatched. Gives those that pass, and what that run wrote."""
        tools, start, targets = self.tools, self.tools.report(self.trees.start), own_tests(targets)
        # A hang need only outlast the pass on `tree`.
        hangs = any(map(start.hangs, targets))
        timeout = LEAST_WAIT_FOR_HANG + 2 * tools.report(tree).seconds if hangs else None
        # These are the reruns that were left out at the start.
        owed = self.repeats(start, targets) if self.takes_whole_suite(start, targets) and not hangs else 0
        flaky = [each for each in self.session.loop.flaky if each.test in targets]
        with self._visiting(self.trees.start.patch):
            streaks = self.variation(start).streaks(flaky)
            steady = [test for test in targets if test not in streaks]
            runs = (self.run_targets(targets, timeout) for _ in range(1 + owed))
            passing = next(filter(None, (cleared(start, now, steady) for now in runs)), [])
            return passing + [test for test in streaks if not streaks[test].ending], tools.workspace.written()

    def run_targets(self, targets: Sequence[str], timeout: float | None = None) -> SuiteRun:
        tests = self._chosen(own_tests(targets))
        return self.tools.runner.run(tests, timeout=timeout, in_order=bool(self.baseline.polluters))

    def _chosen(self, targets: list[str]) -> list[str] | None:
        """The tests to run for the sake of these; None for all."""
        if self.baseline.needs_order:
            return None
        start = self.tools.report(self.trees.start)
        tests = with_earlier(start, targets) if self.baseline.needs_earlier else targets
        return list(dict.fromkeys([*self.baseline.polluters, *tests]))

    def takes_whole_suite(self, suite: SuiteRun, targets: Sequence[str]) -> bool:
        return self.baseline.needs_order or not can_run_apart(suite, targets)

    def repeats(self, suite: SuiteRun, targets: Sequence[str]) -> int:
        """Reruns are spent where they can tell something: on code that shows some way to vary."""
        reruns = self.tools.settings.reruns
        results = [suite.results[test] for test in targets if test in suite.results]
        files = {result.file for result in results} | {
            suspect.file for suspect in self.session.loop.located.evidence.suspects
        }
        files |= {
            frame.file
            for failure in self.trees.failures.values()
            for frame in failure.frames
            if frame.in_project
        }
        files.update(self.tools.workspace.edited())
        if framework_of(suite).selects and not may_vary(self.tools.workspace, files):
            return max(1, reruns - 1)
        is_whole = self.takes_whole_suite(suite, targets)
        seconds = suite.seconds if is_whole else sum(result.seconds for result in results)
        return 2 * reruns if seconds < QUICK_TARGETS_SECONDS else reruns

    def _failed_by_chance(self, tests: Sequence[str]) -> list[str]:
        """All of `tests` if each passes with the change too, and varied before it; else none."""
        alone = [self.tools.runner.run(tests) for _ in range(self.tools.settings.reruns + 1)]
        if not all(any(again.passed(test) for again in alone) for test in tests):
            return []
        # Passing alone every time proves nothing: the change may have made another test pollute it.
        doubtful = [test for test in tests if all(again.passed(test) for again in alone)]
        for _ in range(self.tools.settings.reruns):
            if doubtful:
                whole = self.tools.runner.run()
                doubtful = [test for test in doubtful if not whole.passed(test)]
        if doubtful:
            return []
        # A test that fails again with the change and never without it was made flaky by the change.
        often = [test for test in tests if not all(again.passed(test) for again in alone)]
        with self._visiting(self.trees.kept.patch):
            for _ in range(CHANCES_TO_FAIL * self.tools.settings.reruns):
                if often:
                    often = list(filter(self.tools.runner.run(often).passed, often))
        return [] if often else list(tests)

    def _note_unstable(self, first: SuiteRun, second: SuiteRun) -> None:
        """Both are full runs of one tree."""
        if not (first.finished and second.finished):
            return
        if renamed := unstable_ids(first, second):
            self.baseline.unstable = sorted({*self.baseline.unstable, *renamed})
            self.journal.warn("unstable_ids")
        targets = set(self.trees.kept.targets)
        self._mark_unstable([t for t in first.having("passed") if second.failure_of(t) and t not in targets])

    def _mark_unstable(self, tests: Sequence[str]) -> None:
        if tests:
            self.baseline.unstable = sorted({*self.baseline.unstable, *tests})
            self.journal.warn("flaky_others", listed(tests, 3))


def _lost_a_test(after: SuiteRun, verdict: Verdict) -> bool:
    """A test is missing, and no hang, crash or other failure explains that."""
    return after.finished and any(
        test not in after.results and not after.cause_of(test) for test in verdict.regressed
    )


def _kind_of_error(suite: SuiteRun, test: str) -> str:
    failure = suite.failure_of(test)
    return failure.type if failure else ""
