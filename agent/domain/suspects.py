"""The evidence that a session keeps, and what a model may ask for."""

from typing import Literal

from pydantic import BaseModel

from .results import Frame

Signal = Literal["coverage", "stack", "change", "names", "nearness"]
Gap = Literal["out_of_time", "too_much", "not_traced", "passed_when_traced"]
"""Why what the failing tests did is known only in part, or not at all."""


class Suspect(BaseModel):
    """A function, or a statement at module or class level, that may hold the fault."""

    file: str
    function: str
    """A qualified name such as `Cart.total`; `<module>` for lines that have no name."""
    start_line: int
    end_line: int
    score: float = 0
    """From 0 to 1. It orders the suspects of one ranking and is no probability."""
    reasons: list[str] = []
    signals: list[Signal] = []
    """The signal behind each reason."""
    key_lines: list[int] = []
    """The lines that the evidence points at, best first."""
    not_run: list[tuple[int, int]] = []
    """First and last lines of the blocks that no failing test entered."""
    calls: list[str] = []
    """Arguments and results in a failing test, as masked text."""
    seen_in: str = ""
    """That test."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.start_line} {self.function}".rstrip()

    @property
    def label(self) -> str:
        return f"{self.file}::{self.function}"

    @property
    def lines(self) -> range:
        return range(self.start_line, self.end_line + 1)

    @property
    def lines_not_run(self) -> set[int]:
        return {line for first, last in self.not_run for line in range(first, last + 1)}


class Variables(BaseModel):
    """The local variables of one frame when a test failed, as masked text."""

    test: str
    function: str
    values: list[str]


class Flow(BaseModel):
    """A call that a failing test was seen to make."""

    caller: str
    callee: str
    types: list[str] = []


class MissingName(BaseModel):
    """A name that an error says is not there, as masked text."""

    name: str
    package: str = ""
    """The installed package that lacks it, with its version."""
    uses: list[str] = []


class Upgrade(BaseModel):
    """A recent change of a package's version that bears on the failure, as masked text."""

    package: str
    old: str
    new: str
    installed: str = ""
    """The version that the tests run with, if it is known and `new` does not say it."""
    files: list[str] = []
    """The manifests and lock files that show the change."""
    through: str = ""
    """The package that depends on it, if the project's code only uses that one."""
    gone: dict[str, list[str]] = {}
    """What the project uses and the package no longer has, each with the nearest names that it has."""
    api: list[str] = []
    """Pieces of the installed package, each under its place; the most telling first."""
    uses: list[str] = []

    def __str__(self) -> str:
        return f"{self.package} went from {self.old} to {self.new} in {', '.join(self.files)}"


class Evidence(BaseModel):
    suspects: list[Suspect] = []
    """Best first."""
    variables: list[Variables] = []
    flow: list[Flow] = []
    files: list[str] = []
    """Those that the failing tests ran or lead to, likeliest first."""
    missing: list[MissingName] = []
    upgrades: list[Upgrade] = []
    last_seen: dict[str, list[Frame]] = {}
    """The stacks of tests that were killed."""
    traced_failing: int = 0
    traced_passing: int = 0
    gaps: list[Gap] = []


class GuiltyCommit(BaseModel):
    """The first commit on whose source today's targets fail."""

    sha: str
    subject: str


class Lookup(BaseModel):
    """Something that the model wants to see. Every field is required, as strict schemas demand."""

    kind: Literal["definition", "lines", "search", "values", "outline", "uses", "calls", "run"]
    target: str
    """A name; `file:first-last`; the text or pattern to find; `file:line name, name`; or a command."""


class Finding(BaseModel):
    """The answer to a request: bounded, masked text."""

    request: Lookup
    text: str
    lines: dict[str, list[tuple[int, int]]] = {}
    """By file, the first and last line of each piece of code that it shows."""
