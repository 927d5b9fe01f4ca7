"""The commands whose results are JUnit XML: the runners in the table, and any other that writes it."""

import glob
import math
import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from ...domain.ids import parse_id
from ...domain.results import BUILD, BUILD_ERROR, CaseResult, Failure
from ...domain.text import colourless
from ...errors import UsageError
from ...host.process import Execution
from ...host.shell import is_simple, steps_of
from ...python_env.interpreter import Interpreter
from ..base import Folder, Framework, RunPlan, Suite
from ..blame import hang
from ..events import Recording
from ..shims import Shim, shell_source, starter
from ..stacks import frames_in
from .dialects import with_output
from .finding import NO_REPORTS_IN
from .ids import as_the_runner_names_it
from .reports import is_report, presentable
from .sets import joined
from .table import ROWS, Row
from .xml import SUFFIXES

_LONGEST_CHOICE = 20_000
_SHARE_OF_ONE_TEST = 0.8
"""Of the time that a run has. The runner then ends the test, and can still report the others."""
_QUOTED = re.compile(r"(?m)^(?: *\d+ \|.*| +\^| +at .*)$\n?")


class JUnit(Framework):
    """It reads the reports that one run wrote, and none that was there before.

    Unless the setting `junit` says where they are, it watches every XML file in the copy.
    """

    name = "junit"

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        self._before = dict(self._stamps())
        return {}

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        self._add(self._new_reports(recording), recording)

    def is_started_by(self, words: Collection[str]) -> bool:
        return any("test" in word for word in words)

    def _new_reports(self, recording: Recording) -> list[Path]:
        workspace = self.suite.workspace
        changed = (Path(name) for name, stamp in sorted(self._stamps()) if stamp != self._before.get(name))
        return [
            report
            for report in map(Path.resolve, changed)
            if report not in recording.own_reports
            and (report.is_relative_to(workspace.top) or not report.is_relative_to(workspace.original_top))
            and is_report(report)
        ]

    def _add(self, reports: list[Path], recording: Recording) -> list[CaseResult]:
        workspace = self.suite.workspace
        recording.own_reports.update(reports)
        try:
            results = list(joined(reports, workspace.root).results.values())
        except UsageError as error:
            recording.broken = self.suite.sanitizer.failure(Failure(type="BrokenReport", message=str(error)))
            return []
        for each in results:
            each.failure = each.failure and presentable(each.failure, workspace.root, self.suite.masker)
        self._remove(reports)
        if results:
            recording.heard_from(self.name)
            recording.add_all(results)
        return results

    def _remove(self, reports: list[Path]) -> None:
        """Gradle and make skip tests whose report looks up to date."""
        workspace = self.suite.workspace
        for report in reports:
            name = os.path.relpath(report, workspace.root)
            if report.is_relative_to(workspace.top) and not workspace.is_visible(name):
                report.unlink(missing_ok=True)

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


