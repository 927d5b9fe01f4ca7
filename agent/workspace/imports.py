"""Merging the imports above a rewritten function into the file's own."""

import ast
from collections.abc import Iterator, Sequence

from .reply import EditRefusedError
from .syntax import definitions, docstring_of, parse

Import = ast.Import | ast.ImportFrom


def with_imports(lines: list[str], imports: Sequence[Import], used: set[str]) -> list[str]:
    """Add each imported name that the new code uses and the file lacks."""
    for statement in imports:
        for alias in statement.names:
            name = _bound_by(alias)
            is_future = _module_of(statement) == "__future__"
            if (name in used or is_future) and not _has(parse(lines), lines, statement, alias):
                lines = _added(lines, statement, alias)
    return lines


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _module_of(statement: Import) -> str | None:
    return "." * statement.level + (statement.module or "") if isinstance(statement, ast.ImportFrom) else None


def _at_module_level(node: ast.AST) -> Iterator[Import]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Import):
            yield child
        elif isinstance(child, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from _at_module_level(child)


def _has(module: ast.Module, lines: list[str], statement: Import, alias: ast.alias) -> bool:
    name = _bound_by(alias)
    others = [(old, at) for old in _at_module_level(module) for at in old.names if _bound_by(at) == name]
    if any(_origin(*other) == _origin(statement, alias) for other in others):
        return True
    if others and not (isinstance(statement, ast.Import) and isinstance(others[0][0], ast.Import)):
        raise EditRefusedError(
            f"The file already has `{ast.unparse(others[0][0])}`. Use `{name}` as it is, or change that "
            "line with a SEARCH/REPLACE block."
        )
    return any(definition.name == name for definition in definitions(module, lines))


def _origin(statement: Import, alias: ast.alias) -> tuple[str, str]:
    """The same for the relative and the absolute way to import something."""
    return (_module_of(statement) or "").rpartition(".")[2], alias.name


def _added(lines: list[str], statement: Import, alias: ast.alias) -> list[str]:
    module, source = parse(lines), _module_of(statement)
    docstring = docstring_of(module)
    leading: list[Import] = []
    for node in module.body[bool(docstring) :]:
        if isinstance(node, Import):
            leading.append(node)
        elif leading or not isinstance(node, ast.Assign):
            break
    for old in leading:
        line, end = lines[old.lineno - 1].encode(), old.names[-1].end_col_offset
        if source and _module_of(old) == source and old.lineno == old.end_lineno and old.names[0].name != "*":
            longer = line[:end] + f", {ast.unparse(alias)}".encode() + line[end:]
            return [*lines[: old.lineno - 1], longer.decode(), *lines[old.lineno :]]
    new = [f"{f'from {source} ' if source else ''}import {ast.unparse(alias)}"]
    plain = [old for old in leading if _module_of(old) in (None, "__future__")]
    above = [] if source == "__future__" else leading if source else plain
    if above:
        at = above[-1].end_lineno or 0
    elif leading and source != "__future__":
        at = leading[0].lineno - 1
    elif docstring:
        at, new = docstring.end_lineno or 0, ["", *new]
    else:
        at = next((at for at, line in enumerate(lines) if not line.startswith("#")), len(lines))
        new += [""] * (0 if leading or not "".join(lines[at : at + 1]) else 2)
    return lines[:at] + new + lines[at:]
