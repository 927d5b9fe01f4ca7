"""What pytest and unittest share: our plugin, its plan, its tracer, and Python's missing packages."""

import json
import shutil
from functools import cached_property
from pathlib import Path

from ...domain.results import Failure
from ...domain.traces import Trace, TraceRequest
from ..base import Framework, Rerun, RunPlan, Suite
from . import tracing
from .missing import Missing

PLUGIN = "debugloop_plugin"

_THROUGH_TOX = "testenv.pass_env+=DEBUGLOOP_*,PYTEST_PLUGINS,PYTHONPATH"


class PythonFramework(Framework):
    project_type = "python"
    selects = orders = True
    manifests = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "manage.py")

    def __init__(self, suite: Suite) -> None:
        self.suite, self.plugin = suite, suite.environment.plugins / PLUGIN
        if not self.plugin.exists():
            shutil.copytree(
                Path(__file__).with_name("plugin"), self.plugin, ignore=shutil.ignore_patterns("__pycache__")
            )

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
            "done": list(plan.done),
            "alone": plan.only is not None or plan.probe is not None,
        }
        (folder / "plan.json").write_text(json.dumps(instructions))
        return {
            "DEBUGLOOP_PLAN": str(folder / "plan.json"),
            "TOX_OVERRIDE": ";".join(filter(None, [inherited.get("TOX_OVERRIDE"), _THROUGH_TOX])),
        }

    def trace(self, request: TraceRequest, rerun: Rerun) -> Trace:
        return tracing.trace(self.suite.workspace, request, rerun)

    def missing(self, failure: Failure) -> str | None:
        return self._missing.behind(failure)

    @cached_property
    def _missing(self) -> Missing:
        return Missing(self.suite.workspace, self.suite.tools)
