"""Comparing the pieces of test code in two versions of a file."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple


class Piece(NamedTuple):
    """`content` is the same for two pieces unless they differ by more than layout and comments."""

    lines: range
    content: object


def examples(lines: Sequence[str]) -> list[Piece]:
    """The doctests in any text."""
    found: list[tuple[int, list[str]]] = []
    is_open = False
    for number, line in enumerate((line.strip() for line in lines), 1):
        if line.startswith(">>> "):
            found.append((number, []))
        is_open = line.startswith(">>> ") or (is_open and line not in ("", '"""', "'''"))
        if is_open:
            found[-1][1].append(line)
    return [Piece(range(first, first + len(shown)), shown) for first, shown in found]


def first_altered(
    old: Sequence[str], new: Sequence[str], before: Sequence[Piece], after: Sequence[Piece]
) -> int | None:
    """The line of `old`, from 1, where its pieces and those of `new` first differ; None if they never do."""
    was, now = [each.content for each in before], [each.content for each in after]
    if was == now:
        return None
    # If none is lost or added, they have changed places.
    lost = {line for each in before if each.content not in now for line in each.lines}
    added = {line for each in after if each.content not in was for line in each.lines}
    changes = [each for each in SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal"]
    for _, start, stop, new_start, new_stop in changes:
        if touched := lost.intersection(range(start + 1, stop + 1)):
            return min(touched)
        if not added.isdisjoint(range(new_start + 1, new_stop + 1)):
            return max(1, min(start + 1, len(old)))
    return min(lost or {line for each in before for line in each.lines}, default=1)
