"""The signals that point at a fault, and the ranking that they make together."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import chain

from ..domain.diffs import new_lines
from ..domain.suspects import Signal, Suspect
from ..domain.text import counted, words_in
from ..domain.traces import Mark, Trace
from ..languages.outline import Unit
from .cases import CaseFinder
from .clues import Clues
from .codebase import as_suspect
from .wording import Wording

SIZE_SHARE = 0.35
LARGE = 50
"""More code holds more faults, up to this many lines."""
DATA = 0.75

_MISSING_NAME = re.compile(r"(?:name|no attribute) '(\w+)'")
_OVERFLOW = re.compile(r"RecursionError|StackOverflow|stack overflow|overflowed its stack|call stack size")
_PATTERN = re.compile(r"""\bre\.compile\b|\br["']""")

SUSPECTS = 15
KEY_LINES = 6
REASONS = 3
SHARED_SUSPECTS = 3
TRACED: dict[Signal, float] = {"stack": 3, "change": 4, "coverage": 5, "names": 4}
UNTRACED: dict[Signal, float] = {"stack": 6, "change": 4, "names": 3, "nearness": 2}
"""With no trace, the stack and the calls that names suggest are all that says which code ran."""


@dataclass(frozen=True)
class Pointer:
    strength: float
    reason: str
    lines: tuple[int, ...] = ()


Pointers = dict[Unit, Pointer]
Reading = dict[Signal, Pointers]
"""What every signal says of one failing test."""


class Spectrum:
    """How many of the traced passing tests, and of a failing test's own passing cases, left each mark."""

    def __init__(self, passing: Collection[Collection[Mark]]) -> None:
        self.counts, self.total, self.noun = (
            Counter(chain.from_iterable(passing)),
            len(passing),
            "passing test",
        )

    def with_cases(self, clues: Clues) -> "Spectrum":
        if not clues.execution or not clues.execution.passed:
            return self
        both = Spectrum(clues.execution.passed)
        both.counts.update(self.counts)
        both.total, both.noun = both.total + self.total, "passing case"
        return both

    def rarity(self, mark: Mark) -> float:
        """1 if no passing test left it, and less by the same amount for each doubling of those that did."""
        return 1 - math.log(1 + self.counts[mark]) / math.log(2 + self.total)

    def share(self, mark: Mark) -> str:
        among = f"{self.counts[mark] or 'none'} of {counted(self.total, self.noun)}"
        return among if self.total else f"no {self.noun}"


def coverage(clues: Clues, spectrum: Spectrum) -> Pointers:
    """The rarest step from line to line in each function, and the size of the function.

    Data shares the rarity of a line that reads it or of the class that holds it, for an entry that is
    missing from a table leaves no mark.
    """
    rarity = {mark: spectrum.rarity(mark) * weight for mark, weight in clues.weights.items()}
    found: Pointers = {}

    def point(unit: Unit, strength: float, reason: str, lines: tuple[int, ...] = ()) -> None:
        if unit not in found or found[unit].strength < strength:
            found[unit] = Pointer(strength, reason, lines)

    for unit, marks in clues.marks.items():
        steps = sorted((m for m in marks if isinstance(m[2], int)), key=lambda m: (-rarity[m], m))
        if steps:
            rarest = dict.fromkeys(step[1] for step in steps if rarity[step] == rarity[steps[0]])
            reason = f"{spectrum.share(steps[0])} reached line {steps[0][1]} the same way"
            point(unit, rarity[steps[0]], reason, tuple(rarest))
        for step in {step[1]: step for step in reversed(steps)}.values():
            for constant in clues.constants_at(unit, step[1]):
                # A pattern is a program whose branches we cannot see.
                share = 1 if _PATTERN.search(clues.outline(constant).source(constant)) else DATA
                point(
                    constant,
                    rarity[step] * share,
                    f"{unit.name} read it, as it did in {spectrum.share(step)}",
                )
    for unit, mark in clues.tables.items():
        point(unit, rarity[mark] * DATA, f"the test used its class, as did {spectrum.share(mark)}")
    for unit, override in clues.absent.items():
        reason = f"the test used it, and it has no override like {override.name}"
        point(unit, rarity[unit.file, 0, unit.name] * DATA, reason)
    for unit, pointer in found.items():
        size = min(1, math.log(1 + len(clues.outline(unit).code(unit)), LARGE))
        found[unit] = replace(pointer, strength=(1 - SIZE_SHARE) * pointer.strength + SIZE_SHARE * size)
    return found


def stack(clues: Clues, spectrum: Spectrum) -> Pointers:
    """Where the error arose, the frames around it, and rare errors that were caught on the way.

    A `raise` statement may only report its caller's fault, so the two count the same. Where a recursion
    ran out of stack is chance, so its own frames lead.
    """
    places = [(unit, f.line) for f in reversed(clues.frames) if (unit := clues.unit_at(f.file, f.line))]
    if _OVERFLOW.search(f"{clues.failure.type} {clues.failure.message[:200]}"):
        cycle = [place for place, count in Counter(places).items() if count > 1]
        if cycle:
            return {unit: Pointer(1, f"the recursion runs through line {at}", (at,)) for unit, at in cycle}
    found: Pointers = {}
    for unit, line in places:
        if not found:
            strength = 0.5 if clues.outline(unit).raises_at(line) else 1
            found[unit] = Pointer(strength, f"the error arises at line {line}", (line,))
        elif unit not in found:
            found[unit] = Pointer(0.5 / len(found), f"on the stack at line {line}", (line,))
    if clues.entry and clues.entry not in found:
        found[clues.entry] = Pointer(0.5 if found else 1, "the test's request was handled here")
    usual = {kind for _, line, kind in spectrum.counts if line and isinstance(kind, str)}
    for unit, marks in clues.marks.items():
        for error in sorted(mark for mark in marks if isinstance(mark[2], str)):
            _, line, kind = error
            strength = clues.weights[error] / (1 + spectrum.counts[error])
            strength *= (0.5 if kind in usual else 1) * (0.5 if clues.outline(unit).raises_at(line) else 1)
            if unit not in found or found[unit].strength < strength:
                reason = f"{kind} arose at line {line}, as it did in {spectrum.share(error)}"
                found[unit] = Pointer(strength, reason, (line,))
    return found


