"""Cutting code and diffs to a size, so that what stays is verbatim and what matters stays."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..domain.suspects import Suspect
from ..domain.text import counted, first_lines, headline, listed
from ..host.masking import Masker
from ..host.phrases import say
from ..languages.outline import IDENTIFIER, indent
from .codebase import Codebase

GAP_COST = 32
"""Characters that a template may spend on marking one cut."""
LONG_LINE = 160
"""A line or two are shown sooner than a mark in their place, unless they are longer."""
CONTEXT_LINES = 2
SHORT_DOCSTRING = 3
DOCSTRING_LINES = 10

WIDE_LINE = 500
ELIDED = " […] "
EDGE = 70
"""What a wider line keeps of each end, and on each side of a text that matters."""

NOTE_LIMIT = 160
SHORTEST_HUNK = 200
NEAR_THE_BEST = 0.2

_FILE = re.compile(r"^(?=diff --git )", re.MULTILINE)
_HUNK = re.compile(r"^(?=@@ -\d)", re.MULTILINE)
_NEW_LINES = re.compile(r"@@ -\S+ \+(\d{1,9})(?:,(\d{1,9}))?")
_NOISE = re.compile(r"^(?:diff --git |index \w+\.\.\w+).*\n", re.MULTILINE)


@dataclass(frozen=True)
class Part:
    """Consecutive lines of a file. `code` is None where they were cut."""

    first: int
    last: int
    code: str | None


class MaskedLines:
    """The lines of files without their secrets. Each file is masked once."""

    def __init__(self, codebase: Codebase, masker: Masker) -> None:
        self._codebase, self.masker = codebase, masker
        self._files: dict[str, list[str]] = {}

    def of(self, file: str) -> list[str]:
        """Empty for a file that cannot be read."""
        if file not in self._files:
            outline = self._codebase.outline(file)
            self._files[file] = self.masker.mask("\n".join(outline.lines)).split("\n") if outline else []
        return self._files[file]

    def between(self, file: str, first: int, last: int) -> str:
        return "\n".join(self.of(file)[first - 1 : last])

    def code_of(self, suspect: Suspect) -> str:
        return self.between(suspect.file, suspect.start_line, suspect.end_line)


def narrowed(line: str, texts: Sequence[str]) -> str:
    """A line that is too wide to show keeps its ends, and what is round the first few of these texts."""
    if len(line) <= WIDE_LINE:
        return line
    spans = [(at - EDGE, at + len(text[:LONG_LINE]) + EDGE) for text in texts if (at := line.find(text)) >= 0]
    kept, end = line[:EDGE], EDGE
    for start, stop in sorted([*spans[:3], (len(line) - EDGE, len(line))]):
        kept += ELIDED * (start > end) + line[max(start, end) : stop]
        end = max(end, stop)
    return kept


def last_within(lines: Sequence[str], limit: int) -> list[str]:
    """The last of these lines that fit together."""
    kept = list(lines)
    while kept and sum(map(len, kept)) > limit:
        del kept[0]
    return kept


def size(parts: Sequence[Part]) -> int:
    return sum(GAP_COST if part.code is None else len(part.code) + 1 for part in parts)


def joined(parts: Sequence[Part]) -> list[Part]:
    """These parts of one file, which are in order, with a cut wherever lines lie between two of them."""
    found = list(parts[:1])
    for part in parts[1:]:
        if part.first > (start := found[-1].last + 1):
            found.append(Part(start, part.first - 1, None))
        found.append(part)
    return found


def without(lines: Sequence[str], span: range, dropped: Collection[int]) -> list[Part]:
    """The `span` of a file's lines, less those of `dropped` that are worth a mark."""
    return _parts(lines, span, [number for number in span if number not in dropped])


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
    counts = range(1, len(order) + 1)
    most = bisect_right(counts, limit, key=lambda count: size(_parts(lines, span, order[:count])))
    return _parts(lines, span, order[:most]) if most else []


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


