"""Keeping the layout and the comments that a rewritten function lost."""

import difflib

from ..domain.lines import indent_of


def blended(old: list[str], new: list[str], comment: str) -> list[str]:
    """`new`, but as `old` has it wherever they differ only in spacing, quotes or comments."""
    before, after = _with_remarks(old, comment), _with_remarks(new, comment)
    old_keys, new_keys = ([_code_key(group[-1], comment) for group in groups] for groups in (before, after))
    lines: list[str] = []
    matcher = difflib.SequenceMatcher(None, old_keys, new_keys, autojunk=False)
    for kind, start, stop, new_start, new_stop in matcher.get_opcodes():
        groups = before[start:stop] if kind == "equal" else after[new_start:new_stop]
        if kind == "replace" and len(groups[0]) == 1:
            lines += before[start][:-1]
        lines += (line for group in groups for line in group)
    return lines[:-1]


def _with_remarks(lines: list[str], comment: str) -> list[list[str]]:
    """Each line of code, after the blank and comment lines above it. An empty line ends the list."""
    groups: list[list[str]] = [[]]
    for line in lines:
        groups[-1].append(line)
        if line.strip() and not line.strip().startswith(comment):
            groups.append([])
    groups[-1].append("")
    return groups


def _code_key(line: str, comment: str) -> str:
    quoted, quote, rest = line.replace('"', "'").rpartition("'")
    return indent_of(line) + "".join((quoted + quote + rest.partition(f" {comment}")[0]).split())
