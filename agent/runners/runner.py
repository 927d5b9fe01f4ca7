"""Running a project's tests in its private copy."""

import shlex
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from ..errors import UnrunnableTestsError, UsageError
from ..masking import Masker
from ..settings import Settings
from ..text import clip
from ..workspace.copy import Workspace
from .command import for_tests, is_bare_pytest
from .endings import blame_command, blame_unfinished, command_failure
from .events import Recording
from .interpreter import find_interpreter
from .launch import Launcher, Plan, Probe
from .process import Execution
from .reports import ReportWatch
from .results import WHOLE_COMMAND, Failure, Kind, SuiteRun, blocks_everything
from .runnable import check_runnable

OUTPUT_LIMIT = 6_000
RESTARTS = 20
SHORTEST_PATIENCE = 2.0


class Runner:
    """`command` and `interpreter` are as the user knows them; the runs use our copies of what they name."""

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        logs: Path,
        masker: Masker,
        cancel: threading.Event | None = None,
    ) -> None:
        self._workspace, self._settings, self._logs, self._masker = workspace, settings, logs, masker
        python = find_interpreter(workspace.original, settings)
        self.interpreter = str(python.executable) if python else ""
        self._python = (
            "python" if settings.wrapper else self.interpreter.removeprefix(f"{workspace.original}/")
        )
        if not settings.test_cmd.strip() and not self._python:
            raise UnrunnableTestsError("no Python interpreter was found: give --python or --test-cmd")
        self.command = settings.test_cmd.strip() or f"{shlex.quote(self._python)} -m pytest"
        self._is_pytest = is_bare_pytest(self.command)
        try:
            self._launcher = Launcher(
                workspace, settings, python, self.command, masker, cancel or threading.Event()
            )
        except OSError as error:
            raise UnrunnableTestsError(f"cannot set up the tests' environment: {error}") from error

    def baseline(self) -> SuiteRun:
        """The full run, or an UnrunnableTestsError if it shows that no edit could make the tests pass."""
        run = self.run()
        check_runnable(run, self._workspace, self._settings, self.interpreter)
        if run.kind != "pytest" and not any(name.endswith(".py") for name in self._workspace.files()):
            self.interpreter = ""
        return run

    def run(
        self,
        only: Sequence[str] | None = None,
        *,
        probe: Probe | None = None,
        timeout: float | None = None,
        in_order: bool = False,
    ) -> SuiteRun:
        """The whole command, or just these tests where it is pytest that runs them.

        Whatever the tests do becomes a result. Raises only CancelledError, and UnrunnableTestsError if the
        tests imported the user's own files in place of the copy.
        """
        if only is not None and any(map(blocks_everything, only)):
            only = None
        plan = Plan(self._settings.test_timeout if timeout is None else timeout, only, in_order, probe)
        patterns = [self._launcher.environment.relocate(pattern) for pattern in self._settings.junit]
        watch = None if is_bare_pytest(self.command) else ReportWatch(self._workspace, patterns)
        execution, recording = self._launcher.launch(plan)
        if recording.processes:
            self._is_pytest = True
            self.interpreter = self._launcher.environment.restore(recording.interpreter)
            return self._pytest_run(plan, execution, recording)
        return self._other_run(execution, recording, watch)

    def command_for(self, tests: Sequence[str]) -> str:
        """The shell command with which the user runs these tests, in the project's folder."""
        if not tests or not self._is_pytest or any(map(blocks_everything, tests)):
            return self.command
        return for_tests(self.command, tests, self._workspace.original, self._python)

    def _pytest_run(self, plan: Plan, execution: Execution, recording: Recording) -> SuiteRun:
        executions = [execution]
        finished = execution.status is not None and all(
            each.finished for each in recording.processes.values()
        )
        if blame_unfinished(recording, execution):
            finished = False
            executions += [] if plan.probe else self._carry_on(plan, execution, recording)
        elif not finished or (execution.status and plan.only is None and not recording.has_failures):
            blame_command(recording, execution)
        self._refuse_original(recording)
        self._workspace.protect(recording.test_files)
        if plan.only is not None:
            recording.keep_only(plan.only)
        run = self._suite_run("pytest", executions, recording)
        run.unreached = len(recording.unreached)
        run.finished = finished and not run.unreached
        run.empty_modules = recording.empty_modules
        return run

    def _carry_on(self, plan: Plan, last: Execution, whole: Recording) -> list[Execution]:
        """Run the tests that a hang or a crash cut off, within about one more time limit in all."""
        executions: list[Execution] = []
        patience = min(plan.seconds, max(SHORTEST_PATIENCE, plan.seconds / 10))
        deadline = time.monotonic() + plan.seconds + patience
        while len(executions) < RESTARTS and (left := deadline - time.monotonic()) > 0:
            if whole.collected and not whole.unreached and is_bare_pytest(self.command):
                break
            # The bug behind one hang is likely to hang more tests, and each would take the whole limit.
            limit = patience if last.status is None else plan.patience
            plan = replace(plan, seconds=left, done=list(whole.results), patience=limit)
            last, recording = self._launcher.launch(plan)
            executions.append(last)
            blamed = blame_unfinished(recording, last, plan.patience)
            whole.include(recording)
            if set(blamed) <= set(plan.done):
                break
        return executions

    def _other_run(self, execution: Execution, recording: Recording, watch: ReportWatch | None) -> SuiteRun:
        broken = None
        try:
            recording.add_all(watch.take(self._masker) if watch else [])
        except UsageError as error:
            broken = self._launcher.presenter.failure(Failure(type="BrokenReport", message=str(error)))
        has_report = bool(recording.results)
        if execution.status is None or (execution.status and not recording.has_failures):
            recording.add(WHOLE_COMMAND, "failed", command_failure(execution, self._launcher.presenter))
        elif broken or not has_report:
            recording.add(WHOLE_COMMAND, "failed" if broken else "passed", broken)
        run = self._suite_run("junit" if has_report else "plain", [execution], recording)
        run.finished = execution.status is not None and execution.status >= 0
        return run

    def _suite_run(self, kind: Kind, executions: list[Execution], recording: Recording) -> SuiteRun:
        presenter = self._launcher.presenter
        output = presenter.text("\n".join(each.output for each in [executions[0], *executions[1:][-1:]]))
        self._logs.mkdir(parents=True, exist_ok=True)
        number = sum(1 for _ in self._logs.iterdir()) + 1
        with NamedTemporaryFile(dir=self._logs, prefix=f"{number:03}-", suffix=".log", delete=False) as log:
            log.write(f"$ {self._masker.mask(self.command)}\n{output}".encode(errors="replace"))
        return SuiteRun(
            command=self._masker.mask(self.command),
            kind=kind,
            results=recording.results,
            exit_status=executions[0].status,
            seconds=round(sum(each.seconds for each in executions), 3),
            output=clip(output, OUTPUT_LIMIT),
            log=Path(log.name).name,
        )

    def _refuse_original(self, recording: Recording) -> None:
        for file in map(Path, recording.from_original):
            copy = Path(self._launcher.environment.relocate(str(file)))
            if copy != file and copy.exists() and not copy.samefile(file):
                raise UnrunnableTestsError(
                    f"the tests imported {file} from the project itself, not from our private copy, so no "
                    "change could be tested. Look for that folder's absolute path in conftest.py, in the "
                    "pytest settings or in a script that the test command runs, and make it relative."
                )
