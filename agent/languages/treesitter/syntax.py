"""Source as definitions with their places, in any grammar, for files and for a reply's code alike."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

from ...domain.lines import indent_of, join_lines
from ...domain.text import headline
from ..base import Fault, ProjectFiles

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

NEVER = "(?!)"
_DEPTH_LIMIT = 60
_DECLARATOR = re.compile(r"\w+_spec(?:_list)?|variable_declarat(?:or|ion)")
_TYPE_NAME = re.compile(r"(\w+)\s*(?:[<\[].*)?\W*$", re.DOTALL)
_EXPORTS = re.compile(r"^(?:module\.)?exports\b\.?|\bprototype\.|^this\.")


@dataclass(frozen=True)
class Grammar:
    """Kinds of node are given as the grammar names them, with spaces between; the rest are patterns."""

    name: str
    loader: str
    """The wheel's module and the function in it."""
    suffixes: tuple[str, ...]
    labels: tuple[str, ...]
    functions: str
    classes: str
    """What has members, and gives them its name."""
    declarations: str
    """Constants, variables and types. One whose value is a function or a class counts as that."""
    imports: str
    resolve: Callable[[str, Source, ProjectFiles], Iterable[str]]
    """The project's files that the file at this path uses."""
    types: str = ""
    """The declarations that only give a shape, unless they hold a value or an attribute's text."""
    readable: Callable[[bytes], bytes] = lambda data: data
    """The text with blanks for what would confuse the grammar."""
    name_of: Callable[[Source, Node], str] | None = None
    """The name of a definition, where no field of its node has that."""
    wrappers: str = ""
    """What only stands around a definition, as `export` does."""
    groups: str = ""
    """What holds definitions and adds nothing to their names."""
    attributes: str = ""
    """What stands before a definition and belongs to it."""
    holders: tuple[str, ...] = ()
    """Ways to open a class called `%s`, where a method given by itself may not parse."""
    member: str = NEVER
    """A function that must go into a class."""
    constructors: tuple[str, ...] = ()
    implied_calls: tuple[tuple[str, str], ...] = ()
    related: tuple[str, ...] = ()
    """The suffixes of the files that one of ours may import, if there are others."""
    test_call: str = NEVER
    test_attribute: str = NEVER
    test_macro: str = NEVER
    """What begins a function that is a test."""
    test_switch: str = NEVER
    """What brings in a runner or decides whether tests exist; it is matched at the start of a node."""
    test_words: str = NEVER
    """The names that tests rely on, which a file with tests may not define anew."""
    doc_comment: str = NEVER
    checks: str = NEVER
    """What marks a file as a test script, unless it `exports` something."""
    exports: str = NEVER
    has_inline_tests: bool = False
    tests_beside_source: bool = False
    tests_are_programs: bool = False
    framework: str = NEVER
    """An import of a test framework, or a use of one that needs none."""
    assertion: str = NEVER
    shares_names: bool = False
    """Whether a package's files use each other's definitions without an import."""
    built_for_tests: Callable[[Grammar, str, ProjectFiles], Iterable[str]] = lambda *_: ()


