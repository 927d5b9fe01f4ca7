"""What an edit is meant to make pass. One edit can be a fix under one command and a dodge under another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from ..domain.results import BUILD_ERROR, WHOLE_COMMAND, Failure, SuiteRun, linter_of
from ..domain.text import colourless
from ..frameworks.checks import LINTERS
from ..frameworks.commands import Scripts
from ..frameworks.junit.table import ROWS
from ..workspace.copy import Workspace

_SCRIPT_LIMIT = 20
# These count only as a program or a task. In a test's name they would be ordinary words.
_WORDS = ("black", "ty", "xo", "standard", "typos", "revive", "pmd")
_NAMES = sorted(LINTERS.difference(_WORDS) | {"tsc", "vue-tsc", "clippy", "spotless"})
_TOOL = re.compile(rf"(?<![a-z])(?:{'|'.join(_NAMES)})(?![a-z])", re.IGNORECASE)
_TASK = re.compile(rf"(?:{'|'.join(_WORDS)}|vet|fmt|format|lint\w*|types|type-?check)\b")
_PLACE = re.compile(
    r"""^[ \t]*(?:(?P<arrow>-->)[ ]|\[(?:ERROR|WARN\w*)\][ ]|vet:[ ])?(?P<file>[^\s:()]+\.\w+)
        (?::\[?|\()(?P<line>\d{1,7})(?:[:,]\d+)?
        (?(arrow)$|[\])]?[: ](?![ ]?(?:in[ ]|\+0x|[A-Z]\w*(?:Warning:|Error$)))(?P<said>.*))""",
    re.MULTILINE | re.VERBOSE,
)


class Diagnostic(NamedTuple):
    line: int
    """In the file as it was at the start."""
    message: str


@dataclass
class Failing:
    """It reads the copy, which must still be the tree that `now` was run on."""

    workspace: Workspace
    start: SuiteRun | None = None
    now: SuiteRun | None = None
    targets: str = ""
    """Their source, with the data that they name."""
    is_flaky: bool = False
    """Some of them fail only now and then."""

    @cached_property
    def test_source(self) -> str:
        """A plain command names no test, so all the test code that it is known to run stands for one."""
        if not self.is_plain:
            return self.targets
        words = [word for step in self.steps for word in step]
        named = [word.removeprefix("./") for word in words]
        files = list(filter(self.workspace.is_test, dict.fromkeys([*named, *self.workspace.test_code])))
        return "\n".join([self.targets, *words, *map(self.workspace.text, files[:_SCRIPT_LIMIT])])

    @cached_property
    def failures(self) -> list[Failure]:
        return [failure for run in self._runs for _, failure in _failures(run)]

    @property
    def is_plain(self) -> bool:
        """Some part of the command fails with nothing to show for it but its exit status."""
        return any(run.failure_of(WHOLE_COMMAND) for run in self._runs)

    @cached_property
    def is_judged_by_status(self) -> bool:
        names = {*(run.kind for run in self._runs), *(word for step in self.steps for word in step)}
        return self.is_plain or any(row.judges_by_status and row.name in names for row in ROWS)

    @cached_property
    def steps(self) -> list[list[str]]:
        return Scripts(self.workspace).steps(self.start.command) if self.start else []

    @cached_property
    def checker(self) -> str:
        """A linter, formatter or type checker that the command or a failing test runs; '' if none is seen."""
        tests = [test for run in self._runs for test, _ in _failures(run)]
        words = [
            PurePosixPath(word).name.removeprefix("--")
            for step in self.steps
            for word in step[:5]
            if word is step[0] or "/" not in word or word.endswith((".py", ".js", ".sh"))
        ]
        named = (_TOOL.match(word) or _TASK.match(word) for word in words)
        found = [*map(linter_of, tests), *(each and each[0] for each in named), *map(self._tool_in, tests)]
        return next(filter(None, found), "")

    @cached_property
    def is_static_check(self) -> bool:
        """Whether what fails may be a check of the code's text, and not of what it does."""
        failures = (each for run in self._runs for each in _failures(run))
        return any(linter_of(test) or self._prints_diagnostics(test, failure) for test, failure in failures)

    def names(self, path: str) -> bool:
        """Whether a checker speaks of the file."""
        name = re.compile(rf"(?<![\w.-]){re.escape(path)}\b")
        is_listed = self.checker and self.is_plain and any(name.search(run.output) for run in self._runs)
        return bool(self.diagnostics_in(path) or is_listed)

    def diagnostics_in(self, path: str) -> list[Diagnostic]:
        found = list(self._diagnostics(self.start, path))
        if self.now is not self.start and (later := list(self._diagnostics(self.now, path))):
            now = dict(enumerate(self.workspace.text(path).split("\n"), 1))
            numbers = {text: at for at, text in enumerate(self.workspace.lines_before_model(path), 1)}
            found += [Diagnostic(numbers.get(now.get(line, "\n"), 0), message) for line, message in later]
        return found

    @property
    def _runs(self) -> list[SuiteRun]:
        return [run for run in (self.start, self.now) if run]

    def _prints_diagnostics(self, test: str, failure: Failure) -> bool:
        return test == WHOLE_COMMAND or failure.type == BUILD_ERROR or bool(self._tool_in(test))

    def _tool_in(self, test: str) -> str:
        """A checker's own tests name it too."""
        found = _TOOL.search(test)
        is_ours = found and found[0].lower() in self._folders
        return found[0] if found and not is_ours else ""

    @cached_property
    def _folders(self) -> set[str]:
        return {part.removesuffix(".py") for file in self.workspace.files() for part in file.split("/")[:2]}

    def _diagnostics(self, run: SuiteRun | None, path: str) -> Iterator[Diagnostic]:
        for test, failure in _failures(run) if run else ():
            if linter_of(test):
                lines = (frame.line for frame in failure.frames if frame.file == path)
                yield from (Diagnostic(line, f"{failure.type} {failure.message}") for line in lines)
            elif self._prints_diagnostics(test, failure):
                output = run.output if run and test == WHOLE_COMMAND else ""
                yield from _printed(colourless(f"{output}\n{failure.text}\n{failure.message}"), path)


def _failures(run: SuiteRun) -> Iterator[tuple[str, Failure]]:
    return ((test, result.failure) for test, result in run.results.items() if result.failure)


def _printed(output: str, path: str) -> Iterator[Diagnostic]:
    """A tool names files from where it was started. An arrow points from the message above it."""
    for found in _PLACE.finditer(output):
        printed = "/" + found["file"].removeprefix("./")
        if printed.endswith(f"/{path}") or f"/{path}".endswith(printed):
            above = output[max(0, found.start() - 500) : found.start()].rstrip().rpartition("\n")[2]
            yield Diagnostic(int(found["line"]), above if found["arrow"] else found["said"])
