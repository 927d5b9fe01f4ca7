"""Running one group's tests apart from the suite, so that a pass still means something."""

from collections.abc import Iterator, Sequence

from ..domain.results import SuiteRun
from ..frameworks.runner import Runner
from ..loop.nearest_tests import can_run_apart
from .batch import Group


def needs_own_run(group: Group, suite: SuiteRun) -> bool:
    """Whether its tests take other tests, the whole command or a whole time limit to fail."""
    return (
        group.kind == "order_dependent"
        or not can_run_apart(suite, group.tests)
        or any(map(suite.hangs, group.tests))
    )


def runs_of(
    runner: Runner, groups: Sequence[Group], suite: SuiteRun
) -> Iterator[tuple[list[Group], SuiteRun]]:
    """As few runs as show each group's tests as `suite` did, each with the groups that it speaks for."""
    polluted = [group for group in groups if group.polluters]
    if not all(_can_be_chosen(group, suite) for group in groups):
        yield list(groups), runner.run()
        return
    if plain := [group for group in groups if not group.polluters]:
        yield plain, runner.run([test for group in plain for test in group.tests])
    for group in polluted:
        yield [group], runner.run([*group.polluters, *group.tests], in_order=True)


def _can_be_chosen(group: Group, suite: SuiteRun) -> bool:
    return can_run_apart(suite, group.tests) and (group.kind != "order_dependent" or bool(group.polluters))
