"""In which order the groups are fixed, and which of them may be fixed at the same time."""

from collections import Counter
from collections.abc import Sequence

from .batch import Group
from .groups import NEAR_THE_BEST


def in_turn(groups: Sequence[Group]) -> list[Group]:
    """Within each round, what cannot load comes first, and then the likeliest cause of the most failures."""
    blamed: Counter[str] = Counter()
    for group in groups:
        blamed.update(dict.fromkeys(_likely(group), len(group.tests)))

    def reach(group: Group) -> int:
        return max(map(blamed.__getitem__, _likely(group)), default=len(group.tests))

    return sorted(groups, key=lambda group: (_round(group), group.kind != "collection", -reach(group)))


def must_wait(group: Group, earlier: Group) -> bool:
    """Whether the earlier group's patch may clear this one, or disturb the measuring of a flaky test."""
    if (group.kind == "flaky") != (earlier.kind == "flaky"):
        return True
    return not {each.label for each in group.suspects}.isdisjoint(each.label for each in earlier.suspects)


def _likely(group: Group) -> list[str]:
    floor = NEAR_THE_BEST * max((each.score for each in group.suspects), default=0)
    return [each.label for each in group.suspects if each.score >= floor]


def _round(group: Group) -> tuple[bool, bool]:
    return group.kind == "flaky", group.fails_on_base is True
