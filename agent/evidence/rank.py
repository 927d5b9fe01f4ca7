"""The signals that point at a fault, and the ranking that they make together."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain

from ..domain.diffs import new_lines
from ..domain.ids import parse_id
from ..domain.suspects import Signal, Suspect
from ..domain.text import counted, words_in
from ..domain.traces import Mark, Trace
from ..languages.outline import Unit
from .clues import Clues
from .codebase import as_suspect

LENGTH_PENALTY = 0.5

_MISSING_NAME = re.compile(r"(?:name|no attribute) '(\w+)'")
_PATTERN = re.compile(r"""\bre\.compile\b|\br["']""")

SUSPECTS = 15
KEY_LINES = 6
REASONS = 3
SHARED_SUSPECTS = 3
TRACED: dict[Signal, float] = {"stack": 2, "change": 3, "coverage": 4, "names": 4}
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
    """How many of the traced passing tests left each mark."""

    def __init__(self, passing: Collection[Collection[Mark]]) -> None:
        self.counts, self.total = Counter(chain.from_iterable(passing)), len(passing)

    def rarity(self, mark: Mark) -> float:
        """1 if no passing test left it, and less by the same amount for each doubling of those that did."""
        return 1 - math.log(1 + self.counts[mark]) / math.log(2 + self.total)

    def share(self, mark: Mark) -> str:
        among = f"{self.counts[mark] or 'none'} of {counted(self.total, 'passing test')}"
        return among if self.total else "no passing test"


def coverage(clues: Clues, spectrum: Spectrum) -> Pointers:
    """The rarest step from line to line in each function. A constant shares that of a line that reads it."""
    found: Pointers = {}
    for unit, marks in clues.marks.items():
        steps = sorted((m for m in marks if isinstance(m[2], int)), key=lambda m: (spectrum.counts[m], m))
        if steps:
            rarest = [step for step in steps if spectrum.counts[step] == spectrum.counts[steps[0]]]
            reason = f"{spectrum.share(steps[0])} reached line {steps[0][1]} the same way"
            found[unit] = Pointer(spectrum.rarity(steps[0]), reason, tuple(step[1] for step in rarest))
        for step in steps:
            for constant in clues.constants_at(unit, step[1]):
                # A pattern is a program whose branches we cannot see; other data is seldom at fault.
                is_pattern = _PATTERN.search(clues.outline(constant).source(constant))
                strength = spectrum.rarity(step) * (1 if is_pattern else 0.5)
                if constant not in found or found[constant].strength < strength:
                    reason = f"{unit.name} read it, as it did in {spectrum.share(step)}"
                    found[constant] = Pointer(strength, reason)
    return found


def stack(clues: Clues, spectrum: Spectrum) -> Pointers:
    """Where the error arose, the frames around it, and rare errors that were caught on the way.

    A `raise` statement may only report its caller's fault, so the two count the same.
    """
    found: Pointers = {}
    for frame in reversed(clues.frames):
        if (unit := clues.unit_at(frame.file, frame.line)) and unit not in found:
            if found:
                found[unit] = Pointer(0.5 / len(found), f"on the stack at line {frame.line}", (frame.line,))
            else:
                strength = 0.5 if clues.outline(unit).raises_at(frame.line) else 1
                found[unit] = Pointer(strength, f"the error arises at line {frame.line}", (frame.line,))
    if clues.entry and clues.entry not in found:
        found[clues.entry] = Pointer(0.5 if found else 1, "the test's request was handled here")
    for unit in clues.marks.keys() - found.keys():
        if errors := sorted(mark for mark in clues.marks[unit] if isinstance(mark[2], str)):
            _, line, kind = error = max(errors, key=spectrum.rarity)
            reason = f"{kind} arose at line {line}, as it did in {spectrum.share(error)}"
            found[unit] = Pointer(1 / (1 + spectrum.counts[error]), reason, (line,))
    return found


def change(clues: Clues, changed: Mapping[str, Collection[int]]) -> Pointers:
    """Recently changed units that the test may have used."""
    found = {}
    for unit in clues.candidates:
        if lines := tuple(line for line in unit.lines if line in changed.get(unit.file, ())):
            found[unit] = Pointer(1, f"line {lines[0]} was changed recently", lines)
    return found


def names(clues: Clues) -> Pointers:
    """Words that a unit shares with the test: half for the test's name, half for its code and error."""
    title = words_in(parse_id(clues.test).title or clues.test)
    # With no trace to go by, the values that were compared count too, and they follow the first line.
    error = " ".join(clues.failure.message[:500].split("\n")[: 1 if clues.execution else 3])
    code = title | words_in(f"{clues.source.text if clues.source else ''} {error}")
    texts = {unit: clues.outline(unit).words(unit) for unit in clues.candidates}
    by_title, by_code = _likeness(texts, title, LENGTH_PENALTY), _likeness(texts, code, LENGTH_PENALTY)
    by_name = _likeness({unit: words_in(unit.name) for unit in texts}, code, 0)
    found = {}
    for unit, words in texts.items():
        if shared := words & code:
            lines = clues.outline(unit).code(unit) if words & title else {}
            hits = +Counter({line: len(words_in(text) & title) for line, text in lines.items()})
            strength = by_title[unit] / 2 + (by_code[unit] + by_name[unit]) / 4
            reason = f"shares {counted(len(shared), 'word')} with the test and its error"
            found[unit] = Pointer(strength, reason, tuple(line for line, _ in hits.most_common(2)))
    if missing := _MISSING_NAME.search(error):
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


def _likeness(texts: Mapping[Unit, set[str]], wanted: set[str], length_penalty: float) -> dict[Unit, float]:
    """Relative to the best unit. As in BM25, a word counts for more if it is rare and its text is short."""
    spread = Counter(word for words in texts.values() for word in words & wanted)
    usual_length = (1 + sum(map(len, texts.values()))) / (1 + len(texts))
    sums = {
        unit: math.fsum(math.log((1 + len(texts)) / spread[word]) for word in words & wanted)
        / (1 + length_penalty * len(words) / usual_length)
        for unit, words in texts.items()
    }
    best = max(sums.values(), default=0) or 1
    return {unit: total / best for unit, total in sums.items()}


def read_signals(failures: Sequence[Clues], traced: Trace, diff: str) -> list[Reading]:
    spectrum, changed = Spectrum(traced.passing), new_lines(diff)
    return [
        {
            "stack": stack(clues, spectrum),
            "change": change(clues, changed),
            "coverage": coverage(clues, spectrum),
            "names": names(clues),
            "nearness": nearness(clues),
        }
        for clues in failures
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
