"""Turning a rewritten function, and the imports above it, into the fewest changed lines."""

import ast
import io
import tokenize
from collections.abc import Iterator, Sequence

from ...domain.change import is_elision
from ...domain.lines import indent_of, join_lines, shifted
from ...host.refusal import EditRefusedError
from ..blending import blended
from .syntax import Definition, Function, definitions, docstring_of, parse, span_of

Import = ast.Import | ast.ImportFrom


def rewritten(old: Definition, new: Definition, step: str) -> list[str]:
    """The lines that replace `old`: `new`, with the decorators, docstring and comments that it left out."""
    before = list(old.source[old.span.start : old.span.stop])
    lines = indented(new, old.indent, step, before)
    kept, given = docstring_of(old.node), docstring_of(new.node)
    if kept and isinstance(new.node, Function) and _is_abridged(new.node, old.node):
        first = span_of(new.node.body[0], new.source)
        if _starts_line(kept, old.source) and _starts_line(new.node.body[0], new.source):
            at = first.start - new.span.start
            while not given and lines[at - 1].strip()[:1] in ("", "#"):
                at -= 1
            lines[at : at + len(first) * bool(given)] = old.source[kept.lineno - 1 : kept.end_lineno]
    if not new.decorators:
        lines[:0] = before[: old.node.lineno - 1 - old.span.start]
    # Blending would drop a comment that admits to leaving code out, which must be seen to be refused.
    if any(is_elision(line) for line in lines if line not in before):
        return lines
    mixed = blended(before, lines, "#")
    return mixed if _meaning(mixed) == _meaning(lines) else lines


def indented(new: Definition, indent: str, step: str, before: Sequence[str] = ()) -> list[str]:
    """The definition's lines, starting at `indent` and going one `step` deeper for each block."""
    lines = list(new.source[new.span.start : new.span.stop])
    result, depth = list(lines), 0
    statement: tuple[str, str] | None = None
    done = 0
    for token in _tokens(lines):
        row = token.start[0] - 1
        if token.type in (tokenize.INDENT, tokenize.DEDENT):
            depth += 1 if token.type == tokenize.INDENT else -1
        elif token.type == tokenize.NEWLINE:
            statement = None
        elif token.type not in (tokenize.NL, tokenize.ENDMARKER) and (
            statement or token.type != tokenize.COMMENT
        ):
            is_docstring = statement is None and token.type == tokenize.STRING
            statement = statement or (indent_of(lines[row]), indent + step * (depth - bool(new.indent)))
            for at in range(done, token.end[0]):
                moved = shifted(lines[at], *statement)
                if at < row and lines[at].lstrip().startswith("#"):
                    result[at] = statement[1] + lines[at].lstrip()
                # White space inside a string is part of its value, unless the file shows that it moved too.
                elif at <= row or is_docstring or (moved in before and lines[at] not in before):
                    result[at] = moved
            done = token.end[0]
    result[done:] = [shifted(line, new.indent, indent) for line in lines[done:]]
    return result


def _tokens(lines: Sequence[str]) -> list[tokenize.TokenInfo]:
    try:
        return list(tokenize.generate_tokens(io.StringIO(join_lines(lines)).readline))
    except tokenize.TokenError as error:
        raise EditRefusedError("code_does_not_fit") from error


def _is_abridged(new: Function, old: ast.stmt) -> bool:
    given = " ".join((ast.get_docstring(new) or "").split()).rstrip(". …")
    return isinstance(old, Function) and " ".join((ast.get_docstring(old) or "").split()).startswith(given)


def _starts_line(node: ast.stmt, source: Sequence[str]) -> bool:
    return node.col_offset == len(indent_of(source[node.lineno - 1]))


def _meaning(lines: list[str]) -> str | None:
    try:
        return ast.dump(parse(["if 1:", *lines] if indent_of(lines[0]) else lines))
    except SyntaxError:
        return None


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
        raise EditRefusedError("import_clashes", statement=ast.unparse(others[0][0]), name=name)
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
