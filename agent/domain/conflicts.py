"""Unresolved merge conflicts, as git leaves them in a file."""

import re
from collections.abc import Sequence
from typing import NamedTuple

MARKER = re.compile(r"(?:<{7,}|\|{7,}|>{7,})(?: |$)")
"""Any marker but `=======`, which by itself may underline a heading."""


class Conflict(NamedTuple):
    """Line indexes, from 0. `lines` has the markers too, and the common ancestor in diff3 style."""

    lines: range
    ours: range
    theirs: range


def conflicts_in(lines: Sequence[str]) -> list[Conflict]:
    found = []
    start = base = divider = width = 0
    for at, line in enumerate(lines):
        mark = line.rstrip().partition(" ")[0]
        # A longer marker belongs to a conflict inside the common ancestor.
        if MARKER.match(mark) and mark[0] == "<" and not (base and len(mark) > width):
            start, base, divider, width = at, 0, 0, len(mark)
        elif not width:
            continue
        elif mark == "|" * width and not divider:
            base = at
        elif line.rstrip() == "=" * width and not divider:
            divider = at
        elif mark == ">" * width and divider:
            ours, theirs = range(start + 1, base or divider), range(divider + 1, at)
            found.append(Conflict(range(start, at + 1), ours, theirs))
            base = width = 0
    return found


def conflicted_lines(lines: Sequence[str]) -> set[int]:
    return {at for conflict in conflicts_in(lines) for at in conflict.lines}


def sides_of(lines: Sequence[str]) -> tuple[list[str], list[str]]:
    """The file with every conflict settled our way, and with every one settled theirs."""
    ours, theirs = list(lines), list(lines)
    for conflict in reversed(conflicts_in(lines)):
        for side, kept in ((ours, conflict.ours), (theirs, conflict.theirs)):
            side[conflict.lines.start : conflict.lines.stop] = lines[kept.start : kept.stop]
    return ours, theirs


def stray_markers(lines: Sequence[str]) -> list[str]:
    inside = conflicted_lines(lines)
    return [line for at, line in enumerate(lines) if MARKER.match(line) and at not in inside]
