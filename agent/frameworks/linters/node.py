"""tsc and ESLint, whose output our preload for Node captures from outside their process."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...domain.text import colourless
from ...host.process import Execution
from ..base import RunPlan
from ..events import Recording
from ..shims import Capture, captures_of
from .base import Linter, Report
from .diagnostics import Diagnostic, of_eslint

_TSC = re.compile(
    r"^(?:(\S.*?)(?:\((\d+),\d+\):|:(\d+):\d+ -) )?error (TS\d+): (.*(?:\n  .*)*)", re.MULTILINE
)


class _NodeLinter(Linter):
    project_type = "node"

    def reports(self, execution: Execution, recording: Recording) -> Iterator[Report]:
        return (self._report(run) for run in captures_of(self.name, recording) if run.status is not None)

    def _report(self, run: Capture) -> Report:
        raise NotImplementedError


class Tsc(_NodeLinter):
    name = "tsc"

    def _report(self, run: Capture) -> Report:
        found = [
            Diagnostic(file, int(line or pretty_line), rule, said, _is_syntax(rule))
            for file, line, pretty_line, rule, said in _TSC.findall(colourless(run.output))
            if file
        ]
        # After an error in the syntax or in its options, tsc checks no types.
        is_stopped = any(each.is_fatal or each.file.endswith(".json") for each in found)
        return Report(found, (bool(found) or not run.status) and not is_stopped, run.folder)


class ESLint(_NodeLinter):
    name = "eslint"
    _needs_json = False
    """The project's own format is one that we cannot read."""

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        if self._needs_json:
            (folder / f"{self.name}.unhooked").touch()
        return {}

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        failed = (run for run in captures_of(self.name, recording) if run.status == 1)
        if not (self._needs_json or all(self._report(run).diagnostics for run in failed)):
            self._needs_json = recording.must_repeat = True
        super().read(plan, execution, recording)

    def _report(self, run: Capture) -> Report:
        counts_warnings = any(word.startswith("--max-warnings") for word in run.arguments)
        found = [each for each in of_eslint(colourless(run.output)) if counts_warnings or not each.is_warning]
        return Report(found, run.status == 0 or (run.status == 1 and bool(found)), run.folder)


def _is_syntax(rule: str) -> bool:
    """The parser's errors are among the lowest numbers; higher ones in that thousand are the checker's."""
    number = int(rule.removeprefix("TS"))
    return 1000 <= number < 1190 or number in (1434, 1435, 1436, 1472, 17002, 17008)
