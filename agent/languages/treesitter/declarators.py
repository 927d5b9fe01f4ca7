"""The names of C and C++ definitions, which lie at the heart of their declarators."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .syntax import Source, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_ARGUMENTS = re.compile(r"<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>(?=\s*::|$)")
_NAME_LIMIT = 80


def declared_name(source: Source, node: Node) -> str:
    """As `Cart.total` for `Cart<T>::total`. A prototype defines nothing, and so has none."""
    named, is_function = node, False
    while inner := _inside(named):
        named, is_function = inner, is_function or inner.type == "function_declarator"
    if named == node:
        named = node.child_by_field_name("name") or node
    if named == node or (is_function and node.type.endswith("declaration")):
        return ""
    name = re.sub(r"(?s)(?<=[\w*&])\s*(?<!operator)\(.*", "", text_of(named))
    name = "".join(_ARGUMENTS.sub("", name).split()).strip(":").replace("::", ".")
    if is_function and name.isupper() and not node.child_by_field_name("type"):
        # A macro that opens a function says in its arguments what that is: `TEST(Cart, adds)`.
        given = (re.findall(r"\w+", each) for each in macro_arguments(source, node)[:2])
        return ".".join("_".join(words) for words in given if words)[:_NAME_LIMIT] or name
    return name


def macro_arguments(source: Source, function: Node) -> list[str]:
    """As they were written, up to the first string."""
    body = function.child_by_field_name("body") or function
    header = source.data[function.start_byte : body.start_byte].decode(errors="replace")
    names, quote, rest = header.partition("(")[2].partition('"')
    return [re.split(r'(?<!\\)"', rest)[0]] if quote else names.split(",")


def _inside(node: Node) -> Node | None:
    if node.type in ("reference_declarator", "parenthesized_declarator"):
        return next(reversed(node.named_children), None)
    return None if node.type == "operator_cast" else node.child_by_field_name("declarator")
