"""What Node's test runners share: one preload that reaches them all, and one way to name their tests."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar
from urllib.parse import unquote
from xml.etree.ElementTree import ParseError

from ...domain.ids import parse_id
from ...domain.results import Failure
from ...domain.text import literal_pattern
from ...domain.traces import CaseTrace, Mark, Trace, TraceRequest
from ...host.process import Execution
from ...python_env.interpreter import Interpreter
from ...workspace.copy import Workspace
from ..base import Folder, Framework, Rerun, RunPlan, Suite
from ..events import Recording
from ..hooks import Hook
from ..shims import captures_of
from . import reports
from .package import NOT_FOUND, Package, is_missing, packages

OTHER_FILES = 2
"""How many test files without a failing test are traced."""

_QUIET_NPM = {"npm_config_update_notifier": "false", "npm_config_logs_max": "0"}
"""Or npm would write to the user's cache."""
_STEADY_PNPM = {
    f"{prefix}_config_{name}": "false"
    for prefix in ("npm", "pnpm")
    for name in ("bail", "verify_deps_before_run")
}
_UNPARSED = re.compile(r"file://(/\S{1,500}):(\d{1,9})\n(?:.*\n){1,3}?.{0,4}SyntaxError: (.+)")
_NUMBERED = re.compile(r" \[\d+\]$")


class NodeFramework(Framework):
    """Ids are `file::suite > title`, with ` [2]` after a title that the file has used before."""

    project_type = "node"
    selects = True
    manifests = ("package.json",)
    arguments: ClassVar[str] = ""
    """What follows the program's name in a project that has no test script."""
    name_option: ClassVar[str] = "-t"
    cases_in = staticmethod(reports.of_jest)
    """Reads the report that `reporters/outside.cjs` has the runner write."""

    def __init__(self, suite: Suite) -> None:
        self.suite, self._package = suite, Package(Folder(suite.workspace))
        self._hook = Hook(self.name)
        self._is_missing = cache(partial(is_missing, suite.workspace))
        # In a folder of this name, no runner compiles them or counts them as the project's.
        self._reporters = suite.environment.folder / "node_modules/debugloop"
        self._manager_variables = _QUIET_NPM | (_STEADY_PNPM if self._package.manager == "pnpm" else {})
        if not self._reporters.exists():
            shutil.copytree(Path(__file__).with_name("reporters"), self._reporters)
            if packages(Folder(suite.workspace)) and shutil.which("node"):
                (self._reporters / "node").chmod(0o755)
                suite.environment.path.insert(0, str(self._reporters))

    @classmethod
    def detect(cls, folder: Folder, interpreter: Interpreter | None, python: str) -> str | None:
        package = Package(folder)
        return package.test_command or cls.without_script(folder, package)

    @classmethod
    def without_script(cls, folder: Folder, package: Package) -> str | None:
        return package.execute(cls.name + cls.arguments) if cls.name in package.dependencies else None

    @classmethod
    def has_tests(cls, folder: Folder) -> bool:
        return Package(folder).has_tests

    @classmethod
    def reaches(cls, folder: Folder, inner: str) -> bool:
        return Package(folder).reaches(inner)

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        workspace, environment = self.suite.workspace, self.suite.environment
        instructions = {
            "folder": str(folder),
            "root": str(workspace.root),
            "top": str(workspace.top),
            "original": str(workspace.original_top),
            "cache": str(workspace.scratch / "node-cache"),
            "only": None if plan.only is None else list(plan.only),
            "shuffle": plan.conditions.seed * plan.conditions.is_shuffled,
            "update_snapshots": list(plan.update_snapshots),
            "probe": plan.probe and str(_lines_beside(plan.probe)),
            "outer_node_test": environment.inherited.get("NODE_TEST_CONTEXT"),
        }
        (folder / "node-plan.json").write_text(json.dumps(instructions))
        if not self._hook.is_on(plan):
            (folder / f"{self.name}.unhooked").touch()
        preload = f"--require {json.dumps(str(self._reporters / 'preload.cjs'), ensure_ascii=False)}"
        return self._manager_variables | {
            "DEBUGLOOP_NODE_PLAN": str(folder / "node-plan.json"),
            "DEBUGLOOP_NODE_PRELOAD": preload,
            "NODE_OPTIONS": f"{preload} {environment.inherited.get('NODE_OPTIONS', '')}".strip(),
        }

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        for capture in captures_of(self.name, recording):
            with suppress(ValueError, ParseError):  # Then only the exit status tells.
                cases = list(self.cases_in(capture.output))
                recording.frameworks.update([self.name] * bool(cases))
                reports.record(cases, recording)
        for listing in recording.folder.glob(f"{self.name}-*/repeats"):
            names = os.fsdecode(listing.read_bytes()).split("\0")[:-1]
            recording.own_reports.update(Path(name).resolve() for name in names)
        started, threw = (
            (recording.folder / f"{self.name}.{mark}").exists() for mark in ("started", "threw")
        )
        self._hook.review(plan, execution, recording, was_due=started or threw, threw=threw)
        self._place_syntax_errors(execution, recording)

    def _place_syntax_errors(self, execution: Execution, recording: Recording) -> None:
        """Node prints where an ES module does not parse, but leaves that out of the error itself."""
        for result in recording.results.values() if self.name in recording.frameworks else ():
            if (failure := result.failure) and failure.type == "SyntaxError" and not failure.frames:
                places = _UNPARSED.findall(execution.output)
                found = [
                    (unquote(path), int(line), "") for path, line, why in places if why in failure.message
                ]
                failure.frames = self.suite.sanitizer.frames(found[:1])

    def trace(self, request: TraceRequest, rerun: Rerun) -> Trace:
        return Trace() if self._hook.is_broken else _trace(self.suite.workspace, request, rerun)

    def missing(self, failure: Failure) -> str | None:
        found = NOT_FOUND.search(failure.message)
        return found[1] if found and "Assertion" not in failure.type and self._is_missing(found[1]) else None

    def against_watching(self, words: Sequence[str]) -> list[str]:
        """The options that make these words run the tests just once."""
        return []

    def command_for(self, tests: Sequence[str], python: str) -> str:
        """The whole command, unless it is one step that starts this runner."""
        command = self.suite.command
        words = self._package.words_behind(command)
        if self.name not in (Path(word).stem for word in words):
            return command
        chosen = [*self.against_watching(words), *files_of(tests)]
        if titles := titles_of(tests):
            # Runners join a test's titles with a space, or with what we do.
            names = ("( | > )".join(map(literal_pattern, each)) for each in titles)
            chosen += [self.name_option, f"^ ?({'|'.join(dict.fromkeys(names))})$"]
        needs_dashes = command.startswith("npm ") and " -- " not in command
        return f"{command}{' --' * needs_dashes} {shlex.join(chosen)}"


