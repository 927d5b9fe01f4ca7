"""What pytest and unittest share: our plugin, its plan, and reading what its tracer saw."""

import json
import os
import re
import shutil
import time
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from ...domain.results import Failure, Frame
from ...domain.traces import CaseTrace, Mark, Trace, TraceRequest, Watched
from ...workspace.copy import Workspace
from ..base import Framework, Rerun, RunPlan, Suite
from ..hooks import Hook
from .missing import Missing

PLUGIN = "debugloop_plugin"

_THROUGH_TOX = "testenv.pass_env+=DEBUGLOOP_*,PYTEST_PLUGINS,PYTHONPATH"


class PythonFramework(Framework):
    project_type = "python"
    selects = orders = True
    manifests = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "manage.py")

    def __init__(self, suite: Suite) -> None:
        self.suite, self.plugin = suite, suite.environment.plugins / PLUGIN
        self._hook = Hook(self.name)
        if not self.plugin.exists():
            shutil.copytree(
                Path(__file__).with_name("plugin"), self.plugin, ignore=shutil.ignore_patterns("__pycache__")
            )
            shutil.copyfile(self.plugin / "startup.py", self.plugin.with_name("sitecustomize.py"))

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        workspace, inherited = self.suite.workspace, self.suite.environment.inherited
        instructions = {
            "folder": str(folder),
            "root": str(workspace.root),
            "top": str(workspace.top),
            "original": str(workspace.original_top),
            "probe": plan.probe and str(plan.probe),
            "only": None if plan.only is None else list(plan.only),
            "in_order": plan.in_order,
            "seed": plan.conditions.seed or 1,
            "done": list(plan.done),
            "update_snapshots": list(plan.update_snapshots),
            "alone": plan.only is not None or plan.probe is not None,
        }
        (folder / "plan.json").write_text(json.dumps(instructions))
        return {
            "DEBUGLOOP_PLAN": str(folder / "plan.json"),
            "TOX_OVERRIDE": ";".join(filter(None, [inherited.get("TOX_OVERRIDE"), _THROUGH_TOX])),
        }

    def trace(self, request: TraceRequest, rerun: Rerun) -> Trace:
        return Trace() if self._hook.is_broken else _trace(self.suite.workspace, request, rerun)

    def missing(self, failure: Failure) -> str | None:
        return self._missing.behind(failure)

    @cached_property
    def _missing(self) -> Missing:
        return Missing(self.suite.workspace, self.suite.tools)


def _trace(workspace: Workspace, request: TraceRequest, rerun: Rerun) -> Trace:
    now, found = time.time(), Trace()
    plan = asdict(request) | {"root": str(workspace.root), "passing_deadline": now + request.seconds / 2}
    with TemporaryDirectory(dir=workspace.scratch) as folder:
        probe = Path(folder, "plan.json")
        probe.write_text(json.dumps(plan | {"deadline": now + request.seconds * 3 / 4}))
        # Passing tests go first, so that set-up which runs once per process is not blamed on a failing one.
        found.run = rerun([*request.passing, *request.failing, *request.killed, *request.leaving], probe)
        for output in sorted(Path(folder).glob("*.jsonl")):
            _read_trace(output.read_text(encoding="utf-8").replace(f"{workspace.root}{os.sep}", ""), found)
        for output in sorted(Path(folder).glob("*.last")):
            for test, frames in map(json.loads, re.findall(".*\n", output.read_text(encoding="utf-8"))[:1]):
                found.last_seen[test] = list(map(Frame.model_validate, frames))
    return found


def _read_trace(text: str, found: Trace) -> None:
    marks: list[Mark] = []

    def spelled(numbers: list[int]) -> list[Mark]:
        return [marks[number] for number in numbers]

    # A line without its newline is one that a timeout cut short.
    for new, record in map(json.loads, re.findall(".*\n", text)):
        marks += map(tuple, new)
        if "sightings" in record:
            found.watched.append(Watched.model_validate(record))
        elif "left" in record:
            found.left += map(tuple, record["left"])
        elif "steps" in record:
            # Validation would make a copy of each mark for each case.
            case = CaseTrace.model_validate(record | {"steps": [], "passed": []})
            case.steps = [(number, spelled(step)) for number, step in record["steps"]]
            case.passed = list(map(spelled, record["passed"]))
            found.failing[record["test"]] = case
        elif "marks" in record and not record["failed"]:
            found.passing.append(spelled(record["marks"]))
