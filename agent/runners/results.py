"""What one run of the tests found."""

from typing import Literal

from pydantic import BaseModel

Status = Literal["passed", "failed", "skipped", "flaky"]
"""An expected failure counts as skipped; `flaky` is a pass on a retry within the same run."""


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
    kind: Literal["pytest", "junit", "plain"]
    """`plain` means no report: one result stands for the whole command."""
    results: dict[str, CaseResult]
    """By id, in the order in which they ran."""
    finished: bool = True
    """False if the run hung, crashed or stopped before covering every collected test."""
    exit_status: int | None = None
    seconds: float = 0
    output: str = ""
    """A bounded, clean excerpt."""
    log: str = ""
    """The name of the file, in the runner's log folder, that holds more of the output."""

    def having(self, *statuses: Status) -> list[str]:
        return [test for test, result in self.results.items() if result.status in statuses]

    def passed(self, test: str) -> bool:
        return test in self.results and self.results[test].status == "passed"

    def failure_of(self, test: str) -> Failure | None:
        return self.results[test].failure if test in self.results else None

    def summary(self) -> str:
        counts = {status: len(self.having(status)) for status in ("failed", "flaky", "passed", "skipped")}
        parts = ", ".join(f"{count} {status}" for status, count in counts.items() if count) or "no tests ran"
        return f"{parts} in {self.seconds:.2f}s{'' if self.finished else ' (did not finish)'}"
