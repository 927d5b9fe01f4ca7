"""Joining the signals into a ranking."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from . import signals
from .clues import Clues
from .model import Signal, Suspect
from .outline import Unit
from .trace import Mark

SUSPECTS = 15
KEY_LINES = 6
WEIGHTS: dict[Signal, float] = {"stack": 2, "change": 2, "coverage": 4, "names": 1, "nearness": 1}

Reading = dict[Signal, signals.Pointers]


def read(clues: Clues, passing: Counter[Mark], total: int, changed: Mapping[str, Collection[int]]) -> Reading:
    """What every signal says of one failing test."""
    return {
        "stack": signals.stack(clues),
        "change": signals.change(clues, changed),
        "coverage": signals.coverage(clues, passing, total),
        "names": signals.names(clues),
        "nearness": signals.nearness(clues),
    }


def rank(readings: Sequence[Reading], weights: Mapping[Signal, float] = WEIGHTS) -> dict[Unit, Suspect]:
    """The best suspects, first to last, by their weighted signals averaged over the failing tests."""
    scores: dict[Unit, float] = defaultdict(float)
    for reading in readings:
        for signal, weight in weights.items():
            for unit, pointer in reading[signal].items():
                scores[unit] += weight * pointer.strength / len(readings) / sum(weights.values())
    best = sorted(scores, key=lambda unit: (-round(scores[unit], 9), unit))[:SUSPECTS]
    return {unit: _suspect(unit, scores[unit], readings, weights) for unit in best}


def _suspect(unit: Unit, score: float, readings: Sequence[Reading], used: Collection[Signal]) -> Suspect:
    pointers = {}
    for signal in used:
        if found := [reading[signal][unit] for reading in readings if unit in reading[signal]]:
            pointers[signal] = max(found, key=lambda pointer: pointer.strength)
    lines = [line for pointer in pointers.values() for line in pointer.lines[:KEY_LINES]]
    return Suspect(
        file=unit.file,
        function=unit.name,
        start_line=unit.start,
        end_line=unit.end,
        score=round(score, 3),
        reasons=[pointer.reason for pointer in pointers.values()],
        signals=list(pointers),
        key_lines=list(dict.fromkeys(lines))[:KEY_LINES],
    )
