"""Reading our own unified diffs."""

import re

_HUNK = re.compile(r"@@ -(\d+)")
_GIT_HEADERS = ("diff --git ", "index ", "new file mode ", "--- a/", "--- /dev/null")


def without_headers(diff: str) -> str:
    """The hunks and their files' names: all that a model needs."""
    return "\n".join(line for line in diff.splitlines() if not line.startswith(_GIT_HEADERS))


def changed_lines(diff: str) -> list[int]:
    """Numbers, before the change, of the lines that it removes or inserts at."""
    lines: list[int] = []
    number, previous = None, ""
    for line in diff.splitlines():
        if hunk := _HUNK.match(line):
            number = max(1, int(hunk[1]))
        elif number is not None:
            if line.startswith("-") or (line.startswith("+") and not previous.startswith(("-", "+", "\\"))):
                lines.append(number)
            number += not line.startswith(("+", "\\"))
        previous = line
    return lines
