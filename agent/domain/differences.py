"""The difference between two texts that a test compared, shortened only where they are alike."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from .text import clip

CONTEXT = 2
WIDTH = 200
LEAD = 60
"""The characters that a long line keeps before the first that differs."""
RUN = 12
LINES_COMPARED = 1500
PLAIN = 60
"""Values of one line that are no longer than this need no aligning."""

_SIDES = re.compile(
    r"^[ \t]*(expected|want|left) ?: +(.+)\n[ \t]*(received|actual|got|right) *: +(.+)",
    re.MULTILINE | re.IGNORECASE,
)
_QUOTED = r'"((?:[^"\\\n]|\\.)*)"'
_QUOTED_SIDES = re.compile(
    rf"(=|\bgot|\bwant(?:ed)?|\bexpected):? {_QUOTED}[,;]? (?:but )?(got|want(?:ed)?|expected):? {_QUOTED}"
)
_DIFFERS = re.compile(r"\s*[-+] |[-+](?![-+])")


def sides_in(message: str) -> list[tuple[str, str]]:
    """The two values, with their names, that a runner has printed on a line each, or a test in quotes."""
    if found := _SIDES.search(message):
        return [(found[1], found[2]), (found[3], found[4])]
    found = _QUOTED_SIDES.search(message)
    sides = [(found[1].replace("=", "got"), found[2]), (found[3], found[4])] if found else []
    return [(name, re.sub(r"\\.", lambda c: c[0].replace("\\n", "\n"), text)) for name, text in sides]


def differing_texts(diff: str) -> list[str]:
    """The first line that differs on each side, without the words that its window has cut."""
    rows = [next((row for row in diff.split("\n")[2:] if row.startswith(sign)), "") for sign in "-+"]
    texts = (re.sub(r"^\.{3}\w*|\w*\.{3}$", "", row[1:]).strip(" \t\"'") for row in rows)
    return [text for text in texts if text]


def difference(sides: Sequence[tuple[str, str]]) -> str:
    """A diff of two named texts; empty if it would say no more than the texts themselves."""
    if len(sides) != 2 or sides[0][1] == sides[1][1]:
        return ""
    if all(len(text) <= PLAIN and "\n" not in text for _, text in sides):
        return ""
    old, new = (text.split("\n") for _, text in sides)
    start = max(0, _alike(old, new) - CONTEXT)
    is_cut = max(len(old), len(new)) > start + LINES_COMPARED
    old, new = old[start : start + LINES_COMPARED], new[start : start + LINES_COMPARED]
    rows = [f"--- {sides[0][0]}", f"+++ {sides[1][0]}"]
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT):
        rows += [f"@@ line {start + group[0][1] + 1}"] * bool(start + group[0][1])
        for kind, first, last, new_first, new_last in group:
            if kind == "equal":
                rows += (f" {_window(line, 0)}" for line in old[first:last])
            else:
                rows += _changed(old[first:last], new[new_first:new_last])
    return "\n".join(rows + ["..."] * is_cut)


def _changed(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    alike = [_alike(*pair) for pair in zip(old, new, strict=False)]
    for sign, lines, others in (("-", old, new), ("+", new, old)):
        for at, line in enumerate(lines[:RUN]):
            is_long = at < len(alike) and max(len(line), len(others[at])) > WIDTH
            is_hidden = not line.strip() or (at < len(alike) and line.split() == others[at].split())
            shown = _window(line, max(0, alike[at] - LEAD) if is_long else 0)
            yield sign + (repr(shown) if is_hidden else shown)
        if lines[RUN:]:
            yield f"{sign}... {len(lines) - RUN} more"


def _alike(one: Sequence[str], other: Sequence[str]) -> int:
    """How many items at their start are the same."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def _window(line: str, start: int) -> str:
    return "..." * bool(start) + line[start : start + WIDTH] + "..." * (len(line) > start + WIDTH)


def shortened(text: str, limit: int) -> str:
    """At most `limit` characters. If it holds a diff, the lines that do not differ are the first to go."""
    lines = text.split("\n") if len(text) > limit else []
    differing = [at for at, line in enumerate(lines) if _DIFFERS.match(line)]
    near = {0, 1, *(at + step for at in differing for step in range(-CONTEXT, CONTEXT + 1))}
    if len(differing) < 2:
        return clip(text, limit)
    kept = (line if at in near else "..." for at, line in enumerate(lines) if at in near or at - 1 in near)
    short = "\n".join(kept)
    if len(short) <= limit:
        return short
    # The first differences matter most, since the later ones may follow from them.
    head = short[: max(0, limit - 4)].rpartition("\n")[0]
    return f"{head}\n..." if any(map(_DIFFERS.match, head.split("\n"))) else clip(short, limit)
