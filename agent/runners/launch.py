"""Starting the test command once, in the copy, with our plugin in reach."""

import json
import math
import os
import re
import shlex
import shutil
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from ..files import write_atomically
from ..masking import Masker
from ..settings import Settings
from ..workspace.copy import Workspace
from .command import aimed_at_copy, is_pytest, words_of
from .environment import PLUGIN_PACKAGE, Environment
from .events import Recording
from .interpreter import Interpreter
from .isolation import isolation_prefix
from .presenter import Presenter
from .process import Execution, execute

_ENTRY = f"{PLUGIN_PACKAGE}.entry"
_NOT_LOADED = re.compile(rf'Error importing plugin "{PLUGIN_PACKAGE}|/{PLUGIN_PACKAGE}/\w+\.py", line')
_THROUGH_TOX = ["testenv.pass_env+=DEBUGLOOP_*,PYTEST_PLUGINS,PYTHONPATH"]


@dataclass
class Probe:
    """A further pytest plugin for one run: a module that needs only the standard library."""

    plugin: Path
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    seconds: float
    only: Sequence[str] | None = None
    in_order: bool = False
    probe: Probe | None = None
    done: Sequence[str] = ()
    """Tests that already have a result, from the part of the run before a hang or a crash."""
    patience: float = math.inf
    """How long a single test may take."""


class Launcher:
    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        interpreter: Interpreter | None,
        command: str,
        masker: Masker,
        cancel: threading.Event,
    ) -> None:
        self._workspace, self._cancel = workspace, cancel
        self._prefix = isolation_prefix(workspace, settings, interpreter)
        self._folder = Path(mkdtemp(prefix="runner-", dir=workspace.scratch))
        self.environment = Environment(workspace, settings, interpreter, command, self._folder)
        self.presenter = Presenter(workspace.root, self.environment.restore, masker)
        self._command = aimed_at_copy(command, self.environment.relocate, workspace.original, workspace.root)
        self._shell = "sh" if settings.wrapper else shutil.which("bash") or "sh"
        words = words_of(command)
        self._injects = "unittest" not in words or any(map(is_pytest, words))

    def launch(self, plan: Plan) -> tuple[Execution, Recording]:
        recording = Recording(Path(mkdtemp(prefix="run-", dir=self._folder)), self.presenter)
        variables = self.environment.variables | (
            self._injection(plan, recording.folder) if self._injects else {}
        )
        deadline = time.monotonic() + plan.seconds

        def overdue() -> bool:
            recording.catch_up()
            return time.monotonic() > deadline or recording.longest_silence() > plan.patience

        arguments = [*self._prefix, self._shell, "-c", self._script(variables)]
        root, inherited = self._workspace.root, self.environment.inherited
        execution = execute(arguments, root, inherited, recording.folder, overdue, self._cancel)
        recording.catch_up()
        if self._injects and not recording.processes and _NOT_LOADED.search(execution.output):
            # That Python is too old for the plugin, or is kept from finding it.
            self._injects = False
            return self.launch(plan)
        return execution, recording

    def _script(self, variables: dict[str, str]) -> str:
        """The variables are set in the script itself, since a wrapper may not pass any on."""
        lines = [f"cd {shlex.quote(str(self._workspace.root))} || exit 126"]
        lines += [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
        for name, first in (("PATH", self.environment.path), ("PYTHONPATH", [str(self.environment.plugins)])):
            if first:
                lines.append(f'export {name}={shlex.quote(os.pathsep.join(first))}"${{{name}:+:${name}}}"')
        return "\n".join([*lines, self._command])

    def _injection(self, plan: Plan, folder: Path) -> dict[str, str]:
        plugins = [_ENTRY]
        if plan.probe:
            plugins.append(plan.probe.plugin.stem)
            if not (copy := self.environment.plugins / plan.probe.plugin.name).exists():
                write_atomically(copy, plan.probe.plugin.read_bytes())
        instructions = {
            "folder": str(folder),
            "root": str(self._workspace.root),
            "top": str(self._workspace.top),
            "original": str(self._workspace.original_top),
            "plugins": plugins,
            "only": None if plan.only is None else list(plan.only),
            "in_order": plan.in_order,
            "done": list(plan.done),
            "alone": plan.only is not None or plan.probe is not None,
        }
        (folder / "plan.json").write_text(json.dumps(instructions))
        inherited = self.environment.inherited
        return {
            "DEBUGLOOP_PLAN": str(folder / "plan.json"),
            "PYTEST_PLUGINS": ",".join(filter(None, [*plugins, inherited.get("PYTEST_PLUGINS")])),
            "TOX_OVERRIDE": ";".join(filter(None, [inherited.get("TOX_OVERRIDE"), *_THROUGH_TOX])),
            **(plan.probe.variables if plan.probe else {}),
        }
