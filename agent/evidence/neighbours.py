"""Choosing the passing tests to compare the failing ones with."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from ..domain.ids import parse_id
from ..domain.results import SuiteRun
from ..domain.text import words_in
from .codebase import Codebase, stem
from .wording import likeness

PASSING_TESTS = 100
READ_TESTS = 400
CASES_PER_TEST = 20
NAMESAKES = 3
TEXT_LIMIT = 20_000


class CaseTexts:
    """What is written for each test: its function, or the data file that its id names."""

    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase
        self._functions: dict[str, dict[str, str]] = {}

    def data(self, test: str) -> str:
        module, name, case = parse_id(test)
        files = [module] if not name and module in self._codebase.files else []
        for word in re.findall(r"[\w./-]+", case)[:NAMESAKES]:
            files += found if len(found := self._by_stem.get(stem(word), [])) <= NAMESAKES else []
        return "\n".join((self._codebase.text(file) or "")[:TEXT_LIMIT] for file in files)

    def code(self, test: str) -> str:
        module, name, _ = parse_id(test)
        if module not in self._functions:
            outline = self._codebase.outline(module) if name else None
            self._functions[module] = {u.name: outline.source(u) for u in outline.units} if outline else {}
        return self._functions[module].get((name or "").replace("::", "."), "")[:TEXT_LIMIT]

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for file in sorted(self._codebase.files):
            if len(stem(file)) > 2 and not self._codebase.may_suspect(file):
                found[stem(file)].append(file)
        return found


def neighbours(
    run: SuiteRun, failing: Sequence[str], seconds: float, text_of: Callable[[str], str] = lambda _: ""
) -> list[str]:
    """The passing tests most like the failing ones, nearest first, that ran within `seconds` in all.

    A test that runs nearly the same code clears the most lines, so likeness is by file, words and position.
    """
    if not failing:
        return []
    order = {test: place for place, test in enumerate(run.results)}
    ids = {test: parse_id(test) for test in (*run.having("passed"), *failing)}
    places: dict[str, list[int]] = {}
    for test in sorted(failing, key=lambda test: order[test]):
        places.setdefault(ids[test].module, []).append(order[test])

    def nearest_first(words: Mapping[str, set[str]]) -> list[str]:
        wanted = frozenset(word for test in failing for word in words[test])
        alike = likeness({test: frozenset(words[test]) for test in words if test not in failing}, wanted)

        def distance(test: str) -> tuple[bool, float, int]:
            near = places.get(ids[test].module, [])
            after = bisect(near, order[test])
            near = near[max(0, after - 1) : after + 1]
            return not near, -alike[test], min((abs(order[test] - place) for place in near), default=0)

        return sorted(alike, key=distance)

    named = {test: words_in(test[:300]) for test in ids}
    near = nearest_first(named)[:READ_TESTS]
    is_read = {test: ids[test].module in places or not ids[test].name for test in (*near, *failing)}
    near = nearest_first(
        {test: named[test] | words_in(text_of(test) if is_read[test] else "") for test in is_read}
    )
    cases: Counter[str] = Counter()
    turns = {}
    for test in near:
        turns[test] = cases[ids[test].function] // CASES_PER_TEST
        cases[ids[test].function] += 1
    chosen = []
    for test in sorted(near, key=lambda test: (ids[test].module not in places, turns[test])):
        if run.results[test].seconds <= seconds / 2:
            seconds -= run.results[test].seconds
            chosen.append(test)
    return chosen[:PASSING_TESTS]
