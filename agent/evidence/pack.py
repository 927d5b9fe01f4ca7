"""Fitting the evidence into a token budget: the failing tests, their errors, then the suspects by rank."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..masking import Masker
from ..runners.results import Failure
from ..text import clip, headline, printable
from ..workspace.copy import Workspace
from .codebase import Codebase
from .dossier import Dossier, FailedTest, Listing, Quote, failure_size, listing_size
from .excerpt import Part, cut
from .model import Evidence, Finding, Suspect
from .outline import IDENTIFIER, Outline
from .source import find_test, frames_of

CHARACTERS_PER_TOKEN = 4
HEADINGS = 200
"""Characters that a template may spend on its own words, besides those counted with each item."""
CONVENTIONS_LIMIT = 1200
SMALL_FILE = 1500
SUSPECTS = 5
SPARE_SUSPECTS = 3
"""Shown only in the room that the first ones leave."""
SMALLEST_LISTING = 260


def pack(
    workspace: Workspace,
    evidence: Evidence,
    failures: Mapping[str, Failure],
    masker: Masker,
    *,
    tokens: int,
    breadth: int = 0,
    previous_change: str = "",
    findings: Sequence[Finding] = (),
    focus: str = "",
) -> Dossier:
    """The masked evidence, which the shipped templates render in at most `tokens` tokens.

    Each miss (`breadth`) shows more suspects. Those that `focus` names come first.
    """
    packer = _Packer(Codebase(workspace), evidence, masker)
    budget = max(0, tokens * CHARACTERS_PER_TOKEN - HEADINGS)
    tests = packer.failed_tests(failures, budget * 3 // 10, 2 + breadth)
    left = budget - sum(map(failure_size, tests))

    answers = []
    for place, finding in enumerate(latest := findings[-4:]):
        room = left * 2 // 5 // (len(latest) - place) - len(finding.request.target) - 40
        if room > 40:
            answers.append(Finding(request=finding.request, text=_head(finding.text, room)))
            left -= len(answers[-1].text) + len(finding.request.target) + 40

    suspects = packer.focused(focus)
    change = _head(masker.mask(_suspected_first(previous_change, suspects)), left // 5)
    conventions = masker.mask(packer.codebase.text("AGENTS.md") or "").strip()
    conventions = conventions if len(conventions) <= min(CONVENTIONS_LIMIT, left // 4) else ""
    left -= len(change) + len(conventions)

    count = SUSPECTS + 2 * breadth
    listings = packer.listings(suspects[:count], left)
    left -= sum(map(listing_size, listings))
    if left > 2 * SMALLEST_LISTING:
        spare = [
            s
            for s in suspects[count : count + SPARE_SUSPECTS]
            if not any(entry.covers(s) for entry in listings)
        ]
        listings += (more := packer.listings(spare, left))
        left -= sum(map(listing_size, more))
    shown = {listing.suspect.label for listing in listings}
    others = [label for label in dict.fromkeys(s.label for s in suspects) if label not in shown][:4]
    while sum(len(label) + 2 for label in others) > max(0, left):
        others.pop()

    brief = len(tests[0].failing_code) + len(tests[0].short_error) if tests else 0
    return Dossier(
        tests=tests,
        more_failures=len(failures) - sum(1 + test.alike for test in tests),
        listings=listings,
        others=others,
        findings=answers,
        previous_change=change,
        conventions=conventions,
        whole=packer.whole(suspects[breadth // 2 :] or suspects, budget - brief),
    )


class _Packer:
    def __init__(self, codebase: Codebase, evidence: Evidence, masker: Masker) -> None:
        self.codebase, self.evidence, self.masker = codebase, evidence, masker
        self._lines: dict[str, list[str]] = {}

    def lines(self, outline: Outline) -> list[str]:
        if outline.file not in self._lines:
            self._lines[outline.file] = self.masker.mask("\n".join(outline.lines)).split("\n")
        return self._lines[outline.file]

    def failed_tests(self, failures: Mapping[str, Failure], limit: int, most: int) -> list[FailedTest]:
        """One for each test function and kind of error, while they fit."""
        groups: dict[tuple[str, str], list[str]] = {}
        for test, failure in failures.items():
            name = failure.message if failure.kind == "collection" else test.partition("[")[0]
            groups.setdefault((name, failure.type), []).append(test)
        tests: list[FailedTest] = []
        for first, *alike in list(groups.values())[:most]:
            if tests and limit < 600:
                break
            tests.append(replace(self._failed_test(first, failures[first], limit), alike=len(alike)))
            limit -= failure_size(tests[-1])
        return tests

    def _failed_test(self, test: str, failure: Failure, limit: int) -> FailedTest:
        found = find_test(self.codebase, test, failure)
        error = self._error(failure, found is None)
        stack = []
        for frame in frames_of(self.codebase, failure):
            outline = self.codebase.outline(frame.file)
            if outline and 0 < frame.line <= len(outline.lines):
                code = headline(self.lines(outline)[frame.line - 1])
                stack.append(f"{frame.file}:{frame.line}: {code}")
        stack = list(dict.fromkeys(stack))
        values = [
            f"{entry.function}: {', '.join(entry.values)}"
            for entry in self.evidence.variables
            if entry.test == test
        ]
        result = FailedTest(
            id=clip(printable(self.masker.mask(test)), min(160, limit // 4)),
            error=clip(error, limit // 3 if found else limit * 2 // 3),
            short_error="\n".join(headline(line, limit // 4) for line in error.splitlines()[:3]),
            stack=_within(stack[:1] + stack[1:][-4:], limit // 4),
            variables=_within([headline(line, limit // 8) for line in values], limit // 4),
        )
        if found is None:
            return result
        lines, failing = self.lines(found.outline), found.failing_lines
        after = range(failing.stop, found.lines.stop) if failing else range(0)
        parts = cut(lines, found.lines, limit - failure_size(result), failing[:1], after)
        before = range(found.lines.start, failing.stop) if failing else found.lines
        brief = cut(lines, before, limit * 3 // 4, failing[:1])
        return replace(
            result, parts=parts, failing_code="\n".join(p.code for p in brief if p.code is not None)
        )

    def _error(self, failure: Failure, in_full: bool) -> str:
        message = failure.message.strip()
        error = message if message.startswith(failure.type) else f"{failure.type}: {message}".strip(": ")
        printed = re.search(r"^-+ Captured .*", failure.text, re.MULTILINE | re.DOTALL)
        if in_full or not failure.frames:
            error = f"{error}\n{failure.text.replace(message, '', 1)}".strip()
        elif printed:
            error += f"\n{clip(printed[0], 400)}"
        lines = (line.rstrip() for line in printable(self.masker.mask(error)).split("\n"))
        return "\n".join(line for line in lines if line and not line.endswith("to get more diff"))

    def focused(self, focus: str) -> list[Suspect]:
        """The suspects, led by the functions that the text names, whether or not they were suspects."""
        words = set(IDENTIFIER.findall(focus))

        def named(function: str) -> int:
            *owners, name = function.split(".")
            # A plain word such as `get` or `total` is a name only where it is written as code.
            as_code = "_" in name or not name.islower() or re.search(rf"[`.:]{name}\b|\b{name}\(", focus)
            return (name in words and bool(as_code)) * (1 + (function in focus or not owners))

        suspects = list(self.evidence.suspects)
        known = {suspect.label for suspect in suspects}
        files = {s.file for s in suspects} | set(map(self.codebase.resolve, re.findall(r"[\w./-]+", focus)))
        for file in sorted(file for file in files if focus and file and self.codebase.may_suspect(file)):
            outline = self.codebase.outline(file)
            suspects += [
                Suspect(file=file, function=unit.name, start_line=unit.start, end_line=unit.end)
                for unit in (outline.units if outline else ())
                if unit.kind != "class" and named(unit.name) == 2 and f"{file}::{unit.name}" not in known
            ][:2]
        return sorted(suspects, key=lambda suspect: -named(suspect.function))

    def listings(self, suspects: Sequence[Suspect], limit: int) -> list[Listing]:
        """Better ranks get larger shares, and what a short function leaves goes to the long ones."""
        needs = {place: self._listing(suspect, limit) for place, suspect in enumerate(suspects)}
        wanted = {place: listing for place, listing in needs.items() if listing}
        weights = {place: 1 / (place + 2) for place in wanted}
        while len(wanted) > 1 and limit * min(weights.values()) / sum(weights.values()) < SMALLEST_LISTING:
            del wanted[max(wanted)], weights[max(weights)]
        fitted = {}
        for place in sorted(wanted, key=lambda place: listing_size(wanted[place]) / weights[place]):
            share = int(limit * weights[place] / sum(weights.values()))
            del weights[place]
            if listing := self._listing(suspects[place], share):
                fitted[place] = listing
                limit -= listing_size(listing)
        # A small file is shown whole, once.
        unique: dict[tuple[str, int], Listing] = {}
        for _, listing in sorted(fitted.items()):
            unique.setdefault((listing.suspect.file, listing.parts[0].first), listing)
        return list(unique.values())

    def _listing(self, suspect: Suspect, limit: int) -> Listing | None:
        outline = self.codebase.outline(suspect.file)
        if outline is None or suspect.end_line > len(outline.lines):
            return None
        lines, unit = self.lines(outline), outline.unit_at(suspect.start_line)
        span = range(suspect.start_line, suspect.end_line + 1)
        if outline.tree is None and len(outline.text) <= min(SMALL_FILE, limit // 2):
            span = range(1, len(lines) + 1)
        docstring = outline.docstring(unit) if unit else range(0)
        not_run = {line for first, last in suspect.not_run for line in range(first, last + 1)}
        quotes = [Quote(first, headline(lines[first - 1], 50)) for first, _ in suspect.not_run]
        near = sorted(quotes, key=lambda quote: abs(quote.line - (suspect.key_lines or span)[0]))
        listing = Listing(
            suspect,
            calls=_within(suspect.calls, limit // 5),
            not_run=sorted(near[: min(3, limit // 400)], key=lambda quote: quote.line),
        )
        room = limit - listing_size(listing)
        parts = cut(lines, span, room, suspect.key_lines, not_run, docstring)
        return replace(listing, parts=parts) if parts else None

    def whole(self, suspects: Sequence[Suspect], limit: int) -> list[Listing]:
        """The best suspect, cut only if it must be, and the next if that fits uncut."""
        found: list[Listing] = []
        for suspect in suspects[:2]:
            outline = self.codebase.outline(suspect.file)
            if outline is None:
                continue
            code = "\n".join(self.lines(outline)[suspect.start_line - 1 : suspect.end_line])
            listing: Listing | None = Listing(suspect, [Part(suspect.start_line, suspect.end_line, code)])
            if listing and listing_size(listing) > limit:
                listing = None if found else self._listing(suspect.model_copy(update={"calls": []}), limit)
            if listing:
                found.append(listing)
                limit -= listing_size(listing)
        return found


def _within(lines: Sequence[str], limit: int) -> list[str]:
    """The last of these lines that fit together."""
    kept = list(lines)
    while kept and sum(map(len, kept)) > limit:
        del kept[0]
    return kept


def _head(text: str, limit: int) -> str:
    """The first whole lines that fit, and a mark if more followed."""
    if len(text) <= limit:
        return text.rstrip("\n")
    start = text[: max(0, limit - 4)]
    return f"{start.rpartition(chr(10))[0] or start}\n..." if start else ""


def _suspected_first(diff: str, suspects: Sequence[Suspect]) -> str:
    files = [suspect.file for suspect in suspects]

    def place(section: str) -> int:
        return next((place for place, file in enumerate(files) if f"b/{file}" in section), len(files))

    sections = sorted(re.split(r"^diff --git .*\n", diff, flags=re.MULTILINE), key=place)
    return re.sub(r"^index \w+\.\.\w+.*\n", "", "".join(sections), flags=re.MULTILINE)
