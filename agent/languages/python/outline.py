"""The units of a Python file."""

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property

from ..outline import UNNAMED, Outline, Unit
from .syntax import Function, docstring_of, parse, span


class PythonOutline(Outline):
    """Raises SyntaxError."""

    is_parsed = is_watchable = True

    def __init__(self, file: str, text: str) -> None:
        super().__init__(file, text)
        self.tree = parse(self.lines)
        self.nodes = dict(self._python_units(self.tree.body, ""))
        self.units = list(self.nodes)

    def docstring(self, unit: Unit) -> range:
        found = docstring_of(self.nodes[unit]) if unit.kind == "function" else None
        return span(found) if found else range(0)

    def body_start(self, unit: Unit) -> int:
        node = self.nodes[unit]
        return span(node.body[0])[0] if isinstance(node, Function) else unit.start

    def extent(self, unit: Unit) -> range:
        return span(self.nodes[unit])

    def not_run(self, unit: Unit, ran: set[int]) -> Iterable[tuple[int, int]]:
        return _not_run(self.nodes[unit], ran) if unit.kind == "function" else ()

    def statement_at(self, line: int) -> range:
        unit = self.unit_at(line)
        nodes = ast.walk(self.nodes[unit]) if unit in self.nodes else ()
        spans = (span(node) for node in nodes if isinstance(node, ast.stmt) and line in span(node))
        return min(spans, key=len, default=range(line, line + 1))

    @cached_property
    def imports(self) -> list[ast.Import | ast.ImportFrom]:
        """Python's import statements, those inside functions too."""
        statements = list(self.tree.body)
        for node in statements:
            if hasattr(node, "body"):
                statements += (inner for block in _blocks(node) for inner in block)
        return [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]

    def _python_units(self, body: list[ast.stmt], owner: str) -> Iterator[tuple[Unit, ast.stmt]]:
        for node in body:
            lines = span(node)
            if isinstance(node, Function):
                yield Unit(self.file, lines[0], lines[-1], owner + node.name, "function"), node
            elif isinstance(node, ast.ClassDef):
                last = max(node.lineno, span(node.body[0])[0] - 1)
                yield Unit(self.file, lines[0], last, owner + node.name, "class"), node
                yield from self._python_units(node.body, f"{owner}{node.name}.")
            elif isinstance(node, ast.If | ast.Try | ast.With) and _defines_something(node):
                for block in _blocks(node):
                    yield from self._python_units(block, owner)
            elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                name = owner + (_assigned_name(node) or UNNAMED)
                yield Unit(self.file, lines[0], lines[-1], name, "statement"), node


def _blocks(node: ast.stmt) -> list[list[ast.stmt]]:
    """The lists of statements directly under a compound statement."""
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    found = [getattr(node, "body", []), *(clause.body for clause in clauses)]
    return [block for block in (*found, getattr(node, "orelse", []), getattr(node, "finalbody", [])) if block]


def _not_run(node: ast.stmt, ran: set[int]) -> Iterator[tuple[int, int]]:
    for block in _blocks(node):
        for statement in block:
            rest = range(span(statement)[0], span(block[-1]).stop)
            if ran.isdisjoint(rest):
                yield rest[0], rest[-1]
                break
            yield from _not_run(statement, ran)


def _defines_something(node: ast.stmt) -> bool:
    return any(isinstance(inner, Function | ast.ClassDef) for inner in ast.walk(node))


def _assigned_name(node: ast.stmt) -> str:
    """The variable that the statement sets or fills, as `RATES = ...` and `RATES["a"] = ...` do."""
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.If | ast.Try | ast.For):
        for inner in ast.walk(node):
            if isinstance(inner, ast.Assign | ast.AnnAssign | ast.AugAssign):
                target = inner.targets[0] if isinstance(inner, ast.Assign) else inner.target
                return next((name.id for name in ast.walk(target) if isinstance(name, ast.Name)), "")
    return ""
