"""Taking only the snapshots from an updated test file, since Jest reprints the code around them."""

import re
from typing import TYPE_CHECKING

from ...domain.lines import indent_of
from ...languages.registry import language_of
from ...languages.treesitter.language import TreeSitter
from ...languages.treesitter.syntax import Grammar, Source, is_comment, text_of, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_MATCHER = re.compile(r"to\w*Inline\w*Snapshot\w*")


def with_new_snapshots(path: str, old: bytes, new: bytes) -> bytes:
    """`old`, with the inline snapshots of `new`. A file that has none is a snapshot as a whole."""
    language = language_of(path)
    if not isinstance(language, TreeSitter) or not (places := _snapshots_in(language.grammar, old)):
        return new
    lines, ending = old.decode(errors="replace").split("\n"), "\r\n" if b"\r\n" in old else "\n"
    for place, update in reversed(list(zip(places, _snapshots_in(language.grammar, new), strict=False))):
        if place and update and _lines(place) != _lines(update):
            literal = _indented(_lines(update), _lines(place), indent_of(lines[place.start_point[0]]))
            old = old[: place.start_byte] + ending.join(literal).encode() + old[place.end_byte :]
    return old


def _snapshots_in(grammar: Grammar, data: bytes) -> "list[Node | None]":
    """For each call of an inline matcher, its snapshot, if it has one."""
    found = []
    for node in walk(Source(grammar, data.decode(errors="replace").split("\n")).root):
        called, arguments = map(node.child_by_field_name, ("function", "arguments"))
        if called and arguments and _MATCHER.fullmatch(text_of(called.child_by_field_name("property"))):
            last = [each for each in arguments.named_children if not is_comment(each)][-1:]
            found.append(next((each for each in last if each.type in ("template_string", "string")), None))
    return found


def _lines(literal: "Node") -> list[str]:
    return re.split(r"\r?\n", text_of(literal))


def _indented(new: list[str], old: list[str], margin: str) -> list[str]:
    """Without Prettier, Jest may write a snapshot of several lines at the left edge."""
    if len(new) < 3 or new[-1] != "`":
        return new
    inner = margin + ("\t" if "\t" in margin else "  ")
    if len(old) >= 3:
        inner, margin = indent_of(old[1]), indent_of(old[-1])
    edge = indent_of(new[1])
    return [new[0], *(line and inner + line.removeprefix(edge) for line in new[1:-1]), f"{margin}`"]
