"""Fitting the evidence into a token budget: the failing tests, their errors, then the suspects by rank."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..domain.lines import is_comment
from ..domain.markdown import backticks
from ..domain.results import Failure
from ..domain.suspects import Evidence, Finding, MissingName, Suspect, Upgrade
from ..domain.text import first_lines, headline, listed
from ..host.masking import Masker
from ..host.phrases import say
from ..workspace.copy import Workspace
from .codebase import Codebase
from .conflicts import conflict_suspects
from .excerpt import ELIDED, MaskedLines, overlap, relevant_part
from .failed_tests import FailedTest, FailedTests, failure_size
from .listings import Lister, Listing, listing_size

CHARACTERS_PER_TOKEN = 4
HEADINGS = 200
"""Characters that a template may spend on its own words, besides those counted with each item."""
CONFLICT_NOTE = 110
USES_LIMIT = 6000
UPGRADES_LIMIT = 7000
UPGRADE_NOTE = 330
BRIEF_API = 250
OTHER_SUSPECTS = 8
OTHER_FILES = 3
LEAST_FOR_SUSPECTS = 1300

_GAPS = {
    "out_of_time": "gap_out_of_time",
    "too_much": "gap_too_much",
    "not_traced": "gap_not_traced",
    "passed_when_traced": "gap_passed_when_traced",
}


@dataclass(frozen=True)
class PackedEvidence:
    tests: list[FailedTest]
    more_failures: int
    listings: list[Listing]
    others: list[str]
    """The places and names of further suspects."""
    previous_change: str
    whole: list[Listing]
    """Instead of `listings`, for a model that rewrites whole functions: one or two, uncut if they fit."""
    other_tests: list[str] = field(default_factory=list)
    """Lines that name the `more_failures`."""
    other_files: list[str] = field(default_factory=list)
    missing: list[MissingName] = field(default_factory=list)
    upgrades: list[Upgrade] = field(default_factory=list)
    brief_upgrade: Upgrade | None = None
    """The first of them, to go with `whole`."""
    open_manifests: list[str] = field(default_factory=list)
    """Those of the upgrades' files that the user allows to be edited."""
    plan: str = ""
    """The diff of the model's planned changes that are in place."""
    guilty_commit: str = ""
    """The commit that `previous_change` is, if bisection found one."""
    conflicts: list[str] = field(default_factory=list)
    """The first few files that have an unresolved merge conflict."""
    findings: list[Finding] = field(default_factory=list)
    """What the model has looked up. It takes none of the budget."""
    conventions: str = ""
    """The project's. They take none of it either."""
    fetched: tuple[()] = ()
    """A variant's `evidence.md` may loop over it."""
    gaps: list[str] = field(default_factory=list)
    """Why the suspects rest on less than the whole of what the tests did."""

    @property
    def lines(self) -> dict[str, list[tuple[int, int]]]:
        """By file, the first and last line of each piece of code in `tests` and `listings`."""
        pieces = [(listing.suspect.file, listing.parts) for listing in self.listings]
        pieces += [(test.file, test.set_up + test.parts) for test in self.tests]
        pieces += [(case.file, case.parts) for test in self.tests for case in test.cases]
        found: dict[str, list[tuple[int, int]]] = {}
        for file, part in ((file, part) for file, parts in pieces for part in parts if part.code is not None):
            if ELIDED not in (part.code or ""):  # Else it may still be looked up.
                found.setdefault(file, []).append((part.first, part.last))
        return found

    @property
    def shown(self) -> list[Suspect]:
        listed = (listing.suspect for listing in (*self.whole, *self.listings))
        return list({(suspect.file, suspect.start_line): suspect for suspect in listed}.values())

    @staticmethod
    def fence(text: object) -> str:
        """A run of backticks that nothing in this text, or in these parts, can close."""
        return backticks(str(text))


