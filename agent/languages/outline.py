"""Splitting a source file into the units that can be suspects."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..domain.conflicts import conflicts_in
from ..domain.lines import is_comment
from ..domain.text import words_in

UNNAMED = "<module>"
WINDOW_LINES = 40
IDENTIFIER = re.compile(r"[^\W\d]\w*")

_TEST_CALL = re.compile(r"""\b(?:it|test)(?:\.\w+)*\(\s*(['"`])(.+?)\1""")
_DECLARATION = re.compile(
    r"""\b(?:function\*?|func(?:\ \(.*?\))?|fn|fun|def)\s+(\w+)
      | \b(\w+)\s*[:=]\s*(?:async\s*)?(?:function\b|(?:\([^()]*\)[^=()]*|\w+\s*)=>)
      | ^[\w\s<>\[\],.*&:]*?\b(?!(?:if|for|while|switch|catch|try|function)\b)(\w+)
        \s*\([^;'"]*\)[^;()]*\{$""",
    re.VERBOSE,
)


@dataclass(frozen=True, order=True)
class Unit:
    """An outermost function, a class's header, a statement at module or class level, or other lines."""

    file: str
    start: int
    end: int
    name: str
    kind: Literal["function", "class", "statement", "window"]

    @property
    def lines(self) -> range:
        return range(self.start, self.end + 1)

    @property
    def label(self) -> str:
        return f"{self.file}::{self.name}"

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class Outline:
    """A file's lines and units. This one goes by the layout; a language that can parse gives a subclass."""

    is_parsed = False
    is_watchable = False
    """Whether run-time values can be had at its lines."""

    def __init__(self, file: str, text: str) -> None:
        self.file, self.text = file, text
        self.lines = text.removesuffix("\n").split("\n")
        self._words: dict[Unit, set[str]] = {}

    @cached_property
    def units(self) -> list[Unit]:
        return list(self._layout_units())

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def unit_at(self, line: int) -> Unit | None:
        return self._units_by_line.get(line)

    def docstring(self, unit: Unit) -> range:
        return range(0)

    def body_start(self, unit: Unit) -> int:
        return unit.start

    def extent(self, unit: Unit) -> range:
        """The unit's lines, and for a class those of its members too."""
        return unit.lines

    def not_run(self, unit: Unit, ran: set[int]) -> Iterable[tuple[int, int]]:
        """The first and last line of each block of a function in which none of these lines lies."""
        return ()

    def is_test(self, unit: Unit) -> bool:
        """Whether its form shows it to be test code, in a file that may be source."""
        return False

    def place_for(self, test: Sequence[str]) -> int:
        """The number of lines after which new test code goes, if it names no place itself."""
        return len(self.lines)

    def titled_test(self, test: str, stops: Sequence[int]) -> range | None:
        """The lines of a test that is no function, by its id and the lines at which its stack stops."""
        titled = [
            (len(found[2]), number)
            for number, line in enumerate(() if self.is_parsed else self.lines, 1)
            if (found := _TEST_CALL.search(line[:300])) and test.endswith(found[2])
        ]
        return range(start := max(titled)[1], self.end_of_block(start) + 1) if titled else None

    def source(self, unit: Unit) -> str:
        return "\n".join(self.lines[unit.start - 1 : unit.end])

    def words(self, unit: Unit) -> set[str]:
        if unit not in self._words:
            self._words[unit] = words_in(f"{unit.name} {self.source(unit)}")
        return self._words[unit]

    def raises_at(self, line: int) -> bool:
        """Whether the statement there raises an error on purpose."""
        return bool(re.match(r"\s*(raise|throw)\b", self.line(self.statement_at(line)[0])))

    def code(self, unit: Unit) -> dict[int, str]:
        """The unit's lines by number, without its docstring, comment lines and blank lines."""
        docstring = self.docstring(unit)
        lines = ((number, self.line(number).strip()) for number in unit.lines if number not in docstring)
        return {number: text for number, text in lines if text and not is_comment(text)}

    def statement_at(self, line: int) -> range:
        """The lines of the innermost statement there; of a compound one, all that it holds."""
        return range(line, line + 1)

    @cached_property
    def _markers(self) -> set[int]:
        """The lines of merge conflicts that belong to neither side, and so end no block."""
        found = conflicts_in(self.lines)
        return {at + 1 for whole, ours, theirs in found for at in {*whole} - {*ours, *theirs}}

    @cached_property
    def _units_by_line(self) -> dict[int, Unit]:
        return {line: unit for unit in self.units for line in unit.lines}

    def _layout_units(self) -> Iterator[Unit]:
        number = loose = 1
        while number <= len(self.lines):
            declared = _DECLARATION.search(self.line(number)[:200].strip())
            if declared:
                end = self.end_of_block(number)
                yield from self._windows(loose, number - 1)
                yield Unit(self.file, number, end, declared[declared.lastindex or 0], "function")
                number, loose = end, end + 1
            number += 1
        yield from self._windows(loose, len(self.lines))

    def end_of_block(self, start: int) -> int:
        end, depth = start, indent(self.line(start))
        for number in range(start + 1, len(self.lines) + 1):
            text = "" if number in self._markers else self.line(number).strip()
            if text and indent(self.line(number)) <= depth and not text.startswith((")", "{")):
                return number if text.startswith(("}", "end")) else end
            end = number if text else end
        return end

    def _windows(self, first: int, last: int) -> Iterator[Unit]:
        for start in range(first, last + 1, WINDOW_LINES):
            window = range(start, min(start + WINDOW_LINES, last + 1))
            if filled := [number for number in window if IDENTIFIER.search(self.line(number))]:
                yield Unit(self.file, filled[0], window[-1], UNNAMED, "window")


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())
