"""Joining the signals into a ranking."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from . import signals
from .clues import Clues
from .model import Signal, Suspect
from .outline import Unit

SUSPECTS = 15
KEY_LINES = 6
TRACED: dict[Signal, float] = {"stack": 2, "change": 3, "coverage": 4, "names": 4}
UNTRACED: dict[Signal, float] = {"stack": 6, "change": 4, "names": 3, "nearness": 2}
"""With no trace, the stack and the calls that names suggest are all that says which code ran."""

Reading = dict[Signal, signals.Pointers]


def read(clues: Clues, spectrum: signals.Spectrum, changed: Mapping[str, Collection[int]]) -> Reading:
    """What every signal says of one failing test."""
    return {
        "stack": signals.stack(clues, spectrum),
        "change": signals.change(clues, changed),
        "coverage": signals.coverage(clues, spectrum),
        "names": signals.names(clues),
        "nearness": signals.nearness(clues),
    }


def rank(readings: Sequence[Reading], without: Collection[Signal] = ()) -> dict[Unit, Suspect]:
    """The best suspects, first to last, by their weighted signals averaged over the failing tests."""
    scores: dict[Unit, float] = defaultdict(float)
    used: dict[Signal, None] = {}
    for reading in readings:
        weights = TRACED if reading["coverage"] else UNTRACED
        for signal in (signal for signal in weights if signal not in without):
            used[signal] = None
            for unit, pointer in reading[signal].items():
                scores[unit] += pointer.strength * weights[signal] / sum(weights.values()) / len(readings)
    best = sorted(scores, key=lambda unit: (-round(scores[unit], 9), unit))[:SUSPECTS]
    return {unit: _suspect(unit, scores[unit], readings, used) for unit in best}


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
