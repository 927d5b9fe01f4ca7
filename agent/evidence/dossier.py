"""What the evidence templates are given, and how many characters each item may take once rendered."""

import re
from dataclasses import dataclass, field

from .excerpt import Part, size
from .model import Finding, Suspect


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

    def covers(self, other: Suspect) -> bool:
        return (
            other.file == self.suspect.file and self.parts[0].first <= other.start_line <= self.parts[-1].last
        )


@dataclass(frozen=True)
class Dossier:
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

    @property
    def shown(self) -> list[Suspect]:
        listed = (listing.suspect for listing in (*self.whole, *self.listings))
        return list({(suspect.file, suspect.start_line): suspect for suspect in listed}.values())

    @staticmethod
    def fence(text: object) -> str:
        """A run of backticks that nothing in this text, or in these parts, can close."""
        return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", str(text)))])


def failure_size(test: FailedTest) -> int:
    lines = [test.id, test.error, *test.stack, *test.variables]
    return 110 + size(test.parts) + sum(len(line) + 8 for line in lines)


def listing_size(listing: Listing) -> int:
    notes = sum(len(call) + 8 for call in listing.calls) + sum(len(q.code) + 22 for q in listing.not_run)
    return 45 + len(listing.suspect.label) + size(listing.parts) + notes
