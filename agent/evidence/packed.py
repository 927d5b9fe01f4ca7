"""What the evidence templates are given, and how many characters each item may take once rendered."""

import re
from dataclasses import dataclass, field

from ..domain.suspects import Finding, MissingName, Suspect
from .excerpt import Part, size


@dataclass(frozen=True)
class FailedTest:
    id: str
    error: str
    short_error: str
    """The first three lines of the error."""
    stack: list[str]
    """`file:line: code`, outermost first."""
    variables: list[str]
    parts: list[Part] = field(default_factory=list)
    failing_code: str = ""
    """The few lines that lead up to the failure."""
    alike: int = 0
    """How many more cases of this test fail with the same type of error."""
    set_up: list[Part] = field(default_factory=list)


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


@dataclass(frozen=True)
class PackedEvidence:
    tests: list[FailedTest]
    more_failures: int
    listings: list[Listing]
    others: list[str]
    """The names of further suspects."""
    findings: list[Finding]
    previous_change: str
    conventions: str
    whole: list[Listing]
    """Instead of `listings`, for a model that rewrites whole functions: one or two, uncut if they fit."""
    other_tests: list[str] = field(default_factory=list)
    """The names of the first of `more_failures`."""
    other_files: list[str] = field(default_factory=list)
    missing: list[MissingName] = field(default_factory=list)
    fetched: list[Listing] = field(default_factory=list)
    """Suspects whose code is among the findings, and so is not given again."""
    plan: str = ""
    """The diff of the model's planned changes that are in place."""
    guilty_commit: str = ""
    """The commit that `previous_change` is, if bisection found one."""
    conflicts: list[str] = field(default_factory=list)
    """The first few files that have an unresolved merge conflict."""

    @property
    def shown(self) -> list[Suspect]:
        listed = (listing.suspect for listing in (*self.whole, *self.listings, *self.fetched))
        return list({(suspect.file, suspect.start_line): suspect for suspect in listed}.values())

    @staticmethod
    def fence(text: object) -> str:
        """A run of backticks that nothing in this text, or in these parts, can close."""
        return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", str(text)))])


def failure_size(test: FailedTest) -> int:
    lines = [test.id, test.error, *test.stack, *test.variables]
    return 110 + size([*test.set_up, *test.parts]) + sum(len(line) + 8 for line in lines)


def listing_size(listing: Listing) -> int:
    notes = sum(len(call) + 8 for call in listing.calls) + sum(len(q.code) + 22 for q in listing.not_run)
    notes += (len(listing.test) + 8) * bool(notes)
    return 45 + len(listing.suspect.label) + size(listing.parts) + notes
