"""Reading what `go test -json` printed."""

import os
import posixpath
import re
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...domain.results import BUILD, SEVERITY, CaseResult, Failure, Frame, Status
from ...host.phrases import say
from ...host.process import Execution
from ..base import Folder
from ..blame import hang, record_cut
from ..events import Recording
from ..shims import Capture, manifests

_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)
_TEST = re.compile(r"^func ((?:Test|Example|Fuzz|Benchmark)\w*)\(", re.MULTILINE)

_STATUS: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FRAMING = re.compile(
    r"\s*(?:=== [A-Z]+|--- (?:PASS|FAIL|SKIP):) |(?:PASS|FAIL|exit status \d+)$|(?:FAIL|ok  )\t"
)
_PASSED = re.compile(r"--- (?:PASS|BENCH): ")
_NOT_BUILT = re.compile(r"FAIL\t(\S+) \[(?:build|setup) failed\]")
_COMPILER = re.compile(r"^(?:vet: )?([^\s:][^\n:]*\.go):(\d+):(?:\d+:)? ", re.MULTILINE)
_LOGGED = re.compile(r"^ +(\S+\.go):(\d+): ?", re.MULTILINE)
_FATAL = re.compile(r"^(panic|fatal error|SIGQUIT): (.*?)(?: \[recovered.*)?$", re.MULTILINE)
_TURN = re.compile(r'"Action":"(run|cont|pause|pass|fail|skip)","Package":"([^"]+)","Test":"([^"]+)"')
_CALL = re.compile(r"^(\S+)\([^\n(]*\n\t(.+\.go):(\d+)", re.MULTILINE)


class Modules:
    """From the import paths and test names that Go prints to the project's files."""

    def __init__(self, workspace: Folder) -> None:
        self._root = workspace.root
        self.folders: dict[str, Path] = {}
        """By the module's path."""
        for file in manifests(workspace, "go.mod"):
            with suppress(OSError):
                if found := _MODULE.search(file.read_text(errors="replace")):
                    self.folders.setdefault(found[1], file.parent)

    def place(self, imported: str) -> str | None:
        """The project's folder for a package, or its file for one named after its package."""
        for module in sorted(self.folders, key=len, reverse=True):
            if f"{imported}/".startswith(f"{module}/"):
                return os.path.relpath(f"{self.folders[module]}{imported.removeprefix(module)}", self._root)
        return None

    def tests_in(self, package: str) -> dict[str, Frame]:
        """Where each test function of the package begins."""
        found = {}
        for file in (self._root / (self.place(package) or ".")).glob("*_test.go"):
            with suppress(OSError):
                text, name = file.read_text(errors="replace"), os.path.relpath(file, self._root)
                for test in _TEST.finditer(text):
                    line = text.count("\n", 0, test.start()) + 1
                    found[test[1]] = Frame(file=os.path.normpath(name), line=line, function=test[1])
        return found


class _Event(BaseModel):
    Action: str
    Time: datetime | None = None
    Package: str = ""
    Test: str = ""
    Output: str = ""
    Elapsed: float = 0
    ImportPath: str = ""
    FailedBuild: str = ""


@dataclass
class _Case:
    """A test, a subtest, or with no name the package."""

    status: Status | None = None
    is_running: bool = False
    began: float = 0
    seconds: float = 0
    output: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(line for line in "".join(self.output).splitlines() if not _FRAMING.match(line))


