"""The seam behind which each way of running tests lives."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Protocol

from ..domain.flaky import AS_USUAL, Conditions
from ..domain.results import Failure, SuiteRun
from ..domain.traces import Trace, TraceRequest
from ..host.masking import Masker
from ..host.process import Execution
from ..host.sandbox.sandbox import Sandbox
from ..host.settings import Settings
from ..python_env.interpreter import Interpreter
from ..workspace.copy import Workspace
from .commands import Scripts
from .environment import Environment
from .events import Recording
from .sanitizer import Sanitizer
from .tools import Tools

BUILD_FAILED = 113


@dataclass(frozen=True)
class RunPlan:
    seconds: float
    only: Sequence[str] | None = None
    in_order: bool = False
    probe: Path | None = None
    """The plan of a trace, for the framework that is to record it."""
    done: Sequence[str] = ()
    """Tests that already have a result, from the part of the run before a hang or a crash."""
    patience: float = math.inf
    """How long a single test may take."""
    silence: float = math.inf
    """How long the run may go on without finishing a test."""
    one_thread: bool = False
    """Only to name a test that hung or crashed among others: it would hide a race."""
    watches: bool = False
    """The sandbox notes the files that it withholds."""
    is_rerun: bool = False
    """Only some results are wanted of it, even if it takes the whole command to get them."""
    update_snapshots: Sequence[str] = ()
    """The tests whose snapshots the runner is to rewrite. No other snapshot is written or removed."""
    conditions: Conditions = AS_USUAL
    build: str = ""
    """A shell command to run first. If it fails, the run ends with the status BUILD_FAILED."""


Rerun = Callable[[Sequence[str], Path], SuiteRun]
"""Runs these tests in this order, with this `RunPlan.probe`."""


@dataclass(frozen=True)
class Suite:
    """A project's tests, set up to run in its private copy."""

    command: str
    """As the user knows it."""
    workspace: Workspace
    sandbox: Sandbox
    settings: Settings
    environment: Environment
    sanitizer: Sanitizer
    masker: Masker
    tools: Tools

    @cached_property
    def scripts_text(self) -> str:
        """The command and all the scripts that it may run, as they were when the tests were set up."""
        return Scripts(self.workspace).text_behind(self.command)


@dataclass(frozen=True)
class Folder:
    """A project's files as one of its folders sees them. It answers as a workspace of that folder would."""

    workspace: Workspace
    path: str = "."
    without: tuple[str, ...] = ()
    """Folders within it that are projects of their own."""

    @property
    def root(self) -> Path:
        return self.workspace.root / self.path

    @property
    def top(self) -> Path:
        """Nothing above this is the user's. A workspace may lie above the project's repository."""
        return self.workspace.folder.shared

    def files(self) -> list[str]:
        return self._files

    def text(self, file: str) -> str:
        return self.workspace.text(self._prefix + file)

    def is_visible(self, file: str) -> bool:
        return self.workspace.is_visible(self._prefix + file)

    def is_test(self, file: str) -> bool:
        return self.workspace.is_test(self._prefix + file)

    @cached_property
    def _files(self) -> list[str]:
        others = tuple(f"{each}/" for each in self.without)
        inside = (file for file in self.workspace.files() if file.startswith(self._prefix))
        return [file.removeprefix(self._prefix) for file in inside if not file.startswith(others)]

    @property
    def _prefix(self) -> str:
        return "" if self.path == "." else f"{self.path}/"


class Framework(Protocol):
    """A command such as `make test` may start any framework, so each is prepared for every run.

    One that then finds no trace of itself reads nothing. The defaults are what a framework cannot do.
    """

    name: ClassVar[str]
    project_type: ClassVar[str] = ""
    itemizes: ClassVar[bool] = True
    """It gives a result for each test; otherwise regressions and skips go unseen."""
    selects: ClassVar[bool] = False
    """It runs just the tests in `RunPlan.only`."""
    orders: ClassVar[bool] = False
    """It follows `RunPlan.in_order`, and goes on after a hang or a crash by leaving out `RunPlan.done`."""
    manifests: ClassVar[tuple[str, ...]] = ()
    """The files that make a folder a project of this kind."""
    replaces: ClassVar[str] = ""
    """The framework that is not asked for a command where this one has one."""

    suite: Suite

    def __init__(self, suite: Suite) -> None:
        self.suite = suite

    @classmethod
    def detect(cls, folder: Folder, interpreter: Interpreter | None, python: str) -> str | None:
        """The command that tests this project, if it is one of ours. `python` is the interpreter as typed."""
        return None

    @classmethod
    def has_tests(cls, folder: Folder) -> bool:
        """Whether the detected command has anything to run."""
        return True

    @classmethod
    def reaches(cls, folder: Folder, inner: str) -> bool:
        """Whether the detected command also tests the project of the same kind in this inner folder."""
        return True

    @classmethod
    def is_alone(cls, command: str) -> bool:
        """Whether the command starts this framework and nothing else, so that no other need be prepared."""
        return False

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        """The variables with which one run reports into `folder`, and follows the plan."""
        return {}

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        """Add the results and the test code that were not sent as events, and call `recording.heard_from`."""
        return

    def running(self, recording: Recording) -> list[str]:
        """The tests that are under way, oldest first, if it sends no events."""
        return []

    def is_started_by(self, words: Collection[str]) -> bool:
        """Whether the failures that it reported are those of a step with these words."""
        return self.name in words

    def command_for(self, tests: Sequence[str], python: str) -> str:
        """How the user runs just these tests."""
        return self.suite.command

    def trace(self, request: TraceRequest, rerun: Rerun) -> Trace:
        """What these tests ran."""
        return Trace()

    def missing(self, failure: Failure) -> str | None:
        """The package or plugin for want of which a test failed; None if an edit could mend it."""
        return None


class PlainCommand(Framework):
    """A command that tells nothing but its exit status."""

    name = "plain"
    itemizes = False
