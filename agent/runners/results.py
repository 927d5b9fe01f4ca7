"""What one run of the tests found."""

import re
from collections import defaultdict
from functools import cached_property
from typing import Literal

from pydantic import BaseModel

Status = Literal["passed", "failed", "skipped", "flaky"]
"""An expected failure counts as skipped; `flaky` is a pass on a retry within the same run."""

SEVERITY: dict[Status, int] = {"skipped": 0, "passed": 1, "flaky": 2, "failed": 3}
"""Of several results for one test, the worst counts."""

MESSAGE_LIMIT = 2_000
TEXT_LIMIT = 8_000

Kind = Literal["pytest", "junit", "plain"]

WHOLE_COMMAND = "(test command)"
"""The id of a result that belongs to no single test: there is no report, or it does not explain the exit."""

_STEP = re.compile(r"::|\[|/")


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


class CaseResult(BaseModel):
    """One test, or one module that could not be collected."""

    id: str
    status: Status
    failure: Failure | None = None
    seconds: float = 0
    file: str = ""


class SuiteRun(BaseModel):
    """One execution of the test command."""

    command: str
    kind: Kind
    """`plain` means no report: one result stands for the whole command."""
    results: dict[str, CaseResult]
    """By id, in the order in which they ran."""
    finished: bool = True
    """False if the run hung, crashed or stopped before covering every collected test."""
    unreached: int = 0
    """How many collected tests got no result."""
    empty_modules: list[str] = []
    """Test modules that were imported without error and hold no test for this command."""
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
            return (
                self.finished and self.exit_status == 0 and "passed" in statuses and "failed" not in statuses
            )
        return test in self.empty_modules

    def failure_of(self, test: str) -> Failure | None:
        return self.results[test].failure if test in self.results else None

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

    def summary(self) -> str:
        counts = {status: len(self.having(status)) for status in ("failed", "flaky", "passed", "skipped")}
        parts = ", ".join(f"{count} {status}" for status, count in counts.items() if count) or "no tests ran"
        return f"{parts} in {self.seconds:.2f}s{'' if self.finished else ' (did not finish)'}"


def holders(test: str) -> list[str]:
    """The folders, file, classes and function that the test belongs to, and last the test itself."""
    file, separator, rest = test.partition("::")
    name = file + separator + rest.partition("[")[0]
    return list(dict.fromkeys([".", *(name[: step.start()] for step in _STEP.finditer(name)), name, test]))


def blocks_everything(test: str) -> bool:
    """Whether a failure with this id may have kept any test of the suite from running."""
    return test in (WHOLE_COMMAND, ".") or test.rpartition("/")[2] == "conftest.py"