@dataclass(frozen=True)
class _Hunk:
    file: str
    header: str
    text: str

    @property
    def lines(self) -> range:
        found = _NEW_LINES.match(self.text)
        return range(int(found[1]), int(found[1]) + int(found[2] or 1) + 1) if found else range(0)

    @property
    def names(self) -> set[str]:
        return set(IDENTIFIER.findall(" ".join(re.findall(r"(?m)^[-+].*", self.text))))


def relevant_part(change: str, suspects: Sequence[Suspect], failure: str, limit: int) -> str:
    """At most `limit` characters: what stands before the diff, and then its hunks, most relevant first.

    `failure` is the text of the failing tests and their errors.
    """
    if len(whole := _NOISE.sub("", change).rstrip("\n")) <= limit:
        return whole
    preamble, *files = _FILE.split(change)
    hunks = [hunk for file in files for hunk in _hunks(file)]
    if not hunks:
        return first_lines(whole, limit)
    kept = f"{first_lines(preamble, limit * 2 // 3)}\n".lstrip()
    scores = _relevance(hunks, suspects, set(IDENTIFIER.findall(failure)))
    floor, shown, header = NEAR_THE_BEST * max(scores.values()), set[_Hunk](), ""
    hunks.sort(key=lambda hunk: -scores[hunk])
    for hunk in hunks:
        start = hunk.header * (hunk.header != header)
        room = limit - NOTE_LIMIT - len(kept) - len(start)
        if scores[hunk] >= floor and (len(hunk.text) <= room or (not shown and room >= SHORTEST_HUNK)):
            kept += start + _shortened(hunk, suspects, failure, room)
            shown.add(hunk)
            header = hunk.header
    if left_out := [hunk.file for hunk in hunks if hunk not in shown]:
        names = listed([*dict.fromkeys(left_out)], 3)
        kept += headline(say("diff_cut", hunks=counted(len(left_out), "hunk"), files=names), NOTE_LIMIT)
    return first_lines(kept, limit)


def _hunks(diff: str) -> list[_Hunk]:
    header, *texts = _HUNK.split(diff)
    file = header.partition("\n")[0].rpartition(" b/")[2]
    return [_Hunk(file, _NOISE.sub("", header), text) for text in texts or [""]]


def _relevance(hunks: Sequence[_Hunk], suspects: Sequence[Suspect], wanted: set[str]) -> dict[_Hunk, float]:
    """A hunk counts by the rank of the suspect that it changes, and by the rare names that it shares."""
    wanted = wanted | {suspect.function.rpartition(".")[2] for suspect in suspects[:3]}
    shared = {hunk: hunk.names & wanted for hunk in hunks}
    spread = Counter(name for names in shared.values() for name in names)
    scores = {}
    for hunk in hunks:
        near = [
            (4 if overlap(hunk.lines, suspect.lines) else 0.5) / place
            for place, suspect in enumerate(suspects, 1)
            if suspect.file == hunk.file
        ]
        scores[hunk] = max(near, default=0) + min(2, math.fsum(1 / spread[name] for name in shared[hunk]))
    return scores


def overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def _shortened(hunk: _Hunk, suspects: Sequence[Suspect], failure: str, limit: int) -> str:
    """From just before the best suspect in it, or else the changed line that is most like the failure."""
    if len(hunk.text) <= limit:
        return hunk.text
    opening, *lines = hunk.text.splitlines(keepends=True)
    present = [place for place, line in enumerate(lines) if not line.startswith("-")]
    places = dict(zip(hunk.lines, present, strict=False))
    pointed = (
        places[line]
        for suspect in suspects
        for line in (*suspect.key_lines, suspect.start_line)
        if suspect.file == hunk.file and line in places
    )
    wanted = set(IDENTIFIER.findall(failure))
    likeness = [
        line.startswith(("+", "-")) * (1 + len(wanted & {*IDENTIFIER.findall(line)})) for line in lines
    ]
    first = max(0, next(pointed, likeness.index(max(likeness)) if lines else 0) - 3)
    return first_lines("".join([opening, "...\n" * bool(first), *lines[first:]]), limit - 1) + "\n"
