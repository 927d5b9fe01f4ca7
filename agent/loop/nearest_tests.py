"""Sparing a slow suite: between its first run and its last, only the tests near a change are run."""

from collections.abc import Sequence
from functools import cache

from ..domain.results import WHOLE_COMMAND, SuiteRun, blocks_everything
from ..evidence.codebase import REACHABLE_FILES, Codebase, reachable
from ..frameworks.registry import framework_of
from ..workspace.copy import Workspace

MOST_TESTS = 300
LEAST_SECONDS = 1
SHARE_OF_SUITE = 0.02
START_UP_SECONDS = 4
IMPORT_DEPTH = 6


def can_run_apart(suite: SuiteRun, tests: Sequence[str]) -> bool:
    return framework_of(suite).selects and not any(map(blocks_everything, tests))


def with_earlier(suite: SuiteRun, targets: Sequence[str]) -> list[str]:
    """The targets, and the tests of their modules that ran to their end before them."""
    wanted, modules, earlier = set(targets), set[str](), []
    for test, result in reversed(suite.results.items()):
        if test in wanted:
            modules.add(result.module)
        elif result.module in modules and result.is_repeatable:
            earlier.append(test)
    return [*reversed(earlier), *targets]


def nearest_tests(workspace: Workspace, suite: SuiteRun, targets: Sequence[str]) -> list[str] | None:
    """The targets, and the quickest passing tests that import an edited file. None if all are as quick."""
    own = {suite.results[test].file for test in targets if test in suite.results}
    others = [suite.results[test] for test in suite.results.keys() - targets]
    spent_otherwise = suite.seconds - sum(each.seconds for each in suite.results.values())
    is_quick = len(others) <= MOST_TESTS and sum(each.seconds for each in others) <= LEAST_SECONDS
    if (is_quick and spent_otherwise < START_UP_SECONDS and not suite.part) or not can_run_apart(
        suite, targets
    ):
        return None
    codebase, edited = Codebase(workspace), set(workspace.edited())
    is_imported = edited <= set(codebase.sources)

    @cache
    def is_reached(file: str) -> bool:
        found = reachable(codebase, [file], IMPORT_DEPTH)
        return file in own or not is_imported or len(found) >= REACHABLE_FILES or not edited.isdisjoint(found)

    chosen, seconds = list[str](), max(LEAST_SECONDS, SHARE_OF_SUITE * sum(each.seconds for each in others))
    for result in sorted(others, key=lambda each: (each.file not in own, each.seconds, each.id)):
        if (
            len(chosen) < MOST_TESTS
            and result.status == "passed"
            and result.seconds <= seconds
            and is_reached(result.file)
        ):
            chosen.append(result.id)
            seconds -= result.seconds
    return [*targets, *chosen]


def overlaid(before: SuiteRun, tests: Sequence[str], part: SuiteRun) -> SuiteRun:
    """The results of `before`, but for those of `tests` and those that a failure in `part` would stop."""
    stale = {*tests, *(each for failed in part.having("failed") for each in before.within(failed))}
    results = (
        {} if part.blocker else {test: each for test, each in before.results.items() if test not in stale}
    )
    facts = {name: getattr(part, name) for name in SuiteRun.model_fields}
    facts |= {"results": results | part.results, "exit_status": before.exit_status, "seconds": before.seconds}
    packages = {each for each in before.completed if before.within(each) and not part.failure_of(each)}
    facts |= {
        "completed": sorted({*part.completed, *packages, *{WHOLE_COMMAND}.intersection(before.completed)})
    }
    facts |= {"kind": before.kind, "is_borrowed": before.is_borrowed}
    return SuiteRun.model_validate(facts | {"part": f"{part.summary()}, of the tests nearest the change"})