class Listed(JUnit):
    """A row of the table, in a project that has its manifest or whose command names it."""

    row: ClassVar[Row]
    selects = True

    def __init__(self, suite: Suite) -> None:
        self.suite, row = suite, self.row
        self._can_select: dict[str, bool] = {}
        """For each test that it has reported."""
        self._chosen: list[str] = []
        self._is_named = self.is_started_by(re.findall(r"[\w-]+", suite.scripts_text))
        is_used = self._is_named or any(map(suite.workspace.is_visible, row.manifests))
        self._shim = Shim(suite, row.programs[0], "starter") if is_used else None
        if is_used and row.project_type == "java" and (private := suite.sandbox.private_folders):
            # Java reads neither HOME nor TMPDIR.
            theirs = suite.environment.inherited.get("JAVA_TOOL_OPTIONS", "")
            ours = '-Duser.home="{}" -Djava.io.tmpdir="{}"'.format(*private)
            suite.environment.variables["JAVA_TOOL_OPTIONS"] = f"{theirs} {ours}".strip()

    @classmethod
    def detect(cls, folder: Folder, interpreter: Interpreter | None, python: str) -> str | None:
        return cls.row.detect(folder)

    @classmethod
    def has_tests(cls, folder: Folder) -> bool:
        return cls.row.has_tests(folder)

    @classmethod
    def reaches(cls, folder: Folder, inner: str) -> bool:
        return cls.row.reaches(folder, inner)

    def prepare(self, plan: RunPlan, folder: Path) -> dict[str, str]:
        if not self._shim:
            return {}
        if self._is_named:
            self._remove([Path(name).resolve() for name, _ in self._stamps() if "/test-results/" in name])
            super().prepare(plan, folder)
        for program in self.row.programs:
            (file := starter(folder, program)).write_text(
                self._script(plan, folder), errors="surrogateescape"
            )
            file.chmod(0o755)
        inherited = self.suite.environment.inherited
        options = {
            name: f"{ours} {inherited.get(name, '')}".strip() for name, ours in self.row.variables.items()
        }
        return (options if self._is_named else {}) | self._shim.variables(
            folder, starter=str(starter(folder, self.row.programs[0]))
        )

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        starts = sorted(recording.folder.glob(f"{self.name}-*/"), key=os.path.getmtime)
        if not (self._is_named or starts):
            return
        ours = [report for start in starts if is_report(report := start / "report.xml")]
        is_watched = self._is_named and not ours and (starts or not self.row.report)
        results = self._add(self._new_reports(recording) if is_watched else ours, recording)
        output = colourless(execution.output)
        self._complete(results, output)
        for result in results if self._chosen else ():
            if result.status == "skipped" and result.id not in self._chosen:  # As Bun calls those not chosen.
                recording.results.pop(result.id, None)
        if self.row.excuse and re.search(self.row.excuse, output):
            recording.excused.add(self.name)
        if self.row.crash and (found := re.search(self.row.crash, output)):
            recording.add_stray(self.name, Failure(kind="crash", type="Crash", message=found[0]))
        # A runner that reported has been built, and its tests may print anything.
        is_built = not execution.status or (bool(ours) and len(ours) == len(starts))
        if (is_built or not self._add_build_error(output, recording)) and results:
            recording.completed.add(BUILD)
        self._can_select = dict.fromkeys((each.id for each in results), True) | self._can_select
        ran = {test for test, result in recording.results.items() if result.status != "skipped"}
        missed = [test for test in self._chosen if test not in ran]
        if missed and starts and execution.status is not None and BUILD not in recording.results:
            # Its report gives them other names than those by which it chooses.
            self._can_select |= dict.fromkeys(missed, False)
            recording.must_repeat = True

    def is_started_by(self, words: Collection[str]) -> bool:
        return not set(self.row.programs).isdisjoint(words)

    def missing(self, failure: Failure) -> str | None:
        is_ours = self._shim and self.row.not_installed and failure.type == BUILD_ERROR
        found = re.search(self.row.not_installed, failure.message) if is_ours else None
        return found[found.lastindex or 0] if found else None

    def command_for(self, tests: Sequence[str], python: str) -> str:
        command, row = self.suite.command, self.row
        choice = shlex.join(row.select(list(map(as_the_runner_names_it, tests))))
        for step in steps_of(command) if choice else ():
            names = [Path(word).name for word in step.words]
            start = row.typed.split()[-1]
            if self.is_started_by(names[:2]) and start in names and (is_simple(command) or step.is_certain):
                end = [step.end, *(end for _, end in step.spans)][names.index(start)]
                return f"{command[:end]} {choice}{command[end:]}"
        return command

    def _script(self, plan: RunPlan, folder: Path) -> str:
        row, wanted = self.row, [test for test in plan.only or () if test in self._can_select]
        is_known = all(map(self._can_select.get, wanted)) and len("".join(wanted)) < _LONGEST_CHOICE
        choice = row.select(list(map(as_the_runner_names_it, wanted))) if wanted and is_known else []
        self._chosen = wanted if choice else []
        known = {
            "run": folder,
            "name": row.name,
            "top": self.suite.workspace.top,
            "seconds": math.ceil(_SHARE_OF_ONE_TEST * min(plan.seconds, plan.silence)),
            "added": f"{row.report} {row.offline * self.suite.sandbox.is_offline} {shlex.join(choice)}",
        }
        patterns = {"is_start": row.after, "is_exempt": row.unless, "stops_early": row.stops_early or "-/"}
        lines = [
            "#!/bin/sh",
            *(f"{name}={shlex.quote(str(value))}" for name, value in known.items()),
            *(f"{name}() {{ case $1 in {each}) ;; *) false ;; esac; }}" for name, each in patterns.items()),
            f"set_up() {{\n{row.set_up or ':'}\n}}",
        ]
        return "\n".join([*lines, shell_source("nested", "junit")])

    def _complete(self, results: list[CaseResult], output: str) -> None:
        """Give each failure its file, and what was printed about it besides the report."""
        found = re.finditer(self.row.printed, output, re.MULTILINE) if self.row.printed else ()
        printed = {each["name"]: self.suite.sanitizer.text(each["said"]).strip() for each in found}
        for result in results:
            if failure := result.failure:
                said = printed.get(parse_id(result.id).title or result.id, "")
                if re.fullmatch(r"[\w ]{1,30}", said):  # How it ended.
                    failure.type, said = said, ""
                failure.frames = failure.frames or frames_in(said, self.suite.workspace.root)
                said = _QUOTED.sub("", said).strip()
                failure.message = failure.message or said[-1000:]
                failure.text = with_output(failure.text or failure.message, said)
                if failure.type == "Timeout":
                    result.failure = failure = hang(failure.frames, failure.text)
                failure.difference = self.suite.sanitizer.failure(failure).difference
                result.file = result.file or self._file_of(result.id, failure)

    def _file_of(self, test: str, failure: Failure) -> str:
        own = (frame for frame in failure.frames if frame.in_project)
        name, is_test = parse_id(test).own_name, self.suite.workspace.is_test
        return next((frame.file for frame in own if frame.function == name or is_test(frame.file)), "")

    def _add_build_error(self, output: str, recording: Recording) -> bool:
        found = re.finditer(self.row.compiler, output, re.MULTILINE) if self.row.compiler else ()
        # Maven and Gradle say each error twice.
        errors = {(each["file"], each["line"], each["said"].partition("\n")[0]): each for each in found}
        message = "\n".join(each[0].strip() for each in errors.values())
        if not (errors or recording.failures) and self.row.not_installed:
            message = next(
                (line for line in output.splitlines() if re.search(self.row.not_installed, line)), ""
            )
        if message:
            places = (recording.sanitizer.frame(file, int(line)) for file, line, _ in errors if line)
            recording.add_build_error(BUILD, message.replace("[ERROR]", ""), places)
            recording.heard_from(self.name)
        return bool(message)


_FACTS = ("name", "project_type", "manifests", "replaces")
LISTED: list[type[Framework]] = [
    type(row.name, (Listed,), {"row": row, **{fact: getattr(row, fact) for fact in _FACTS}}) for row in ROWS
]
