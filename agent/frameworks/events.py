"""What one run recorded, however it ended: the events that our plugins send, and what frameworks add."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from ..domain.ids import holders, parse_id
from ..domain.results import (
    BUILD_ERROR,
    SEVERITY,
    WHOLE_COMMAND,
    CaseResult,
    Failure,
    Frame,
    Status,
    blocks_everything,
)
from ..host.process import Execution
from .memory import name_memory
from .sanitizer import RawFrame, Sanitizer

_LARGEST_DUMP = 2**18
_COMPILER_ERRORS = 5


class _Failure(BaseModel):
    kind: Literal["error", "collection", "crash"] = "error"
    type: str
    message: str
    frames: list[RawFrame]
    entry: RawFrame | None = None
    text: str
    compared: list[tuple[str, str]] = []
    inputs: list[str] = []
    is_snapshot: bool = False


class _Event(BaseModel):
    event: str
    process: str
    framework: str = ""
    file: str | None = None
    """That of the test, unless its id begins with it."""
    id: str = ""
    ids: list[str] = []
    status: Status = "failed"
    failure: _Failure | None = None
    seconds: float = 0
    subtests: dict[str, Status] = {}
    code: dict[str, list[str]] = {}


@dataclass
class Process:
    """One process that runs tests and sends events."""

    name: str
    began: float
    since: float
    """When it last reported."""
    running: str = ""
    """The test that it is running, or the module that it is importing."""
    stopped_by: Failure | None = None
    finished: bool = False
    has_results: bool = False
    framework: str = ""


@dataclass(frozen=True)
class StepRun:
    """One step of a command that has several."""

    label: str
    execution: Execution
    is_passed_over: bool
    """It failed, and its script was made to go on."""

    def was_ended_by(self, other: "StepRun") -> bool:
        """As `npm test` is by a step of its script."""
        is_within = (
            self.execution.started < other.execution.started and other.execution.ended <= self.execution.ended
        )
        return is_within and not other.is_passed_over


@dataclass
class Recording:
    """The events in one run's folder. It can be read again while they are still being written."""

    folder: Path
    sanitizer: Sanitizer
    results: dict[str, CaseResult] = field(default_factory=dict)
    collected: set[str] = field(default_factory=set)
    imported: set[str] = field(default_factory=set)
    test_code: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    readers: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each data file that was opened, the project's modules that did it."""
    own_reports: set[Path] = field(default_factory=set)
    """The JUnit reports that say again what was recorded."""
    completed: set[str] = field(default_factory=set)
    snapshots: set[str] = field(default_factory=set)
    """Both as in `SuiteRun`."""
    subjects: set[str] = field(default_factory=set)
    """Files that the command names to have them checked: they are no tests."""
    interpreter: str = ""
    from_original: list[str] = field(default_factory=list)
    processes: dict[str, Process] = field(default_factory=dict)
    frameworks: set[str] = field(default_factory=set)
    broken: Failure | None = None
    """Why a report could not be read."""
    must_repeat: bool = False
    """The run failed on our own preparations, which have been withdrawn: it must be made again."""
    unhooked: set[str] = field(default_factory=set)
    """The runners that ran without our hook."""
    is_cut_among_threads: bool = False
    """A hang or a crash was blamed on the command, since the output does not tell which test it was."""
    failed_under: dict[str, str] = field(default_factory=dict)
    """For each failure, the framework that reported it."""
    excused: set[str] = field(default_factory=set)
    """The frameworks that reported failures and then exited with 0, so that the command would go on."""
    expected_steps: dict[int, str] = field(default_factory=dict)
    started_steps: set[int] = field(default_factory=set)
    steps: list[StepRun] = field(default_factory=list)
    reported: list[tuple[int, str]] = field(default_factory=list)
    """For each result among the events, where its line ends in their file, and its test."""
    _files: dict[str, str] = field(default_factory=dict)
    _offset: int = 0

    def heard_from(self, framework: str) -> None:
        self.frameworks.add(framework)

    def catch_up(self) -> None:
        """Call it often: events are timed as they are read, since tests may freeze their own clock."""
        now = time.monotonic()
        for event in self._new_events():
            process = self.processes.setdefault(event.process, Process(event.process, now, now))
            process.since = now
            test = self.sanitizer.test_id(event.id)
            if event.file is not None:
                self._files[test] = event.file
            match event.event:
                case "begin":
                    self.interpreter = self.interpreter or event.id
                    process.framework = event.framework
                    self.heard_from(event.framework)
                case "excused":
                    self.excused.add(process.framework)
                case "stray_error":
                    if failure := self._failure(event.failure):
                        self.add_stray(f"{failure.type} in {event.id}", failure)
                        self.failed_under[WHOLE_COMMAND] = process.framework
                case "test_code" | "read":
                    for file, names in event.code.items():
                        (self.readers if event.event == "read" else self.test_code)[file].update(names)
                case "own_report":
                    self.own_reports.add(Path(event.id))
                case "collected":
                    self.collected.update(map(self.sanitizer.test_id, event.ids))
                case "imported":
                    self.imported.update(event.ids)
                case "snapshots":
                    self.snapshots.update(event.ids)
                case "original":
                    self.from_original += event.ids
                case "start" | "end":
                    process.running = test if event.event == "start" else ""
                case "result":
                    process.running, process.has_results = "", True
                    self.reported.append((self._offset, test))
                    subtests = {self.sanitizer.text(name): each for name, each in event.subtests.items()}
                    self.add(
                        test, event.status, self._failure(event.failure), event.seconds, subtests=subtests
                    )
                    if event.status == "failed":
                        self.failed_under[test] = process.framework
                case "stopped":
                    process.stopped_by = self._failure(event.failure)
                case "finish":
                    process.finished = True

    @property
    def failures(self) -> list[str]:
        return [test for test, result in self.results.items() if result.status == "failed"]

    @property
    def unreached(self) -> set[str]:
        return self.collected - self.results.keys()

    @property
    def failed_steps(self) -> list[StepRun]:
        return [step for step in self.steps if step.execution.status]

    @property
    def unreached_steps(self) -> list[str]:
        return [label for number, label in self.expected_steps.items() if number not in self.started_steps]

    @property
    def empty_modules(self) -> list[str]:
        return sorted(self.imported - {parse_id(test).module for test in (*self.collected, *self.results)})

    def status_after(self, execution: Execution) -> int | None:
        """The command's exit status or, if that is 0, that of a failure which it was made to go past."""
        passed_over = [*(step.execution.status for step in self.failed_steps), *(1 for _ in self.excused), 0]
        return passed_over[0] if execution.status == 0 else execution.status

    def add(
        self, test: str, status: Status, failure: Failure | None, seconds: float = 0, **more: Any
    ) -> None:
        file = "" if test == WHOLE_COMMAND else self._files.get(test, parse_id(test).module)
        self.add_all(
            [CaseResult(id=test, status=status, failure=failure, seconds=seconds, file=file, **more)]
        )

    def add_build_error(self, test: str, message: str, places: Iterable[Frame]) -> None:
        """`places` are those of the compiler's errors, in its order. The first becomes the innermost."""
        frames = list(islice(places, _COMPILER_ERRORS))[::-1]
        failure = Failure(kind="collection", type=BUILD_ERROR, message=message, frames=frames)
        self.add_all([CaseResult(id=test, status="failed", failure=self.sanitizer.failure(failure))])

    def add_stray(self, name: str, failure: Failure) -> None:
        """A failure outside any test. Each is a subtest of the command, so an old one hides no new one."""
        self.add(WHOLE_COMMAND, "failed", failure)
        self.results[WHOLE_COMMAND].subtests[name] = "failed"

    def add_all(self, results: Iterable[CaseResult]) -> None:
        """A test may run more than once, and its worst result counts."""
        for result in results:
            if result.failure:
                name_memory(result.failure)
                result.failure.subtests = [name for name, each in result.subtests.items() if each == "failed"]
            known = self.results.get(result.id)
            if known is None or SEVERITY[result.status] > SEVERITY[known.status]:
                self.results[result.id] = result

    def include(self, later: "Recording") -> None:
        self.add_all(later.results.values())
        self.collected |= later.collected
        self.imported |= later.imported
        for file, names in later.test_code.items():
            self.test_code[file] |= names
        for file, modules in later.readers.items():
            self.readers[file] |= modules
        self.completed |= later.completed
        self.snapshots |= later.snapshots
        self.frameworks |= later.frameworks
        self.started_steps |= later.started_steps
        self.failed_under |= later.failed_under
        self.from_original += later.from_original

    def keep_only(self, wanted: Sequence[str]) -> None:
        """Drop what became of other modules that the command names, and that were therefore imported.

        What goes wrong outside any test is judged in whole runs only.
        """
        if WHOLE_COMMAND in self.results and self.results[WHOLE_COMMAND].subtests:
            del self.results[WHOLE_COMMAND]
        chosen, around = set(wanted), {holder for test in wanted for holder in holders(test)}
        for module in [
            test for test in self.results if parse_id(test).is_module and not blocks_everything(test)
        ]:
            if module not in around and chosen.isdisjoint(holders(module)):
                del self.results[module]

    def longest_silence(self) -> float:
        """Seconds for which a test or an import has been running with no result."""
        now = time.monotonic()
        return max((now - each.since for each in self.processes.values() if each.running), default=0)

    @property
    def last_event(self) -> float:
        return max((each.since for each in self.processes.values()), default=0)

    @property
    def is_unwritable(self) -> bool:
        return (self.folder / "unwritable").exists()

    @property
    def has_broken_hook(self) -> bool:
        return any(self.folder.glob("*.threw"))

    def stack_dump(self, process: Process) -> str:
        with suppress(OSError), (self.folder / f"{process.name}.stack").open(errors="replace") as file:
            return file.read(_LARGEST_DUMP)
        return ""

    def _new_events(self) -> Iterator[_Event]:
        with suppress(FileNotFoundError), (self.folder / "events").open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if line.endswith(b"\n"):
                    self._offset += len(line)
                    # A line that is damaged leaves its test without a result, which is no pass.
                    with suppress(ValidationError):
                        yield _Event.model_validate_json(line)

    def _failure(self, raw: _Failure | None) -> Failure | None:
        if raw is None:
            return None
        frames = self.sanitizer.frames(raw.frames)
        failure = Failure(kind=raw.kind, type=raw.type, message=raw.message, frames=frames, text=raw.text)
        failure.entry = self.sanitizer.frame(*raw.entry) if raw.entry else None
        failure.inputs, failure.is_snapshot = raw.inputs, raw.is_snapshot
        return self.sanitizer.failure(failure, raw.compared)
