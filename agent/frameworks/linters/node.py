"""tsc and ESLint, each watched from inside its own process."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...domain.text import colourless
from ...host.process import Execution
from ..base import RunPlan, Suite
from ..events import Recording
from .base import Linter, Report
from .diagnostics import Diagnostic, of_eslint

_TSC = re.compile(
    r"^(?:(\S.*?)(?:\((\d+),\d+\):|:(\d+):\d+ -) )?error (TS\d+): (.*(?:\n  .*)*)", re.MULTILINE
)


class _Watched(BaseModel):
    folder: Path
    arguments: list[str]
    status: int
    output: str


class _NodeLinter(Linter):
    project_type = "node"

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self._hook = shutil.copy(Path(__file__).with_name("watch.cjs"), suite.environment.folder)

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        theirs = self.suite.environment.inherited.get("NODE_OPTIONS", "")
        options = f"--require {json.dumps(str(self._hook), ensure_ascii=False)} {theirs}".strip()
        return {"NODE_OPTIONS": options, "DEBUGLOOP_CAPTURES": str(folder)}

    def reports(self, execution: Execution, recording: Recording) -> Iterator[Report]:
        for file in sorted(recording.folder.glob(f"{self.name}-*.json")):
            with suppress(ValidationError):
                yield self._report(_Watched.model_validate_json(file.read_bytes()))

    def _report(self, run: _Watched) -> Report:
        raise NotImplementedError


class Tsc(_NodeLinter):
    name = "tsc"

    def _report(self, run: _Watched) -> Report:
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

    def _report(self, run: _Watched) -> Report:
        counts_warnings = any(word.startswith("--max-warnings") for word in run.arguments)
        found = [each for each in of_eslint(colourless(run.output)) if counts_warnings or not each.is_warning]
        return Report(found, run.status == 0 or (run.status == 1 and bool(found)), run.folder)


def _is_syntax(rule: str) -> bool:
    """The parser's errors are among the lowest numbers; higher ones in that thousand are the checker's."""
    number = int(rule.removeprefix("TS"))
    return 1000 <= number < 1190 or number in (1434, 1435, 1436, 1472, 17002, 17008)
