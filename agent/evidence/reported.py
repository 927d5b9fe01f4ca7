"""The source that a bug report speaks of, and the tests that can serve as a pattern for a new one."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from ..domain.file_names import is_shared_setup
from ..domain.text import clip, headline, words_in
from ..languages.outline import IDENTIFIER, Outline, Unit
from ..languages.registry import language_of
from .codebase import Codebase

Key = TypeVar("Key")

FILES_READ = 5_000
FILES_OUTLINED = 25
UNITS_SHOWN = 6
TESTS_SHOWN = 2
UNIT_LINES = 24
_PLACE = re.compile(r"""([\w./\\-]{1,300}\.\w{1,5})(?:["']?, line |:)(\d{1,7})""")
_CODE = re.compile(
    r"`+[^`]+`+|^\s*(?:>>>|\.\.\.|\$|In \[\d+\]:) .*|\w+(?=\()|\w*[a-z][_A-Z]\w+", re.MULTILINE
)


class Passage(NamedTuple):
    file: str
    text: str


@dataclass
class Reported:
    sources: list[Passage]
    pattern: Passage | None
    """The start, the nearest tests and the end of the test file that fits best."""
    test_files: list[str]


def title_of(report: str) -> str:
    """Its first line, less a Markdown heading's marks or the label that `gh issue view` prints."""
    lines = (
        re.sub(r"(?i)^\W*(?:title|subject):|^[\s#*=-]+", "", line).strip() for line in report.split("\n")
    )
    return headline(" ".join(next((line for line in lines if re.search(r"\w", line)), "Bug report").split()))


def reported(codebase: Codebase, report: str, test_files: Collection[str], characters: int) -> Reported:
    """`test_files` are those that the suite runs. The passages have about this many characters in all."""
    named = set(IDENTIFIER.findall(" ".join(_CODE.findall(report))))
    places = [(_own_file(codebase, path), int(line)) for path, line in _PLACE.findall(report)[-50:]]
    suspects = codebase.under_test
    suspects = list(filter(codebase.is_own, suspects)) or suspects
    stacked = [file for file, _ in reversed(places) if file in suspects]
    outlines = _outlines(codebase, [*stacked, *_best_files(codebase, suspects, words_in(report), named)])
    units = {
        unit: outline
        for outline in outlines
        for unit in outline.units
        if unit.kind != "statement" and not outline.is_test(unit)
    }
    scores = _scores({unit: outline.words(unit) for unit, outline in units.items()}, words_in(report))
    namesakes = Counter(unit.short_name for unit in units)
    for unit in units:
        sharers = 1 if unit.name in named else namesakes[unit.short_name]
        scores[unit] += 1.5 * (unit.short_name in named) / sharers
        scores[unit] += 0.3 * (unit.name.partition(".")[0] in named)
        scores[unit] += 2 * any(unit.file == file and line in unit.lines for file, line in places)
    best = sorted((unit for unit in units if scores[unit]), key=lambda unit: -scores[unit])[:UNITS_SHOWN]
    sources, room = list[Passage](), characters // 2
    for unit in best:
        if len(text := _shortened(units[unit], unit.lines)) <= room or not sources:
            sources.append(Passage(unit.label, clip(text, characters // 2)))
            room -= len(text)
    known = {*test_files, *(file for file in codebase.sources if codebase.workspace.is_test(file))}
    tests = [file for file in sorted(test_files or known) if file in codebase.files]
    tests += [unit.file for unit in best[:1] if language_of(unit.file).tests_beside_source]
    words = words_in(" ".join([report, *(unit.name for unit in best[:2])]))
    tests = _best_files(codebase, [file for file in tests if not is_shared_setup(file)], words, named)
    return Reported(sources, _pattern(_outlines(codebase, tests[:5]), words, characters // 2), tests[:8])


def _own_file(codebase: Codebase, path: str) -> str | None:
    """Another machine's path ends as ours does."""
    parts = path.replace("\\", "/").split("/")
    return next(filter(None, (codebase.resolve("/".join(parts[at:])) for at in range(len(parts)))), None)


def _best_files(codebase: Codebase, files: list[str], words: set[str], named: set[str]) -> list[str]:
    by_name = _scores({file: words_in(file) for file in files}, words)
    files = sorted(dict.fromkeys(files), key=lambda file: -by_name[file])[:FILES_READ]
    texts = {file: codebase.text(file) or "" for file in files}
    by_words = _scores({file: words_in(text) for file, text in texts.items()}, words, damping=0)
    by_code = _scores({file: set(IDENTIFIER.findall(text)) for file, text in texts.items()}, named, damping=0)
    return sorted(files, key=lambda file: -by_words[file] - by_code[file] - by_name[file] / 2)[
        :FILES_OUTLINED
    ]


def _scores(documents: dict[Key, set[str]], words: set[str], damping: float = 0.25) -> dict[Key, float]:
    """From 0 to 1. Rare words count for more, and a long text for less."""
    spread = Counter(word for own in documents.values() for word in own & words)
    raw = {
        key: sum(math.log(1 + len(documents) / spread[word]) for word in sorted(own & words))
        / (1 + len(own)) ** damping
        for key, own in documents.items()
    }
    highest = max(raw.values(), default=0) or 1
    return {key: score / highest for key, score in raw.items()}


def _outlines(codebase: Codebase, files: Iterable[str]) -> list[Outline]:
    return list(filter(None, map(codebase.outline, dict.fromkeys(files))))


def _pattern(outlines: list[Outline], words: set[str], characters: int) -> Passage | None:
    units: dict[Unit, Outline] = {unit: outline for outline in outlines for unit in outline.units}
    tests = {unit: outline for unit, outline in units.items() if outline.is_test(unit)}
    tests |= {unit: outline for unit, outline in units.items() if "test" in unit.name.lower()}
    tests = {unit: outline for unit, outline in tests.items() if unit.kind != "class"} or units
    scores = _scores({unit: outline.words(unit) for unit, outline in tests.items()}, words)
    ranked = sorted(tests, key=lambda unit: -scores[unit] + outlines.index(tests[unit]) / 10)
    if not ranked:
        return None
    outline = tests[ranked[0]]
    first = min(unit.start for unit in tests if unit.file == outline.file)
    shown = {
        *range(1, min(first, UNIT_LINES)),
        *range(max(1, len(outline.lines) - 3), len(outline.lines) + 1),
    }
    for unit in [unit for unit in ranked if unit.file == outline.file][:TESTS_SHOWN]:
        owners = (
            each for each in outline.units if each.kind == "class" and unit.start in outline.extent(each)
        )
        shown |= {*unit.lines[:UNIT_LINES], *(each.start for each in owners)}
    return Passage(outline.file, clip(_with_gaps(outline, sorted(shown)), characters))


def _shortened(outline: Outline, lines: range) -> str:
    return _with_gaps(outline, lines[:UNIT_LINES]) + "\n[...]" * (len(lines) > UNIT_LINES)


def _with_gaps(outline: Outline, lines: Iterable[int]) -> str:
    shown, last = [], 0
    for line in lines:
        shown += ["[...]"] * bool(last and line > last + 1) + [clip(outline.line(line), 200)]
        last = line
    return "\n".join(shown)
