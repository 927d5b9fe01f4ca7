"""Text as lines, and giving new lines the indentation of the file that they go into."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//"))


def step_of(lines: Sequence[str]) -> str:
    """One level of indentation, as these lines mostly have it; '' if they open no block."""
    pairs = pairwise(line for line in lines if line.strip())
    steps = Counter(
        indent_of(inner).removeprefix(indent_of(outer))
        for outer, inner in pairs
        if outer.rstrip().endswith((":", "{")) and len(indent_of(inner)) > len(indent_of(outer))
    )
    return max(steps, key=steps.__getitem__, default="")


def translated(line: str, known: Mapping[str, str], given_step: str, file_step: str) -> str:
    """The line, indented as the file would. `known` maps some of the reply's indents to the file's."""
    indent = indent_of(line)
    if not line.strip():
        return ""
    nearest = max((given for given in known if len(given) <= len(indent)), key=len, default=None)
    nearest = min(known, key=len) if nearest is None else nearest
    levels, columns = divmod(_width(indent) - _width(nearest), _width(given_step))
    base = known[nearest]
    base = base + file_step * levels if levels >= 0 else base[: max(0, len(base) + len(file_step) * levels)]
    return base + " " * columns + line[len(indent) :]


def shifted(line: str, old: str, new: str) -> str:
    """The line with `new` in the place of its leading `old`."""
    return new + line[len(old) :] if line.startswith(old) and line.strip() else line


def _width(indent: str) -> int:
    return len(indent.expandtabs(4))


def split_lines(text: str) -> list[str]:
    """Unlike str.splitlines, it breaks only where Python and git do: not at form feeds or U+2028."""
    return text.removesuffix("\n").split("\n") if text else []


def join_lines(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
