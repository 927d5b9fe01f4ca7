"""The whole-function edit in any language that has a grammar."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...domain.change import is_elision
from ...domain.conflicts import conflicts_in
from ...domain.lines import split_lines, step_of, translated
from ...domain.suspects import Suspect
from ...domain.text import headline
from ...host.refusal import EditRefusedError
from ..functions import Code, EditableFile, Splice, narrowed, splice_into, with_old_layout
from .syntax import Definition, Grammar, Source, is_comment, leaves, lines_of, names_in, text_of, tokens, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_CLASS = "__given__"
_VISIBILITY = re.compile(r"export (?:default )?|pub(?:\([^()]*\))? ")
_PACKAGE = re.compile(r"package\b|namespace [\w.]+;|[\"']use \w+[\"']")
_IMPORTED_PATH = re.compile(r"""["']([^"']+)["']|([\w:]+)::""")


def parse_snippet(grammar: Grammar, lines: list[str]) -> tuple[Source, list[Node]]:
    """The code and its imports. A method that comes without its class is given one."""
    plain = Source(grammar, lines)
    has_function = any(each.kind == "function" for each in plain.outermost)
    start = max((lines_of(node)[-1] for node in plain.imports), default=0)
    for opener in grammar.holders if plain.faults or not has_function else ():
        wrapped = Source(grammar, [opener % _CLASS, *lines[start:], "}"])
        has_method = any(each.kind == "function" for each in wrapped.outermost)
        if not wrapped.faults and (plain.faults or has_method):
            return wrapped, plain.imports
    return plain, plain.imports


def read_code(grammar: Grammar, lines: list[str], named: str) -> Code[Definition]:
    source, imports = parse_snippet(grammar, lines)
    for fault in source.faults[:1]:
        shown = headline("".join(lines[fault.line - 1 : fault.line]), 120)
        raise EditRefusedError("invalid_code", language=grammar.name, fault=fault.message, line=shown)
    given = [replace(each, name=each.name.removeprefix(f"{_CLASS}.")) for each in source.outermost]
    given = [each for each in given if each.name != _CLASS and not _PACKAGE.match(text_of(each.node))]
    owner, _, last = re.sub(r"(?<!operator)[(*]+\)?|\)(?=\.)", "", named).rpartition(".")
    if named and all(each.short_name != last for each in given) and not last[:1].isupper():
        raise EditRefusedError("heading_mismatch", named=named, last=last)
    given = [replace(each, name=f"{owner}.{last}") if owner and each.name == last else each for each in given]
    return Code(
        [each for each in given if each.name and each.kind != "class"],
        [each for each in given if each.name and each.kind == "class"],
        imports,
        [each.node for each in given if not each.name and each.kind == "statement"],
    )


class GrammarFile(EditableFile[Definition]):
    """Its splices are of bytes."""

    def __init__(self, grammar: Grammar, path: str, lines: list[str], suspects: Sequence[Suspect]) -> None:
        super().__init__(path, lines, suspects)
        self.source = Source(grammar, lines)
        for fault in self.source.faults[:1] if conflicts_in(lines) else ():
            raise EditRefusedError("file_does_not_parse", path=path, fault=fault.message, line=fault.line)
        self.definitions = [
            each for outer in self.source.outermost for each in (outer, *self.source.nested(outer))
        ]

    def namesakes(self, new: Definition) -> list[Definition]:
        alike = (old for old in self.definitions if (old.kind == "class") == (new.kind == "class"))
        found = [old for old in alike if old.answers_to(new.name)]
        # A Java field and a method may share a name; a struct has no body of members, unlike its `impl`.
        return [old for old in found if old.kind == new.kind] or found

    def is_suspect(self, old: Definition) -> bool:
        return any(at.function == old.name and at.start_line in old.lines for at in self.suspects)

    def _likeliest(self, namesakes: list[Definition], new: Definition) -> list[Definition]:
        """Overloads, accessors and the methods of several traits share one name."""
        return narrowed(
            namesakes,
            lambda old: old.header == new.header,
            lambda old: _parameters(old) == _parameters(new),
            self.is_suspect,
            lambda old: not old.holder,
        )

    def _replacement(self, old: Definition, new: Definition) -> Splice:
        """With the attributes, the visibility and the comments that the reply left out."""
        start, stop = (old.first if new.attributes else old.node).start_byte, old.node.end_byte
        if not new.attributes:
            start = max([start, *(at.end_byte for at in _annotations(old) if not _annotations(new))])
        before = self.source.data[start:stop].decode()
        start, before = stop - len(before.lstrip().encode()), before.lstrip()
        text = self._indented(new, old.indent, step_of([self.source.lines[at - 1] for at in old.lines]))
        if (visibility := _VISIBILITY.match(before)) and not _VISIBILITY.match(text):
            text = visibility[0] + text
        # A comment that admits to leaving code out must stay, so that the edit is refused.
        if not any(map(is_elision, text.split("\n"))):
            mixed = "\n".join(with_old_layout(before.split("\n"), text.split("\n"), "//"))
            repeats = Counter(mixed.split("\n")) - (Counter(before.split("\n")) | Counter(text.split("\n")))
            if not repeats and self._meaning(start, stop, mixed) == self._meaning(start, stop, text):
                text = mixed
        return Splice(start, stop, text.encode())

    def _meaning(self, start: int, stop: int, text: str) -> list[str]:
        data = self.source.data[:start] + text.encode() + self.source.data[stop:]
        source = Source(self.source.grammar, split_lines(data.decode()))
        return source.meaning(source.root)

    def _indented(self, new: Definition, indent: str, own_step: str = "") -> str:
        """The definition from its first token on, for a line that starts with `indent`."""
        first, *rest = new.source.data[new.first.start_byte : new.node.end_byte].decode().split("\n")
        # White space inside a string is part of its value.
        quoted = {line for leaf in leaves(new.node) for line in lines_of(leaf)[1:]}
        step = step_of([new.indent + first, *rest]) or self.step
        moved = (
            line if number in quoted else translated(line, {new.indent: indent}, step, own_step or self.step)
            for number, line in enumerate(rest, new.lines[0] + 1)
        )
        return "\n".join([first, *moved])

    def _wanted(self, candidates: list[Definition], changed: list[Definition]) -> list[Definition]:
        nodes = [new.node for new in changed] or [self.source.root]
        used = names_in(*nodes) - _locals(nodes)
        return [new for new in candidates if new.short_name in used]

    def _insertion(self, new: Definition, replaced: list[Definition]) -> Splice:
        in_class = new.node.parent != new.source.root or re.match(
            self.source.grammar.member, text_of(new.node)
        )
        if not in_class:
            users = [old.node for old in replaced]
            users += (old.node for old in self.source.outermost if new.short_name in names_in(old.node))
            if users and not new.owner:
                at = _start_of_statement(min(users, key=lambda node: node.start_byte), self.source)
                return _inserted(at, f"{self._indented(new, '')}\n\n")
            return _inserted(len(self.source.data), f"\n{self._indented(new, '')}\n")
        members = [old for old in self.source.outermost if old.owner and old.kind == "function"]
        if new.owner:
            members = [old for old in members if f".{old.owner}".endswith(f".{new.owner}")]
        members = [old for old in members if old in replaced][:1] or members
        if len({old.owner for old in members}) != 1:
            raise EditRefusedError("class_unclear", path=self.path, name=new.name)
        at, indent = members[-1].node.end_byte, members[-1].indent
        return _inserted(at, f"\n\n{indent}{self._indented(new, indent)}")

    def _imports(self, given: list[Node], used: set[str]) -> Iterator[Splice]:
        """Add each import that brings a name which the new code uses and the file lacks."""
        present = self.source.imports
        known = {name for node in present for name in _imported(node)}
        known |= {old.name for old in self.source.outermost if old.kind != "class"}
        above = present or [at for at in self.source.root.named_children if _PACKAGE.match(text_of(at))][:1]
        for node in given:
            # Go groups its imports, and refuses one that is unused or repeated.
            for part in [at for at in walk(node) if at.type == "import_spec"] or [node]:
                text = ("import " if part != node else "") + text_of(part).rstrip()
                fresh = _imported(part) - known
                # A namespace or a wildcard does not say which names it brings.
                if not (fresh & used or (fresh and re.match(r"using |#|.*\*;", text))):
                    continue
                known |= fresh
                same = (old for old in present if "{" in text and _origin(text_of(old)) == _origin(text))
                if old := next((old for old in same if names_in(old) <= names_in(part)), None):
                    yield Splice(old.start_byte, old.end_byte, text.encode())
                elif above:
                    end = len(self.source.data[: above[-1].end_byte].rstrip())
                    yield _inserted(end, "\n" * (1 if present else 2) + text)
                else:
                    at = (
                        _start_of_statement(self.source.outermost[0].node, self.source)
                        if self.definitions
                        else 0
                    )
                    yield _inserted(at, f"{text}\n\n")

    def _with_changes(
        self, splices: list[Splice], imports: list[Node], changed: list[Definition]
    ) -> list[str]:
        used = names_in(*[new.node for new in changed] or [self.source.root])
        splice_into(data := bytearray(self.source.data), [*self._imports(imports, used), *splices])
        return split_lines(data.decode())

    def _keeps_bases(self, old: Definition, new: Definition) -> bool:
        return {*new.header} <= {*old.header}

    def _new_statements(self, code: Code[Definition]) -> Iterator[str]:
        given = {"console", *(new.short_name for new in code.definitions + code.classes)}
        for node in code.statements:
            if not names_in(node) & given and all(tokens(node) != tokens(at.node) for at in self.definitions):
                yield text_of(node)


def _inserted(at: int, text: str) -> Splice:
    return Splice(at, at, text.encode())


def _parameters(definition: Definition) -> list[str]:
    found = (definition.core.child_by_field_name("declarator") or definition.core).child_by_field_name(
        "parameters"
    )
    return tokens(found) if found else []


def _annotations(definition: Definition) -> list[Node]:
    """The leading ones that the grammar puts inside the definition, as Java's and C#'s do."""
    found = []
    for node in walk(definition.node, lambda node: node == definition.node or node.type == "modifiers"):
        if node.type.endswith(("annotation", "attribute_list", "decorator")):
            found.append(node)
        elif node != definition.node and node.type != "modifiers":
            break
    return found


def _locals(nodes: list[Node]) -> set[str]:
    parts = (part for node in nodes for part in walk(node) if part.type == "variable_declarator")
    return {text_of(part.child_by_field_name("name")) for part in parts}


def _imported(node: Node) -> set[str]:
    if node.type == "preproc_include":
        return {text_of(node.child_by_field_name("path"))}
    paths = (text_of(at).strip('"') for at in walk(node) if at.type == "interpreted_string_literal")
    return names_in(node) | {re.sub(r"/v\d+$", "", path).rpartition("/")[2] for path in paths}


def _origin(statement: str) -> str:
    found = _IMPORTED_PATH.search(statement)
    return found[1] or found[2] if found else statement


def _start_of_statement(node: Node, source: Source) -> int:
    """Of the outermost one that holds the node, above its attributes and the comments that touch it."""
    while node.parent and node.parent != source.root:
        node = node.parent
    while (above := node.prev_named_sibling) and lines_of(above).stop >= lines_of(node)[0]:
        is_own = is_comment(above) and not above.start_point[1] and not text_of(above).startswith("//!")
        if not is_own and above.type not in source.grammar.attributes.split():
            break
        node = above
    return node.start_byte
