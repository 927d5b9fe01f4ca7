"""Each signal gives some units a strength from 0 to 1, a reason, and the lines that it points at."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..text import counted
from .clues import Clues
from .outline import Unit
from .trace import Mark
from .words import words_in


@dataclass(frozen=True)
class Pointer:
    strength: float
    reason: str
    lines: tuple[int, ...] = ()


Pointers = dict[Unit, Pointer]


def coverage(clues: Clues, passing: Counter[Mark], total: int) -> Pointers:
    found = {}
    for unit, marks in clues.marks.items():
        fewest = min(passing[mark] for mark in marks)
        lines = tuple(sorted({mark[1] for mark in marks if passing[mark] == fewest}))
        reason = f"line {lines[0]} ran this way in {fewest} of {counted(total, 'passing test')}"
        found[unit] = Pointer((1 + fewest) ** -0.5, reason, lines)
    return found


def stack(clues: Clues) -> Pointers:
    found: Pointers = {}
    for frame in reversed(clues.frames):
        if (unit := clues.unit_at(frame.file, frame.line)) and unit not in found:
            reason = (
                f"on the stack at line {frame.line}" if found else f"the error arises at line {frame.line}"
            )
            found[unit] = Pointer(1 / (1 + len(found)), reason, (frame.line,))
    return found


def change(clues: Clues, changed: Mapping[str, Collection[int]]) -> Pointers:
    found = {}
    for unit in clues.nearby:
        if lines := tuple(line for line in sorted(changed.get(unit.file, ())) if line in unit.lines):
            found[unit] = Pointer(1, f"line {lines[0]} was changed recently", lines)
    return found


def names(clues: Clues) -> Pointers:
    title = words_in(clues.test.partition("::")[2] or clues.test)
    found = {}
    for unit in clues.nearby:
        if (own := words_in(unit.short_name)) & title:
            found[unit] = Pointer(len(own & title) / len(own), "its name is in the test's")
    return found


def nearness(clues: Clues) -> Pointers:
    return {
        unit: Pointer(1 / depth, f"{counted(depth, 'call')} from the test")
        for unit, depth in clues.depths.items()
    }
