"""What one run of the tests found."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from pydantic import BaseModel

from .file_names import is_shared_setup
from .ids import holders, parse_id

Status = Literal["passed", "failed", "skipped", "flaky"]
"""An expected failure counts as skipped; `flaky` is a pass on a retry within the same run."""

SEVERITY: dict[Status, int] = {"skipped": 0, "passed": 1, "flaky": 2, "failed": 3}
"""Of several results for one test, the worst counts."""

MESSAGE_LIMIT = 2_000
TEXT_LIMIT = 8_000
INPUT_LIMIT = 400

WHOLE_COMMAND = "(test command)"
"""The id of a result that belongs to no single test: there is no report, or it does not explain the exit."""

BUILD = "(build)"
"""The id of a build that failed as a whole, so that no test could run."""

BUILD_ERROR = "BuildError"
"""The type of a failure that holds a compiler's message."""

UNEXPECTED_PASS = "UnexpectedPass"
"""The type of a failure that only says that a test passed, though it is marked as certain to fail."""

UNEXPLAINED = "UnexplainedTotals"
"""The type of a failure that a report counts in a suite's totals, and shows in no test."""

_DIAGNOSTIC = re.compile(r"[^\n:]+::\(([\w-]+)\) ")

Comparison = Literal["same_error", "new_error", "passed", "regression"]


class Frame(BaseModel):
    """One step of a stack. `file` is relative to the project where `in_project`, else as reported."""

    file: str
    line: int
    function: str = ""
    in_project: bool = True


class Failure(BaseModel):
    """Why a test failed. All text is bounded, masked and free of the copy's path."""

    kind: Literal["error", "collection", "hang", "crash"] = "error"
    type: str
    message: str = ""
    frames: list[Frame] = []
    """Outermost first, without the test framework's own."""
    text: str = ""
    """The framework's account of the failure, with captured output."""
    entry: Frame | None = None
    """Where the test entered the source by a name that is not in its code, as a view by its URL."""
    difference: str = ""
    """A diff of the two values that the test compared, unless both are short."""
    is_snapshot: bool = False
    """The test failed only on snapshots, which its runner can rewrite."""
    inputs: list[str] = []
    """Texts that the test's own frames held, by which its case can be found."""
    subtests: list[str] = []
    """Those that failed. The rest of this is about the first."""

    @property
    def place(self) -> str:
        """The project's innermost line on the stack; empty if the runner named none."""
        return next((f"{at.file}:{at.line}" for at in reversed(self.frames) if at.in_project), "")


class CaseResult(BaseModel):
    """One test, or one module that could not be collected."""

    id: str
    status: Status
    failure: Failure | None = None
    seconds: float = 0
    file: str = ""
    subtests: dict[str, Status] = {}

    @property
    def module(self) -> str:
        """The file or package whose tests share their state."""
        test = parse_id(self.id)
        return self.file if test.is_module else test.module

    @property
    def is_repeatable(self) -> bool:
        """It was loaded and ran to its end, so running it again keeps no other test from running."""
        return not self.failure or self.failure.kind == "error"


