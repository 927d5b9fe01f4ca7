"""The suspects as a request shows them: which are worth their room, and how much of the code of each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..domain.ids import parse_id
from ..domain.suspects import Evidence, Suspect
from ..domain.text import clip, headline, printable
from ..host.phrases import say
from ..languages.outline import Unit
from .codebase import Codebase
from .excerpt import DOCSTRING_LINES, SHORT_DOCSTRING, MaskedLines, Part, cut, last_within, size, without

SMALL_FILE = 1500
SUSPECTS = 12
WORTH = 8000
"""Until a miss, the characters that a suspect as likely as the best is worth."""
STEEPNESS = 4
"""The odds of a suspect fall with this power of its share of the best score; less for the runners-up."""
HEADING = 100
SHORT_LISTING = 330
"""Among the first few suspects, one so short is shown whatever its odds."""
CALLS_LIMIT = 450
SMALLEST_CUT = 600
LONG_FUNCTION = 3000
"""A longer one of which little ran loses the other blocks, even if there is room for them."""
DETAILED = 3
"""How many of the best suspects may come with what the failing test did there."""


@dataclass(frozen=True)
class Quote:
    line: int
    code: str


@dataclass(frozen=True)
class Listing:
    """A suspect's code, with what the failing test did there."""

    suspect: Suspect
    parts: list[Part] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    not_run: list[Quote] = field(default_factory=list)
    """The first lines of some blocks that no failing test entered."""
    test: str = ""
    """The failing test that made these calls and did not enter these blocks."""

    def covers(self, other: Suspect) -> bool:
        return (
            other.file == self.suspect.file and self.parts[0].first <= other.start_line <= self.parts[-1].last
        )


def listing_size(listing: Listing) -> int:
    notes = sum(len(call) + 8 for call in listing.calls) + sum(len(q.code) + 22 for q in listing.not_run)
    notes += (len(listing.test) + 8) * bool(notes)
    return 32 + len(listing.suspect.label) + size(listing.parts) + notes


