"""A triage as it is stored: its groups, what became of each, and what resuming needs."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from ..domain.flaky import FlakyTarget
from ..domain.results import Failure
from ..domain.status import Stage
from ..domain.suspects import GuiltyCommit, Suspect
from ..domain.text import counted
from ..domain.usage import Usage
from ..errors import EXIT_STATUS, Outcome, UsageError
from ..host.files import MEGABYTE, read_stored, store_folder, validated, write_atomically

FORMAT_VERSION = 1
BATCH_LIMIT = 512 * MEGABYTE

Kind = Literal["collection", "bug", "timeout", "order_dependent", "environment", "flaky"]
FIXABLE: tuple[Kind, ...] = ("collection", "bug", "timeout", "order_dependent")
RESUMABLE: tuple[Outcome, ...] = ("model_unavailable", "budget_exhausted", "interrupted")


class Group(BaseModel):
    """Failing tests that seem to have one cause."""

    id: str
    kind: Kind
    title: str
    tests: list[str]
    evidence: list[str] = []
    """Why it is of this kind, and why its tests belong together."""
    suspects: list[Suspect] = []
    command: str = ""
    """Reproduces it; empty if a report does not tell which runner wrote it."""
    failure: Failure | None = None
    """That of the first test; kept for the first 200 groups."""
    polluters: list[str] = []
    guilty_commit: GuiltyCommit | None = None
    trend: Literal["new", "still_failing"] | None = None
    fails_on_base: bool | None = None
    """Whether the merge base of `--against` fails its tests too; None if that is not known."""
    diagnosis: str = ""

    outcome: Outcome | Literal["dropped", "error"] | None = None
    """None until a fix was tried. `dropped`: its patch was left out of the combined one."""
    reason: str = ""
    session_id: str | None = None
    builds_on: list[str] = []
    """The groups from whose patches its session started."""
    clears: list[str] = []
    """Other groups whose tests all pass with this group's patch."""
    snapshots: list[str] = []
    """The files in which its patch rewrites snapshots."""
    snapshot_difference: str = ""
    """What `--update-snapshots` would add to a patch that waits on it."""
    merged: list[str] = []
    """Groups that this one has taken in, since its patch cleared them."""
    usage: Usage = Field(default_factory=Usage)
    step: str = Field(default="", exclude=True)
    """What its session is doing now."""

    @property
    def state(self) -> str:
        """In words."""
        return self.step or (self.outcome or "").replace("_", " ")

    @property
    def marks(self) -> list[str]:
        """In words, how it compares with the baseline and the merge base."""
        on_base = {True: "fails on the base too", False: "from this change", None: ""}[self.fails_on_base]
        return [mark for mark in ((self.trend or "").replace("_", " "), on_base) if mark]


class Changes(BaseModel):
    """Test ids, compared with an earlier triage."""

    baseline: str
    new: list[str]
    still_failing: list[str]
    gone: list[str]
    not_run: list[str] = []
    """Those that failed then, and were skipped or never reached now."""

    def __str__(self) -> str:
        counts = f"{len(self.new)} new, {len(self.still_failing)} still failing, {len(self.gone)} gone"
        return counts + f", {len(self.not_run)} not run" * bool(self.not_run)


