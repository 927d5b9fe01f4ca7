"""Cutting code to a size, so that what stays is verbatim and what matters stays."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..languages.outline import indent

GAP_COST = 32
"""Characters that a template may spend on marking one cut."""
LONG_LINE = 160
"""A line or two are shown sooner than a mark in their place, unless they are longer."""
CONTEXT_LINES = 2
SHORT_DOCSTRING = 3
DOCSTRING_LINES = 10


@dataclass(frozen=True)
class Part:
    """Consecutive lines of a file. `code` is None where they were cut."""

    first: int
    last: int
    code: str | None


def size(parts: Sequence[Part]) -> int:
    return sum(GAP_COST if part.code is None else len(part.code) + 1 for part in parts)


def cut(
    lines: Sequence[str],
    span: range,
    limit: int,
    key_lines: Sequence[int] = (),
    not_run: Collection[int] = (),
    docstring: range = range(0),
) -> list[Part]:
    """The `span` of a file's lines in at most `limit` characters, cuts included; empty if no line fits.

    A long docstring goes first (all but its start, always), then lines that did not run, then those
    furthest from a key line.
    """
    span = range(span.start, min(span.stop, len(lines) + 1))
    anchors = [line for line in key_lines if line in span] or [span.start]
    headers = {line for anchor in anchors for line in _enclosing(lines, span, anchor)}

    def urgency(number: int) -> tuple[int, int]:
        distance = min(abs(number - anchor) + place for place, anchor in enumerate(anchors))
        if number in docstring and number not in key_lines:
            return (3 if len(docstring) <= SHORT_DOCSTRING else 4), number
        if number in anchors:
            return 0, anchors.index(number)
        if number in headers or distance <= CONTEXT_LINES:
            return 1, 0 if number in headers else distance
        return (3 if number in not_run else 2), distance

    order = sorted((number for number in span if number not in docstring[DOCSTRING_LINES:-1]), key=urgency)
    # Keeping one more line never makes the excerpt smaller, since short cuts are filled in.
    low, high = 0, len(order)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (
            (middle, high) if size(_parts(lines, span, order[:middle])) <= limit else (low, middle - 1)
        )
    return _parts(lines, span, order[:low]) if low else []


def _enclosing(lines: Sequence[str], span: range, anchor: int) -> list[int]:
    """The lines that open the blocks around this one, the signature among them."""
    found, depth = [], indent(lines[anchor - 1])
    for number in range(anchor - 1, span.start - 1, -1):
        text = lines[number - 1]
        if text.strip() and indent(text) < depth and not text.lstrip().startswith(("#", ")")):
            found.append(number)
            depth = indent(text)
    return found


def _parts(lines: Sequence[str], span: range, chosen: Sequence[int]) -> list[Part]:
    kept, start = set(chosen), span.start
    parts: list[Part] = []
    for number in span:
        if number == span[-1] or (number + 1 in kept) != (number in kept):
            code = "\n".join(lines[start - 1 : number])
            if number not in kept and len(code) >= (LONG_LINE if number - start < 2 else GAP_COST):
                parts.append(Part(start, number, None))
            elif parts and parts[-1].code is not None:
                parts[-1] = Part(parts[-1].first, number, f"{parts[-1].code}\n{code}")
            else:
                parts.append(Part(start, number, code))
            start = number + 1
    return parts
