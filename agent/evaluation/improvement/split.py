"""Dividing a suite into cases to learn from and cases to be judged on, with related ones on one side."""

import random
from collections.abc import Callable, Hashable, Iterable, Sequence

from ...domain.ids import parse_id
from ...domain.text import counted
from ...errors import UsageError
from ..suite import Case, Suite

FEWEST_LEARNING = 4
FEWEST_HELD_OUT = 6
"""No verdict can come of fewer."""

Ties = Callable[[Case, Suite], Iterable[Hashable]]
"""Cases that share any of these are related."""


def _same_bug(case: Case, suite: Suite) -> Iterable[Hashable]:
    project = _project(case, suite)
    if case.group:
        yield "group", case.group
    if case.bug:
        yield "report", case.bug
    if case.rev:
        yield "commit", project, case.rev
    yield from (("test", project, parse_id(test).function) for test in case.tests)
    if not (case.tests or case.bug):
        yield "all tests", project, case.rev, case.test_cmd


def _same_test_file(case: Case, suite: Suite) -> Iterable[Hashable]:
    yield from _same_bug(case, suite)
    yield from (("file", _project(case, suite), parse_id(test).module) for test in case.tests)


def _same_project(case: Case, suite: Suite) -> Iterable[Hashable]:
    return [*_same_bug(case, suite), _project(case, suite)]


def _project(case: Case, suite: Suite) -> str:
    return str(suite.repo_of(case)) if case.repo else case.setup


def split(suite: Suite, seed: int) -> tuple[list[str], list[str]]:
    """The ids to learn from, and those held out: about half each. A UsageError says how many are needed.

    Cases count as related in the widest sense that still leaves both sides enough.
    """
    fewest = FEWEST_LEARNING + FEWEST_HELD_OUT
    for ties in (_same_project, _same_test_file, _same_bug):
        groups = _groups(suite, ties)
        random.Random(seed).shuffle(groups)
        learning, held_out = list[str](), list[str]()
        # The largest go first, so that the small ones can even the sides out.
        for group in sorted(groups, key=len, reverse=True):
            is_due = len(held_out) < FEWEST_HELD_OUT or len(held_out) <= len(learning)
            (held_out if is_due else learning).extend(group)
        # One large project among small ones would leave little to learn from, or little to judge by.
        is_even = ties is _same_bug or min(len(learning), len(held_out)) >= len(suite.cases) / 4
        if len(learning) >= FEWEST_LEARNING and len(held_out) >= FEWEST_HELD_OUT and is_even:
            return sorted(learning), sorted(held_out)
    related = f", in {counted(len(groups), 'group')} of related ones" * (len(groups) < len(suite.cases))
    raise UsageError(
        f"suite {suite.name} has {counted(len(suite.cases), 'case')}{related}, and at least {fewest} "
        f"unrelated ones are needed: {FEWEST_LEARNING} to learn from and {FEWEST_HELD_OUT} for a verdict. "
        "About 40 would show a gain of 30 points. `debugloop cases` makes them from your history"
    )


def _groups(suite: Suite, ties: Ties) -> list[Sequence[str]]:
    leaders: dict[Hashable, Hashable] = {}

    def leader(key: Hashable) -> Hashable:
        while (above := leaders.setdefault(key, key)) != key:
            leaders[key] = key = leaders[above]
        return key

    for case in suite.cases:
        for tie in ties(case, suite):
            leaders[leader(("case", case.id))] = leader(tie)
    groups: dict[Hashable, list[str]] = {}
    for name in sorted(case.id for case in suite.cases):
        groups.setdefault(leader(("case", name)), []).append(name)
    return list(groups.values())
