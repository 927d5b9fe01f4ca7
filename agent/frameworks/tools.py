"""Which of the declared packages, and of the programs that the tests need, are not installed."""

import os
import re
import shutil
from functools import cached_property
from pathlib import Path

from ..domain.results import SuiteRun
from ..host.sandbox.sandbox import Sandbox
from ..python_env.interpreter import is_python
from ..workspace.copy import Workspace
from .declarations import Scripts, declared_packages, normalized

_NO_PROGRAM = re.compile(
    r"(?m)(?:sh|/env): (?:(?:line )?\d+: )?([\w./-]+): (?:(?:command )?not found|No such file)|"
    r"^make\S*: ([\w./-]+): (?:No such file|Command not found)|\bspawn(?:Sync)? ([\w./-]+) ENOENT|"
    r"python[\d.]*: No module named (\w+)$"
)
# subprocess words a missing program as open() words a missing file.
_NOT_STARTED = re.compile(r"No such file or directory: '([\w./-]+)'")
_STARTS_PROGRAM = re.compile(r"\b_execute_child\b|\bsubprocess\.py:\d+")
# After one of these, a program may be there that is not there now.
_PREPARES = re.compile(
    r"install|sync|ci|i|add|build|venv|activate|source|\.|export|alias|cd|pushd|eval|exec|exit|"
    r"make|(?:ba)?sh|.*\.sh|.*PATH=.*|.*\$.*"
)
_LIST_INSTALLED = "import importlib.metadata as m; print(*(d.metadata['Name'] for d in m.distributions()))"
_FIND_MODULE = "import importlib.util as u, sys; print(u.find_spec(sys.argv[1]) is not None)"


class Tools:
    """What the project declares, beside what the tests' interpreter has. Each is looked up when needed."""

    def __init__(self, workspace: Workspace, sandbox: Sandbox, interpreter: str) -> None:
        self._workspace, self._sandbox, self.interpreter = workspace, sandbox, interpreter

    @cached_property
    def declared(self) -> set[str]:
        return declared_packages(self._workspace)

    def missing_program(self, output: str) -> str | None:
        """The declared program that this output says could not be started."""
        names = _programs_not_found(output)
        names += _NOT_STARTED.findall(output) if _STARTS_PROGRAM.search(output) else []
        return next((name for name in names if normalized(Path(name).name) in self.absent), None)

    def missing_at_end(self, command: str, run: SuiteRun) -> str | None:
        """The program, named by the command or one of its scripts, for want of which the run ended."""
        last = "\n".join(run.output.strip().splitlines()[-3:])
        if run.exit_status != 127 and not re.search(r"\] Error 127$", last):
            return None
        words = re.findall(r"[\w./-]+", Scripts(self._workspace).text_behind(command))
        return next((name for name in _programs_not_found(last) if name in words), None)

    def missing_from(self, command: str) -> str | None:
        """A program of a chain such as `pytest && flake8` that is not there, whether or not its turn came."""
        steps = Scripts(self._workspace).steps(command)
        for program, *arguments in steps if len(steps) > 1 else []:
            if _PREPARES.fullmatch(program) or any(_PREPARES.fullmatch(at) for at in arguments if at != "."):
                break
            if is_python(program) and arguments[:1] == ["-m"] and arguments[1:]:
                module = arguments[1].partition(".")[0]
                is_own = any(module in Path(file).with_suffix("").parts for file in self._workspace.files())
                python = program if "/" in program else self.interpreter
                if not is_own and self._ask(python, "-Bc", _FIND_MODULE, module) == ["False"]:
                    return module
            # Any other path may be what an earlier step builds.
            elif re.fullmatch(r"(?:.*(?:env/bin|node_modules/\.bin)/)?[\w.-]+", program) and (
                self._ask(shutil.which("bash") or "sh", "-c", 'command -v "$0" || echo', program) == []
            ):
                return program
        return None

    @cached_property
    def absent(self) -> list[str]:
        installed = self._ask(self.interpreter, "-Bc", _LIST_INSTALLED) if self.declared else None
        names = self.declared - set(map(normalized, installed or ()))
        return sorted(at for at in names if not (self._workspace.original / "node_modules" / at).exists())

    def _ask(self, *command: str) -> list[str] | None:
        """The words that it prints; None if it cannot tell."""
        variables = {name: os.environ[name] for name in ("HOME", "PYTHONPATH") if name in os.environ}
        folders = [self.interpreter.rpartition("/")[0], *os.get_exec_path(), "node_modules/.bin"]
        variables["PATH"] = os.pathsep.join(filter(None, folders))
        said = self._sandbox.ask(command, self._workspace.root, variables)
        return None if said is None else said.split()


def _programs_not_found(output: str) -> list[str]:
    return [found[found.lastindex or 0] for found in _NO_PROGRAM.finditer(output)]
