"""Running groups' tests apart from the suite, so that a pass still means something."""

from collections.abc import Iterator, Sequence

from ..domain.results import SuiteRun
from ..evidence.pollution import run_afresh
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


def can_be_chosen(groups: Sequence[Group], suite: SuiteRun) -> bool:
    """Whether less than the whole suite shows how their tests go."""
    return all(
        can_run_apart(suite, group.tests) and (group.kind != "order_dependent" or group.polluters)
        for group in groups
    )


def runs_of(
    runner: Runner, groups: Sequence[Group], suite: SuiteRun
) -> Iterator[tuple[list[Group], SuiteRun]]:
    """As few runs as show each group's tests as `suite` did, each with the groups that it speaks for."""
    if not can_be_chosen(groups, suite):
        yield list(groups), runner.run()
        return
    if plain := [group for group in groups if not group.polluters]:
        yield plain, runner.run([test for group in plain for test in group.tests])
    for group in (each for each in groups if each.polluters):
        yield [group], run_afresh(runner, [*group.polluters, *group.tests])