class SuiteRun(BaseModel):
    """One execution of the test command."""

    command: str
    kind: str
    """The name of its framework. `plain` means no report: one result stands for the whole command."""
    results: dict[str, CaseResult]
    """By id, in the order in which they ran."""
    finished: bool = True
    """False if the run hung, crashed or stopped before covering every collected test."""
    unreached: int = 0
    """How many collected tests got no result."""
    empty_modules: list[str] = []
    """Test modules that were imported without error and hold no test for this command."""
    completed: list[str] = []
    """The builds and the chain that worked, by the ids of their failures, and the linters that finished."""
    altered: list[str] = []
    """The files whose test code was not as the user left it when the run ended."""
    snapshots: list[str] = []
    """The files in which it was asked to rewrite snapshots."""
    unhooked: list[str] = []
    """The runners that our hook does not fit, of which only what they report by themselves was read."""
    part: str = ""
    """If only some tests were run, what became of them. The other results are those of an earlier run."""
    is_borrowed: bool = False
    """It was read from a report that was made elsewhere."""
    exit_status: int | None = None
    seconds: float = 0
    output: str = ""
    """A bounded, clean excerpt."""
    log: str = ""
    """The name of the file, in the runner's log folder, that holds more of the output."""

    def having(self, *statuses: Status) -> list[str]:
        return [test for test, result in self.results.items() if result.status in statuses]

    def passed(self, test: str) -> bool:
        if test in self.results:
            return self.results[test].status == "passed"
        if test == WHOLE_COMMAND:
            statuses = {result.status for result in self.results.values()}
            if "failed" in statuses:
                return test in self.completed
            return self.finished and self.exit_status == 0 and "passed" in statuses
        return test in self.empty_modules or linter_of(test) in self.completed

    def failure_of(self, test: str) -> Failure | None:
        return self.results[test].failure if test in self.results else None

    def hangs(self, test: str) -> bool:
        return (failure := self.failure_of(test)) is not None and failure.kind == "hang"

    def cause_of(self, test: str) -> Failure | None:
        """The test's failure or, if it did not run, that which kept it from running."""
        if test in self.results:
            return self.failure_of(test)
        return next(filter(None, map(self.failure_of, holders(test))), self.blocker)

    @cached_property
    def blocker(self) -> Failure | None:
        """A failure that may have kept any test from running."""
        return next(filter(None, map(self.failure_of, filter(blocks_everything, self.results))), None)

    def within(self, holder: str) -> list[str]:
        """The results that belong to this folder, file, class or function."""
        return self._by_holder.get(holder, [])

    @cached_property
    def _by_holder(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for test, result in self.results.items():
            for holder in {*holders(test), result.file}:
                found[holder].append(test)
        return found

    def with_failures(self, failed: dict[str, CaseResult]) -> "SuiteRun":
        """As it would be if these tests had gone so."""
        status = self.exit_status or (1 if failed else self.exit_status)
        return SuiteRun.model_validate(
            {**dict(self), "results": self.results | failed, "exit_status": status}
        )

    def summary(self) -> str:
        if self.part:
            return self.part
        counts = {status: len(self.having(status)) for status in ("failed", "flaky", "passed", "skipped")}
        parts = ", ".join(f"{count} {status}" for status, count in counts.items() if count) or "no tests ran"
        return f"{parts} in {self.seconds:.2f}s{'' if self.finished else ' (did not finish)'}"


def blocks_everything(test: str) -> bool:
    """Whether a failure with this id may have kept any test of the suite from running."""
    return test in (WHOLE_COMMAND, BUILD, ".") or is_shared_setup(test)


def own_tests(targets: Sequence[str]) -> list[str]:
    """Without the failure outside any test, which only a whole run can judge, unless there is no other."""
    return [test for test in targets if test != WHOLE_COMMAND] or list(targets)


def diagnostic_id(file: str, linter: str, said: str) -> str:
    return f"{file}::({linter}) {said}"


def linter_of(test: str) -> str | None:
    """The linter whose diagnostic has this id; None for a test."""
    found = _DIAGNOSTIC.match(test)
    return found[1] if found else None


# Only what is plainly of this run goes: a date, a duration or a hex number may be the very value under test.
_NOISE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=at )0x[0-9a-fA-F]+|\b0x[0-9a-fA-F]{9,}|\.\.\.[0-9a-fx]+(?=>)|(?<=\bid=')\d{6,}", "<address>"),
        (r"\b[0-9a-f]{8}-[0-9a-f]{4}-[147][0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}\b", "<uuid>"),
        (r"(?:/var/folders|/tmp)/[^\s'\"]*|\bpytest-\d+\b|\btmp[a-z0-9_]{8}\b", "<temp>"),
        (r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[.,]\d+|\b[12]\d{9}\.\d+", "<time>"),
        (r"datetime\((?:\d+, ){6}\d+", "<time>"),
        (r"(?<![\w'\".])(?:\d+\.\d+ ?(?:s|sec(?:ond)?s?)|[\d.]+ ?ms)\b|duration_ms:? [\d.]+", "<duration>"),
        (r"(\.[a-z]{1,4}[\"']?(?::|, line ))\d+(?::\d+)?", r"\1<line>"),
        (r"(\b(?:pid|PID)[ =:]+|(?:localhost|127\.0\.0\.1)['\"]?[:,] ?)\d{4,}", r"\1<number>"),
    )
]


def signature(failure: Failure) -> str:
    """Equal for two failures that are the same error: type, place and message, without what varies."""
    if failure.kind == "hang" or failure.type == "RecursionError":
        return failure.type  # Where these are caught is chance.
    frames = [frame for frame in failure.frames if frame.in_project]
    place = f"{frames[-1].file}:{frames[-1].function}" if frames else ""
    message = failure.message
    if failure.type == BUILD_ERROR:
        message = re.sub(r"(?m)^ *\d* \|.*\n?", "", message)  # The source that it quotes, with line numbers.
    for pattern, replacement in _NOISE:
        message = pattern.sub(replacement, message)
    return f"{failure.type} at {place}: {message}"
