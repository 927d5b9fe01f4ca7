"""In which order the groups are fixed, and which of them may be fixed at the same time."""

from collections import defaultdict
from collections.abc import Sequence

from .batch import Group


def in_turn(groups: Sequence[Group]) -> list[Group]:
    """Within each round, what cannot load comes first, and then the likeliest cause of the most failures."""
    blamed: dict[str, float] = defaultdict(float)
    for group in groups:
        for place, suspect in enumerate(group.suspects, 1):
            blamed[suspect.label] += len(group.tests) / place

    def reach(group: Group) -> float:
        shares = (blamed[suspect.label] / place for place, suspect in enumerate(group.suspects, 1))
        return max(shares, default=len(group.tests))

    return sorted(groups, key=lambda group: (_round(group), group.kind != "collection", -reach(group)))


def must_wait(group: Group, earlier: Group) -> bool:
    """Whether the earlier group's patch may clear this one, or disturb the measuring of a flaky test."""
    if (group.kind == "flaky") != (earlier.kind == "flaky"):
        return True
    return not {each.label for each in group.suspects}.isdisjoint(each.label for each in earlier.suspects)


def _round(group: Group) -> tuple[bool, bool]:
    return group.kind == "flaky", group.fails_on_base is True
