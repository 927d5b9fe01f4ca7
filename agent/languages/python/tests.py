"""The test part of a Python file that may hold source too: tests, fixtures, hooks and doctests."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from ...domain.lines import join_lines, split_lines
from ..base import ANYTHING, Piece, examples, first_altered
from .syntax import Function, Import, definitions, docstring_of, imported_name, lines_of, names_in, parse

_PLUGIN_NAME = re.compile(
    r"pytest_\w+|pytestmark|__test__|(?:set|tear)_?(?:up|down)_?(?:module|function)", re.I
)
_TEST_MEMBER = re.compile(r"_|test|assert|(?:set|tear)_?(?:up|down)", re.IGNORECASE)
_TEST_BLOCK = re.compile(r"^(?:@.*\n)*(?:(?:async )?def test|class Test).*\n(?:[ \t)].*\n|\n)*", re.MULTILINE)
_FRAMEWORK = re.compile(
    r"^(?:import|from) (?:pytest|unittest|hypothesis|mock|hamcrest|django\.test)\b", re.MULTILINE
)
_ASSERTING = re.compile(r"assert|AssertionError|pytest\.|self\.fail")
_ASSERTING_CALL = re.compile(
    r"(?:^|\.)_?assert(?!_never|_type)\w*$|^AssertionError$|^(?:pytest|self)\.(?:fail|raises)$"
)


def names_of_tests(lines: Sequence[str], seen: Collection[str]) -> tuple[set[str], bool]:
    """The names of the test part, and whether the file holds any source besides.

    `seen` are those that a run showed; a fixture or hook that is a method goes by `Class.method`. The
    imports, constants and checks that only tests and fixtures use are theirs. The rest may be the subject.
    """
    try:
        body = parse(lines).body
    except SyntaxError:
        return set(seen), True
    names = {*seen, *_obvious_tests(body), *_plugin_names(body)}
    hooks = {name for name in names if name.startswith("pytest_")}
    uses = {node: (set(_bound(node)), names_in(node)) for node in body}

    def only_serves_tests(node: ast.stmt, name: str) -> bool:
        users = [bound for other, (bound, used) in uses.items() if name in used and other is not node]
        is_theirs = bool(users) and all(bound & names - hooks for bound in users)
        return is_theirs and (not isinstance(node, Function | ast.ClassDef) or _is_check(node))

    while more := {name for node in body for name in uses[node][0] - names if only_serves_tests(node, name)}:
        names |= more
    defined = {name for node in body if not isinstance(node, Import) for name in uses[node][0]}
    return names, any(not name.startswith("__") for name in defined - names)


def alters_tests(old: Sequence[str], new: Sequence[str], names: Collection[str]) -> int | None:
    """The first line where the edit changes a doctest, what `names` stand for, or what is plainly a test."""
    try:
        before, after = parse(old), parse(new)
    except SyntaxError:
        return first_altered(old, new, *([*_test_blocks(lines), *examples(lines)] for lines in (old, new)))
    plugin = [*_plugin_names(after.body), *_plugin_methods(after.body)] if names else []
    # In a file that no run took tests from, a function with parameters is source, whatever it is called.
    guarded = {*names, *_obvious_tests(before.body, has_fixtures=False), *plugin}
    was, now = list(_statements_on(before, guarded)), list(_statements_on(after, guarded))
    doctests, words = _doctests(after, new), set(re.findall(r"\w+", join_lines(new)))
    for name, found in _doctests(before, old).items():
        # A private helper that goes altogether takes its examples along. Any that ran count as lost.
        is_gone = (own := name.rpartition(".")[2]).startswith("_") and "__" not in own and own not in words
        if not is_gone:
            was += found
            now += doctests.get(name, [])[: len(found)]  # An example added after them changes none.
    return first_altered(old, new, was, now)


def _test_blocks(lines: Sequence[str]) -> Iterator[Piece]:
    text = join_lines(lines)
    for found in _TEST_BLOCK.finditer(text):
        first = text.count("\n", 0, found.start()) + 1
        yield Piece(range(first, first + found[0].count("\n")), found[0].strip())


def checks(text: str) -> set[str]:
    """Beside fixtures, hooks or tests, an import of the framework says nothing of the rest."""
    is_framed = _FRAMEWORK.search(text)
    try:
        body = parse(split_lines(text)).body if is_framed or _may_hold_a_check(text) else []
    except SyntaxError:
        return set()
    found = {
        node.name: node for node in body if isinstance(node, Function | ast.ClassDef) and _is_check(node)
    }
    if is_framed and not any(chain(_obvious_tests(body), _plugin_names(body), _plugin_methods(body))):
        return {ANYTHING}
    # What the module's own code calls is a guard of that code.
    rest = (node for node in body if found and node not in found.values())
    return set(found).difference(*map(names_in, rest))


def _may_hold_a_check(text: str) -> bool:
    """A quick look, which spares most files of a large project the parser."""
    for block in re.split(r"\n(?=def |async def |class )", text) if _ASSERTING.search(text) else ():
        if block.startswith("class "):
            if 2 * len(_ASSERTING.findall(block)) > len(re.findall(r"\n(?: {2,4}|\t)def [^_]", block)):
                return True
        elif _ASSERTING.search(block) and not re.search(r"\n    return [^\s#]", block):
            return True
    return False


def _is_check(node: ast.stmt) -> bool:
    """Whether it is there to assert: a function that gives and keeps nothing, or a class mostly of those."""
    if isinstance(node, ast.ClassDef):
        methods = [each for each in node.body if isinstance(each, Function) and each.name[0] != "_"]
        return 2 * sum(map(_is_check, methods)) > len(methods)
    return _ends_in_assertion(node) and not any(map(_is_effect, ast.walk(node)))


def _ends_in_assertion(node: ast.AST | None) -> bool:
    match node:
        case ast.Assert():
            return True
        case ast.Expr(value=inner) | ast.Await(value=inner) | ast.Raise(exc=inner):
            return _ends_in_assertion(inner)
        case ast.Call(func=ast.Name() | ast.Attribute() as callee):
            return bool(_ASSERTING_CALL.search(ast.unparse(callee)))
        case ast.Name(id="AssertionError"):
            return True
        case ast.With(items=items) if any(_ends_in_assertion(each.context_expr) for each in items):
            return True
    # A branch that only ends so, as `else: assert False` does, is a guard.
    body = getattr(node, "body", None)
    return isinstance(body, list) and _ends_in_assertion(body[-1])


def _is_effect(node: ast.AST) -> bool:
    match node:
        case ast.Return(value=value):
            return value is not None
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()) | ast.Global() | ast.Yield():
            return True
    return False


def _obvious_tests(body: Sequence[ast.stmt], *, has_fixtures: bool = True) -> Iterator[str]:
    """Tests that can be told without a run, which may not have got as far as collecting them."""

    def is_test(function: Function) -> bool:
        given = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)} - {"self"}
        asserts = any(isinstance(node, ast.Assert) for node in ast.walk(function))
        asserts = asserts or any(name.startswith("assert") for name in names_in(function))
        gives = any(isinstance(at, ast.Return | ast.Yield) and at.value for at in _own_parts(function))
        return asserts and not gives and (has_fixtures or not given)

    for node in body:
        if isinstance(node, Function) and node.name.startswith("test") and is_test(node):
            yield node.name
        elif isinstance(node, ast.ClassDef):
            methods = [each for each in node.body if isinstance(each, Function)]
            others = [each for each in methods if not _TEST_MEMBER.match(each.name)]
            if sum(each.name.startswith("test") and is_test(each) for each in methods) > len(others):
                yield node.name


def _own_parts(node: ast.AST) -> Iterator[ast.AST]:
    """Its statements and what they yield, without those of the functions inside it."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, Function | ast.expr) or isinstance(child, ast.Yield):
            yield child
            yield from _own_parts(child)


