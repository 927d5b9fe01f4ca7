"""Finding the case that a generic test failed on: the entry of a data file, or the row of a table."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from ..domain.differences import differing_texts
from ..domain.file_names import is_test_file
from ..domain.ids import parse_id
from ..domain.results import Failure
from ..languages.outline import IDENTIFIER, Outline, Unit, indent
from ..languages.registry import language_of
from .codebase import Codebase, stem
from .searching import holding
from .source import CaseSource

NAMESAKES = 4
FILES = 3
SEARCHED_FILES = 3000
CLUES = 60
REACH = 12
"""How many lines apart the parts of one case may be."""
TELLING = 8
"""A text of this length that occurs once is enough to place a case."""
SHORT = 3
"""One of this length is, in a place that the test itself names."""
COMMON = 40
LONGEST_ENTRY = 60

_PATH = re.compile(r"([\w./@+-]{3,300})(?::(\d{1,7}))?")
_TEST_MODULE = re.compile(r"(?:^|/)(?:test_[^/]*\.py|conftest\.py|__init__\.py)$|[._](?:test|spec)\.\w+$")
_LOOP = re.compile(r"^\s*(?:for|while)\b|\.(?:forEach|each)\b", re.MULTILINE)
_SIGNATURE = re.compile(r"\s*(?:async )?def ")
_TITLE_PATTERN = re.compile(r"""\)\(\s*['"`]""")
_LINE_NUMBER = re.compile(r"(?:^\s*(?=\d+: )|\bline )(\d{1,7})", re.MULTILINE)
_SUBTEST = re.compile(r"In subtest \S+ (.*)")
_QUOTED = re.compile(r"""'((?:[^'\\\n]|\\.){2,300})'|"((?:[^"\\\n]|\\.){2,300})\"""")


@dataclass(frozen=True)
class Entry:
    outline: Outline
    lines: range
    """Empty if the case is the whole file."""
    line: int = 0
    """The one that tells it best."""
    clues: Sequence[str] = ()
    """The texts that it was found by, the most telling first."""


class CaseFinder:
    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase

    def find(self, test: str, failure: Failure, source: CaseSource | None) -> list[Entry]:
        """In the files that the failure names, else in the test's own, else in the data near it."""
        label, generic = _label(test, failure, source), is_generic(test, failure, source)
        home = source.outline.file if source else parse_id(test).module
        if source and not label and _is_after_loop(source):
            # Its variables are those of the last turn, which may have gone well.
            own = [text for text in failure.inputs if posixpath.basename(text) in source.text]
            failure = failure.model_copy(update={"inputs": own})
        # The words of a title may be a row's values; pytest joins the values with dashes.
        clues = _clues(label, failure) + label.split() * (not home.endswith(".py"))
        drivers = {frame.file for frame in failure.frames if not self._codebase.may_suspect(frame.file)}
        named = self._named(test, label, failure, home, generic)
        outlines = filter(None, (self._codebase.outline(file) for file in named if file not in drivers))
        entries = [
            _entry(outline, named[outline.file], label or test, clues, failure) for outline in outlines
        ]
        if not generic or any(entry.lines or _is_named(entry.outline, label or test) for entry in entries):
            return entries[:FILES]
        for texts in filter(None, (clues, differing_texts(failure.difference))):
            row = _row(source, texts, bool(label)) if source else None
            # A row may be no more than the key to an entry.
            data = self._in_read(source, texts) if row else self._in_data(source, home, label, texts, drivers)
            if row or data:
                return [*filter(None, (row, data)), *entries][:FILES]
        return entries[:FILES]

    def _in_data(
        self, source: CaseSource | None, home: str, label: str, clues: Sequence[str], drivers: set[str]
    ) -> Entry | None:
        """In a file that the test's code names, or its module, or else in any that holds a telling text."""
        paths = (path for path, _ in _PATH.findall(source.text if source else ""))
        for file in (file for path in paths for file in self._files_called(path, home, False)):
            if (outline := self._codebase.outline(file)) and (entry := _best(outline, clues, SHORT)):
                return entry
        if entry := self._in_read(source, clues):
            return entry
        telling = [clue for clue in clues if len(clue) >= 2 * TELLING or (clue == label and clue[TELLING:])]
        near = sorted(self._data, key=lambda file: -_nearness(file, home))[:SEARCHED_FILES] if telling else []
        files = holding(self._codebase, near, lambda text: max(map(text.find, telling)))
        files.sort(key=lambda file: -sum(len(c) for c in telling if c in (self._codebase.text(file) or "")))
        outlines = (self._codebase.outline(file) for file in files if file not in drivers)
        return _best(outline, clues, TELLING) if (outline := next(filter(None, outlines), None)) else None

    def _in_read(self, source: CaseSource | None, clues: Sequence[str]) -> Entry | None:
        """In a file other than code that the test's module names, wherever it is kept."""
        if not source:
            return None
        home = source.outline.file
        text = "\n".join([*map(source.outline.source, _tables(source)), source.outline.text])
        for path in dict.fromkeys(path.lstrip("./") for path, _ in _PATH.findall(text) if "." in path):
            file = max(self._codebase.ending_in(path), key=lambda each: _nearness(each, home), default="")
            outline = self._codebase.outline(file) if file and not language_of(file).is_source else None
            if outline and (entry := _best(outline, clues, TELLING)):
                return entry
        return None

    def _named(self, test: str, label: str, failure: Failure, home: str, generic: bool) -> dict[str, int]:
        """The data files that are named, each with a line if one is given. The test's id counts first."""
        found: dict[str, int] = {}
        names = [text for text in failure.inputs if _PATH.fullmatch(text)]
        own = test.replace("::", " ")
        for text, by_stem in (
            (own, False),
            (label, True),
            (failure.message, False),
            *((n, generic) for n in names),
        ):
            for path, line in _PATH.findall(text)[:CLUES]:
                for file in self._files_called(path, home, by_stem):
                    found[file] = found.get(file) or int(line or 0)
        return found

    def _files_called(self, path: str, home: str, by_stem: bool) -> list[str]:
        """With those that differ only in their suffix, as an input and its expected output do."""
        path = path.removeprefix(f"{self._codebase.workspace.original}/").removeprefix("./").rstrip(".")
        files = self._codebase.ending_in(path) if "." in path else []
        if not files and by_stem:
            parts = [posixpath.basename(path), *path.split("-")]
            files = next(
                (found for part in parts if len(part) > 3 and (found := self._by_stem.get(part))), []
            )
        files = [file for file in files if file in self._data]
        nearest = max((_nearness(file, home) for file in files), default=0)
        files = [file for file in files if _nearness(file, home) == nearest]
        if not 0 < len(files) <= NAMESAKES:
            return []
        folder = posixpath.dirname(files[0])
        beside = [file for file in self._by_stem[stem(files[0])] if posixpath.dirname(file) == folder]
        return files + beside * (by_stem and len(beside) <= NAMESAKES)

    @cached_property
    def _data(self) -> dict[str, None]:
        """The files that belong to the tests and are no test modules."""
        files = (file for file in sorted(self._codebase.files) if re.search(r"(?i)test|spec|fixture", file))
        return {
            file: None
            for file in files
            if not _TEST_MODULE.search(file)
            and (is_test_file(file) or "test" in posixpath.dirname(file).lower())
        }

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for file in self._data:
            found[stem(file)].append(file)
        return found


def subtest_of(failure: Failure) -> str:
    """The parameters of the subtest that failed, if one did."""
    return found[1] if (found := _SUBTEST.match(failure.text)) else ""


def is_generic(test: str, failure: Failure, source: CaseSource | None) -> bool:
    """Whether the test's code serves many cases."""
    return bool(not source or _label(test, failure, source) or _LOOP.search(source.text))


def _is_after_loop(source: CaseSource) -> bool:
    """Whether the test has loops before its failing statement, and that is in none of them."""
    line, failing = source.outline.line, source.failing_lines.start
    loops = [at for at in range(source.lines.start, failing) if _LOOP.search(line(at))]
    return bool(loops) and all(
        any(
            re.match(r"\s*\w", line(at)) and indent(line(at)) <= indent(line(loop))
            for at in range(loop + 1, failing + 1)
        )
        for loop in loops
    )


def _label(test: str, failure: Failure, source: CaseSource | None) -> str:
    """The part of the test's id that its code does not spell out."""
    parts, first_word = parse_id(test), re.match(r"(\S+): ", failure.message)
    if subtest := subtest_of(failure):
        return subtest
    if source and first_word and ".Run(" in source.text:
        return first_word[1]  # Go's subtests are reported with their test, each under its name.
    if parts.case:
        return parts.case[1:].removesuffix("]")
    name = re.split(r"::| > ", test)[-1]
    if "/" in name and not parts.is_module:
        return name.partition("/")[2]
    return "" if parts.is_module or (source and name.rpartition(".")[2] in source.text) else name


def _clues(label: str, failure: Failure) -> list[str]:
    """Texts of one line that may be written in the case, in each way that they may be spelled there."""
    quoted = ["".join(each) for each in _QUOTED.findall(f"{label}\n{failure.message[:600]}")]
    pieces = [label, label.replace("_", " "), *re.split(r" -> |::|-", label.strip("[]()"))]
    texts = [*failure.inputs, *quoted, *pieces]
    lines = [line.strip() for text in texts for line in re.split(r"\n|\\n", text.strip())[:REACH]]
    return [line for line in dict.fromkeys(lines) if re.search(r"\w", line)][: 2 * CLUES]


def _is_named(outline: Outline, label: str) -> bool:
    return label.rstrip(":").endswith((stem(outline.file), posixpath.basename(outline.file)))


def _entry(outline: Outline, line: int, label: str, clues: Sequence[str], failure: Failure) -> Entry:
    """In a file that is named. If the test's id says no more than the file's name, all of it is the case."""
    if 0 < line <= len(outline.lines):
        return Entry(outline, range(line, line + 1), line)
    if _is_named(outline, label):
        numbers = (int(at) for at in _LINE_NUMBER.findall(failure.message))
        return Entry(outline, range(0), next((at for at in numbers if 0 < at <= len(outline.lines)), 0))
    # A file's own name, written in it, marks no entry.
    return _best(outline, [c for c in clues if c not in outline.file], SHORT) or Entry(outline, range(0))


def _row(source: CaseSource, clues: Sequence[str], is_labelled: bool) -> Entry | None:
    """In the test or a table that it names, where little tells the rows apart; else elsewhere in its file."""
    outline = source.outline
    before = range(source.lines.start, source.failing_line or source.lines.stop)
    if has_decorators := is_labelled and outline.line(before.start).lstrip().startswith("@"):
        before = before[: len([*takewhile(lambda at: not _SIGNATURE.match(outline.line(at)), before)])]
    tables = _tables(source)
    rows = [at for at in before if not _TITLE_PATTERN.search(outline.line(at))]
    own = rows if has_decorators and len(rows) > REACH else [*rows, *(at for u in tables for at in u.lines)]
    loose = [at for at in range(1, len(outline.lines) + 1) if not _in_function(outline, at)]
    holder = outline.unit_at(source.lines.start)  # A subtest's table is in the function round it.
    above = range(holder.start if holder else source.lines.start, source.lines.start)
    return (
        _best(outline, clues, 1 if is_labelled else SHORT, own)
        or _best(outline, clues, SHORT if is_labelled else TELLING, above)
        or _best(outline, clues, TELLING, loose)
    )


def _tables(source: CaseSource) -> list[Unit]:
    words = set(IDENTIFIER.findall(source.text))
    return [unit for unit in source.outline.units if unit.kind == "statement" and unit.name in words]


def _in_function(outline: Outline, line: int) -> bool:
    unit = outline.unit_at(line)
    return bool(unit and unit.kind == "function")


def _best(
    outline: Outline, clues: Sequence[str], least: float, among: Sequence[int] | None = None
) -> Entry | None:
    """The place where the most of the rarest clues are close together."""
    places = {
        clue: found for clue in clues if 0 < len(found := [*_lines_with(outline, clue, among)]) <= COMMON
    }

    def nearest(line: int) -> dict[str, int]:
        close = {clue: min(found, key=lambda at: abs(at - line)) for clue, found in places.items()}
        return {clue: at for clue, at in close.items() if abs(at - line) <= REACH}

    def weight(clue: str) -> float:
        return min(len(clue), COMMON) / len(places[clue])

    def score(line: int) -> float:
        return sum(weight(clue) / (1 + abs(at - line) / 3) for clue, at in nearest(line).items())

    line = max(sorted({at for found in places.values() for at in found}), key=score, default=0)
    if not line or score(line) < least:
        return None
    held = [line, *(at for clue, at in nearest(line).items() if weight(clue) >= TELLING / 2)]
    lines = range(min(held), max(*held, _end_of_entry(outline, min(held))) + 1)
    return Entry(outline, lines, line, sorted(nearest(line), key=weight, reverse=True))


def _end_of_entry(outline: Outline, first: int) -> int:
    """The line before the next that begins in the same way, as `[case`, `- name:` or `"id":` do."""
    start = re.match(r"\s*[^\w\s]+ ?\w+\W", outline.line(first))
    later = range(first + 1, first + LONGEST_ENTRY) if start else ()
    return next((at - 1 for at in later if start and outline.line(at).startswith(start[0])), first)


def _lines_with(outline: Outline, clue: str, among: Sequence[int] | None) -> Iterator[int]:
    if clue in outline.text:
        whole = re.compile(rf"(?<!\w){re.escape(clue)}(?!\w)|(?<=\\n){re.escape(clue)}")
        for at in range(1, len(outline.lines) + 1) if among is None else among:
            if clue in (line := outline.line(at)) and whole.search(line):
                yield at


def _nearness(file: str, home: str) -> int:
    return posixpath.commonprefix([file, home]).count("/")