def change(clues: Clues, changed: Mapping[str, Collection[int]]) -> Pointers:
    """Recently changed units that the test may have used."""
    found = {}
    for unit in clues.candidates:
        if lines := tuple(line for line in unit.lines if line in changed.get(unit.file, ())):
            found[unit] = Pointer(1, f"line {lines[0]} was changed recently", lines)
    return found


def names(clues: Clues, wording: Wording) -> Pointers:
    """Words that a unit shares with the test's name, its case, its code and its error."""
    found = {}
    for unit, strength in wording.strengths().items():
        words = wording.terms_of(unit)
        if shared := [term for term in words & wording.all if " " not in term]:
            lines = clues.outline(unit).code(unit) if words & wording.title else {}
            hits = +Counter({line: len(words_in(text) & wording.title) for line, text in lines.items()})
            reason = f"shares {counted(len(shared), 'word')} with the test and its error"
            best = tuple(line for line, _ in hits.most_common(2))
            found[unit] = Pointer(strength * clues.weight_of(unit), reason, best)
    if missing := _MISSING_NAME.search(wording.error):
        known = {unit.short_name: unit for unit in clues.nearby if unit.short_name != missing[1]}
        for name in get_close_matches(missing[1], known, n=1, cutoff=0.75):
            found[known[name]] = Pointer(1, f"its name is close to the missing {missing[1]}")
    return found


def nearness(clues: Clues) -> Pointers:
    """How few calls lead from the test to a unit. One that is only imported counts as far."""
    found = dict.fromkeys(clues.candidates, Pointer(0.1, "in a file that the test leads to"))
    for unit, depth in clues.depths.items():
        found[unit] = Pointer(1 / depth, f"{counted(depth, 'call')} from the test")
    return found


def read_signals(failures: Sequence[Clues], traced: Trace, diff: str) -> list[Reading]:
    if not failures:
        return []
    passing, changed, finder = Spectrum(traced.passing), new_lines(diff), CaseFinder(failures[0].codebase)
    return [
        {
            "stack": stack(clues, spectrum),
            "change": change(clues, changed),
            "coverage": coverage(clues, spectrum),
            "names": names(clues, Wording(clues, finder)),
            "nearness": nearness(clues),
        }
        for clues, spectrum in zip(failures, map(passing.with_cases, failures), strict=True)
    ]


def rank(readings: Sequence[Reading], without: Collection[Signal] = ()) -> dict[Unit, Suspect]:
    """The best suspects, first to last, by their weighted signals averaged over the failing tests.

    A test that has none of the leaders among its own best fails for another reason, and adds a leader.
    """
    each = [_scores(reading, without) for reading in readings]
    scores: dict[Unit, float] = defaultdict(float)
    for unit, score in chain.from_iterable(own.items() for own in each):
        scores[unit] += score / len(each)
    order = _best_first(scores)
    leaders = order[:1]
    for own in each:
        best = _best_first(own)[:SHARED_SUSPECTS]
        if best and len(leaders) < REASONS and set(leaders).isdisjoint(best):
            scores[best[0]] = min(max(own[best[0]], scores[order[1]]), scores[leaders[-1]])
            leaders.append(best[0])
    weights = (TRACED if reading["coverage"] else UNTRACED for reading in readings)
    used = [signal for signal in dict.fromkeys(chain.from_iterable(weights)) if signal not in without]
    best = list(dict.fromkeys([*leaders, *order]))[:SUSPECTS]
    return {unit: _suspect(unit, scores[unit], readings, used) for unit in best}


def _scores(reading: Reading, without: Collection[Signal]) -> dict[Unit, float]:
    scores: dict[Unit, float] = defaultdict(float)
    weights = TRACED if reading["coverage"] else UNTRACED
    for signal in (signal for signal in weights if signal not in without):
        for unit, pointer in reading[signal].items():
            scores[unit] += pointer.strength * weights[signal] / sum(weights.values())
    return scores


def _best_first(scores: Mapping[Unit, float]) -> list[Unit]:
    return sorted(scores, key=lambda unit: (-round(scores[unit], 9), unit))


def _suspect(unit: Unit, score: float, readings: Sequence[Reading], used: Collection[Signal]) -> Suspect:
    pointers = {}
    for signal in used:
        if found := [reading[signal][unit] for reading in readings if unit in reading[signal]]:
            pointers[signal] = max(found, key=lambda pointer: pointer.strength)
    lines = [line for pointer in pointers.values() for line in pointer.lines[:KEY_LINES]]
    return as_suspect(
        unit,
        score=round(score, 3),
        reasons=[pointer.reason for pointer in pointers.values()],
        signals=list(pointers),
        key_lines=list(dict.fromkeys(lines))[:KEY_LINES],
    )
