"""Splitting a source file into the units that can be suspects."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..workspace.syntax import Function, parse
from .words import words_in

UNNAMED = "<module>"
WINDOW_LINES = 40
IDENTIFIER = re.compile(r"[^\W\d]\w*")

_DECLARATION = re.compile(
    r"""\b(?:function\*?|func(?:\ \(.*?\))?|fn|fun|def)\s+(\w+)
      | \b(\w+)\s*[:=]\s*(?:async\s*)?(?:function\b|(?:\([^()]*\)[^=()]*|\w+\s*)=>)
      | ^[\w\s<>\[\],.*&:]*?\b(?!(?:if|for|while|switch|catch|try|function)\b)(\w+)
        \s*\([^;'"]*\)[^;()]*\{$""",
    re.VERBOSE,
)


@dataclass(frozen=True, order=True)
class Unit:
    """An outermost function, a class's header, a statement at module or class level, or other lines."""

    file: str
    start: int
    end: int
    name: str
    kind: Literal["function", "class", "statement", "window"]

    @property
    def lines(self) -> range:
        return range(self.start, self.end + 1)

    @property
    def label(self) -> str:
        return f"{self.file}::{self.name}"

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class Outline:
    """A file's lines and units. Python is parsed; other text, and broken Python, is split by its layout."""

    def __init__(self, file: str, text: str) -> None:
        self.file, self.text = file, text
        self.lines = text.removesuffix("\n").split("\n")
        self.tree = _parse(self.lines) if file.endswith(".py") else None
        self.nodes = dict(self._python_units(self.tree.body, "")) if self.tree else {}
        self.units = list(self.nodes if self.tree else self._layout_units())
        self._words: dict[Unit, set[str]] = {}

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def unit_at(self, line: int) -> Unit | None:
        return self._units_by_line.get(line)

    def docstring(self, unit: Unit) -> range:
        node = self.nodes.get(unit)
        if isinstance(node, Function) and ast.get_docstring(node, clean=False) is not None:
            return span(node.body[0])
        return range(0)

    def body_start(self, unit: Unit) -> int:
        node = self.nodes.get(unit)
        return span(node.body[0])[0] if isinstance(node, Function) else unit.start

    def source(self, unit: Unit) -> str:
        return "\n".join(self.lines[unit.start - 1 : unit.end])

    def words(self, unit: Unit) -> set[str]:
        if unit not in self._words:
            self._words[unit] = words_in(f"{unit.name} {self.source(unit)}")
        return self._words[unit]

    def raises_at(self, line: int) -> bool:
        """Whether the statement there raises an error on purpose."""
        return bool(re.match(r"\s*(raise|throw)\b", self.line(self.statement_at(line)[0])))

    def code(self, unit: Unit) -> dict[int, str]:
        """The unit's lines by number, without its docstring, comment lines and blank lines."""
        docstring = self.docstring(unit)
        lines = ((number, self.line(number).strip()) for number in unit.lines if number not in docstring)
        return {number: text for number, text in lines if text and not text.startswith(("#", "//"))}

    def statement_at(self, line: int) -> range:
        """The lines of the innermost statement there; of a compound one, all that it holds."""
        unit = self.unit_at(line)
        nodes = ast.walk(self.nodes[unit]) if unit in self.nodes else ()
        spans = (span(node) for node in nodes if isinstance(node, ast.stmt) and line in span(node))
        return min(spans, key=len, default=range(line, line + 1))

    @cached_property
    def imports(self) -> list[ast.Import | ast.ImportFrom]:
        """Python's import statements, those inside functions too."""
        statements = list(self.tree.body) if self.tree else []
        for node in statements:
            if hasattr(node, "body"):
                statements += (inner for block in blocks(node) for inner in block)
        return [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]

    @cached_property
    def _units_by_line(self) -> dict[int, Unit]:
        return {line: unit for unit in self.units for line in unit.lines}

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
                for block in blocks(node):
                    yield from self._python_units(block, owner)
            elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                name = owner + (_assigned_name(node) or UNNAMED)
                yield Unit(self.file, lines[0], lines[-1], name, "statement"), node

    def _layout_units(self) -> Iterator[Unit]:
        number = loose = 1
        while number <= len(self.lines):
            declared = _DECLARATION.search(self.line(number)[:200].strip())
            if declared:
                end = self.end_of_block(number)
                yield from self._windows(loose, number - 1)
                yield Unit(self.file, number, end, declared[declared.lastindex or 0], "function")
                number, loose = end, end + 1
            number += 1
        yield from self._windows(loose, len(self.lines))

    def end_of_block(self, start: int) -> int:
        end, depth = start, indent(self.line(start))
        for number in range(start + 1, len(self.lines) + 1):
            text = self.line(number).strip()
            if text and indent(self.line(number)) <= depth and not text.startswith((")", "{")):
                return number if text.startswith(("}", "end")) else end
            end = number if text else end
        return end

    def _windows(self, first: int, last: int) -> Iterator[Unit]:
        for start in range(first, last + 1, WINDOW_LINES):
            window = range(start, min(start + WINDOW_LINES, last + 1))
            if filled := [number for number in window if IDENTIFIER.search(self.line(number))]:
                yield Unit(self.file, filled[0], window[-1], UNNAMED, "window")


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def span(node: ast.stmt) -> range:
    """The statement's lines, decorators included."""
    first = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))])
    return range(first, (node.end_lineno or node.lineno) + 1)


def blocks(node: ast.stmt) -> list[list[ast.stmt]]:
    """The lists of statements directly under a compound statement."""
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    found = [getattr(node, "body", []), *(clause.body for clause in clauses)]
    return [block for block in (*found, getattr(node, "orelse", []), getattr(node, "finalbody", [])) if block]


def _parse(lines: list[str]) -> ast.Module | None:
    try:
        return parse(lines)
    except SyntaxError:
        return None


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
