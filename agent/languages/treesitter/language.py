"""Any language that has a grammar behind the seam, and the units of a file that it has parsed."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from ...domain.change import Snippet
from ...domain.conflicts import conflicts_in, sides_of
from ...domain.lines import split_lines
from ...domain.suspects import Suspect
from ..base import INLINE, Fault, Language, ProjectFiles, first_altered
from ..functions import Code
from ..outline import UNNAMED, Outline, Unit
from .functions import GrammarFile, parse_snippet, read_code
from .imports import scripts_named
from .syntax import Definition, Grammar, Source, lines_of, walk
from .tests import TestPart, TitledTest

LONG_FUNCTION = 60
"""The functions inside a longer one are units too: it may be a whole module, or a factory."""
_DOC_TEST = re.compile(r"\(line (\d{1,7})\)")


class TreeSitter(Language):
    """The grammar's wheel is imported when the first file of its language is parsed."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar, self.name = grammar, grammar.name
        self.suffixes, self.labels, self.constructors = grammar.suffixes, grammar.labels, grammar.constructors
        self.implied_calls = grammar.implied_calls
        self.has_inline_tests = grammar.has_inline_tests
        self.tests_beside_source = grammar.tests_beside_source
        self.tests_are_programs = grammar.tests_are_programs

    def outline(self, file: str, text: str) -> Outline:
        outline = GrammarOutline(self.grammar, file, text)
        # A grammar recovers from a small fault, but not from a merge conflict or an unclosed brace.
        broken = (unit for unit in outline.units if outline.is_unparsed(unit) and len(unit.lines) > 1)
        is_adrift = outline.parsed.root.is_error and "ERROR" not in self.grammar.groups
        is_lost = is_adrift or any(broken) or conflicts_in(outline.lines)
        return Outline(file, text) if not outline.is_parsed and is_lost else outline

    def imports(self, outline: Outline, project: ProjectFiles) -> Iterable[str]:
        source = (
            outline.parsed if isinstance(outline, GrammarOutline) else Source(self.grammar, outline.lines)
        )
        return self.grammar.resolve(outline.file, source, project)

    def module_files(self, stem: str, suffix: str) -> list[str]:
        return [stem + each for each in self.grammar.related or self.suffixes]

    def faults(self, lines: Sequence[str]) -> list[Fault]:
        return Source(self.grammar, lines).faults

    def defines(self, snippet: Snippet, *, or_declares: bool = False) -> bool:
        if snippet.language not in self.labels:
            return False
        source, imports = parse_snippet(self.grammar, snippet.lines)
        given = source.outermost
        if any(each.kind == "function" and not each.node.is_error for each in given):
            # Printed output may look like a function, and is then full of faults.
            return not source.faults or bool(snippet.language)
        are_constants = all(each.short_name.isupper() for each in given if each.kind != "class")
        return or_declares and not source.faults and bool(given or imports) and are_constants

    def read_code(self, snippet: Snippet, path: str, named: str) -> Code[Definition]:
        return read_code(self.grammar, snippet.lines, named)

    def editable(self, path: str, lines: list[str], suspects: Sequence[Suspect]) -> GrammarFile:
        return GrammarFile(self.grammar, path, lines, suspects)

    def test_part(self, path: str, lines: Sequence[str], seen: set[str]) -> tuple[set[str], bool]:
        """The part needs no names, since its form tells it. A file without exports may be mixed too."""
        part = self._tests(lines)
        source = part.source
        if re.search(self.grammar.exports, source.text) or self.tests_beside_source:
            return set(), False
        if not part.has_tests:
            return set(), bool(seen - {INLINE})
        has_subject = any(each.is_block and not part.holds(each.node) for each in source.outermost)
        uses_project = re.search(r"""\b(?:from|require)\s*\(?["'](?:\.|[@~]/)""", source.text)
        return set(), bool(uses_project) or not has_subject

    def is_test_script(self, text: str) -> bool:
        is_check = re.search(self.grammar.checks, text) and not re.search(self.grammar.exports, text)
        return bool(is_check) and not self._tests(split_lines(text)).has_tests

    def checks(self, text: str) -> set[str]:
        signs = self.grammar.framework, self.grammar.assertion, self.grammar.test_call
        return self._tests(split_lines(text)).checks if any(re.search(at, text) for at in signs) else set()

    def usage_words(self, file: str, text: str) -> Collection[str]:
        if not self.grammar.shares_names:
            return super().usage_words(file, text)
        return {each.name for each in Source(self.grammar, split_lines(text)).outermost if not each.owner}

    def code_and_tests(self, text: str) -> tuple[str, str]:
        if not self.tests_beside_source:
            return text, ""
        code, tests = self._tests(split_lines(text)).code_and_tests if "test" in text else (text, "")
        # To declare a module is not to use it.
        return re.sub(r"\bmod\s+\w+\s*;", "", code), tests

    def built_for_tests(self, file: str, project: ProjectFiles) -> Iterable[str]:
        return self.grammar.built_for_tests(self.grammar, file, project)

    def alters_tests(self, old: Sequence[str], new: Sequence[str], names: Collection[str]) -> int | None:
        if not self.has_inline_tests:
            return None
        after, versions = self._tests(new).pieces, [old, *(sides_of(old) if conflicts_in(old) else ())]
        found = [first_altered(lines, new, self._tests(lines).pieces, after) for lines in versions]
        return found[0] if all(found) else None

    def _tests(self, lines: Sequence[str]) -> TestPart:
        return TestPart(Source(self.grammar, lines))


class Components(Language):
    """Markup around a script. No grammar of ours reads it, but its imports are those of any script."""

    suffixes = (".vue", ".svelte")

    def imports(self, outline: Outline, project: ProjectFiles) -> Iterable[str]:
        return scripts_named(outline.file, outline.text, project)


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