class Lister:
    def __init__(
        self, codebase: Codebase, evidence: Evidence, lines: MaskedLines, shown_tests: list[str]
    ) -> None:
        self._codebase, self._evidence, self._lines, self._mask = codebase, evidence, lines, lines.masker.mask
        self._shown_tests = shown_tests

    def worth_showing(self, suspects: Sequence[Suspect], breadth: int) -> list[Suspect]:
        """Those whose odds pay for their length."""
        best = max((suspect.score for suspect in suspects), default=0)
        return [
            suspect
            for place, suspect in enumerate(suspects[: SUSPECTS + 2 * breadth])
            if breadth
            or not place
            or suspect.score >= best
            or (place <= DETAILED and len(self._lines.code_of(suspect)) < SHORT_LISTING)
            or WORTH * (suspect.score / best) ** min(place + 1, STEEPNESS) >= HEADING + self._ran(suspect)
        ]

    def _ran(self, suspect: Suspect) -> int:
        lines, not_run = self._lines.of(suspect.file), suspect.lines_not_run
        return sum(len(lines[at - 1]) + 1 for at in suspect.lines if at <= len(lines) and at not in not_run)

    def listings(self, suspects: Sequence[Suspect], limit: int) -> list[Listing]:
        """By rank, each that fits with all its lines that ran. Only data and the best are cut further."""
        found: list[Listing] = []
        for place, suspect in enumerate(suspects):
            if any(each.covers(suspect) for each in found):
                continue
            unit = self._codebase.unit_at(suspect.file, suspect.start_line)
            if unit and unit.kind == "function":
                listing = self._function(suspect, unit, limit, place)
                listing = listing or (None if place else self._listing(suspect, limit * 2 // 3))
            else:
                room = min(limit, LONG_FUNCTION if place < DETAILED else SMALL_FILE)
                listing = self._listing(suspect, room) if not place or room >= SMALLEST_CUT else None
            if listing:
                found.append(listing)
                limit -= listing_size(listing)
        # The notes on all but the best take only what no code wants.
        for place, listing in enumerate(found[1:DETAILED], 1):
            noted = replace(self.notes(listing.suspect, 4 * limit), parts=listing.parts)
            if (more := listing_size(noted) - listing_size(listing)) <= limit:
                found[place], limit = noted, limit - more
        return found

    def _function(self, suspect: Suspect, unit: Unit, limit: int, place: int) -> Listing | None:
        """Whole if it fits; else without its docstring, and then without the blocks that did not run."""
        outline, lines = self._codebase.outline(suspect.file), self._lines.of(suspect.file)
        if outline is None or suspect.end_line > len(lines):
            return None
        if place < DETAILED and not outline.is_watchable and len(outline.text) <= min(SMALL_FILE, limit // 2):
            return self._listing(suspect, limit)
        noted = Listing(suspect) if place else self.notes(suspect, limit)
        docstring = outline.docstring(unit)
        dropped = set(docstring[SHORT_DOCSTRING if place else DOCSTRING_LINES : -1])
        blocks = sorted((range(first, last + 1) for first, last in suspect.not_run), key=len, reverse=True)
        fitting = None
        for block in (range(0), docstring[1:-1], *blocks * (place <= DETAILED)):
            dropped |= set(block) - set(suspect.key_lines)
            parts = without(lines, suspect.lines, dropped)
            options = (replace(noted, parts=parts), Listing(suspect, parts))
            fitting = next((each for each in options if listing_size(each) <= limit), None)
            is_dwarfed = size(parts) > max(LONG_FUNCTION, 4 * self._ran(suspect))
            if fitting and not is_dwarfed:
                break
        return fitting

    def _listing(self, suspect: Suspect, limit: int) -> Listing | None:
        outline = self._codebase.outline(suspect.file)
        if outline is None or suspect.end_line > len(outline.lines):
            return None
        lines, unit = self._lines.of(suspect.file), outline.unit_at(suspect.start_line)
        span, not_run = suspect.lines, suspect.lines_not_run
        if not outline.is_watchable and len(outline.text) <= min(SMALL_FILE, limit // 2):
            span = range(1, len(lines) + 1)
        docstring = outline.docstring(unit) if unit else range(0)
        listing = self.notes(suspect, limit)
        room = limit - listing_size(listing)
        ran = sum(len(lines[line - 1]) + 1 for line in span if line not in not_run and line not in docstring)
        # What did not run may hold the fix, but may not dwarf what did.
        room = min(room, max(3 * ran, SMALLEST_CUT))
        parts = cut(lines, span, room, suspect.key_lines, not_run, docstring)
        return replace(listing, parts=parts) if parts else None

    def notes(self, suspect: Suspect, limit: int) -> Listing:
        """What a failing test did there, without the code."""
        lines, anchor = self._lines.of(suspect.file), (suspect.key_lines or [suspect.start_line])[0]
        quotes = [Quote(at, headline(lines[at - 1], 50)) for at, _ in suspect.not_run if at <= len(lines)]
        near = sorted(quotes, key=lambda quote: abs(quote.line - anchor))
        is_only = self._shown_tests == [suspect.seen_in] or not suspect.seen_in
        name = parse_id(suspect.seen_in).title or suspect.seen_in
        return Listing(
            suspect,
            calls=last_within(suspect.calls, min(limit // 5, CALLS_LIMIT)),
            not_run=sorted(near[: min(3, limit // 400)], key=lambda quote: quote.line),
            test=say("the_failing_test") if is_only else clip(printable(self._mask(name)), 90),
        )

    def conflict_listings(self, conflicts: Sequence[Suspect], limit: int) -> list[Listing]:
        """The code around a conflict is cut before any conflict is."""
        found: list[Listing] = []
        for place, suspect in enumerate(conflicts):
            waiting = conflicts[place + 1 :][:20]
            later = sum(listing_size(self._conflict_listing(other, 0)) for other in waiting)
            listing = self._conflict_listing(suspect, limit - later)
            if listing_size(listing) > limit:
                shortened = None if found else self._listing(suspect, limit)
                return [shortened] if shortened else found
            found.append(listing)
            limit -= listing_size(listing)
        return found

    def _conflict_listing(self, suspect: Suspect, limit: int) -> Listing:
        """With its function if that fits, else by itself."""
        around = self._uncut(suspect, suspect.lines)
        return around if listing_size(around) <= limit else self._uncut(suspect, suspect.key_lines)

    def _uncut(self, suspect: Suspect, lines: Sequence[int]) -> Listing:
        """From the first of these lines to the last."""
        first, last = lines[0], lines[-1]
        return Listing(suspect, [Part(first, last, self._lines.between(suspect.file, first, last))])

    def whole(self, suspects: Sequence[Suspect], limit: int) -> list[Listing]:
        """The best suspect, cut only if it must be, and the next if that fits uncut."""
        found: list[Listing] = []
        for suspect in suspects[:2]:
            listing = self._uncut(suspect, suspect.lines) if self._lines.of(suspect.file) else None
            if listing and listing_size(listing) > limit:
                listing = None if found else self._listing(suspect.model_copy(update={"calls": []}), limit)
            if listing:
                found.append(listing)
                limit -= listing_size(listing)
        return found
