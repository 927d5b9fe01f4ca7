"""Cutting a long diff to the hunks that bear on the failure."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..domain.suspects import Suspect
from ..domain.text import counted, headline, listed
from ..host.phrases import say
from ..languages.outline import IDENTIFIER

NOTE_LIMIT = 160
SHORTEST_HUNK = 200
NEAR_THE_BEST = 0.2

_FILE = re.compile(r"^(?=diff --git )", re.MULTILINE)
_HUNK = re.compile(r"^(?=@@ -\d)", re.MULTILINE)
_NEW_LINES = re.compile(r"@@ -\S+ \+(\d{1,9})(?:,(\d{1,9}))?")
_NOISE = re.compile(r"^(?:diff --git |index \w+\.\.\w+).*\n", re.MULTILINE)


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
        return head(whole, limit)
    kept = f"{head(preamble, limit * 2 // 3)}\n".lstrip()
    scores = _relevance(hunks, suspects, set(IDENTIFIER.findall(failure)))
    floor, shown, header = NEAR_THE_BEST * max(scores.values()), set[_Hunk](), ""
    for hunk in sorted(hunks, key=lambda hunk: -scores[hunk]):
        start = hunk.header * (hunk.header != header)
        room = limit - NOTE_LIMIT - len(kept) - len(start)
        if scores[hunk] >= floor and (len(hunk.text) <= room or (not shown and room >= SHORTEST_HUNK)):
            kept += start + _shortened(hunk, suspects, failure, room)
            shown.add(hunk)
            header = hunk.header
    left_out = [hunk.file for hunk in sorted(hunks, key=lambda hunk: -scores[hunk]) if hunk not in shown]
    if left_out:
        note = say(
            "diff_cut", hunks=counted(len(left_out), "hunk"), files=listed([*dict.fromkeys(left_out)], 3)
        )
        kept += headline(note, NOTE_LIMIT)
    return head(kept, limit)


def head(text: str, limit: int) -> str:
    """The first whole lines that fit, and a mark if more followed."""
    if len(text) <= limit:
        return text.rstrip("\n")
    start = text[: max(0, limit - 4)]
    return f"{start.rpartition(chr(10))[0] or start}\n..." if start else ""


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
            (4 if _overlaps(hunk.lines, suspect) else 0.5) / place
            for place, suspect in enumerate(suspects, 1)
            if suspect.file == hunk.file
        ]
        scores[hunk] = max(near, default=0) + min(2, math.fsum(1 / spread[name] for name in shared[hunk]))
    return scores


def _overlaps(lines: range, suspect: Suspect) -> bool:
    return lines.start <= suspect.end_line and suspect.start_line < lines.stop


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
    return head("".join([opening, "...\n" * bool(first), *lines[first:]]), limit - 1) + "\n"
