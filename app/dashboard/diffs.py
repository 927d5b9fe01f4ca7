"""A diff as the lines that a page shows."""

import re
from itertools import zip_longest
from typing import Literal, NamedTuple

_HUNK = re.compile(r"@@ -(\d{1,9})\S* \+(\d{1,9})")


class DiffLine(NamedTuple):
    kind: Literal["file", "hunk", "added", "removed", "context"]
    text: str
    number: int | None = None
    """In the old file for a removed line, else in the new."""


def diff_lines(diff: str) -> list[DiffLine]:
    lines = diff.removesuffix("\n").replace("\r\n", "\n").split("\n")
    shown: list[DiffLine] = []
    old = new = 0
    pairs = zip_longest(lines, lines[1:], fillvalue="")
    for line, following in pairs:
        if line.startswith("--- ") and following.startswith("+++ "):
            is_deleted = following.startswith("+++ /dev/null")
            name = line[4:].removeprefix("a/") if is_deleted else following[4:].removeprefix("b/")
            shown.append(DiffLine("file", name.rstrip("\t") + " (deleted)" * is_deleted))
            next(pairs)
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            shown.append(DiffLine("hunk", line))
        elif line.startswith("+"):
            shown.append(DiffLine("added", line, new))
            new += 1
        elif line.startswith("-"):
            shown.append(DiffLine("removed", line, old))
            old += 1
        elif line.startswith("rename from "):
            shown.append(DiffLine("file", f"{line[12:]} renamed to {following.removeprefix('rename to ')}"))
            next(pairs, None)
        elif not line.startswith(("diff --git ", "index ", "new file mode ", "deleted file mode ", "\\ ")):
            shown.append(DiffLine("context", line, new))
            old, new = old + 1, new + 1
    return shown