def extra_tokens(evidence: Evidence) -> int:
    """What must be added to a budget so that upgrades and the uses of missing names take none of it."""
    size = min(USES_LIMIT, sum(map(_missing_size, evidence.missing)))
    size += min(UPGRADES_LIMIT, sum(map(_upgrade_size, evidence.upgrades)))
    return -(-size // CHARACTERS_PER_TOKEN)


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
    test_files: Mapping[str, str] | None = None,
) -> PackedEvidence:
    """The masked evidence, which the shipped templates render in at most `tokens` tokens.

    Each miss (`breadth`) shows more suspects.
    """
    codebase = Codebase(workspace)
    lines = MaskedLines(codebase, masker)
    budget = max(0, tokens * CHARACTERS_PER_TOKEN - HEADINGS)
    spare = budget - min(budget // 2, LEAST_FOR_SUSPECTS)
    upgrades = _upgrades_within(evidence.upgrades, min(spare, UPGRADES_LIMIT))
    left = budget - (taken := sum(map(_upgrade_size, upgrades)))
    listed_already = {use for each in upgrades for use in each.uses}
    missing = [each for each in evidence.missing if not (upgrades and listed_already.issuperset(each.uses))]
    missing = _uses_within(missing, min(spare - taken, USES_LIMIT))
    left -= sum(map(_missing_size, missing))

    conflicts = conflict_suspects(codebase, failures.values(), evidence.suspects, previous_change)
    conflicted = [masker.mask(file) for file in dict.fromkeys(s.file for s in conflicts)]
    conflicted = _first(conflicted[:4], left // 5)
    left -= (CONFLICT_NOTE + _names_size(conflicted)) * bool(conflicted)
    failed = FailedTests(codebase, evidence, lines, test_files or {})
    tests = failed.within(failures, left * (2 if conflicts else 4) // 10, 2 + breadth)
    other_tests = failed.others(failures, left // 8)
    gaps = _first([say(_GAPS[gap]) for gap in evidence.gaps], left // 8)
    left -= sum(map(failure_size, tests)) + _names_size(other_tests) + _names_size(gaps) * 2
    lister = Lister(codebase, evidence, lines, failed.shown)
    unmerged = lister.conflict_listings(conflicts, left)
    left -= sum(map(listing_size, unmerged))

    suspects = [
        s
        for s in evidence.suspects
        if not any(s.file == other.file and overlap(s.lines, other.lines) for other in conflicts)
    ]
    failure = " ".join(f"{test.failing_code} {test.error} {' '.join(test.stack)}" for test in tests)
    plan = relevant_part(masker.mask(plan), suspects, failure, left // 3)
    change = relevant_part(masker.mask(previous_change), suspects, failure, left // 3 - len(plan))
    left -= len(plan) + len(change)

    listings = lister.listings(lister.worth_showing(suspects, breadth), left - left // 20)
    left -= sum(map(listing_size, listings))
    listings = unmerged + listings
    named = [s for s in suspects if not any(each.covers(s) for each in listings)]
    likely = sum(2 * s.score >= suspects[0].score for s in named[:OTHER_SUSPECTS])
    others = _first([s.place for s in named[: max(likely, OTHER_SUSPECTS // 2)]], left)
    known = {s.file for s in (*named[: len(others)], *(each.suspect for each in listings))}
    other_files = [file for file in evidence.files if file not in known][:OTHER_FILES]
    other_files = _first(other_files, left - _names_size(others))

    brief = len(tests[0].failing_code) + len(tests[0].short_error) if tests else 0
    upgrade = _in_brief(evidence.upgrades[0]) if evidence.upgrades else None
    brief += _upgrade_size(upgrade) - UPGRADE_NOTE if upgrade else 0
    return PackedEvidence(
        tests=tests,
        more_failures=len(failures) - len(tests),
        other_tests=other_tests,
        listings=listings,
        others=others,
        other_files=other_files,
        missing=missing,
        upgrades=upgrades,
        brief_upgrade=upgrade,
        open_manifests=sorted({at for each in upgrades for at in each.files if workspace.is_allowed(at)}),
        previous_change=change,
        guilty_commit=guilty_commit,
        plan=plan,
        conflicts=conflicted,
        gaps=gaps,
        whole=lister.conflict_listings(conflicts, budget - brief)
        or lister.whole(suspects[breadth // 2 :] or suspects, budget - brief),
    )


def _first(names: Sequence[str], limit: int) -> list[str]:
    """The first of these names that fit together."""
    return [name for count, name in enumerate(names, 1) if _names_size(names[:count]) <= limit]


def _names_size(names: Sequence[str]) -> int:
    return sum(len(name) + 2 for name in names) + 25 * bool(names)


def _uses_within(missing: Sequence[MissingName], limit: int) -> list[MissingName]:
    kept = []
    for place, each in enumerate(missing):
        room = limit // (len(missing) - place)
        if _missing_size(each) > room:
            each = each.model_copy(update={"uses": _some_uses(each.uses, room)})
        if _missing_size(each) <= room:
            kept.append(each)
            limit -= _missing_size(each)
    return kept


def _some_uses(uses: Sequence[str], room: int) -> list[str]:
    """Those that do not fit are counted, by file."""
    shown = _first(uses, (room - 100) * 2 // 3)
    files = list(dict.fromkeys(use.partition(":")[0] for use in uses[len(shown) :]))
    rest = say("more_uses", count=len(uses) - len(shown), files=listed(files, 40))
    return [*shown, headline(rest, max(20, room // 3 - 60))]


def _upgrades_within(upgrades: Sequence[Upgrade], limit: int) -> list[Upgrade]:
    """Each gets up to two thirds of what those before it have left. Its versions come first, then its API."""
    kept = []
    for place, each in enumerate(upgrades, 1):
        bare = each.model_copy(update={"api": [], "uses": []})
        if (room := (limit if place == len(upgrades) else limit * 2 // 3) - _upgrade_size(bare)) < 0:
            bare.gone = {}
        for_api = room - min(room // 3, _names_size(each.uses))
        bare.api = _first(each.api, for_api) or [
            at for api in each.api[:1] if (at := first_lines(api, for_api - 30))
        ]
        if _names_size(each.uses) <= (room := room - _names_size(bare.api)):
            bare.uses = each.uses
        elif room > 150:
            bare.uses = _some_uses(each.uses, room)
        if _upgrade_size(bare) <= limit:
            kept.append(bare)
            limit -= _upgrade_size(bare)
    return kept


def _in_brief(upgrade: Upgrade) -> Upgrade:
    """One name that is gone, or else the start of one definition."""
    gone = {name: near[:3] for name, near in [*upgrade.gone.items()][:1]}
    rows = (row for row in "".join(upgrade.api[:1]).split("\n") if not is_comment(row))
    api = [first_lines("\n".join(rows), BRIEF_API)] if upgrade.api and not gone else []
    return upgrade.model_copy(update={"gone": gone, "api": api, "uses": [], "files": []})


def _upgrade_size(upgrade: Upgrade) -> int:
    names = [*upgrade.files, upgrade.package, upgrade.old, upgrade.new, upgrade.installed, upgrade.through]
    gone = sum(_names_size([name, *near]) for name, near in upgrade.gone.items())
    return UPGRADE_NOTE + sum(map(len, names)) + gone + _names_size(upgrade.api) + _names_size(upgrade.uses)


def _missing_size(missing: MissingName) -> int:
    return 70 + len(missing.name) + len(missing.package) + sum(len(use) + 1 for use in missing.uses)
