"""What all linters share: each diagnostic is a failing test, known by its file, rule and message."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...domain.results import CaseResult, Failure, diagnostic_id
from ...domain.text import headline
from ...host.process import Execution
from ...host.shell import words_of
from ..base import Framework, RunPlan
from ..events import Recording
from .diagnostics import Diagnostic

_PLACE = re.compile(r"(?<=\bline )\d+|(?<=\bcolumn )\d+")


@dataclass
class Report:
    """One start of the tool."""

    diagnostics: list[Diagnostic]
    finished: bool
    """It checked all that it was asked to, so a diagnostic that is not here is gone."""
    folder: Path | None = None


class Linter(Framework):
    def reports(self, execution: Execution, recording: Recording) -> Iterator[Report]:
        raise NotImplementedError

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        for number, report in enumerate(self.reports(execution, recording), 1):
            if not (report.finished or report.diagnostics):
                continue
            # In `tsc -p a && tsc -p b`, that the first has finished says nothing of the second.
            check = self.name if number == 1 else f"{self.name}-{number}"
            recording.heard_from(self.name)
            recording.completed.update([check] * report.finished)
            recording.subjects.update(self._arguments())
            recording.add_all(self._results(check, report.diagnostics, report.folder))
            if not report.diagnostics:
                recording.add_all([CaseResult(id=f"({check})", status="passed")])

    def _results(self, check: str, found: list[Diagnostic], folder: Path | None) -> Iterator[CaseResult]:
        sanitizer = self.suite.sanitizer
        seen: Counter[str] = Counter()
        for each in found:
            place = sanitizer.frame(self._path(each.file, folder), each.line)
            said = headline(_PLACE.sub("N", sanitizer.text(each.message).partition("\n")[0]), 300)
            test = diagnostic_id(place.file, check, f"{each.rule}: {said}")
            seen[test] += 1
            failure = Failure(type=each.rule, message=each.message, frames=[place])
            failure.kind = "collection" if each.is_fatal else "error"
            test += f" #{seen[test]}" * (seen[test] > 1)
            yield CaseResult(id=test, status="failed", failure=sanitizer.failure(failure))

    def _path(self, printed: str, folder: Path | None) -> str:
        """A tool names files from where it was started, which its output does not always tell."""
        workspace = self.suite.workspace
        if os.path.lexists(path := (folder or workspace.root) / printed):
            return str(path)
        return next((file for file in workspace.files() if file.endswith(f"/{printed}")), printed)

    def _arguments(self) -> Iterator[str]:
        for step in re.split(r"&&|\|\||[;|\n]", self.suite.command):
            words = words_of(re.sub(r"['\"\\]", "", step))
            if any(Path(word).name == self.name for word in words):
                yield from (word.removeprefix("./") for word in words)
