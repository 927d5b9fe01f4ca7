"""Turning a rewritten function into the fewest changed lines."""

import ast
import difflib
import io
import tokenize
from collections.abc import Sequence

from .checks import is_elision
from .indentation import indent_of, shifted
from .syntax import Definition, Function, docstring_of, parse, span_of
from .textfile import join_lines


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
    blended = _blended(before, lines)
    return blended if _meaning(blended) == _meaning(lines) else lines


def indented(new: Definition, indent: str, step: str, before: Sequence[str] = ()) -> list[str]:
    """The definition's lines, starting at `indent` and going one `step` deeper for each block."""
    lines = list(new.source[new.span.start : new.span.stop])
    result, depth = list(lines), 0
    statement: tuple[str, str] | None = None
    done = 0
    for token in tokenize.generate_tokens(io.StringIO(join_lines(lines)).readline):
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


def _is_abridged(new: Function, old: ast.stmt) -> bool:
    given = " ".join((ast.get_docstring(new) or "").split()).rstrip(". …")
    return isinstance(old, Function) and " ".join((ast.get_docstring(old) or "").split()).startswith(given)


def _starts_line(node: ast.stmt, source: Sequence[str]) -> bool:
    return node.col_offset == len(indent_of(source[node.lineno - 1]))


def _blended(old: list[str], new: list[str]) -> list[str]:
    """`new`, but as `old` has it wherever they differ only in spacing, quotes or comments."""
    before, after = _with_remarks(old), _with_remarks(new)
    old_keys, new_keys = ([_code_key(group[-1]) for group in groups] for groups in (before, after))
    lines: list[str] = []
    matcher = difflib.SequenceMatcher(None, old_keys, new_keys, autojunk=False)
    for kind, start, stop, new_start, new_stop in matcher.get_opcodes():
        groups = before[start:stop] if kind == "equal" else after[new_start:new_stop]
        if kind == "replace" and len(groups[0]) == 1:
            lines += before[start][:-1]
        lines += (line for group in groups for line in group)
    return lines[:-1]


def _with_remarks(lines: list[str]) -> list[list[str]]:
    """Each line of code, after the blank and comment lines above it. An empty line ends the list."""
    groups: list[list[str]] = [[]]
    for line in lines:
        groups[-1].append(line)
        if line.strip()[:1] not in ("", "#"):
            groups.append([])
    groups[-1].append("")
    return groups


def _code_key(line: str) -> str:
    quoted, quote, rest = line.replace('"', "'").rpartition("'")
    return indent_of(line) + "".join((quoted + quote + rest.partition(" #")[0]).split())


def _meaning(lines: list[str]) -> str | None:
    try:
        return ast.dump(parse(["if 1:", *lines] if indent_of(lines[0]) else lines))
    except SyntaxError:
        return None
