"""What a change did, from the runs before and after it. This is the only rule for success."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..domain.ids import parse_id
from ..domain.results import (
    BUILD_ERROR,
    UNEXPECTED_PASS,
    UNEXPLAINED,
    WHOLE_COMMAND,
    Comparison,
    SuiteRun,
    blocks_everything,
    linter_of,
    signature,
)
from ..domain.text import clip, counted, first_lines, headline
from ..host.phrases import say
from .identity import new_ids

COMPILER_MESSAGE_LIMIT = 800
DIFFERENCE_LIMIT = 500


@dataclass
class Verdict:
    result: Comparison
    regressed: list[str]
    targets: list[str]
    """Those given, under their present ids, with those behind a mended import error and any new failure."""
    failing: list[str]
    """The targets that do not pass."""
    progress: bool
    new_hang: bool
    detail: str
    snapshots: list[str]
    """The tests that regressed, if every target passes and these only differ from their snapshots."""


def compare(
    before: SuiteRun, after: SuiteRun, targets: Sequence[str], ignore: Collection[str] = ()
) -> Verdict:
    """`passed` means that every target ran and passed, and that nothing is wrong that was not before.

    Tests in `ignore` are known to vary by chance.
    """
    runs = Runs(before, after, targets, ignore)
    result, detail = next(filter(None, (rule(runs) for rule in RESULTS)))
    new_hang = any(after.hangs(test) and not runs.before.hangs(test) for test in after.results)
    return Verdict(
        result,
        list(runs.harmed),
        runs.targets,
        runs.failing,
        runs.is_progress,
        new_hang,
        detail,
        runs.outdated_snapshots,
    )


def cleared(before: SuiteRun, after: SuiteRun, tests: Sequence[str]) -> list[str]:
    """Those of these failures of `before` that pass in `after`, whatever became of the others."""
    runs = Runs(before, after, tests)
    harmed = dict(_loses_subtests(runs))
    return [
        test
        for test, now in zip(tests, runs.given, strict=True)
        if all(after.passed(each) and each not in harmed for each in _successors(now, runs.before, after))
    ]


def clears(before: SuiteRun, after: SuiteRun, tests: Sequence[str]) -> bool:
    return len(cleared(before, after, tests)) == len(tests)


def unstable_ids(first: SuiteRun, second: SuiteRun) -> list[str]:
    """The ids that are in only one of two full runs of the same tree."""
    return sorted((first.results.keys() ^ second.results.keys()) - {WHOLE_COMMAND})


def stale_marks(run: SuiteRun, tests: Sequence[str]) -> list[str]:
    """Those of the tests that fail only because they pass, being marked as certain to fail."""
    return [test for test in tests if (failure := run.failure_of(test)) and failure.type == UNEXPECTED_PASS]


class Runs:
    """The facts that the rules go by. Each test has the id that it has in `after`."""

    def __init__(
        self, before: SuiteRun, after: SuiteRun, targets: Sequence[str], ignore: Collection[str] = ()
    ) -> None:
        self.altered = sorted(set(after.altered) - set(before.altered))
        moved = new_ids(before, after, ignore)
        results = {moved.get(test, test): each for test, each in before.results.items()}
        self.before = SuiteRun.model_construct(None, **{**dict(before), "results": results})
        self.after, self.given = after, [moved.get(test, test) for test in targets]
        self._ignored = set(ignore).difference(self.given, moved.values())
        self._ids_vary = {
            parse_id(test).function for test in ignore if parse_id(test).case and test not in after.results
        }

    @cached_property
    def compared(self) -> list[str]:
        """The tests of `before` whose results say something about the change."""
        return [
            test
            for test in self.before.results
            if test not in self._ignored
            and (test in self.after.results or parse_id(test).function not in self._ids_vary)
        ]

    @cached_property
    def newly_failing(self) -> list[str]:
        known = self._ignored.union(self.before.having("failed"))
        return [test for test in self.after.having("failed") if test not in known]

    @cached_property
    def uncovered(self) -> list[str]:
        """The given targets; in the place of a mended failure to import or to start, the tests behind it."""
        return [each for test in self.given for each in _successors(test, self.before, self.after)]

    @cached_property
    def targets(self) -> list[str]:
        """A failure that has no pass to compare with is never excused: it becomes a target."""
        was_red = {WHOLE_COMMAND} if self.before.exit_status else set()
        fresh = (
            test
            for test in self.newly_failing
            if linter_of(test) or test in was_red or not self.before.passed(test)
        )
        return list(dict.fromkeys([*self.uncovered, *(test for test in fresh if test not in self.rejected)]))

    @cached_property
    def rejected(self) -> dict[str, str]:
        """The new failures of a build or a linter that had no such fault."""
        return {test: why for rule in (_breaks_build, _adds_diagnostic) for test, why in rule(self)}

    @cached_property
    def harmed(self) -> dict[str, str]:
        """How each test is worse off. The command is blamed only where no test is."""
        for rules in (HARMS_TO_TESTS, HARMS_TO_COMMAND):
            found = self.rejected.copy()
            for test, how in (harm for rule in rules for harm in rule(self)):
                found.setdefault(test, how)
            if found:
                break
        return found

    @cached_property
    def failing(self) -> list[str]:
        return [test for test in self.targets if test in self.harmed or not self.after.passed(test)]

    @property
    def outdated_snapshots(self) -> list[str]:
        """The command as a whole may fail for their sake too, which only their update can tell."""
        tests = [test for test in self.harmed if test != WHOLE_COMMAND]
        is_all = all(failure and failure.is_snapshot for failure in map(self.after.failure_of, tests))
        return tests if is_all and set(self.failing) <= {WHOLE_COMMAND} and not self.altered else []

    @cached_property
    def further(self) -> list[str]:
        return [test for test in self.failing if _got_further(self.before, self.after, test)]

    @property
    def passing(self) -> int:
        return len(self.targets) - len(self.failing)

    @property
    def has_gained(self) -> bool:
        return self.passing > sum(map(self.before.passed, self.given))

    @property
    def is_progress(self) -> bool:
        is_mended = not set(self.given) <= set(self.targets)
        return not self.harmed and (self.has_gained or is_mended or bool(self.further))


Harms = Iterator[tuple[str, str]]
"""Tests, each with how it is worse off."""


def _breaks_build(runs: Runs) -> Harms:
    for test in runs.newly_failing:
        failure = runs.after.failure_of(test)
        if failure and failure.type == BUILD_ERROR and test in runs.before.completed:
            yield test, say("breaks_build", message=clip(failure.message, COMPILER_MESSAGE_LIMIT))


def _adds_diagnostic(runs: Runs) -> Harms:
    for test in runs.newly_failing:
        if linter_of(test) in runs.before.completed and not _was_unparsed(runs.before, parse_id(test).module):
            yield test, say("adds_diagnostic", state=state_of(runs.after, test))


def _fails_now(runs: Runs) -> Harms:
    """A test that needed a retry, or needs one now, blames no edit."""
    for test in runs.compared:
        now = runs.after.results.get(test)
        if runs.before.passed(test) and now and now.status == "failed":
            yield test, state_of(runs.after, test)


def _no_longer_runs(runs: Runs) -> Harms:
    # A linter that was clean has spoken, and each of its diagnostics is judged by itself.
    linters = {f"({name})" for name in runs.before.completed if name in runs.after.completed}
    for test in runs.compared:
        now = runs.after.results.get(test)
        is_out = now.status == "skipped" if now else not (test in linters or runs.after.passed(test))
        if is_out and runs.before.results[test].status in ("passed", "flaky"):
            yield test, state_of(runs.after, test)


def _loses_subtests(runs: Runs) -> Harms:
    worse = {("passed", "failed"), ("passed", "skipped"), ("failed", "skipped")}
    for test in filter(runs.after.results.__contains__, runs.compared):
        old, new = runs.before.results[test], runs.after.results[test]
        for name, status in old.subtests.items():
            if (status, now := new.subtests.get(name)) in worse:
                yield test, say("subtest_harmed", name=name, test=test, now=now)
        was, left = (sum(status != "skipped" for status in each.subtests.values()) for each in (old, new))
        if new.status != "failed" and left < was:
            yield test, say("subtests_lost", test=test, left=left, was=was)


def _loses_target(runs: Runs) -> Harms:
    """A failing test has gone from a run that nothing kept from reaching it."""
    after = runs.after
    for test in runs.uncovered:
        failure = runs.before.failure_of(test)
        is_test = failure and failure.kind != "collection" and not blocks_everything(test)
        is_gone = test not in after.results and not after.passed(test)
        if is_test and is_gone and after.finished and not after.cause_of(test):
            yield test, state_of(after, test)


def _alters_test_code(runs: Runs) -> Harms:
    for path in runs.altered:
        yield WHOLE_COMMAND, say("changes_test_code", path=path)


def _fails_command(runs: Runs) -> Harms:
    """In a tool that writes no report, say."""
    status, output = runs.after.exit_status, runs.after.output[-600:].strip()
    unexplained = set(runs.after.having("failed")) <= {WHOLE_COMMAND, *runs.before.having("failed")}
    if runs.before.exit_status == 0 and status and unexplained:
        yield WHOLE_COMMAND, say("command_now_fails", exit_status=status, output=output)


def _fails_outside_tests(runs: Runs) -> Harms:
    """A step or an error that the whole run before did not have. Each is a subtest of the command."""
    old, new = (run.results.get(WHOLE_COMMAND) for run in (runs.before, runs.after))
    known = old.subtests if old else {}
    is_whole = runs.before.finished and not runs.before.is_borrowed and (known or not runs.before.blocker)
    for name, status in new.subtests.items() if new and is_whole else ():
        if status == "failed" and name not in known:
            yield WHOLE_COMMAND, say("subtest_harmed", name=name, test=WHOLE_COMMAND, now=status)


HARMS_TO_TESTS: tuple[Callable[[Runs], Harms], ...] = (
    _fails_now,
    _no_longer_runs,
    _loses_subtests,
    _loses_target,
)
HARMS_TO_COMMAND: tuple[Callable[[Runs], Harms], ...] = (
    _alters_test_code,
    _fails_command,
    _fails_outside_tests,
)

Result = tuple[Comparison, str] | None


def _regression(runs: Runs) -> Result:
    if not runs.harmed:
        return None
    first = next(iter(runs.harmed.values()))
    count = counted(len(runs.harmed), "test")
    return "regression", first if runs.rejected else say("breaks", tests=count, state=first)


def _cut_short(runs: Runs) -> Result:
    unreached = runs.after.unreached
    if runs.failing or not (unreached or (runs.before.finished and not runs.after.finished)):
        return None
    missed = say("tests_unreached", unreached=counted(unreached, "test")) if unreached else say("run_cut")
    return "new_error", say("pass_but", missed=missed)


def _passed(runs: Runs) -> Result:
    return None if runs.failing else ("passed", say("all_pass"))


def _new_error(runs: Runs) -> Result:
    changed = [test for test in runs.failing if _error(runs.before, test) != _error(runs.after, test)]
    if not (runs.further or changed or runs.has_gained):
        return None
    state = state_of(runs.after, (runs.further or changed or runs.failing)[0])
    return "new_error", say("some_pass", passing=runs.passing, count=len(runs.targets), state=state)


def _same_error(runs: Runs) -> Result:
    return "same_error", say("same_error", state=state_of(runs.after, runs.failing[0]))


RESULTS: tuple[Callable[[Runs], Result], ...] = (_regression, _cut_short, _passed, _new_error, _same_error)
"""The first that holds is the verdict."""


def _was_unparsed(run: SuiteRun, file: str) -> bool:
    failures = (run.failure_of(test) for test in run.within(file) if linter_of(test))
    return any(failure and failure.kind == "collection" for failure in failures)


def _successors(target: str, before: SuiteRun, after: SuiteRun) -> list[str]:
    failure = before.failure_of(target)
    if target in after.results or not failure or linter_of(target):
        return [target]
    if not parse_id(target).is_module and failure.kind != "collection":
        return [target]
    file = before.results[target].file
    behind = [
        *after.within("." if blocks_everything(target) else target),
        *(after.within(file) if file else []),
    ]
    ran = [test for test in dict.fromkeys(behind) if after.results[test].status != "skipped"]
    if failure.type == UNEXPLAINED:
        return ran or [WHOLE_COMMAND]
    new = [test for test in ran if test not in before.results]
    # Another failure that stops everything has mended nothing.
    return [target] if not new or (len(new) == 1 and blocks_everything(new[0])) else new


def _error(run: SuiteRun, test: str) -> str:
    failure = run.cause_of(test)
    return signature(failure) if failure else run.results[test].status if test in run.results else ""


def state_of(run: SuiteRun, test: str) -> str:
    if failure := run.cause_of(test):
        frames = [frame for frame in failure.frames if frame.in_project]
        place = say("place", file=frames[-1].file, line=frames[-1].line) if frames else ""
        if failure.is_snapshot and failure.difference:
            difference = first_lines(failure.difference, DIFFERENCE_LIMIT)
            return say("snapshot_differs", test=test, place=place, difference=difference)
        return say(
            "test_fails", test=test, place=place, type=failure.type, message=headline(failure.message, 200)
        )
    if test in run.results:
        return say("test_skipped", test=test)
    # Go and cargo run nothing more of a package after one test has ended its process.
    cut = [each for each in run.results if (why := run.failure_of(each)) and why.kind in ("crash", "hang")]
    return " ".join(
        [say("test_gone", test=test), *(state_of(run, each) for each in cut[:1] if not run.finished)]
    )


def _got_further(before: SuiteRun, after: SuiteRun, test: str) -> bool:
    """Whether it now fails at a later line of the test itself, or has got past its set-up."""
    old, new = before.failure_of(test), after.failure_of(test)
    if not (old and new and old.frames and new.frames) or linter_of(test) or new.type == BUILD_ERROR:
        return False
    was, now = old.frames[0], new.frames[0]
    if (was.file, was.function) == (now.file, now.function):
        return now.line > was.line and now.file == (after.results[test].file or now.file)
    return now.function == parse_id(test).own_name