class Batch(BaseModel):
    format_version: int = FORMAT_VERSION
    id: str
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    outcome: Outcome | Literal["failing"] | None = None
    """None while it runs, or if it was killed. `failing`: tests fail and no fix was asked for."""
    reason: str = ""
    command: str = ""
    """The suite; empty if only reports were read."""
    reports: list[str] = []
    total: int = 0
    """How many tests there are, passing ones included."""
    groups: list[Group] = []
    """Most important first."""
    changes: Changes | None = None
    merge_base: str = ""
    """The commit that `--against` led to."""
    warnings: list[str] = []
    usage: Usage = Field(default_factory=Usage)
    """Of all sessions and diagnoses together."""

    fix: bool = False
    fix_flaky: bool = False
    flaky: list[FlakyTarget] = []
    """What the sessions measured of the flaky tests that they were to fix."""
    base: str = ""
    """A fingerprint of the user's files when the suite ran."""
    patch_file: str | None = None
    """The combined patch, on which the whole suite ran."""
    snapshots: list[str] = []
    """The files in which the combined patch rewrites snapshots. Review them."""
    remaining: list[str] = []
    """The tests that still fail with the combined patch."""
    applied: list[str] = []
    branch: str = ""
    delivery_error: str = ""
    """Why a patch that was to be applied or committed was not."""
    pull_request: str | None = None
    retry: list[str] | None = None
    """The flags with which to ask for a failed delivery again, if the patch itself is not at fault."""
    arguments: list[str] = []
    """Those of the command that asks for this triage."""
    stage: Stage | None = None
    next_steps: list[str] = []
    """These two are true of the moment at which a caller is given the batch."""
    step: str = Field(default="", exclude=True)
    """What the triage is doing now."""

    @property
    def failing(self) -> int:
        return sum(len(group.tests) for group in self.groups)

    @property
    def tests(self) -> list[str]:
        return [test for group in self.groups for test in group.tests]

    @property
    def summary(self) -> str:
        return f"{counted(self.failing, 'failing test')} in {counted(len(self.groups), 'group')}"

    @property
    def fixed(self) -> list[Group]:
        return [group for group in self.groups if group.outcome == "resolved"]

    @property
    def waiting(self) -> list[Group]:
        return [group for group in self.groups if self.awaits_fix(group)]

    @property
    def is_delivered(self) -> bool:
        return bool(self.applied or self.branch or self.pull_request)

    @property
    def exit_status(self) -> int:
        """0 only if nothing fails, or all of it was fixed and delivered as asked."""
        if self.outcome is None or self.outcome == "failing":
            return 1
        return EXIT_STATUS[self.outcome] or int(bool(self.delivery_error))

    def is_to_fix(self, group: Group) -> bool:
        return group.kind in FIXABLE or (group.kind == "flaky" and self.fix_flaky)

    def awaits_fix(self, group: Group) -> bool:
        return self.is_to_fix(group) and group.outcome in (None, "error", *RESUMABLE)

    def tests_of(self, *kinds: Kind) -> list[str]:
        return sorted(test for group in self.groups if group.kind in kinds for test in group.tests)

    def charge(self, group: Group, usage: Usage) -> None:
        """`usage` is the total so far of the group's session; the batch's grows by what is new."""
        for name, value in usage:
            before, was = getattr(self.usage, name), getattr(group.usage, name)
            setattr(self.usage, name, None if None in (before, was, value) else before + value - was)
        group.usage = usage.model_copy()

    def working_copy(self) -> "Batch":
        """Far quicker than a deep copy, since the groups share their lists: replace one, never change it."""
        groups = [group.model_copy() for group in self.groups]
        return self.model_copy(
            update={"groups": groups, "warnings": list(self.warnings), "usage": self.usage.model_copy()}
        )

    def save(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json().encode())

    @classmethod
    def load(cls, path: Path) -> "Batch":
        """Read a triage.json, or the saved output of `triage --json`. A UsageError names a bad file."""
        document = read_stored(path, BATCH_LIMIT, FORMAT_VERSION)
        if not (isinstance(document, dict) and isinstance(document.get("groups"), list)):
            raise UsageError(f"{path} is not a triage: it has no list of groups")
        return validated(cls, document, path, "triage")


def triage_folder(repo: Path) -> Path:
    """Holds one folder per batch, each with a triage.json. It need not exist."""
    return store_folder(repo, "triage")


def folder_of(repo: Path, batch_id: str | None) -> Path | None:
    """None if the repository has no triage of that id."""
    stored = triage_folder(repo).glob("*/triage.json") if batch_id else ()
    return next((file.parent for file in stored if file.parent.name == batch_id), None)