def files_of(tests: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(parse_id(test).module for test in tests))


def titles_of(tests: Sequence[str]) -> list[list[str]]:
    """For each test, those of its suites and its own. None at all if a whole file is among the tests."""
    names = [_NUMBERED.sub("", parse_id(test).title) for test in tests]
    return [name.split(" > ") for name in names] if all(names) else []


def _trace(workspace: Workspace, request: TraceRequest, rerun: Rerun) -> Trace:
    """Each test's lines, by V8's coverage. That has no values or order, so a test is one step."""
    found = Trace()
    if request.watch or not request.failing:
        return found
    with TemporaryDirectory(dir=workspace.scratch) as folder:
        probe = Path(folder, "plan.json")
        # If the command also starts pytest, our plugin there reads this.
        deadlines = {"root": str(workspace.root), "deadline": 0, "passing_deadline": 0}
        probe.write_text(json.dumps(asdict(request) | deadlines))
        _lines_beside(probe).touch()
        # Each file loads the project anew, which takes longer than its tests. So the failing ones go first.
        own = files_of(request.failing)
        modules = {*own, *[file for file in files_of(request.passing) if file not in own][:OTHER_FILES]}
        passing = [test for test in request.passing if parse_id(test).module in modules]
        found.run = rerun([*request.failing, *passing], probe)
        text = _lines_beside(probe).read_text(encoding="utf-8")
    files = set(request.files)
    # A line without its newline is one that a timeout cut short.
    for record in map(json.loads, re.findall(".*\n", text)):
        marks: list[Mark] = [(file, line, before) for file, line, before in record["marks"] if file in files]
        if record["test"] in request.passing:
            found.passing.append(list(dict.fromkeys(marks)))
        elif record["test"] in request.failing and marks:
            failed = not found.run.passed(record["test"])
            found.failing[record["test"]] = CaseTrace(steps=[(0, marks)], calls=[], edges=[], failed=failed)
    return found


def _lines_beside(probe: Path) -> Path:
    return probe.with_name("node-lines")
