"""Python source as definitions with their places, for files and for a reply's code alike."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from ...domain.conflicts import conflicts_in
from ...domain.lines import indent_of, join_lines
from ...domain.newer_python import compiled, unreadable, with_stand_ins
from ...domain.text import headline
from ..base import Fault

Function = ast.FunctionDef | ast.AsyncFunctionDef
Import = ast.Import | ast.ImportFrom


def parse(lines: Sequence[str]) -> ast.Module:
    """With stand-ins for what may be newer Python. Raises SyntaxError, and nothing else."""
    text = join_lines(lines)
    try:
        return cast(ast.Module, compiled(text))
    except SyntaxError as first:
        if conflicts_in(lines):
            raise
        try:
            return cast(ast.Module, compiled(with_stand_ins(text)))
        except SyntaxError as last:
            # A header that lacks its colon is blamed, and not the block below it.
            raise (last if (last.lineno or 0) > (first.lineno or 0) + 1 else first) from None


def faults_in(lines: Sequence[str]) -> list[Fault]:
    """The first that we are sure of, or else one for each statement that may be newer Python."""
    text = join_lines(lines)
    try:
        compiled(text, flags=0)
    except SyntaxError as first:
        try:
            parse(lines)
        except SyntaxError as error:
            return [Fault(error.msg, error.lineno or 1, is_sure=True)]
        newer = [
            Fault(f"cannot read `{headline(text[start:stop], 80)}`", text.count("\n", 0, start) + 1)
            for start, stop in unreadable(text)
        ]
        # What holds nothing new to us may still misplace a `return`.
        return newer or [Fault(first.msg, first.lineno or 1, is_sure=True)]
    return []


@dataclass(frozen=True)
class Definition:
    """A function, a class, or an assignment to one name at module or class level."""

    name: str
    """Qualified, as in `Cart.total`."""
    node: ast.stmt
    source: Sequence[str]

    @property
    def span(self) -> range:
        return span_of(self.node, self.source)

    @property
    def line(self) -> int:
        return self.node.lineno

    @property
    def indent(self) -> str:
        return indent_of(self.source[self.node.lineno - 1])

    @property
    def decorators(self) -> list[str]:
        return [ast.unparse(node) for node in getattr(self.node, "decorator_list", ())]

    @property
    def is_block(self) -> bool:
        return isinstance(self.node, Function | ast.ClassDef)

    def answers_to(self, name: str) -> bool:
        return f".{self.name}".endswith(f".{name}")

    def repeats(self, old: "Definition") -> bool:
        """Whether this is `old` again, but for layout, comments, the docstring and decorators left out."""
        return _comparable(self.node) == _comparable(old.node) and self.decorators in ([], old.decorators)


def lines_of(node: ast.stmt) -> range:
    """The statement's line numbers, decorators included."""
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or node.lineno) + 1)


def span_of(node: ast.stmt, source: Sequence[str]) -> range:
    """The node's lines, from 0, with its decorators and any comments that end its body."""
    start, stop = lines_of(node)[0] - 1, lines_of(node)[-1]
    depth = len(indent_of(source[start]))
    for at in range(stop, len(source) if isinstance(node, Function) else 0):
        if source[at].lstrip().startswith("#") and len(indent_of(source[at])) > depth:
            stop = at + 1
        elif source[at].strip():
            break
    return range(start, stop)


def definitions(node: ast.AST, source: Sequence[str], scope: str = "") -> Iterator[Definition]:
    """Everything defined under `node`, nested functions included."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function | ast.ClassDef):
            yield Definition(scope + child.name, child, source)
            yield from definitions(child, source, f"{scope}{child.name}.")
        elif isinstance(child, ast.stmt) and (name := assigned_name(child)):
            if isinstance(node, ast.Module | ast.ClassDef):
                yield Definition(scope + name, child, source)
        elif isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
            yield from definitions(child, source, scope)


def assigned_name(node: ast.stmt) -> str:
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return ""


def imported_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def names_in(node: ast.AST) -> set[str]:
    """The variables and attributes that the code mentions."""
    parts = (part for part in ast.walk(node) if isinstance(part, ast.Name | ast.Attribute))
    return {part.id if isinstance(part, ast.Name) else part.attr for part in parts}


def free_names(node: ast.AST) -> set[str]:
    """The variables that the code reads and never sets, so that they must come from outside it."""
    parts = list(ast.walk(node))
    names = [part for part in parts if isinstance(part, ast.Name)]
    own = {part.arg for part in parts if isinstance(part, ast.arg)}
    return {name.id for name in names} - own - {name.id for name in names if isinstance(name.ctx, ast.Store)}


def docstring_of(node: ast.AST) -> ast.stmt | None:
    if isinstance(node, Function | ast.ClassDef | ast.Module) and ast.get_docstring(node) is not None:
        return node.body[0]
    return None


def _comparable(node: ast.stmt) -> list[str]:
    if not isinstance(node, Function):
        return [ast.dump(node)]
    parts = [node.args, *filter(None, [node.returns]), *node.body[bool(docstring_of(node)) :]]
    return [type(node).__name__, *map(ast.dump, parts)]
