"""What tests did inside the project's source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

from .results import Frame, SuiteRun
from .suspects import Gap

Mark = tuple[str, int, int | str]
"""A file, a line, and either the line that ran before it or the type of an exception that arose there.

In their place, -1 says that the function ended at that line. Line 0 goes with the name of a class in that
file, of which an instance ran.
"""


class TracedCall(BaseModel):
    file: str
    line: int
    name: str
    arguments: list[tuple[str, str, str]]
    """Name, type and value."""
    ending: Literal["", "returned", "raised", "finished", "closed"] = ""
    """Empty if it was not seen to end. Only a generator finishes or is closed."""
    result: str = ""
    """The value, or the type of the error if that is known."""
    yielded: list[str] | None = None
    moment: int = 0
    """How many lines of the test had begun when it last ran; none during set-up."""
    lines: list[int] = []


class Locals(BaseModel):
    file: str
    """Empty for the test's own frame."""
    line: int
    function: str = ""
    values: dict[str, str]


class CaseTrace(BaseModel):
    """What a failing test did. Its values are not yet masked."""

    steps: list[tuple[int, list[Mark]]]
    """The marks of the failing case and of what prepared it, in order, each with its case's number.

    A test runs many cases if it goes on after a check that holds. Of its calls to one function, only
    those in the last case are here.
    """
    passed: list[list[Mark]] = []
    """The marks of the other calls, case by case."""
    calls: list[TracedCall]
    edges: list[tuple[str, int, str, int]]
    """From a file and line, or from the test if that file is empty, to a function's file and line."""
    frame: Locals | None = None
    test_lines: list[tuple[int, int]] = []
    """The moment and number of the last lines of the test, up to its failure."""
    failed: bool = True
    """False if it passed when it was traced, or failed in another way."""
    is_whole: bool = True
    gap: Gap | None = None


class Watched(BaseModel):
    test: str
    hits: int
    sightings: list[list[str]]


@dataclass
class Trace:
    failing: dict[str, CaseTrace] = field(default_factory=dict)
    passing: list[list[Mark]] = field(default_factory=list)
    watched: list[Watched] = field(default_factory=list)
    run: SuiteRun | None = None
    """How the tests went while they were traced."""
    last_seen: dict[str, list[Frame]] = field(default_factory=dict)
    """The stack of each test that was killed, at the last line that it began."""
    left: list[tuple[str, str, str]] = field(default_factory=list)
    """Each value that the `leaving` tests changed, before and after; empty if unset. Not yet masked."""
    gaps: list[Gap] = field(default_factory=list)


@dataclass(frozen=True)
class TraceRequest:
    failing: Sequence[str]
    passing: Sequence[str]
    """Tests like the failing ones, nearest first."""
    files: Sequence[str]
    seconds: float
    watch: tuple[int, Sequence[str]] | None = None
    """A line of the one file, and variables whose values are wanted each time that it is about to run."""
    killed: Sequence[str] = ()
    """Tests whose process ended without leaving a stack."""
    leaving: Sequence[str] = ()
    """Tests of which only the state that they leave behind is wanted."""
    passing_seconds: float = 60
    """The part of `seconds` that is for the passing tests."""
    stops: Mapping[str, tuple[list[tuple[str, int]], int]] = field(default_factory=dict)
    """Where each test is expected to fail: its stack's functions and lines, and the subtests before."""
