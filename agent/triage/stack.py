"""The patches so far: what they make of the other groups' tests, and so where the next session starts."""

from collections.abc import Sequence
from contextlib import suppress

from ..domain.results import SuiteRun, signature
from ..domain.suspects import Evidence
from ..errors import UsageError
from ..frameworks.verdict import Runs, clears
from ..loop.nearest_tests import overlaid
from ..session.store import SessionFolder, sessions_folder
from ..workspace.merging import Merger, StackedPatch
from ..workspace.patches import PatchConflictError
from .apart import can_be_chosen, needs_own_run, runs_of
from .batch import FIXABLE, Group
from .run import Triage


def patch_of(triage: Triage, group: Group) -> StackedPatch | None:
    """None unless the group's own session was resolved."""
    with suppress(UsageError):  # It has no session, or that was pruned.
        folder = SessionFolder.named(sessions_folder(triage.repo), group.session_id or "")
        if (run := folder.load().loop).outcome == "resolved":
            below = run.task.given_start.patch if run.task.given_start else ""
            return StackedPatch(folder.patch(below), folder.patch(run.trees.kept.patch))
    return None


def is_cleared(group: Group, start: SuiteRun, run: SuiteRun) -> bool:
    """Whether this run shows that the group needs no patch of its own. A flaky one may pass by chance."""
    return group.kind in FIXABLE and clears(start, run, group.tests)


class Stack:
    """It lives in the triage's copy, so only one thread may use it at a time."""

    def __init__(self, triage: Triage) -> None:
        assert triage.state.suite
        self._triage, self._merger = triage, Merger(triage.workspace)
        self._first = self.run = triage.state.suite
        """The latest result of each test."""
        self.patches: dict[str, StackedPatch] = {}
        """By group, in the order in which they were added."""
        self._outdated: list[Group] = []
        """The groups whose tests have not been run since the last patch."""

    def add(self, groups: Sequence[Group], passed: SuiteRun | None = None) -> None:
        """Take in their patches, and settle the groups that then pass. `passed` is one session's last run."""
        before = list(self.patches)
        for group in sorted(groups, key=lambda each: len(each.builds_on)):
            # A session that ran beside another may have mended the same cause.
            if not is_cleared(group, self._first, self.run) and (patch := patch_of(self._triage, group)):
                with suppress(PatchConflictError):  # `combine` says so.
                    self._merger.check_out([*self.patches.values(), patch])
                    self.patches[group.id] = patch
        if not (added := [group for group in groups if group.id in self.patches]):
            return
        self._outdated = failing = list(filter(self._still_fails, self._triage.batch.groups))
        if passed and added[0].builds_on == before:
            self._learn(passed, added if passed.part else failing)
        due = [group for group in self._outdated if not needs_own_run(group, self._first)]
        if any(group not in added for group in due):
            self._triage.announce(f"Running the other groups' tests with the patch of {added[-1].id}")
            self._test(due)
        self._settle(failing, added)

    def catch_up(self, group: Group) -> None:
        """Tests that are costly to run are left until their group's turn."""
        if group in (outdated := self._outdated):
            self._triage.announce(f"Running the tests of {group.id} with the patches so far")
            self._test([group])
            self._settle(outdated, [each for each in self._triage.batch.groups if each.id in self.patches])

    def remaining(self, group: Group) -> list[str]:
        """Its tests that still fail; for a file that now loads, those of that file."""
        tests = Runs(self._first, self.run, group.tests).uncovered if self.patches else []
        return list(filter(self.run.failure_of, tests)) or group.tests

    def is_steady(self, group: Group) -> bool:
        """Whether the reruns that gave the group its kind still speak for it."""
        failures = map(self._first.failure_of, group.tests)
        was_rerun = all(failure and failure.kind == "error" for failure in failures)
        return was_rerun and (group.kind == "bug" or bool(group.polluters)) and self._fails_as_at_first(group)

    def evidence(self, group: Group) -> Evidence | None:
        """What tracing found, unless a patch has changed the failures, or code that they lead to."""
        found = self._triage.state.evidence.get(group.id)
        if not (found and self.remaining(group) == group.tests and self._fails_as_at_first(group)):
            return None
        self._merger.check_out(self.patches.values())
        files = {*found.files, *(suspect.file for suspect in found.suspects)}
        return found if files.isdisjoint(self._triage.workspace.edited()) else None

    def patch(self) -> bytes:
        """All of them as one, for the user's files."""
        self._merger.check_out(self.patches.values())
        return self._triage.workspace.patch()

    def _still_fails(self, group: Group) -> bool:
        is_here = any(map(self._first.failure_of, group.tests))
        return group.kind in FIXABLE and is_here and not clears(self._first, self.run, group.tests)

    def _fails_as_at_first(self, group: Group) -> bool:
        pairs = ((self._first.failure_of(test), self.run.failure_of(test)) for test in self.remaining(group))
        return all(then and now and signature(then) == signature(now) for then, now in pairs)

    def _test(self, groups: Sequence[Group]) -> None:
        runner = self._triage.runner
        self._merger.check_out(self.patches.values())
        if not can_be_chosen(groups, self._first):
            self._learn(runner.run(), self._outdated)
            return
        for tested, run in runs_of(runner, groups, self._first):
            # A test that a run did not reach keeps its last result.
            tests = [test for each in tested if run.finished for test in (*each.tests, *self.remaining(each))]
            self._learn(overlaid(self.run, tests, run), tested)

    def _learn(self, run: SuiteRun, groups: Sequence[Group]) -> None:
        """`run` has a result for every test, and fresh ones for these groups."""
        if run.part:
            # As with a report from CI, a session runs the suite itself if a whole run contradicts this one.
            run = run.model_copy(update={"part": "", "is_borrowed": True})
        # A flaky test stays a failure, so that no session is blamed for it.
        varying = self._first.results.keys() & self._triage.batch.tests_of("flaky")
        self.run = run.with_failures({test: self._first.results[test] for test in sorted(varying)})
        self._outdated = [group for group in self._outdated if group not in groups]

    def _settle(self, groups: Sequence[Group], by: Sequence[Group]) -> None:
        triage = self._triage
        with triage.lock:
            for group in groups:
                is_known = group not in self._outdated and group.id not in self.patches
                if is_known and is_cleared(group, self._first, self.run):
                    if len(by) == 1 and group.id not in by[0].clears:
                        by[0].clears = [*by[0].clears, group.id]
                    if triage.batch.awaits_fix(group) and not group.step:
                        whose = f"patch of {by[0].id} clears" if len(by) == 1 else "patches so far clear"
                        group.outcome, group.reason = "resolved", f"The {whose} it."
            triage.save()
