"""Which units speak of the same things as a failing test, its input and its difference."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import TypeVar

from ..domain.ids import parse_id
from ..domain.text import stems_in, words_in
from ..languages.outline import Unit
from .cases import CaseFinder
from .clues import Clues

LENGTH_PENALTY = 0.5
TEXT_LIMIT = 20_000
MANY_CASES = 3

Key = TypeVar("Key", bound=Hashable)


@lru_cache(maxsize=2**13)
def terms_in(text: str) -> frozenset[str]:
    """Its words, and each two that follow each other, which tell a phrase from its common parts."""
    stems = stems_in(text)
    return frozenset({*stems, *map(" ".join, pairwise(stems))} - {"test"})


def likeness(
    texts: Mapping[Key, frozenset[str]], wanted: frozenset[str], length_penalty: float = LENGTH_PENALTY
) -> dict[Key, float]:
    """Relative to the best text. As in BM25, a term counts for more if it is rare and its text is short."""
    shared = {key: terms & wanted for key, terms in texts.items()}
    spread = Counter(term for terms in shared.values() for term in terms)
    usual_length = (1 + sum(map(len, texts.values()))) / (1 + len(texts))
    sums = {
        key: math.fsum(math.log((1 + len(texts)) / spread[term]) for term in shared[key])
        / (1 + length_penalty * len(terms) / usual_length)
        for key, terms in texts.items()
    }
    best = max(sums.values(), default=0) or 1
    return {key: total / best for key, total in sums.items()}


class Wording:
    def __init__(self, clues: Clues, finder: CaseFinder) -> None:
        self._clues = clues
        self.title = terms_in(parse_id(clues.test).title or clues.test)
        # With no trace to go by, the values that were compared count too, and they follow the first line.
        self.error = " ".join(clues.failure.message[:500].split("\n")[: 1 if clues.execution else 3])
        self.case = terms_in(_case_text(clues, finder)[:TEXT_LIMIT])
        code = terms_in(f"{clues.source.text if clues.source else ''} {self.error}")
        self.all = (
            self.title | self.case | code | _differing(clues.failure.difference or clues.failure.message)
        )

    def strengths(self) -> dict[Unit, float]:
        """The test's name counts twice, as does the case of a test that serves many."""
        clues = self._clues
        texts = {unit: self.terms_of(unit) for unit in clues.candidates}
        files = {unit.file: frozenset(words_in(unit.file.rpartition(".")[0])) for unit in texts}
        by_file = likeness(files, frozenset(words_in(parse_id(clues.test).module)), 0)
        parts = [
            (2, likeness(texts, self.title)),
            (2 * bool(self.case), likeness(texts, self.case)),
            (1, likeness(texts, self.all)),
            (1, likeness({unit: frozenset(words_in(unit.name)) for unit in texts}, self.all, 0)),
            (0.5, {unit: by_file[unit.file] for unit in texts}),
        ]
        total = sum(weight for weight, _ in parts)
        return {unit: sum(weight * part[unit] for weight, part in parts) / total for unit in texts}

    def terms_of(self, unit: Unit) -> frozenset[str]:
        """A class that lacks an override has those of the code that it lacks."""
        code = self._clues.absent.get(unit, unit)
        return terms_in(f"{unit.name} {self._clues.outline(code).source(code)}")


def _case_text(clues: Clues, finder: CaseFinder) -> str:
    """The entry of a data file or the row of a table; else the failing one of many like statements."""
    if entries := finder.find(clues.test, clues.failure, clues.source):
        return "\n".join("\n".join(map(e.outline.line, e.lines)) or e.outline.text for e in entries)
    if clues.source and clues.execution and len(clues.execution.passed) > MANY_CASES:
        return "\n".join(map(clues.source.outline.line, clues.source.failing_lines))
    return ""


def _differing(diff: str) -> frozenset[str]:
    """The terms that one side of a diff has more often than the other."""
    old, new = (
        Counter(
            term for line in re.findall(rf"(?m)^\s*[{sign}](?![-+])(.*)", diff) for term in terms_in(line)
        )
        for sign in "-+"
    )
    return frozenset((old - new) + (new - old))
