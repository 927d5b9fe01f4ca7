"""Knowing a test again when a change has altered its id, as one that holds a value or a line number."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import SequenceMatcher

from ..domain.ids import parse_id
from ..domain.results import UNEXPLAINED, WHOLE_COMMAND, SuiteRun, blocks_everything, linter_of

_MOST_COMPARISONS = 250_000
_RESPELLED = 0.5
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_POSITION = re.compile(r"(?i)(?:\bline[ :=_-]?|\bL|\.\w{1,8}:)(\d{1,9})")
_WORD = re.compile(r"[^\W\d_]+")
_CASE = re.compile(r"(.*?\[)(.*)\]|(.*(?:::| > |/))(.*)|()(.*)", re.DOTALL)


def new_ids(before: SuiteRun, after: SuiteRun, unstable: Collection[str] = ()) -> dict[str, str]:
    """The id that each renamed test has in `after`. No two get the same, so a lost case stays lost.

    The cases of a function that has ids in `unstable` differ on every run, and are paired as they come.
    """
    moved = _shifted(_tests(before), _tests(after))
    taken = set(moved.values())
    gone = [test for test in _tests(before) if test not in after.results and test not in moved]
    come = [test for test in _tests(after) if test not in before.results and test not in taken]
    come = [test for test in come if not _is_copy(test, before, after)]
    varying = {_split(test)[0] for test in unstable if parse_id(test).case}
    candidates = _grouped(come, lambda test: _split(test)[0])
    for owner, old in _grouped(gone, lambda test: _split(test)[0]).items():
        new = candidates.get(owner, [])
        if owner in varying or len(old) * len(new) > _MOST_COMPARISONS:
            moved.update(zip(sorted(old, key=before.passed), sorted(new, key=after.passed), strict=False))
        else:
            moved.update(_most_alike(old, new, before, after))
    return moved


def swapped_cases(renamed: Mapping[str, str], patch: str) -> list[str]:
    """The renamed tests whose values the patch takes out of the source, for others that are unlike them."""
    removed = _parts(" ".join(line for line in patch.split("\n") if line[:1] == "-" and line[:3] != "---"))

    def is_swapped(old: str, new: str) -> bool:
        is_respelled = SequenceMatcher(None, old, new).ratio() >= _RESPELLED
        return _parts(old).isdisjoint(_parts(new)) and bool(_parts(old) & removed) and not is_respelled

    return [old for old, new in renamed.items() if is_swapped(_split(old)[1], _split(new)[1])]


def _parts(text: str) -> set[str]:
    return {*_WORD.findall(text), *_NUMBER.findall(text)}


def _is_copy(test: str, before: SuiteRun, after: SuiteRun) -> bool:
    """Runners number the cases that share a name. A second one of an old case stands in for no other."""
    if numbered := re.fullmatch(r"(.*\[.*?)(_?)[1-9]\]", test):
        return f"{numbered[1]}]" in before.results and f"{numbered[1]}{numbered[2]}0]" in after.results
    return bool((repeated := re.fullmatch(r"(.*) \[\d+\]", test)) and repeated[1] in before.results)


def _tests(run: SuiteRun) -> list[str]:
    """Without what stands for a file, a command or a diagnostic, which no test can take the place of."""
    return [
        test
        for test, result in run.results.items()
        if test not in (WHOLE_COMMAND, result.file) and not blocks_everything(test) and not linter_of(test)
        if not (
            result.failure and (result.failure.kind == "collection" or result.failure.type == UNEXPLAINED)
        )
    ]


def _shifted(old: list[str], new: list[str]) -> dict[str, str]:
    """Tests named after their lines keep their order, even where one moves to where another was."""

    def by_place(tests: list[str]) -> dict[str, list[str]]:
        placed = [(int(found[1]), test) for test in tests if (found := _POSITION.search(test))]
        return _grouped((test for _, test in sorted(placed)), lambda test: _POSITION.sub("#", test))

    was, now = by_place(old), by_place(new)
    same_size = (place for place in was if len(was[place]) == len(now.get(place, ())))
    return {a: b for place in same_size for a, b in zip(was[place], now[place], strict=True) if a != b}


def _most_alike(
    old: list[str], new: list[str], before: SuiteRun, after: SuiteRun
) -> Iterator[tuple[str, str]]:
    pairs = [
        (-likeness, before.passed(a) != after.passed(b), abs(first - second), a, b)
        for first, a in enumerate(old)
        for second, b in enumerate(new)
        if (likeness := _likeness(a, b))
    ]
    used: set[str] = set()
    for *_, a, b in sorted(pairs):
        if used.isdisjoint((a, b)):
            used.update((a, b))
            yield a, b


def _likeness(old: str, new: str) -> float:
    """0 for two different tests of one owner; more for each part of their names that stayed."""
    (owner, first), (_, second) = _split(old), _split(new)
    if _NUMBER.sub("#", first) == _NUMBER.sub("#", second):
        return 2 + _overlap(_NUMBER.findall(first), _NUMBER.findall(second))
    shared = _overlap(*([word for word in _WORD.findall(name) if word != "test"] for name in (first, second)))
    if not owner.endswith("["):
        return shared * (shared >= 0.5)
    parts = first.split("-"), second.split("-")
    # A case with a single parameter has nothing else to be known by.
    return shared + _overlap(*parts) or 0.01 * (len(parts[0]) == len(parts[1]) == 1)


def _overlap(first: list[str], second: list[str]) -> float:
    return len(set(first) & set(second)) / max(len(set(first)), len(set(second)), 1)


def _split(test: str) -> tuple[str, str]:
    """The function, class or file that the test is one of, and its own name there."""
    found = _CASE.fullmatch(test)
    assert found
    owner, name = (part for part in found.groups() if part is not None)
    return owner, name


def _grouped(tests: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for test in tests:
        groups[key(test)].append(test)
    return groups
