"""Maven and Gradle: their JUnit reports, and the compiler's errors when there are none."""

import os
import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import ClassVar

from ...domain.results import BUILD, BUILD_ERROR, CaseResult, Failure
from ...host.process import Execution
from ...host.shell import is_simple
from ...python_env.interpreter import Interpreter
from ..base import RunPlan, Suite
from ..declarations import Scripts
from ..events import Recording
from ..folders import Folder
from .framework import JUnit

_COMPILER = re.compile(
    r"^(?:\[ERROR\] |e: | *(?=.*: error: ))(?:file://)?(/.+?\.(?:java|kt|scala|groovy))"
    r":(?: ?[\[(])?(\d+)(?:[,:] ?\d+)?[\])]?:? (?:error: )?(.*(?:\n(?:\[ERROR\])? {2,}[^\s/].*){0,4})",
    re.MULTILINE,
)
_NOT_INSTALLED = re.compile(
    r"(?:Could not (?:find|transfer) artifact|artifacts could not be resolved:|Could not (?:find|resolve)|"
    r"and the artifact|Plugin) ([\w.-]+:[\w.:-]*\w)|(release version \d+) not supported"
)
_SOURCES = (".java", ".kt", ".scala", ".groovy")
_TEST = re.compile(r"([\w.$]+)::(\w+)(?:[(\[].*)?")


class _BuildTool(JUnit):
    project_type = "java"
    programs: ClassVar[tuple[str, str]]
    """As installed, and the project's wrapper."""
    arguments: ClassVar[str]
    goes_on: ClassVar[tuple[str, str]]
    """The variable, and the option in it, with which it tests the modules behind one that fails."""

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        words = re.findall(r"[\w-]+", Scripts(suite.workspace).text_behind(suite.command))
        self._is_used = not set(self.programs).isdisjoint(words)
        if self._is_used and (private := suite.sandbox.private_folders):
            # Java reads neither HOME nor TMPDIR.
            theirs = suite.environment.inherited.get("JAVA_TOOL_OPTIONS", "")
            ours = '-Duser.home="{}" -Djava.io.tmpdir="{}"'.format(*private)
            suite.environment.variables["JAVA_TOOL_OPTIONS"] = f"{theirs} {ours}".strip()

    @classmethod
    def detect(cls, folder: Folder, interpreter: Interpreter | None, python: str) -> str | None:
        if not any(map(folder.is_visible, cls.manifests)):
            return None
        program, wrapper = cls.programs
        if folder.is_visible(wrapper):
            program = f"./{wrapper}" if (folder.root / wrapper).stat().st_mode & 0o100 else f"sh {wrapper}"
        return f"{program} {cls.arguments}"

    @classmethod
    def has_tests(cls, folder: Folder) -> bool:
        return any(folder.is_test(file) for file in folder.files() if file.endswith(_SOURCES))

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        if not self._is_used:
            return {}
        workspace, (variable, option) = self.suite.workspace, self.goes_on
        for name, _ in self._stamps():
            # With the reports of the user's last run there, Gradle would call the tests up to date.
            is_ours = Path(name).resolve().is_relative_to(workspace.top) and "/test-results/" in name
            if is_ours and not workspace.is_visible(os.path.relpath(name, workspace.root)):
                Path(name).unlink()
        theirs = self.suite.environment.inherited.get(variable, "")
        return super().prepare(plan, folder) | {variable: f"{option} {theirs}".strip()}

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        if not self._is_used:
            return
        super().read(plan, execution, recording)
        sanitizer = recording.sanitizer
        output = re.sub(r"\x1b\[[\d;]*m", "", execution.output) if execution.status else ""
        # Both tools say each error twice.
        errors = {
            (file, line, said.partition("\n")[0]): said for file, line, said in _COMPILER.findall(output)
        }
        message = "\n".join(f"{file}:{line}: {said}" for (file, line, _), said in errors.items())
        if not errors and not recording.failures:
            message = next((line for line in output.splitlines() if _NOT_INSTALLED.search(line)), "")
        if message:
            frames = sanitizer.frames((file, int(line), "") for file, line, _ in list(errors)[:5][::-1])
            failure = Failure(
                kind="collection", type=BUILD_ERROR, message=message.replace("[ERROR]", ""), frames=frames
            )
            recording.add_all([CaseResult(id=BUILD, status="failed", failure=sanitizer.failure(failure))])
            recording.heard_from(self.name)
        elif self.name in recording.frameworks:
            recording.completed.add(BUILD)

    def is_started_by(self, words: Collection[str]) -> bool:
        return not set(self.programs).isdisjoint(words)

    def missing(self, failure: Failure) -> str | None:
        found = _NOT_INSTALLED.search(failure.message) if failure.type == BUILD_ERROR else None
        return found[found.lastindex or 0] if found and self._is_used else None

    def command_for(self, tests: Sequence[str], python: str) -> str:
        command = self.suite.command
        methods = [(found[1], found[2]) for test in tests if (found := _TEST.fullmatch(test))]
        words = shlex.split(command) if is_simple(command) else [""]
        is_direct = any(Path(word).name in self.programs for word in words[:2])
        if len(methods) < len(tests) or not is_direct or "test" not in words:
            return command
        after = words.index("test") + 1
        return shlex.join([*words[:after], *self._choosing(list(dict.fromkeys(methods))), *words[after:]])

    def _choosing(self, methods: list[tuple[str, str]]) -> list[str]:
        raise NotImplementedError


class Maven(_BuildTool):
    name = "maven"
    programs = ("mvn", "mvnw")
    manifests = ("pom.xml",)
    arguments = "test --fail-at-end"
    goes_on = "MAVEN_OPTS", "-Dmaven.test.failure.ignore=true"

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        super().read(plan, execution, recording)
        if not self._is_used:
            return
        is_stopped = re.search(r"Failed to execute goal \S+(?:surefire|failsafe)", execution.output)
        if "There are test failures" in execution.output and not is_stopped:
            recording.excused.add(self.name)
        # Told to go on, an old Surefire passes over a crash as well.
        if found := re.search(r"The forked VM terminated.*|There was a timeout.*fork", execution.output):
            recording.add_stray("surefire", Failure(kind="crash", type="Crash", message=found[0]))

    def _choosing(self, methods: list[tuple[str, str]]) -> list[str]:
        return [f"-Dtest={','.join(map('#'.join, methods))}", "-Dsurefire.failIfNoSpecifiedTests=false"]


class Gradle(_BuildTool):
    name = "gradle"
    programs = ("gradle", "gradlew")
    manifests = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
    arguments = "test --continue"
    goes_on = "GRADLE_OPTS", "-Dorg.gradle.continue=true"

    def _choosing(self, methods: list[tuple[str, str]]) -> list[str]:
        return [word for method in methods for word in ("--tests", ".".join(method))]
