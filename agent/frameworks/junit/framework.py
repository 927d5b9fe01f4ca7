"""The commands whose results are JUnit XML: Maven, Gradle, and any other that writes it."""

import glob
import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from ...domain.results import BUILD, BUILD_ERROR, CaseResult, Failure
from ...domain.text import colourless
from ...errors import UsageError
from ...host.process import Execution
from ...host.shell import is_simple
from ...python_env.interpreter import Interpreter
from ..base import Folder, Framework, RunPlan, Suite
from ..events import Recording
from .finding import NO_REPORTS_IN
from .reports import is_report, presentable
from .sets import joined
from .xml import SUFFIXES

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


class JUnit(Framework):
    """It reads the reports that one run wrote, and none that was there before.

    Unless the setting `junit` says where they are, it watches every XML file in the copy.
    """

    name = "junit"

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        self._before = dict(self._stamps())
        return {}

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        try:
            if results := self._take(but=recording.own_reports):
                recording.heard_from(self.name)
                recording.add_all(results)
        except UsageError as error:
            recording.broken = self.suite.sanitizer.failure(Failure(type="BrokenReport", message=str(error)))

    def is_started_by(self, words: Collection[str]) -> bool:
        return any("test" in word for word in words)

    def _take(self, but: Collection[Path]) -> list[CaseResult]:
        workspace, reports = self.suite.workspace, []
        for name, stamp in sorted(self._stamps()):
            report = Path(name).resolve()
            is_the_users = report.is_relative_to(workspace.original_top) and not report.is_relative_to(
                workspace.top
            )
            if (
                stamp != self._before.get(name)
                and report not in but
                and not is_the_users
                and is_report(report)
            ):
                reports.append(report)
        results = list(joined(reports, workspace.root).results.values())
        for each in results:
            each.failure = each.failure and presentable(each.failure, workspace.root, self.suite.masker)
        for report in reports:
            if report.is_relative_to(workspace.top) and not workspace.is_visible(
                os.path.relpath(report, workspace.root)
            ):
                report.unlink(missing_ok=True)  # Gradle and make skip tests whose report looks up to date.
        return results

    def _stamps(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        for name in self._candidates():
            with suppress(OSError):
                status = Path(name).stat()
                yield name, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def _candidates(self) -> set[str]:
        root, patterns = self.suite.workspace.root, self.suite.settings.junit
        if not patterns:
            linked = [root / "target"] * (root / "target").is_symlink()  # cargo's, where nextest reports.
            return {name for top in (self.suite.workspace.top, *linked) for name in _xml_files(top)}
        found = (
            root / name
            for pattern in map(self.suite.environment.relocate, patterns)
            for name in glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True)  # noqa: PTH207
        )
        return {name for path in found for name in (_xml_files(path) if path.is_dir() else [str(path)])}


def _xml_files(top: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        folders[:] = set(folders) - NO_REPORTS_IN
        yield from (f"{folder}/{name}" for name in names if name.endswith(SUFFIXES))


class _BuildTool(JUnit):
    """Where there are no reports, it reads the compiler's errors."""

    project_type = "java"
    programs: ClassVar[tuple[str, str]]
    """As installed, and the project's wrapper."""
    arguments: ClassVar[str]
    goes_on: ClassVar[tuple[str, str]]
    """The variable, and the option in it, with which it tests the modules behind one that fails."""

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        words = re.findall(r"[\w-]+", suite.scripts_text)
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
        output = colourless(execution.output) if execution.status else ""
        # Both tools say each error twice.
        errors = {
            (file, line, said.partition("\n")[0]): said for file, line, said in _COMPILER.findall(output)
        }
        message = "\n".join(f"{file}:{line}: {said}" for (file, line, _), said in errors.items())
        if not errors and not recording.failures:
            message = next((line for line in output.splitlines() if _NOT_INSTALLED.search(line)), "")
        if message:
            places = (recording.sanitizer.frame(file, int(line)) for file, line, _ in errors)
            recording.add_build_error(BUILD, message.replace("[ERROR]", ""), places)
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