def _plugin_names(body: Sequence[ast.stmt]) -> Iterator[str]:
    for node in body:
        marks = {name for each in getattr(node, "decorator_list", ()) for name in names_in(each)}
        yield from (
            name for name in _bound(node) if _PLUGIN_NAME.fullmatch(name) or marks & {"fixture", "hookimpl"}
        )


def _plugin_methods(body: Sequence[ast.stmt]) -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from (f"{node.name}.{name}" for name in _plugin_names(node.body))


def _bound(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
        case ast.alias():
            yield imported_name(node)
        case ast.Name(ctx=ast.Store() | ast.Del()):
            yield node.id
        case _:
            yield from (name for child in ast.iter_child_nodes(node) for name in _bound(child))


def _statements_on(module: ast.Module, names: Collection[str]) -> Iterator[Piece]:
    """Those that bind one of the names or, outside any definition, do something to one."""
    for node in module.body:
        if isinstance(node, Import):
            aliases = (alias for alias in node.names if imported_name(alias) in names)
            yield from (
                Piece(lines_of(node), (getattr(node, "module", ""), ast.dump(alias))) for alias in aliases
            )
            continue
        touched = {*_bound(node), *(() if isinstance(node, Function | ast.ClassDef) else names_in(node))}
        if not touched.isdisjoint(names):
            yield Piece(lines_of(node), ast.dump(node))
        elif isinstance(node, ast.ClassDef):
            members = (each for each in node.body if any(f"{node.name}.{at}" in names for at in _bound(each)))
            yield from (Piece(lines_of(each), ast.dump(each)) for each in members)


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
