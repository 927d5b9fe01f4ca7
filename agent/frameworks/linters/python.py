"""mypy and `ruff check`, read from the command's own output, however they were started."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import ClassVar

from ...domain.text import colourless
from ...host.process import Execution
from ...host.shell import words_of
from ..base import RunPlan, Suite
from ..commands import Scripts
from ..events import Recording
from .base import Linter, Report
from .diagnostics import Diagnostic, of_mypy, of_ruff

# What a failing test printed may be the output of a run of its own.
_PYTEST_ACCOUNT = re.compile(
    r"^=+ (?:FAILURES|ERRORS) =+$.*?^[= ]*\d+ \w+[^\n]* in [\d.]+s", re.MULTILINE | re.DOTALL
)
_CUT_SHORT = re.compile(r"INTERNAL ERROR|^ruff failed|^\[\.\.\. \d+ bytes left out|\bKilled$", re.MULTILINE)


class _PythonLinter(Linter):
    project_type = "python"
    summary: ClassVar[re.Pattern[str]]
    """The line with which it ends. The group `stopped` says that it could not check everything."""

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self._is_named = re.search(rf"(?i)\b{self.name}\b", suite.scripts_text) is not None
        steps = Scripts(suite.workspace).steps(suite.command)
        self._is_first = any(Path(word).name == self.name for step in steps[:1] for word in step)
        """Then it has finished if any tests ran after it."""
        words = {Path(word).name for word in words_of(suite.command)}
        self._may_be_quiet = self.name in words and not words.isdisjoint(
            ("-q", "--quiet", "--no-error-summary")
        )

    def diagnostics(self, output: str) -> list[Diagnostic]:
        raise NotImplementedError

    def reports(self, execution: Execution, recording: Recording) -> Iterator[Report]:
        output, start = _PYTEST_ACCOUNT.sub("", colourless(execution.output)) * self._is_named, 0
        for summary in self.summary.finditer(output):
            text, start = output[start : summary.start()], summary.end()
            found = self.diagnostics(text)
            is_whole = len(found) >= int(summary["count"] or 0) and not summary.groupdict().get("stopped")
            yield Report(found, finished=is_whole)
        if start:
            return
        # It was told to print no summary, so only how the command ended can vouch for it.
        found = self.diagnostics(output)
        self._may_be_quiet |= bool(found)
        if found:
            is_cut = _CUT_SHORT.search(output) or any(each.is_fatal for each in found)
            yield Report(found, finished=execution.status in (0, 1, 2) and not is_cut)
        elif self._may_be_quiet and not _CUT_SHORT.search(output):
            yield Report(
                [], finished=execution.status == 0 or (self._is_first and bool(recording.frameworks))
            )


class Mypy(_PythonLinter):
    name = "mypy"
    summary = re.compile(
        r"^(?:Success: no issues found in .*|"
        r"Found (?P<count>\d+) errors? in \d+ files? \((?:checked .*|(?P<stopped>errors prevented.*))\))$",
        re.MULTILINE,
    )

    def diagnostics(self, output: str) -> list[Diagnostic]:
        return of_mypy(output)


class Ruff(_PythonLinter):
    name = "ruff"
    summary = re.compile(
        r"^(?:All checks passed!|Found (?P<count>\d+) errors?\.|"
        r"Found \d+ errors? \(\d+ fixed, \d+ remaining\)\.)$",
        re.MULTILINE,
    )

    def __init__(self, suite: Suite) -> None:
        super().__init__(suite)
        self._is_named &= "--exit-zero" not in suite.scripts_text

    def is_started_by(self, words: Collection[str]) -> bool:
        return self.name in words and "format" not in words

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        return {"RUFF_OUTPUT_FORMAT": "concise"} if self._is_named else {}

    def diagnostics(self, output: str) -> list[Diagnostic]:
        return of_ruff(output)
