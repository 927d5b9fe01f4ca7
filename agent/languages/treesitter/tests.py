"""The test part of a file that may hold source too."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..base import ANYTHING, Piece
from .declarators import macro_arguments
from .syntax import Definition, Source, is_comment, lines_of, names_in, text_of, tokens, walk

if TYPE_CHECKING:
    from tree_sitter import Node

ASSERTS = re.compile(r"\bassert\.\w*(?:[eE]qual|throws|rejects|match)\w*\(|\bexpect\(.*\)\s*\.(?:to|not|re)")
_MODIFIER = re.compile(r"\.(?:only|skip|todo|each)\b")
_PLACEHOLDER = re.compile(r"%[a-z#]|\$\{.*?\}|\$[\w.]+")
_EFFECT = re.compile(r"\breturn [^;\n].*|\b(?:this|self)\.\w+\s*[-+]?=[^=]")
_CONDITION = re.compile(r"\s*#\s*(if|el|endif)")
_FENCE = re.compile(r"\s*(?:```|~~~)")


class TitledTest(NamedTuple):
    """A call such as `it("adds", ...)`, `describe(...)` or `t.Run(...)`."""

    title: str
    lines: range

    @property
    def pattern(self) -> str:
        """For the title as a runner reports it: with its placeholders filled, and Go's underscores."""
        first, *rest = _PLACEHOLDER.split(self.title)
        # Few wildcards, so that no title makes matching slow.
        parts = [first, *rest[:1], *rest[1:][-1:]]
        return ".*".join("[ _]".join(map(re.escape, re.split("[ _]", part))) for part in parts)


