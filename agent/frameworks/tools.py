"""Which of the declared packages, and of the programs that the tests need, are not installed."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from ..domain.results import WHOLE_COMMAND, Failure, SuiteRun
from ..errors import UsageError
from ..host.sandbox.sandbox import Sandbox
from ..python_env.interpreter import editable_sources
from ..python_env.virtualenv import normalized
from ..workspace.copy import Workspace
from .commands import Scripts

_FILES = re.compile(
    r"(?:[^/]+/)?(?:[^/]*requirements[^/]*|requirements/.+)\.(?:txt|in)"
    r"|setup\.(?:cfg|py)|\.?(?:pyproject|pytest|tox)\.(?:toml|ini)|Pipfile|package\.json"
)
_LIST = re.compile(r"dependenc|^deps$|^require[sd]|^(?:dev-)?packages$", re.IGNORECASE)
_NAME = re.compile(r"@?\w[\w./-]*")
# At the start of a line, after a key or a tox factor, or in quotes.
_REQUIREMENT = re.compile(r"""(?m)(?:^[ \t]*|[=:] +|\w=|["'])(\w[\w.-]*)(?=[ \t]*(?:$|["'\[<>=~!;@\\]))""")

_NO_PROGRAM = re.compile(
    r"(?m)(?:sh|/env|/step): (?:(?:line )?\d+: )?(?:eval: )?"
    r"([\w./-]+): (?:(?:command )?not found|No such file)|"
    r"^make\S*: ([\w./-]+): (?:No such file|Command not found)|\bspawn(?:Sync)? ([\w./-]+) ENOENT|"
    r"exec: \"([\w./-]+)\": executable file not found|python[\d.]*: No module named (\w+)$"
)
# subprocess words a missing program as open() words a missing file.
_NOT_STARTED = re.compile(r"No such file or directory: '([\w./-]+)'")
_STARTS_PROGRAM = re.compile(r"\b_execute_child\b|\bsubprocess\.py:\d+")
_BROWSER = re.compile(r"(?:google-)?chrom(?:e|ium)(?:-\w+)?|firefox(?:-esr)?|(?:chrome|gecko|msedge)driver")
_NO_BROWSER = re.compile(
    r"Executable doesn't exist at \S+(?:playwright|chrom|firefox|webkit)|"
    r"Could not find (?:Chrom|expected browser)|"
    r"Browser was not found at|NoSuchDriver|cannot find Chrome binary|Expected browser binary location|"
    r"driver' executable needs to be in PATH|Cypress executable not found|could not locate runnable browser"
)
_LIST_INSTALLED = "import importlib.metadata as m; print(*(d.metadata['Name'] for d in m.distributions()))"


class Tools:
    """What the project declares, beside what the tests' interpreter has. Each is looked up when needed."""

    def __init__(self, workspace: Workspace, sandbox: Sandbox, interpreter: str) -> None:
        self._workspace, self._sandbox, self.interpreter = workspace, sandbox, interpreter

    @cached_property
    def declared(self) -> set[str]:
        """With those that were installed from a folder which has gone."""
        environments = (*self._workspace.environments, *Path(self.interpreter).parents[1:2])
        sources = editable_sources(site for each in environments for site in each.glob("lib/*/site-packages"))
        gone = {normalized(name) for name, folder in sources.items() if not os.path.exists(folder)}  # noqa: PTH110
        return _declared_packages(self._workspace) | gone

    def missing_for(self, failure: Failure) -> str | None:
        """What is not there: a browser, a dependency by path, or a program that is declared or started."""
        output, own = f"{failure.message}\n{failure.text}", [at for at in failure.frames if at.in_project]
        if "Assertion" not in failure.type and _NO_BROWSER.search(f"{failure.type}: {failure.message}"):
            return "a browser"
        for path in self._workspace.surroundings.absent if "Assertion" not in failure.type else ():
            spellings = map(re.escape, (str(path), os.path.relpath(path, self._workspace.original)))
            if path.name in output and re.search(rf"(?<!\.\./)(?:{'|'.join(spellings)})(?![\w.-])", output):
                return str(path)
        names = _programs_not_found(output)
        started = _NOT_STARTED.findall(output) if _STARTS_PROGRAM.search(output) else []
        is_by_test = bool(own) and self._workspace.is_protected(own[-1].file)
        for name in (*names, *started):
            is_needed = is_by_test and "/" not in name and name in self._workspace.text(own[-1].file)
            is_needed = is_needed and not get_close_matches(name, self.declared, cutoff=0.85)  # Misspelt.
            if is_needed or _BROWSER.fullmatch(name) or normalized(Path(name).name) in self.absent:
                return str(name)
        return None

    def missing_from(self, command: str, run: SuiteRun) -> str | None:
        """The program, named by the command or one of its scripts, for want of which a step failed."""
        whole = run.failure_of(WHOLE_COMMAND)
        if not (whole or run.exit_status == 127):
            return None
        last = "\n".join([*run.output.strip().splitlines()[-3:], whole.message if whole else ""])
        words = re.findall(r"[\w./-]+", Scripts(self._workspace).text_behind(command))
        own = {part for file in self._workspace.files() for part in Path(file).with_suffix("").parts}
        return next((name for name in _programs_not_found(last) if name in words and name not in own), None)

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


def _declared_packages(workspace: Workspace) -> set[str]:
    """Normalized names. Where a file has no strict form, other words of it may be among them."""
    names: list[str] = []
    for file in filter(_FILES.fullmatch, workspace.files()):
        with suppress(UsageError, ValueError, RecursionError):
            text = workspace.read(file)
            if file.endswith((".toml", ".json", "Pipfile")):
                names += _listed(json.loads(text) if file.endswith(".json") else tomllib.loads(text))
            else:
                text = re.sub(r"(?m)(?:^|[ \t])#.*", "", text)
                names += _REQUIREMENT.findall(text)
                names += _NAME.findall(" ".join(re.findall(r"(?m)^required_plugins(.*)", text)))
    return set(map(normalized, names))


def _listed(value: object, in_list: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            # A key is a package where its value is a version, and a group's name where that is a list.
            if in_list and not isinstance(inner, list):
                yield key
            else:
                yield from _listed(inner, in_list or bool(_LIST.search(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from _listed(inner, in_list)
    elif in_list and isinstance(value, str):
        yield from _NAME.findall(value)[:1]


def _programs_not_found(output: str) -> list[str]:
    return [found[found.lastindex or 0] for found in _NO_PROGRAM.finditer(output)]
