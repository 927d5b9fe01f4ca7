"""The test part of a Python file that may hold source too: tests, fixtures, hooks and doctests."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Sequence

from ...domain.lines import join_lines, split_lines
from ..pieces import Piece, examples, first_altered
from .syntax import Function, definitions, docstring_of, names_in, parse, span

_PLUGIN_NAME = re.compile(
    r"pytest_\w+|pytestmark|__test__|(?:set|tear)_?(?:up|down)_?(?:module|function)", re.I
)
_TEST_MEMBER = re.compile(r"_|test|assert|(?:set|tear)_?(?:up|down)", re.IGNORECASE)
_TEST_BLOCK = re.compile(r"^(?:@.*\n)*(?:(?:async )?def test|class Test).*\n(?:[ \t)].*\n|\n)*", re.MULTILINE)


def names_of_tests(
    lines: Sequence[str], seen: Collection[str], is_used_elsewhere: Callable[[str], bool], *, inline: bool
) -> tuple[set[str], bool]:
    """The top-level names of the test part, and whether the file holds any source besides.

    `seen` are those that a run showed. What only they use belongs to them, except that in a file of
    `inline` tests a function or class is their subject unless it ends in an assertion.
    """
    try:
        body = parse(lines).body
    except SyntaxError:
        return set(seen), True
    names = {*seen, *_evident(body), *_plugin_names(body)}
    uses = {node: (set(_bound(node)), names_in(node)) for node in body}

    def only_serves_tests(node: ast.stmt, name: str) -> bool:
        users = [bound for other, (bound, used) in uses.items() if name in used and other is not node]
        if not users or not all(bound & names for bound in users):
            return False
        if _is_import(node):
            return True
        if inline and isinstance(node, Function | ast.ClassDef):
            return isinstance(node.body[-1], ast.Assert)
        members = [each.name for each in getattr(node, "body", ()) if isinstance(each, Function)]
        return not any(is_used_elsewhere(each) for each in (name, *members) if not each.startswith("__"))

    while more := {name for node in body for name in uses[node][0] - names if only_serves_tests(node, name)}:
        names |= more
    defined = {name for node in body if not _is_import(node) for name in uses[node][0]}
    return names, any(not name.startswith("__") for name in defined - names)


def alters_tests(old: Sequence[str], new: Sequence[str], names: Collection[str]) -> int | None:
    """The first line where the edit changes a doctest, what `names` stand for, or what is plainly a test."""
    try:
        before, after = parse(old), parse(new)
    except SyntaxError:
        return first_altered(old, new, *([*_test_blocks(lines), *examples(lines)] for lines in (old, new)))
    guarded = {*names, *_evident(before.body), *(_plugin_names(after.body) if names else ())}
    was, now = list(_statements_on(before, guarded)), list(_statements_on(after, guarded))
    doctests, words = _doctests(after, new), set(re.findall(r"\w+", join_lines(new)))
    for name, found in _doctests(before, old).items():
        # A private helper that goes altogether takes its examples along. Any that ran count as lost.
        is_gone = (own := name.rpartition(".")[2]).startswith("_") and "__" not in own and own not in words
        if not is_gone:
            was += found
            now += doctests.get(name, ())
    return first_altered(old, new, was, now)


def _test_blocks(lines: Sequence[str]) -> Iterator[Piece]:
    text = join_lines(lines)
    for found in _TEST_BLOCK.finditer(text):
        first = text.count("\n", 0, found.start()) + 1
        yield Piece(range(first, first + found[0].count("\n")), found[0].strip())


def is_mostly_assertions(lines: Sequence[str]) -> bool:
    def ends_in_one(node: ast.stmt) -> bool:
        if isinstance(node, Function | ast.For | ast.With):
            return ends_in_one(node.body[-1])
        return isinstance(node, ast.Assert)

    try:
        defined = [node for node in parse(lines).body if isinstance(node, Function | ast.ClassDef)]
    except SyntaxError:
        return False
    return 2 * sum(map(ends_in_one, defined)) >= len(defined) > 0


def _evident(body: Sequence[ast.stmt]) -> Iterator[str]:
    """Tests that can be told without a run, which may not have got as far as collecting them."""
    for node in body:
        if isinstance(node, Function) and _is_test(node):
            yield node.name
        elif isinstance(node, ast.ClassDef):
            methods = [each for each in node.body if isinstance(each, Function)]
            others = [each for each in methods if not _TEST_MEMBER.match(each.name)]
            if sum(map(_is_test, methods)) > len(others):
                yield node.name


def _is_test(function: Function) -> bool:
    asserts = any(isinstance(node, ast.Assert) for node in ast.walk(function))
    asserts = asserts or any(name.startswith("assert") for name in names_in(function))
    return function.name.startswith("test") and asserts


def _plugin_names(body: Sequence[ast.stmt]) -> Iterator[str]:
    for node in body:
        marks = {name for each in getattr(node, "decorator_list", ()) for name in names_in(each)}
        yield from (
            name for name in _bound(node) if _PLUGIN_NAME.fullmatch(name) or marks & {"fixture", "hookimpl"}
        )


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _bound(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
        case ast.alias():
            yield node.asname or node.name.partition(".")[0]
        case ast.Name(ctx=ast.Store() | ast.Del()):
            yield node.id
        case _:
            yield from (name for child in ast.iter_child_nodes(node) for name in _bound(child))


def _statements_on(module: ast.Module, names: Collection[str]) -> Iterator[Piece]:
    """Those that bind one of the names or, outside any definition, do something to one."""
    for node in module.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            aliases = (alias for alias in node.names if next(_bound(alias)) in names)
            yield from (
                Piece(span(node), (getattr(node, "module", ""), ast.dump(alias))) for alias in aliases
            )
            continue
        touched = {*_bound(node), *(() if isinstance(node, Function | ast.ClassDef) else names_in(node))}
        if not touched.isdisjoint(names):
            yield Piece(span(node), ast.dump(node))


def _doctests(module: ast.Module, lines: Sequence[str]) -> dict[str, list[Piece]]:
    """The examples that doctest would run, by the name of what they document."""
    found: dict[str, list[Piece]] = {}
    for name, node in [("", module), *((at.name, at.node) for at in definitions(module, lines))]:
        holder = node if name == "__test__" else docstring_of(node)
        for part in ast.walk(holder) if holder else ():
            if isinstance(part, ast.Constant):
                for at, shown in examples(split_lines(str(part.value))):
                    place = range(part.lineno + at.start - 1, part.lineno + at.stop - 1)
                    found.setdefault(name, []).append(Piece(place, shown))
    return found
