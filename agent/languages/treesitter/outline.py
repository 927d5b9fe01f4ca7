"""The units of a file that a grammar has parsed."""

import re
from collections.abc import Iterator, Sequence

from ..outline import UNNAMED, Outline, Unit
from .syntax import Definition, Grammar, Source, lines_of, walk
from .tests import TestPart, TitledTest

LONG_FUNCTION = 60
"""The functions inside a longer one are units too: it may be a whole module, or a factory."""
_DOC_TEST = re.compile(r"\(line (\d{1,7})\)")


class GrammarOutline(Outline):
    def __init__(self, grammar: Grammar, file: str, text: str) -> None:
        super().__init__(file, text)
        self.parsed = Source(grammar, self.lines)
        self.tests = TestPart(self.parsed)
        self.is_parsed = not self.parsed.faults
        self._definitions = dict(self._units())
        self.units = list(self._definitions)

    def is_test(self, unit: Unit) -> bool:
        return self.tests.holds(self._definitions[unit].node)

    def is_unparsed(self, unit: Unit) -> bool:
        return self._definitions[unit].node.is_error

    def extent(self, unit: Unit) -> range:
        return self._definitions[unit].lines

    def statement_at(self, line: int) -> range:
        nodes = walk(self.parsed.root, lambda node: line in lines_of(node))
        spans = (lines_of(node) for node in nodes if node.type.endswith(("_statement", "_declaration")))
        # The last expression of a Rust block is no statement, and must not stand for its whole function.
        unit = self.unit_at(line)
        inside = (span for span in spans if line in span and not (unit and span == unit.lines))
        return min(inside, key=len, default=range(line, line + 1))

    def place_for(self, test: Sequence[str]) -> int:
        """Inside the file's test module, whose imports and helpers it will want, unless it brings its own."""
        modules = [each.lines[-1] for each in self.tests.modules if self.line(each.lines[-1]).strip() == "}"]
        brings_one = TestPart(Source(self.parsed.grammar, test)).modules
        return modules[-1] - 1 if modules and not brings_one else len(self.lines)

    def titled_test(self, test: str, stops: Sequence[int]) -> range | None:
        if example := _DOC_TEST.search(test):
            return next((lines for lines, _ in self.tests.examples if int(example[1]) in lines), None)
        titled, test = self.tests.titled, test[-500:]

        def fit(one: TitledTest) -> tuple[bool, int, int]:
            around = (each for each in titled if each != one and one.lines[0] in each.lines)
            suites = sum(bool(re.search(rf"(?<!\w){each.pattern}(?!\w)", test)) for each in around)
            return one in stopped, suites, len(one.title)

        stopped = [one for one in titled if any(stop in one.lines for stop in stops)]
        worded = (one for one in titled if one.pattern.strip(".*"))
        if named := [one for one in worded if re.search(rf"(?<!\w){one.pattern}(?:#\d+)?$", test)]:
            return max(named, key=fit).lines
        return min((one.lines for one in stopped), key=len, default=None) or self._made_by_macro(test)

    def _made_by_macro(self, test: str) -> range | None:
        """As in `case!(adds, ...)`. The call is all that the test has of its own."""
        call = re.compile(rf"\s*[\w:]+!\s*[(\[{{]\s*{re.escape(test.rpartition('::')[2])}\b")
        statements = (unit for unit in self.units if unit.kind == "statement")
        return next((unit.lines for unit in statements if call.match(self.source(unit))), None)

    def _units(self) -> Iterator[tuple[Unit, Definition]]:
        for each in self.parsed.outermost:
            lines = each.lines
            if each.kind == "class":
                lines = range(lines[0], lines_of(each.core.child_by_field_name("body") or each.core)[0] + 1)
            # Like a class's header, a shape runs no code, and is no suspect by its name alone.
            kind = "class" if each.is_shape else each.kind
            yield Unit(self.file, lines[0], lines[-1], each.name or UNNAMED, kind), each
            is_long = len(lines) > (LONG_FUNCTION if each.kind == "function" else 2)
            for inner in self.parsed.nested(each) if is_long and not self.tests.holds(each.node) else ():
                yield Unit(self.file, inner.lines[0], inner.lines[-1], inner.name, "function"), inner