class TestPart:
    def __init__(self, source: Source) -> None:
        self.source, self.grammar = source, source.grammar

    @cached_property
    def calls(self) -> list[Node]:
        """Each call that registers a test, a suite or a hook, outer ones first."""
        if not re.search(self.grammar.test_call, self.source.text):
            return []
        return [node for node in walk(self.source.root) if self._registers(node)]

    @cached_property
    def titled(self) -> list[TitledTest]:
        firsts = ((_arguments(call)[0], call) for call in self.calls)
        macros = (each for each in self.marked if not each.attributes and each.kind == "function")
        return [
            TitledTest(macro_arguments(self.source, at.core)[0], at.lines)
            for at in macros
            if '"' in self.source.lines[at.line - 1]
        ] + [
            TitledTest(
                re.sub(r"\\(.)", r"\1", text_of(first)[1:-1]) if "string" in first.type else "%s",
                lines_of(call),
            )
            for first, call in firsts
            if not _is_function(first)
        ]

    @cached_property
    def marked(self) -> list[Definition]:
        """What an attribute or a macro makes a test, or builds only for tests."""
        attribute, macro = (
            re.compile(self.grammar.test_attribute),
            re.compile(self.grammar.test_macro.encode()),
        )
        return [
            each
            for each in self.source.outermost
            if any(attribute.match("".join(tokens(at))) for at in each.attributes)
            or macro.match(self.source.data, each.node.start_byte)
        ]

    @property
    def modules(self) -> list[Definition]:
        return [each for each in self.marked if each.core.type == "mod_item"]

    @cached_property
    def switches(self) -> list[Node]:
        pattern, data = re.compile(self.grammar.test_switch.encode()), self.source.data
        starts = {found.start() for found in pattern.finditer(data)}

        def holds_one(node: Node) -> bool:
            return node.start_byte not in starts or node == self.source.root

        nodes = walk(self.source.root, holds_one) if starts else ()
        return [node for node in nodes if not holds_one(node) and node.child_count and not is_comment(node)]

    @property
    def has_tests(self) -> bool:
        return bool(self.calls or self.marked)

    @cached_property
    def nodes(self) -> list[Node]:
        """The tests and all that only serves them, in the order of the file."""
        marked = (node for each in self.marked for node in (*each.attributes, each.node))
        found = [*self.calls, *self.switches, *marked]
        if self.has_tests:
            found += self._serving(found)
        outer: list[Node] = []
        for node in sorted(found, key=lambda node: (node.start_byte, -node.end_byte)):
            if not outer or node.start_byte >= outer[-1].end_byte:
                outer.append(node)
        return outer

    def is_marked(self, node: Node) -> bool:
        return _covers([each.node for each in self.marked], node)

    def holds(self, node: Node) -> bool:
        return _covers(self.nodes, node)

    @property
    def pieces(self) -> list[Piece]:
        return [
            *(
                Piece(lines_of(node), (self.source.meaning(node), self._conditions(node)))
                for node in self.nodes
            ),
            *map(Piece._make, self.examples),
        ]

    def _conditions(self, node: Node) -> list[str]:
        """The preprocessor's, under which it is built."""
        opened: list[str] = []
        for line in self.source.lines[: node.start_point[0]]:
            if found := _CONDITION.match(line):
                above = "" if found[1] == "if" else "".join(opened[-1:])
                opened = opened[: len(opened) - bool(above)] + [above + line.strip()] * (found[1] != "endif")
        return opened

    @property
    def code_and_tests(self) -> tuple[str, str]:
        """The text without what is marked as tests, and that. Tests in a file of their own are not here."""
        code, tests, start, data = b"", b"", 0, self.source.data
        for each in self.marked:
            if each.first.start_byte >= start:
                code += data[start : each.first.start_byte]
                start = each.node.end_byte
                tests += data[each.first.start_byte : start] + b"\n"
        return (code + data[start:]).decode(errors="replace"), tests.decode(errors="replace")

    @property
    def checks(self) -> set[str]:
        """As `Language.checks`. Beside tests, an import of the framework says nothing of the rest."""
        source, nodes = self.source, [*self.calls, *(each.node for each in self.marked)]
        is_mixed = self.grammar.has_inline_tests and self.has_tests
        if not is_mixed and re.search(self.grammar.framework, source.text):
            return {ANYTHING}
        blocks = (each for each in source.outermost if each.kind != "class" and not _covers(nodes, each.node))
        functions = [each for each in blocks if each.is_block or _function_in(each.node)]
        found = [each for each in functions if self._is_check(each)]
        if functions == found and (found or self.calls):
            return {ANYTHING}
        guards = names_in(*(each.node for each in functions if each not in found)) if found else set()
        # A method or two that assert do not make their class a check.
        share = Counter(each.owner for each in found)
        whole = Counter(each.owner for each in functions if each.short_name not in self.grammar.constructors)
        offered = (each for each in found if not each.owner or 2 * share[each.owner] > whole[each.owner])
        return {each.short_name for each in offered} - guards

    def _is_check(self, function: Definition) -> bool:
        """Whether it registers tests, or ends in an assertion and neither gives nor keeps a value."""
        if any(_covers([function.node], call) for call in self.calls):
            return True
        core = function.core if function.is_block else _function_in(function.node) or function.core
        body = core.child_by_field_name("body") or core
        parts = [each for each in body.named_children if not is_comment(each)]
        last = text_of(parts[-1] if parts and "block" in body.type else body)
        effects = (found[0] for found in _EFFECT.finditer(text_of(body)))
        asserts = re.compile(self.grammar.assertion).search
        return bool(asserts(last)) and all(map(asserts, effects))

    @cached_property
    def examples(self) -> list[tuple[range, list[str]]]:
        """The fenced code in doc comments: its place and its lines."""
        found, opened, code = [], 0, []
        marker, is_block = re.compile(self.grammar.doc_comment), False
        for number, line in enumerate(self.source.lines, 1):
            prefix = marker.match(line)
            is_block = (is_block or bool(prefix and "/*" in prefix[0])) and "*/" not in line
            if not prefix and not is_block:
                continue
            text = line[prefix.end() :] if prefix else line.lstrip(" \t*")
            is_fence = _FENCE.match(text)
            if opened or is_fence:
                code.append(text.strip())
            if is_fence and opened:
                found.append((range(opened, number + 1), code))
                opened, code = 0, []
            elif is_fence:
                opened = number
        return [*found, (range(opened, opened + len(code)), code)] if opened else found

    def _registers(self, node: Node) -> bool:
        if node.type != "call_expression" or not (arguments := _arguments(node)):
            return False
        callee = node.child_by_field_name("function")
        start = self.source.data[node.start_byte : min(node.start_byte + 80, node.end_byte)]
        if not re.match(self.grammar.test_call, start.decode(errors="replace")):
            return False
        is_titled = "string" in arguments[0].type and _MODIFIER.search(text_of(callee))
        return bool(is_titled) or any(map(_is_function, arguments))

    def _serving(self, tests: list[Node]) -> Iterator[Node]:
        """Statements about the tests' own words, and the constants and checks that only tests use."""
        words = re.compile(self.grammar.test_words)
        rest = [each for each in self.source.outermost if not _covers(tests, each.node)]
        for node in self.source.imports:
            if any(map(words.fullmatch, names_in(node))):
                yield node
        used = {each.node: names_in(each.node) for each in rest}
        wanted = names_in(*tests)
        for each in rest:
            text, name = text_of(each.node), each.name.partition(".")[0]
            if words.fullmatch(name or re.split(r"\W", text, maxsplit=1)[0]):
                yield each.node
            elif name in wanted and not self.grammar.tests_beside_source:
                is_private = not re.match(self.grammar.exports, text) and not any(
                    name in names for node, names in used.items() if node != each.node
                )
                if is_private and (ASSERTS.search(text) or not each.is_block):
                    yield each.node


def _covers(nodes: list[Node], inner: Node) -> bool:
    """A statement is its call, and a semicolon."""
    return any(at.start_byte <= inner.start_byte and inner.end_byte <= at.end_byte + 1 for at in nodes)


def _arguments(call: Node) -> list[Node]:
    given = call.child_by_field_name("arguments")
    return [each for each in given.named_children if not is_comment(each)] if given else []


def _function_in(statement: Node) -> Node | None:
    """It may have no name, as in `module.exports = () => {}`."""
    return next((each for each in walk(statement) if each.is_named and _is_function(each)), None)


def _is_function(node: Node) -> bool:
    return "func" in node.type