class Reader:
    def __init__(self, modules: Modules, execution: Execution, recording: Recording) -> None:
        self._modules, self._execution, self._recording = modules, execution, recording
        self._sanitizer = recording.sanitizer
        self._packages: dict[str, dict[str, _Case]] = defaultdict(lambda: defaultdict(_Case))
        self._compiler: dict[str, str] = defaultdict(str)
        self._not_built: dict[str, str] = {}

    def read(self, capture: Capture) -> None:
        for line in capture.output.split("\n"):
            self._take(line)
        for package, cause in self._not_built.items():
            self._packages.pop(package, None)
            said = self._compiler[cause] or self._compiler[""]
            if not package.startswith("."):
                self._add_build_error(package, said)
            elif _is_build_error(said):  # The pattern itself could not be expanded.
                self._add_build_error(BUILD, said)
        for package, cases in self._packages.items():
            self._add_package(package, cases)
        if self._packages:
            self._recording.completed.add(BUILD)
        elif (
            capture.status
            and not self._not_built
            and _is_build_error(said := "".join(self._compiler.values()))
        ):
            self._add_build_error(BUILD, said)

    def _take(self, line: str) -> None:
        event = _Event(Action="build-output", Output=f"{line}\n")  # As before Go 1.24.
        if line.startswith("{"):
            with suppress(ValidationError):
                event = _Event.model_validate_json(line)
        if not event.Test and (failed := _NOT_BUILT.match(event.Output)):
            self._not_built[failed[1]] = ""
        elif event.FailedBuild:
            self._not_built[event.Package] = event.FailedBuild
        elif not event.Package:
            self._compiler[event.ImportPath] += event.Output
        else:
            case = self._packages[event.Package][event.Test]
            case.output.append(event.Output)
            if event.Action in ("run", "cont", "pause"):
                case.is_running = event.Action != "pause"
                case.began = event.Time.timestamp() if event.Time else 0
            elif event.Test and event.Action == "pass" and not _PASSED.search("".join(case.output)):
                return  # Go credits the running test with the status of a process that exits inside it.
            elif status := _STATUS.get(event.Action):
                case.status = max(status, case.status or status, key=SEVERITY.__getitem__)
                case.is_running, case.seconds = False, event.Elapsed

    def _add_build_error(self, test: str, said: str) -> None:
        lines = [
            line for line in said.splitlines() if line.strip() and not line.startswith(("# ", "go: down"))
        ]
        folder = self._modules.place(test) or "."
        places = (self._frame(file, line, folder) for file, line in _COMPILER.findall(said))
        self._recording.add_build_error(test, "\n".join(lines), places)

    def _add_package(self, package: str, cases: dict[str, _Case]) -> None:
        recording, own, places = self._recording, cases.pop("", _Case()), self._modules.tests_in(package)
        folder = self._modules.place(package) or "."
        recording.completed.add(package)
        families: dict[str, dict[str, _Case]] = defaultdict(dict)
        for name, case in cases.items():
            if not name.startswith("Benchmark") or case.status:
                families[name.partition("/")[0]][name] = case
        # A dump of the stacks is filed under whichever test printed last.
        texts = (case.text for case in (*cases.values(), own) if case.status in (None, "failed"))
        dump = next((text[found.start() :] for text in texts if (found := _FATAL.search(text))), "")
        is_explained = False
        for name, family in families.items():
            case, place = cases.get(name, _Case()), places.get(name)
            is_cut = case.is_running
            if not case.status and not is_cut:
                continue  # It was waiting for its turn.
            result = CaseResult(
                id=f"{package}::{name}",
                status="failed" if is_cut else case.status or "failed",
                seconds=max(0, time.time() - case.began) if is_cut else case.seconds,
                file=place.file if place else "",
                subtests={
                    self._sanitizer.text(each.partition("/")[2]): sub.status or "failed"
                    for each, sub in family.items()
                    if each != name
                },
            )
            if result.status == "failed":
                is_explained = True
                said = self._logged(name, family, folder)
                is_cut |= bool(dump) and any(dump in each.text for each in family.values())
                failure = self._fatal_failure(name, dump, said, folder) if is_cut else said
                failure.frames = failure.frames or ([place] if place else [])
                result.failure = self._sanitizer.failure(failure)
            if is_cut:
                record_cut(recording, result, self._execution)
            else:
                recording.add_all([result])
        if own.status == "failed" and not is_explained:
            failure = self._fatal_failure(
                "", dump, Failure(type="Failed", message=_FATAL.split(own.text)[0].strip()), folder
            )
            failure.kind = "collection" if not families and failure.kind != "hang" else failure.kind
            recording.add_all(
                [CaseResult(id=package, status="failed", failure=self._sanitizer.failure(failure))]
            )
        elif own.status == "skipped" or "no test" in "".join(own.output) or (own.status and not places):
            recording.imported.add(package)

    def _logged(self, test: str, family: dict[str, _Case], folder: str) -> Failure:
        """What the test and its failed subtests said."""
        parts: list[str] = []
        frames: list[Frame] = []
        for name, case in family.items():
            text = _FATAL.split(case.text, maxsplit=1)[0] if case.status in (None, "failed") else ""
            if text.strip():
                frames = frames or [
                    self._frame(file, at, folder, test) for file, at in _LOGGED.findall(text)[-1:]
                ]
                said = re.sub(r"(?m)^ {8}", "", _LOGGED.sub("", text)).strip()
                parts.append(said if name == test else f"{name.partition('/')[2]}: {said}")
        return Failure(type="Failed", message="\n".join(parts), frames=frames)

    def _fatal_failure(self, test: str, dump: str, said: Failure, folder: str) -> Failure:
        stacks = [self._stack(goroutine, folder) for goroutine in dump.split("\ngoroutine ")[1:]]
        own = [stack for stack in stacks if any(each.function.partition(".")[0] == test for each in stack)]
        frames = max(own, key=len, default=None) or next(filter(None, stacks), said.frames)
        fatal = _FATAL.match(dump)
        has_timed_out = fatal and (fatal[1] == "SIGQUIT" or fatal[2].startswith("test timed out"))
        if has_timed_out or (not fatal and self._execution.status is None):
            return hang(frames)
        if fatal:
            return Failure(kind="crash", type=fatal[1], message=fatal[2], frames=frames, text=said.message)
        message = say("test_exits") if test else said.message
        return Failure(
            kind="crash", type="Crash", message=message, frames=frames, text=said.message * bool(test)
        )

    def _stack(self, goroutine: str, folder: str) -> list[Frame]:
        calls = reversed(_CALL.findall(goroutine)[:40])
        frames = [self._frame(file, line, folder, _function(name)) for name, file, line in calls]
        return [frame for frame in frames if frame.in_project]

    def _frame(self, file: str, line: str, folder: str, function: str = "") -> Frame:
        """Go names a file from its package, from where it was started, or with -trimpath by import path."""
        starts = [folder, ".", *map(str, self._modules.folders.values())]
        paths = [*(posixpath.join(start, file) for start in starts), self._modules.place(file)]
        path = next((each for each in paths if each and (self._sanitizer.root / each).is_file()), None)
        if path is None:
            return Frame(file=self._sanitizer.text(file), line=int(line), function=function, in_project=False)
        return self._sanitizer.frame(path, int(line), function)


def running_in(output: str) -> list[str]:
    running: dict[tuple[str, str], None] = {}
    for action, package, test in _TURN.findall(output):
        running.pop((package, test), None)
        if action in ("run", "cont"):
            running[package, test] = None
    return list(dict.fromkeys(f"{package}::{test.partition('/')[0]}" for package, test in running))


def _is_build_error(said: str) -> bool:
    """As opposed to a wrong flag or pattern, which no edit mends."""
    return bool(_COMPILER.search(said) or re.search(r"import cycle|found packages|go\.mod|go: \S+@v", said))


def _function(symbol: str) -> str:
    return re.sub(r"\[\.\.\.\]|[(*)]|\.func\d[\d.]*$", "", symbol.rpartition("/")[2].partition(".")[2])