@dataclass(frozen=True)
class Definition:
    name: str
    """Qualified, as in `Cart.total`; empty for a statement that defines nothing."""
    kind: Literal["function", "class", "statement"]
    node: Node
    """With its wrappers, and without its attributes."""
    core: Node
    """The function or class itself."""
    source: Source
    attributes: tuple[Node, ...]
    holder: Definition | None
    """The function or statement that it is nested in."""

    @property
    def first(self) -> Node:
        return (*self.attributes, self.node)[0]

    @property
    def lines(self) -> range:
        return range(lines_of(self.first)[0], lines_of(self.node).stop)

    @property
    def line(self) -> int:
        return self.lines[0]

    @property
    def indent(self) -> str:
        return indent_of(self.source.lines[self.lines[0] - 1])

    @property
    def is_block(self) -> bool:
        return self.kind != "statement"

    @property
    def is_shape(self) -> bool:
        if self.kind != "statement" or self.core.type not in self.source.grammar.types.split():
            return False
        return not any(word == "=" or '"' in word for word in tokens(*self.attributes, self.node))

    @property
    def owner(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def header(self) -> list[str]:
        """The tokens before the body."""
        body = self.core.child_by_field_name("body") or self.core
        return [text_of(leaf) for leaf in leaves(self.node) if leaf.end_byte <= body.start_byte]

    def answers_to(self, name: str) -> bool:
        return f".{self.name}".endswith(f".{name}")

    def repeats(self, old: Definition) -> bool:
        keeps_attributes = tokens(*self.attributes) in ([], tokens(*old.attributes))
        return keeps_attributes and old.source.meaning(old.node) == self.source.meaning(self.node)


class Source:
    """Parsed text. Parsing never fails: what does not fit the grammar is among the `faults`."""

    def __init__(self, grammar: Grammar, lines: Sequence[str]) -> None:
        from tree_sitter import Parser

        self.grammar, self.lines = grammar, lines
        self.text = join_lines(lines)
        self.data = self.text.encode(errors="replace")
        self._read = grammar.readable(self.data)
        self.root = Parser(_load(grammar.loader)).parse(self._read).root_node

    def meaning(self, node: Node) -> list[str]:
        """Its tokens, and the words of the lines in it that the grammar was not shown as they are."""
        span = slice(None) if node == self.root else slice(node.start_byte, node.end_byte)
        pairs = zip(self.data[span].split(b"\n"), self._read[span].split(b"\n"), strict=True)
        hidden = (line.decode(errors="replace") for line, read in pairs if line != read)
        return [*tokens(node), *(word for line in hidden for word in line.split())]

    @cached_property
    def faults(self) -> list[Fault]:
        found = []
        for node in walk(self.root, lambda node: node.has_error):
            if node.is_missing:
                found.append(Fault(f"missing `{node.type}`", min(lines_of(node)[0], len(self.lines))))
            elif node.is_error and not any(child.has_error for child in node.children):
                found.append(Fault(f"unexpected `{headline(text_of(node), 40)}`", lines_of(node)[0]))
        # A missing token that the grammar hides has no node.
        if self.root.has_error and not found:
            *_, last = (node for node in walk(self.root, lambda node: node.has_error) if node.has_error)
            found.append(Fault(f"incomplete `{headline(text_of(last), 40)}`", lines_of(last)[0]))
        return found

    @cached_property
    def outermost(self) -> list[Definition]:
        """The statements of the file and the members of its classes, imports aside."""
        return list(self._under(self.root, "", None, 0))

    @cached_property
    def imports(self) -> list[Node]:
        kinds = self.grammar.imports.split()
        return [node for node in self.root.named_children if node.type in kinds or _is_require(node)]

    def nested(self, holder: Definition) -> list[Definition]:
        """The named functions anywhere inside a function or statement."""
        owner = f"{holder.name}." if holder.name else ""
        found = self._under(holder.core, owner, holder, 0) if holder.kind != "class" else ()
        return [each for each in found if each.kind == "function" and each.core != holder.core]

    def _under(self, parent: Node, owner: str, holder: Definition | None, depth: int) -> Iterator[Definition]:
        grammar, before = self.grammar, []
        for node in parent.named_children if depth < _DEPTH_LIMIT else ():
            if node.type in grammar.attributes.split():
                before.append(node)
            if is_comment(node) or node in before:
                continue
            attributes, before = tuple(before), []
            core = node
            while core.type in grammar.wrappers.split() and (inner := _parts(core)):
                core = core.child_by_field_name("declaration") or inner[-1]
            if core.type in grammar.groups.split():
                yield from self._under(core.child_by_field_name("body") or core, owner, holder, depth + 1)
                continue
            name, kind, core = self._identify(core)
            if node not in self.imports or attributes:
                yield Definition(name and owner + name, kind, node, core, self, attributes, holder)
            inside = f"{owner}{name}." if name and kind != "statement" else owner
            if kind == "class":
                yield from self._under(core.child_by_field_name("body") or core, inside, holder, depth + 1)
            elif holder:
                yield from self._under(core, inside, holder, depth + 1)

    def _identify(self, node: Node) -> tuple[str, Literal["function", "class", "statement"], Node]:
        functions, classes = self.grammar.functions.split(), self.grammar.classes.split()
        if node.type not in (*functions, *classes, *self.grammar.declarations.split()):
            return "", "statement", node
        if self.grammar.name_of:
            # A class may be defined where a type is expected, as in `struct Cart { ... } cart;`.
            shape = node if node.type in functions else _field(node, "type") or node
            body = _field(shape, "body") if shape.type in classes else None
            if body and any(at.type in functions for at in walk(body)):
                return self.grammar.name_of(self, shape), "class", shape
            name = self.grammar.name_of(self, node)
            return name, "function" if name and node.type in functions else "statement", node
        named = node
        while not _field(named, "name") and (
            inner := [each for each in named.named_children if _DECLARATOR.fullmatch(each.type)]
        ):
            named = inner[0]
        name = _EXPORTS.sub("", text_of(_field(named, "name", "key", "property", "left")).strip("'\""))
        value = _field(named, "value", "right") if len(_parts(node)) == 1 or named is node else None
        core = value if value and value.type in (*functions, *classes) else node
        if owner := _TYPE_NAME.search(text_of(_field(node, "receiver", *["type"] * (node.type in classes)))):
            name = f"{owner[1]}.{name}".rstrip(".")
        name = name or text_of(_field(core, "name"))
        if not re.fullmatch(r"[\w$#.]*", name):
            return "", "statement", node
        if core.type in functions and name:
            return name, "function", core
        members = core.named_children if core.type in classes else []
        has_methods = any((_field(each, "value") or each).type in functions for each in members)
        if has_methods or (members and _field(core, "body")):
            return name, "class", core
        return name, "statement", node


@cache
def _load(loader: str) -> tree_sitter.Language:
    from tree_sitter import Language

    return Language(resolve_name(loader)())


def _field(node: Node, *names: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if not is_comment(child)]


def _is_require(node: Node) -> bool:
    return bool(re.fullmatch(r"(?:const|let|var)\b[^=]*=\s*require\([^()]*\)[\w.]*;?", text_of(node)[:1000]))


def is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def lines_of(node: Node) -> range:
    (first, _), (last, column) = node.start_point, node.end_point
    return range(first + 1, max(first + 1, last + bool(column)) + 1)


def walk(node: Node, enters: Callable[[Node], bool] = lambda node: True) -> Iterator[Node]:
    """In the order of the text, and without recursion, since generated code may be very deep."""
    stack = [node]
    while stack:
        yield (node := stack.pop())
        if enters(node):
            stack += reversed(node.children)


def leaves(node: Node) -> list[Node]:
    """The tokens, without comments. A string is one token."""

    def is_whole(node: Node) -> bool:
        return not node.child_count or is_comment(node) or "string" in node.type

    found = filter(is_whole, walk(node, lambda node: not is_whole(node)))
    return [leaf for leaf in found if not is_comment(leaf) and text_of(leaf).strip()]


def tokens(*nodes: Node) -> list[str]:
    return [text_of(leaf) for node in nodes for leaf in leaves(node)]


def names_in(*nodes: Node) -> set[str]:
    parts = (part for node in nodes for part in walk(node))
    return {text_of(part) for part in parts if "identifier" in part.type and not part.child_count}
