"""Any tree-sitter grammar behind the seam."""

import re
from collections.abc import Collection, Iterable, Sequence

from ...domain.change import Snippet
from ...domain.conflicts import conflicts_in, sides_of
from ...domain.lines import split_lines
from ...domain.suspects import Suspect
from ..base import INLINE, Code, EditableFile, Fault, Language
from ..outline import Outline
from ..pieces import first_altered
from ..project import Project
from .functions import GrammarFile, parse_snippet, read_code
from .imports import scripts_named
from .outline import GrammarOutline
from .syntax import Grammar, Source
from .tests import TestPart


class TreeSitter(Language):
    """The grammar's wheel is imported when the first file of its language is parsed."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar, self.name = grammar, grammar.name
        self.suffixes, self.labels, self.constructors = grammar.suffixes, grammar.labels, grammar.constructors
        self.implied_calls = grammar.implied_calls
        self.has_inline_tests, self.tests_beside_source = (
            grammar.has_inline_tests,
            grammar.tests_beside_source,
        )

    def outline(self, file: str, text: str) -> Outline:
        outline = GrammarOutline(self.grammar, file, text)
        # A grammar recovers from a small fault, but not from a merge conflict or an unclosed brace.
        broken = (unit for unit in outline.units if outline.is_unparsed(unit) and len(unit.lines) > 1)
        is_lost = outline.parsed.root.is_error or any(broken) or conflicts_in(outline.lines)
        return Outline(file, text) if not outline.is_parsed and is_lost else outline

    def imports(self, outline: Outline, project: Project) -> Iterable[str]:
        source = (
            outline.parsed if isinstance(outline, GrammarOutline) else Source(self.grammar, outline.lines)
        )
        return self.grammar.resolve(outline.file, source, project)

    def namesakes(self, stem: str, suffix: str) -> list[str]:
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

    def read_code(self, snippet: Snippet, path: str, named: str) -> Code:
        return read_code(self.grammar, snippet.lines, named)

    def editable(self, path: str, lines: list[str], suspects: Sequence[Suspect]) -> EditableFile:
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

    def handles(self, file: str, text: str) -> Collection[str]:
        if not self.grammar.shares_names:
            return super().handles(file, text)
        return {each.name for each in Source(self.grammar, split_lines(text)).outermost if not each.owner}

    def halves(self, text: str) -> tuple[str, str]:
        if not self.tests_beside_source:
            return text, ""
        code, tests = self._tests(split_lines(text)).halves if "test" in text else (text, "")
        # To declare a module is not to use it.
        return re.sub(r"\bmod\s+\w+\s*;", "", code), tests

    def built_for_tests(self, file: str, project: Project) -> Iterable[str]:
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

    def imports(self, outline: Outline, project: Project) -> Iterable[str]:
        return scripts_named(outline.file, outline.text, project)
