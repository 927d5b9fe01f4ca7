"""Fitting the evidence into a token budget: the failing tests, their errors, then the suspects by rank."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..domain.ids import parse_id
from ..domain.results import Failure
from ..domain.suspects import Evidence, Finding, MissingName, Suspect
from ..domain.text import clip, headline, listed, printable
from ..host.masking import Masker
from ..host.phrases import say
from ..languages.outline import IDENTIFIER, Outline
from ..workspace.copy import Workspace
from .codebase import Codebase
from .conflicts import conflict_suspects
from .excerpt import Part, cut, size
from .grouping import group_failures
from .locate import with_stack
from .packed import FailedTest, Listing, PackedEvidence, Quote, failure_size, listing_size
from .recent import head, relevant_part
from .source import find_test, frames_of

CHARACTERS_PER_TOKEN = 4
HEADINGS = 200
"""Characters that a template may spend on its own words, besides those counted with each item."""
CONFLICT_NOTE = 110
CONVENTIONS_LIMIT = 1200
SMALL_FILE = 1500
SUSPECTS = 5
NEAR_THE_BEST = 0.3
"""Until a miss, a suspect with less of the best score is named and not shown, unless it is short."""
SHORT_LISTING = 330
SMALLEST_LISTING = 260
SMALLEST_CUT = 600
FIRST_SHARE = 0.6
"""The most that one suspect may take of what is left, while others wait."""
USES_LIMIT = 6000
OTHER_TESTS = 8
OTHER_SUSPECTS = 4


def extra_tokens(evidence: Evidence, findings: Sequence[Finding]) -> int:
    """What must be added to a budget so that the findings and the uses of missing names take none of it."""
    uses = min(USES_LIMIT, sum(map(_missing_size, evidence.missing)))
    return -(-(uses + sum(map(_finding_size, findings))) // CHARACTERS_PER_TOKEN)


def pack(
    workspace: Workspace,
    evidence: Evidence,
    failures: Mapping[str, Failure],
    masker: Masker,
    *,
    tokens: int,
    breadth: int = 0,
    previous_change: str = "",
    guilty_commit: str = "",
    plan: str = "",
    findings: Sequence[Finding] = (),
    focus: str = "",
    test_files: Mapping[str, str] | None = None,
) -> PackedEvidence:
    """The masked evidence, which the shipped templates render in at most `tokens` tokens.

    Each miss (`breadth`) shows more suspects. Those that `focus` names come first.
    """
    packer = _Packer(Codebase(workspace), evidence, masker, test_files or {})
    budget = max(0, tokens * CHARACTERS_PER_TOKEN - HEADINGS)
    spare = budget - min(budget // 2, SMALLEST_LISTING * SUSPECTS)
    answers = _answers(findings, spare)
    spare -= sum(map(_finding_size, answers))
    missing = _uses_within(evidence.missing, min(spare, USES_LIMIT))
    left = budget - sum(map(_finding_size, answers)) - sum(map(_missing_size, missing))

    conflicts = conflict_suspects(packer.codebase, failures.values(), evidence.suspects, previous_change)
    conflicted = _first(
        [masker.mask(file) for file in dict.fromkeys(s.file for s in conflicts)][:4], left // 5
    )
    left -= (CONFLICT_NOTE + _names_size(conflicted)) * bool(conflicted)
    tests = packer.failed_tests(failures, left * (2 if conflicts else 3) // 10, 2 + breadth)
    other_tests = _first(packer.other_tests(failures)[:OTHER_TESTS], left // 12)
    left -= sum(map(failure_size, tests)) + _names_size(other_tests)
    unmerged = packer.conflict_listings(conflicts, left)
    left -= sum(map(listing_size, unmerged))

    suspects = [s for s in packer.focused(focus) if not any(_overlap(s, other) for other in conflicts)]
    failure = " ".join(f"{test.failing_code} {test.error} {' '.join(test.stack)}" for test in tests)
    plan = relevant_part(masker.mask(plan), suspects, failure, left // 3)
    change = relevant_part(masker.mask(previous_change), suspects, failure, left // 3 - len(plan))
    conventions = masker.mask(packer.codebase.text("AGENTS.md") or "").strip()
    conventions = conventions if len(conventions) <= min(CONVENTIONS_LIMIT, left // 4) else ""
    left -= len(plan) + len(change) + len(conventions)

    wanted = packer.worth_showing(suspects, breadth, focus)
    fetched = [packer.notes(s, left // 4) for s in wanted if packer.is_among(s, answers)]
    left -= sum(map(listing_size, fetched))
    listings = packer.listings([s for s in wanted if not packer.is_among(s, answers)], left - left // 14)
    left -= sum(map(listing_size, listings))
    listings = unmerged + listings
    named = [
        s
        for s in suspects
        if not any(each.covers(s) for each in listings) and not packer.is_among(s, answers)
    ]
    others = _first(list(dict.fromkeys(s.label for s in named))[:OTHER_SUSPECTS], left // 2)
    known = {parse_id(label).module for label in (*others, *(each.suspect.label for each in listings))}
    other_files = _first([file for file in evidence.files if file not in known], left - _names_size(others))

    brief = len(tests[0].failing_code) + len(tests[0].short_error) if tests else 0
    return PackedEvidence(
        tests=tests,
        more_failures=len(failures) - sum(1 + test.alike for test in tests),
        other_tests=other_tests,
        listings=listings,
        fetched=[each for each in fetched if each.calls or each.not_run],
        others=others,
        other_files=other_files,
        missing=missing,
        findings=answers,
        previous_change=change,
        guilty_commit=guilty_commit,
        plan=plan,
        conflicts=conflicted,
        conventions=conventions,
        whole=packer.conflict_listings(conflicts, budget - brief)
        or packer.whole(suspects[breadth // 2 :] or suspects, budget - brief),
    )


class _Packer:
    def __init__(
        self, codebase: Codebase, evidence: Evidence, masker: Masker, test_files: Mapping[str, str]
    ) -> None:
        self.codebase, self.evidence, self.masker = codebase, evidence, masker
        self.test_files = test_files
        self._shown_tests: list[str] = []
        self._lines: dict[str, list[str]] = {}

    def lines(self, outline: Outline) -> list[str]:
        if outline.file not in self._lines:
            self._lines[outline.file] = self.masker.mask("\n".join(outline.lines)).split("\n")
        return self._lines[outline.file]

    def failed_tests(self, failures: Mapping[str, Failure], limit: int, most: int) -> list[FailedTest]:
        """One for each test function and kind of error, while they fit; different reasons first."""
        leading = {cluster.members[0].test for cluster in group_failures(failures)}
        kinds = sorted(_by_kind(failures), key=lambda kind: kind[0] not in leading)
        tests: list[FailedTest] = []
        for first, *alike in kinds[:most]:
            if tests and limit < 600:
                break
            failure = with_stack(failures[first], self.evidence.last_seen.get(first))
            tests.append(replace(self._failed_test(first, failure, limit), alike=len(alike)))
            self._shown_tests.append(first)
            limit -= failure_size(tests[-1])
        return tests

    def other_tests(self, failures: Mapping[str, Failure]) -> list[str]:
        """Those that `failed_tests` left out, each with its error if that is of a new type."""
        types, names = {failures[test].type for test in self._shown_tests}, []
        for first, *alike in _by_kind(failures):
            if first not in self._shown_tests:
                name = (
                    say("test_cases", test=parse_id(first).function, count=1 + len(alike)) if alike else first
                )
                failure = failures[first]
                if failure.type not in types:
                    name += f" ({failure.type}: {headline(self.masker.mask(failure.message), 60)})"
                    types.add(failure.type)
                names.append(clip(printable(self.masker.mask(name)), 200))
        return names

    def _failed_test(self, test: str, failure: Failure, limit: int) -> FailedTest:
        found = find_test(self.codebase, test, failure, self.test_files.get(test, ""))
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
        room, set_up = limit - failure_size(result), list[Part]()
        for unit in found.set_up:
            set_up += cut(lines, unit.lines, room // 3 - size(set_up))
        parts = cut(lines, found.lines, room - size(set_up), failing[:1], after)
        before = range(found.lines.start, failing.stop) if failing else found.lines
        brief = set_up + cut(lines, before, limit * 3 // 4 - size(set_up), failing[:1])
        return replace(
            result,
            set_up=set_up,
            parts=parts,
            failing_code="\n".join(p.code for p in brief if p.code is not None),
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
        suspects = list(self.evidence.suspects)
        known = {suspect.label for suspect in suspects}
        files = {s.file for s in suspects} | set(map(self.codebase.resolve, re.findall(r"[\w./-]+", focus)))
        for file in sorted(file for file in files if focus and file and self.codebase.may_suspect(file)):
            outline = self.codebase.outline(file)
            suspects += [
                Suspect(file=file, function=unit.name, start_line=unit.start, end_line=unit.end)
                for unit in (outline.units if outline else ())
                if unit.kind != "class"
                and not self.codebase.is_test(unit)
                and _named(unit.name, focus) == 2
                and f"{file}::{unit.name}" not in known
            ][:2]
        return sorted(suspects, key=lambda suspect: -_named(suspect.function, focus))

    def worth_showing(self, suspects: Sequence[Suspect], breadth: int, focus: str) -> list[Suspect]:
        floor = 0 if breadth else NEAR_THE_BEST * max((suspect.score for suspect in suspects), default=0)
        return [
            suspect
            for suspect in suspects[: SUSPECTS + 2 * breadth]
            if suspect.score >= floor
            or _named(suspect.function, focus)
            or len(self._code(suspect)) < SHORT_LISTING
        ]

    def _code(self, suspect: Suspect) -> str:
        outline = self.codebase.outline(suspect.file)
        return "\n".join(self.lines(outline)[suspect.start_line - 1 : suspect.end_line]) if outline else ""

    def is_among(self, suspect: Suspect, findings: Sequence[Finding]) -> bool:
        return any(
            suspect.file in finding.text and f"\n{self._code(suspect)}\n" in f"{finding.text}\n"
            for finding in findings
        )

    def listings(self, suspects: Sequence[Suspect], limit: int) -> list[Listing]:
        """Better ranks are served first, and get back what the later ones leave."""
        fitted: dict[int, Listing] = {}
        for place, suspect in enumerate(suspects):
            share = max(int(limit * FIRST_SHARE), min(limit, SMALLEST_CUT * 2))
            # A function that is cut to shreds says less than its name, for more.
            is_worth = not place or share >= min(len(self._code(suspect)) + 100, SMALLEST_CUT)
            if is_worth and (listing := self._listing(suspect, share)):
                fitted[place] = listing
                limit -= listing_size(listing)
        for place, listing in list(fitted.items())[:2]:
            fitted[place] = self._listing(listing.suspect, limit + listing_size(listing)) or listing
            limit -= listing_size(fitted[place]) - listing_size(listing)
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
        if not outline.is_watchable and len(outline.text) <= min(SMALL_FILE, limit // 2):
            span = range(1, len(lines) + 1)
        docstring = outline.docstring(unit) if unit else range(0)
        not_run = {line for first, last in suspect.not_run for line in range(first, last + 1)}
        listing = self.notes(suspect, limit)
        room = limit - listing_size(listing)
        ran = sum(len(lines[line - 1]) + 1 for line in span if line not in not_run and line not in docstring)
        # What did not run may hold the fix, but may not dwarf what did.
        room = min(room, max(3 * ran, SMALLEST_CUT))
        parts = cut(lines, span, room, suspect.key_lines, not_run, docstring)
        return replace(listing, parts=parts) if parts else None

    def notes(self, suspect: Suspect, limit: int) -> Listing:
        """What a failing test did there, without the code."""
        outline = self.codebase.outline(suspect.file)
        lines, anchor = self.lines(outline) if outline else [], (suspect.key_lines or [suspect.start_line])[0]
        quotes = [Quote(at, headline(lines[at - 1], 50)) for at, _ in suspect.not_run if at <= len(lines)]
        near = sorted(quotes, key=lambda quote: abs(quote.line - anchor))
        is_only = self._shown_tests == [suspect.seen_in] or not suspect.seen_in
        name = parse_id(suspect.seen_in).title or suspect.seen_in
        return Listing(
            suspect,
            calls=_within(suspect.calls, limit // 5),
            not_run=sorted(near[: min(3, limit // 400)], key=lambda quote: quote.line),
            test=say("the_failing_test") if is_only else clip(printable(self.masker.mask(name)), 90),
        )

    def conflict_listings(self, conflicts: Sequence[Suspect], limit: int) -> list[Listing]:
        """The code around a conflict is cut before any conflict is."""
        found: list[Listing] = []
        for place, suspect in enumerate(conflicts):
            later = sum(
                listing_size(self._conflict_listing(other, 0)) for other in conflicts[place + 1 :][:20]
            )
            listing = self._conflict_listing(suspect, limit - later)
            if listing_size(listing) > limit:
                shortened = None if found else self._listing(suspect, limit)
                return [shortened] if shortened else found
            found.append(listing)
            limit -= listing_size(listing)
        return found

    def _conflict_listing(self, suspect: Suspect, limit: int) -> Listing:
        """With its function if that fits, else by itself."""
        outline = self.codebase.outline(suspect.file)
        assert outline
        around, bare = (
            Listing(suspect, [Part(first, last, "\n".join(self.lines(outline)[first - 1 : last]))])
            for first, last in (
                (suspect.start_line, suspect.end_line),
                (suspect.key_lines[0], suspect.key_lines[-1]),
            )
        )
        return around if listing_size(around) <= limit else bare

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


def _overlap(one: Suspect, other: Suspect) -> bool:
    return one.file == other.file and one.start_line <= other.end_line and other.start_line <= one.end_line


def _within(lines: Sequence[str], limit: int) -> list[str]:
    """The last of these lines that fit together."""
    kept = list(lines)
    while kept and sum(map(len, kept)) > limit:
        del kept[0]
    return kept


def _first(names: Sequence[str], limit: int) -> list[str]:
    """The first of these names that fit together."""
    return [name for count, name in enumerate(names, 1) if _names_size(names[:count]) <= limit]


def _names_size(names: Sequence[str]) -> int:
    return sum(len(name) + 2 for name in names) + 25 * bool(names)


def _by_kind(failures: Mapping[str, Failure]) -> list[list[str]]:
    """The tests of each test function and type of error."""
    kinds: dict[tuple[str, str], list[str]] = {}
    for test, failure in failures.items():
        name = failure.message if failure.kind == "collection" else parse_id(test).function
        kinds.setdefault((name, failure.type), []).append(test)
    return list(kinds.values())


def _named(function: str, focus: str) -> int:
    """2 if the text names it in full, 1 if without its class, else 0."""
    *owners, name = function.split(".")
    if name not in focus or name not in IDENTIFIER.findall(focus):
        return 0
    # A plain word such as `get` or `total` is a name only where it is written as code.
    as_code = "_" in name or not name.islower() or re.search(rf"[`.:]{name}\b|\b{name}\(", focus)
    return bool(as_code) * (1 + (function in focus or not owners))


def _answers(findings: Sequence[Finding], limit: int) -> list[Finding]:
    """Whole, and none that another holds. Where the model's window is too small, the latest come first."""
    kept: list[Finding] = []
    for finding in reversed(findings):
        code = finding.text.partition("\n")[2]
        is_held = finding.request.kind in ("definition", "lines") and any(
            code
            and code in other.text
            and (other in kept or len(other.text) > len(finding.text))
            and finding.text.partition(",")[0] in other.text
            for other in findings
        )
        room = limit - _finding_size(finding) + len(finding.text)
        if not is_held and room >= min(40, len(finding.text)):
            kept.insert(0, Finding(request=finding.request, text=head(finding.text, room)))
            limit -= _finding_size(kept[0])
    return kept


def _finding_size(finding: Finding) -> int:
    return len(finding.text) + len(finding.request.target) + 40


def _uses_within(missing: Sequence[MissingName], limit: int) -> list[MissingName]:
    """Uses that do not fit are counted, by file."""
    kept = []
    for place, each in enumerate(missing):
        room = limit // (len(missing) - place)
        if _missing_size(each) > room:
            shown = _first(each.uses, (room - 100) * 2 // 3)
            files = list(dict.fromkeys(use.partition(":")[0] for use in each.uses[len(shown) :]))
            rest = say("more_uses", count=len(each.uses) - len(shown), files=listed(files, 40))
            each = each.model_copy(update={"uses": [*shown, headline(rest, max(20, room // 3 - 60))]})
        if _missing_size(each) <= room:
            kept.append(each)
            limit -= _missing_size(each)
    return kept


def _missing_size(missing: MissingName) -> int:
    return 70 + len(missing.name) + len(missing.package) + sum(len(use) + 1 for use in missing.uses)
