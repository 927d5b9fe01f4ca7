"""Taking fenced Python apart into definitions, imports, and the examples that models add."""

import ast
import re
from dataclasses import dataclass, field

from ...domain.change import Snippet
from ...domain.text import clip
from ...host.refusal import EditRefusedError
from .rewrite import Import
from .syntax import Definition, Function, assigned_name, docstring_of, parse

LABELS = ("python", "py", "python3", "py3", "")
_DEFINES = re.compile(r"\s*(?:async def|def|class) \w+ ?[(:\[]")
_INDENTED = "if 'indented':"


@dataclass
class Code:
    definitions: list[Definition] = field(default_factory=list)
    """Functions, and assignments at module or class level; nothing nested in a function."""
    classes: list[Definition] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    statements: list[ast.stmt] = field(default_factory=list)

    def extend(self, other: "Code") -> None:
        self.definitions += other.definitions
        self.classes += other.classes
        self.imports += other.imports
        self.statements += other.statements


def only_declares(snippet: Snippet) -> bool:
    """Whether the code is nothing but imports and constants."""
    try:
        body = parse(snippet.lines).body if snippet.language in LABELS else []
    except SyntaxError:
        return False
    return bool(body) and all(isinstance(node, Import) or assigned_name(node).isupper() for node in body)


def defines_something(snippet: Snippet) -> bool:
    return snippet.language in LABELS and any(map(_DEFINES.match, snippet.lines))


def read_code(snippet: Snippet, named: str = "") -> Code:
    """`named` is the function that the heading names, which tells the class of the methods given."""
    lines, module = _parsed(snippet.lines)
    code = Code()
    _collect(module, lines, "", code)
    owner, _, last = named.rpartition(".")
    given = {definition.name for definition in code.definitions + code.classes}
    if named and last not in given and not any(name.endswith(f".{last}") for name in given):
        if not last[:1].isupper():
            raise EditRefusedError("heading_mismatch", named=named, last=last)
        owner = named
    for at, new in enumerate(code.definitions):
        is_member = new.name == last or _takes_instance(new.node)
        if owner and is_member and "." not in new.name:
            code.definitions[at] = Definition(f"{owner}.{new.name}", new.node, lines)
    return code


def _takes_instance(node: ast.stmt) -> bool:
    return isinstance(node, Function) and [arg.arg for arg in node.args.args[:1]] in (["self"], ["cls"])


def _parsed(lines: list[str]) -> tuple[list[str], ast.Module]:
    """A method may come indented as in its class, even below imports that are not."""
    try:
        try:
            return lines, parse(lines)
        except IndentationError as error:
            if error.msg != "unexpected indent":
                raise
            at = (error.lineno or 1) - 1
            lines = [*lines[:at], _INDENTED, *lines[at:]]
            return lines, parse(lines)
    except SyntaxError as error:
        line = "".join(lines[(error.lineno or 1) - 1 :][:1]).strip()
        raise EditRefusedError(
            "invalid_code", language="Python", fault=error.msg, line=clip(line, 120)
        ) from error


def _collect(parent: ast.Module | ast.ClassDef | ast.If, lines: list[str], scope: str, code: Code) -> None:
    for node in parent.body[bool(docstring_of(parent)) :]:
        if isinstance(node, ast.If) and lines[node.lineno - 1] == _INDENTED:
            _collect(node, lines, scope, code)
        elif isinstance(node, ast.ClassDef):
            code.classes.append(Definition(scope + node.name, node, lines))
            _collect(node, lines, f"{scope}{node.name}.", code)
        elif name := node.name if isinstance(node, Function) else assigned_name(node):
            code.definitions.append(Definition(scope + name, node, lines))
        elif isinstance(node, Import):
            code.imports.append(node)
        elif ast.unparse(node) not in ("...", "pass"):
            code.statements.append(node)
