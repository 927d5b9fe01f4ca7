"""Running a project's tests in its private copy."""

import errno
import math
import posixpath
import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from pathlib import Path
from tempfile import NamedTemporaryFile

from ..domain.flaky import AS_USUAL, Conditions
from ..domain.results import BUILD, WHOLE_COMMAND, Failure, Status, SuiteRun, blocks_everything
from ..domain.text import clip
from ..domain.traces import Trace, TraceRequest
from ..errors import OutOfTimeError, UnrunnableTestsError
from ..host.masking import Masker
from ..host.phrases import say
from ..host.process import Blocked, Execution
from ..host.sandbox.sandbox import Sandbox
from ..host.settings import Settings
from ..host.shell import words_of
from ..python_env.interpreter import find_interpreter, sources_among
from ..workspace.copy import Workspace
from . import registry, runnable, sandbox_failures, suites, testcode
from .base import Framework, PlainCommand, RunPlan, Suite
from .blame import blame_command, blame_exits, blame_unfinished
from .builds import Builds
from .checks import LINTERS, is_build, runs_code
from .commands import Scripts
from .environment import Environment
from .events import Recording
from .launch import CANNOT_WRITE, Launcher
from .progress import progress_line
from .sanitizer import Sanitizer
from .tools import Tools

OUTPUT_LIMIT = 6_000
RESTARTS = 20
SHORTEST_PATIENCE = 2.0
SECONDS_BETWEEN_NEWS = 5
SLOWDOWN = 5
"""How many times as long as the first full run a later one may go without finishing a test."""


class Runner:
    """`command` and `interpreter` are as the user knows them; the runs use our copies of what they name."""

    def __init__(
        self,
        workspace: Workspace,
        sandbox: Sandbox,
        settings: Settings,
        logs: Path,
        masker: Masker,
        cancel: threading.Event | None = None,
        seconds_spent: Callable[[], float] | None = None,
    ) -> None:
        """`seconds_spent` is what counts against `max_time`; by default each run counts alone."""
        self._seconds_spent, self._usual_seconds = seconds_spent, 0.0
        self._workspace, self._settings, self._logs = workspace, settings, logs
        python = find_interpreter(workspace.original, settings)
        executable = str(python.executable) if python else ""
        self._python = "python" if settings.wrapper else executable.removeprefix(f"{workspace.original}/")
        self.command, self.choice = settings.test_cmd.strip(), ""
        """`choice` says how the command was chosen, if the user gave none."""
        if not self.command:
            self.command, self.choice = suites.detect(workspace, python, self._python)
        alone = [each for each in registry.FRAMEWORKS if each.is_alone(self.command)][:1]
        try:
            environment = Environment(workspace, sandbox, settings, python, is_opaque=not alone)
            sanitizer = Sanitizer(workspace.root, environment.restore, masker)
            tools = Tools(workspace, sandbox, executable)
            self.suite = Suite(
                self.command, workspace, sandbox, settings, environment, sanitizer, masker, tools
            )
            self._frameworks = [each(self.suite) for each in alone or registry.FRAMEWORKS]
        except OSError as error:
            raise UnrunnableTestsError(f"cannot set up the tests' environment: {error}") from error
        self._is_alone = bool(alone)
        self.framework: Framework = self._frameworks[0] if alone else PlainCommand(self.suite)
        """The one that runs the tests, as far as is known."""
        self._launcher = Launcher(self.suite, self._frameworks, cancel or threading.Event(), self._watch)
        self.on_news: Callable[[str], None] = lambda _: None
        """Is told how far a long run has come."""
        self._last_news, self.traced_under = 0.0, AS_USUAL
        self._learner = testcode.Learner(workspace)
        self.builds = Builds(workspace)
        self._cleared: set[str] = set()
        self._watched: set[str] = set()
        self._blocked: dict[str, Blocked] = {}
        self._unreached_steps: dict[str, list[str]] = {}
        """All four are by the log of each run."""
        self._reporters: dict[str, str] = {}
        """For each test that has failed, the name of its framework."""

    @property
    def announcement(self) -> str:
        return self.choice or f"Testing with `{self.suite.masker.mask(self.command)}`"

    @property
    def interpreter(self) -> str:
        """Empty if the project has no use for one."""
        kind = self.framework.project_type
        is_used = kind == "python" or (not kind and sources_among(self._workspace.files()))
        return self.suite.tools.interpreter if is_used else ""

    def baseline(self, modules: Sequence[str] = ()) -> SuiteRun:
        """The full run, or an UnrunnableTestsError if it shows that no edit could make the tests pass.

        It is just that of `modules`, if these hold tests.
        """
        run = self.first_run(modules or None)
        if modules and self.framework.selects and not run.results:
            run = self.first_run()
        self.check_runnable(run)
        return run

    def first_run(self, only: Sequence[str] | None = None) -> SuiteRun:
        """Of the user's files. It is watched where `check_sandbox` would else have to repeat much of it."""
        self._usual_seconds = 0
        names = {"--test", *(each.name for each in self._frameworks if each.selects)}

        def is_spared(words: list[str]) -> bool:
            return not runs_code(words) or not (names | LINTERS).isdisjoint(map(posixpath.basename, words))

        steps = [] if self._is_alone else Scripts(self._workspace).steps(self.command)
        costly = (
            is_build(words) or not (is_spared(words) or Scripts.may_call_more(words)) for words in steps
        )
        run = self.run(only, watches=(watches := any(costly)))
        self._watched.update([run.log] * watches)
        return run

    def check_runnable(self, run: SuiteRun) -> None:
        self.check_sandbox(run)
        runnable.check_runnable(run, self.suite, self.missing)
        runnable.check_whole(run, self._unreached_steps.get(run.log, []))

    def check_sandbox(self, run: SuiteRun) -> None:
        """Raises UnrunnableTestsError if the sandbox made a test of the user's own files fail."""

        def rerun(tests: Sequence[str] | None, watches: bool) -> tuple[SuiteRun, Blocked]:
            if watches and run.log in self._watched:
                return run, self._blocked[run.log]
            self._launcher.sparing.forget_builds()  # It may be a build that misses something.
            again = self.run(tests, watches=watches)
            (self._logs / again.log).unlink()  # It may quote a file that is otherwise hidden.
            return again, self._blocked.pop(again.log)

        if run.log in self._blocked and run.log not in self._cleared:
            sandbox_failures.SandboxCheck(
                run, self._blocked[run.log], self.suite, rerun, self.framework.selects
            ).check()
            self._cleared.add(run.log)

    def sandbox_warning(self, run: SuiteRun) -> str:
        return sandbox_failures.warning(
            run, self._blocked.get(run.log, Blocked()), is_cleared=run.log in self._cleared
        )

    def check_installed(self, run: SuiteRun, tests: Sequence[str]) -> None:
        runnable.check_installed(run, tests, self.suite, self.missing)

    def missing(self, failure: Failure) -> str | None:
        """The package or program whose absence caused a failure; None if an edit could mend it."""
        found = next(filter(None, (each.missing(failure) for each in self._frameworks)), None)
        return found or self.suite.tools.missing_for(failure)

    def run(
        self,
        only: Sequence[str] | None = None,
        *,
        probe: Path | None = None,
        timeout: float | None = None,
        in_order: bool = False,
        watches: bool = False,
        update_snapshots: Sequence[str] = (),
        conditions: Conditions = AS_USUAL,
    ) -> SuiteRun:
        """The whole command, or just these tests where its framework can choose.

        Whatever the tests do becomes a result. Raises only CancelledError, OutOfTimeError, and
        UnrunnableTestsError if the tests cannot write their results or imported the user's own files.
        """
        is_rerun = only is not None and BUILD not in only
        if only is not None and any(map(blocks_everything, only)):
            only = None
        settings = self._settings
        silence = max(settings.test_timeout_floor, SLOWDOWN * self._usual_seconds or math.inf)
        plan = RunPlan(
            settings.test_timeout if timeout is None else timeout,
            only,
            in_order,
            probe,
            silence=silence,
            watches=watches,
            is_rerun=is_rerun,
            update_snapshots=update_snapshots,
            conditions=conditions,
        )
        try:
            run = self.builds.current(
                lambda build: self._run(replace(plan, build=build)), is_whole=only is None
            )
        except OSError as error:
            if error.errno not in (errno.EFBIG, errno.ENOSPC, errno.EDQUOT):
                raise
            raise UnrunnableTestsError(CANNOT_WRITE) from error
        if only is None and not self._usual_seconds:
            self.learn_duration(run)
        return run

    def execute(self, command: str, *, seconds: float) -> Execution:
        """A shell command in the copy, with the tests' environment and no network. Its output is masked.

        `Workspace.written` then says what it changed. Raises only CancelledError and OutOfTimeError.
        """
        started = time.monotonic()

        def overdue() -> bool:
            self._check_time(spent := time.monotonic() - started)
            return spent > seconds

        variables = self.suite.environment.inherited
        if self._workspace.is_blind:
            variables = self.suite.masker.mask_variables(variables)
        done = self._launcher.execute(command, overdue, variables)
        return replace(done, output=self.suite.sanitizer.text(done.output))

    def learn_duration(self, run: SuiteRun) -> None:
        """Limit later runs by how long this full one took, so that an edit that loops is soon cut."""
        self._recognise({run.kind})
        failures = filter(None, map(run.failure_of, run.results))
        # A tool that shows no progress, and whose build failed, has not shown how long its tests take.
        is_stopped = (run.blocker and not runnable.has_tests(run)) or any(
            each.kind == "collection" for each in failures
        )
        if not (is_stopped and self.framework.itemizes and not self.framework.orders):
            self._usual_seconds = max(self._usual_seconds, run.seconds)

    def trace(self, request: TraceRequest, conditions: Conditions | None = None) -> Trace:
        """Of the tests that can be run apart from the suite."""
        request = replace(
            request,
            failing=list(filterfalse(blocks_everything, request.failing)),
            passing=list(filterfalse(blocks_everything, request.passing)),
        )
        if not (request.failing or request.killed or request.leaving):
            return Trace()
        conditions = conditions or self.traced_under
        run = partial(self.run, timeout=request.seconds, in_order=True, conditions=conditions)
        framework = self._framework_of(request.failing) or self.framework
        return framework.trace(request, lambda tests, probe: run(tests, probe=probe))

    def command_for(self, tests: Sequence[str]) -> str:
        """The shell command with which the user runs these tests, in the project's folder."""
        framework = self._framework_of(tests)
        if not framework or any(map(blocks_everything, tests)):
            return self.command
        return framework.command_for(tests, self._python)

    def _framework_of(self, tests: Sequence[str]) -> Framework | None:
        """None unless they all have the same."""
        names = {self._reporters.get(test, self.framework.name) for test in tests}
        return next((each for each in (self.framework, *self._frameworks) if names == {each.name}), None)

    def _check_time(self, seconds: float) -> None:
        if (self._seconds_spent() if self._seconds_spent else seconds) > self._settings.max_time:
            raise OutOfTimeError(self._settings.max_time)

    def _watch(self, seconds: float, plan: RunPlan, recording: Recording) -> None:
        self._check_time(seconds)
        if seconds >= SECONDS_BETWEEN_NEWS <= time.monotonic() - self._last_news:
            self._last_news, usual = time.monotonic(), self._usual_seconds * (plan.only is None)
            self.on_news(progress_line(recording, self._frameworks, seconds, usual))

    def _recognise(self, names: set[str]) -> Framework:
        found = next((each for each in self._frameworks if each.name in names), None)
        self.framework = found or self.framework
        return found or PlainCommand(self.suite)

    def _run(self, plan: RunPlan) -> SuiteRun:
        execution, recording = self._launcher.launch(plan)
        framework = self._recognise(recording.frameworks)
        executions, finished = [execution], execution.status is not None and execution.status >= 0
        if recording.processes:
            executions, finished = self._follow_up(plan, execution, recording)
        elif execution.status is None:
            blame_command(recording, execution)
        if plan.only is not None and framework.selects:
            recording.keep_only(plan.only)
        elif execution.status is not None:
            blame_exits(recording, execution, self._frameworks)
        if recording.broken or not framework.itemizes:
            recording.add(WHOLE_COMMAND, "failed" if recording.broken else "passed", recording.broken)
        if whole := recording.results.get(WHOLE_COMMAND):
            passed: dict[str, Status] = {
                step.label: "passed" for step in recording.steps if not step.execution.status
            }
            # A plain command has the same subtests whether it fails or not.
            failed = whole.subtests if framework.itemizes else [step.label for step in recording.failed_steps]
            whole.subtests = passed | dict.fromkeys(failed, "failed")
        run = self._suite_run(framework.name, executions, recording)
        self._blocked[run.log] = execution.blocked
        # A script that ends well has left its later steps out on purpose.
        is_stopped = execution.status != 0 or recording.failed_steps
        self._unreached_steps[run.log] = recording.unreached_steps if is_stopped else []
        self._reporters |= recording.failed_under
        run.unreached = len(recording.unreached) + len(self._unreached_steps[run.log])
        run.finished = finished and not run.unreached
        if plan.only is None and run.finished and len(recording.steps) > 1 and not run.blocker:
            recording.completed.add(WHOLE_COMMAND)  # Each step ran, and tests account for any that failed.
        run.empty_modules, run.completed = recording.empty_modules, sorted(recording.completed)
        run.snapshots, run.unhooked = sorted(recording.snapshots), sorted(recording.unhooked)
        self._learn_test_code(run, recording)
        if execution.status is None and execution.seconds < plan.seconds:
            _name_the_limit(run, plan.silence)
        return run

    def _learn_test_code(self, run: SuiteRun, recording: Recording) -> None:
        self._learner.definitions(recording.test_code)
        behind = "" if self._is_alone else Scripts(self._workspace).text_behind(self.command)
        if behind:
            scripts = re.findall(r"[\w./-]+\.sh\b", behind)
            words = (word.removeprefix("./") for word in (*words_of(self.command), *scripts))
            named = set(words) - recording.subjects
            self._learner.reported([*named, *{result.file for result in run.results.values()}])
        self._learner.uses(recording.readers, behind)
        run.altered = testcode.altered(self._workspace)

    def _follow_up(
        self, plan: RunPlan, execution: Execution, recording: Recording
    ) -> tuple[list[Execution], bool]:
        """Account for a hang or a crash. Gives the executions that it took, and whether there was none."""
        if recording.interpreter:
            self.suite.tools.interpreter = self.suite.environment.restore(recording.interpreter)
        executions = [execution]
        finished = execution.status is not None and all(
            each.finished for each in recording.processes.values()
        )
        if blame_unfinished(recording, execution, plan.silence / 2):
            finished = False
            is_new_hang = execution.status is None and execution.seconds < plan.seconds
            if self.framework.orders and not (plan.probe or is_new_hang):
                executions += self._carry_on(plan, execution, recording)
        elif not finished:
            blame_command(recording, execution)
        self._refuse_original(recording)
        return executions, finished

    def _carry_on(self, plan: RunPlan, last: Execution, whole: Recording) -> list[Execution]:
        """Run the tests that a hang or a crash cut off, within about one more time limit in all."""
        executions: list[Execution] = []
        patience = min(plan.seconds, max(SHORTEST_PATIENCE, plan.seconds / 10))
        deadline = time.monotonic() + plan.seconds + patience
        while len(executions) < RESTARTS and (left := deadline - time.monotonic()) > 0:
            if whole.collected and not whole.unreached and self._is_alone:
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

    def _suite_run(self, kind: str, executions: list[Execution], recording: Recording) -> SuiteRun:
        sanitizer, mask = self.suite.sanitizer, self.suite.masker.mask
        output = sanitizer.text("\n".join(each.output for each in [executions[0], *executions[1:][-1:]]))
        self._logs.mkdir(parents=True, exist_ok=True)
        number = sum(1 for _ in self._logs.iterdir()) + 1
        with NamedTemporaryFile(dir=self._logs, prefix=f"{number:03}-", suffix=".log", delete=False) as log:
            log.write(f"$ {mask(self.command)}\n{output}".encode(errors="replace"))
        return SuiteRun(
            command=mask(self.command),
            kind=kind,
            results=recording.results,
            exit_status=recording.status_after(executions[0]),
            seconds=round(sum(each.seconds for each in executions), 3),
            output=clip(output, OUTPUT_LIMIT),
            log=Path(log.name).name,
        )

    def _refuse_original(self, recording: Recording) -> None:
        for file in map(Path, recording.from_original):
            copy = Path(self.suite.environment.relocate(str(file)))
            if copy != file and copy.exists() and not copy.samefile(file):
                raise UnrunnableTestsError(
                    f"the tests imported {file} from the project itself, not from our private copy, so no "
                    "change could be tested. Look for that folder's absolute path in the tests' set-up, "
                    "their settings or a script that the test command runs, and make it relative."
                )


def _name_the_limit(run: SuiteRun, seconds: float) -> None:
    for failure in filter(None, map(run.failure_of, run.results)):
        if failure.kind == "hang":
            failure.message += say("cut_by_pace", seconds=f"{seconds:.0f}")
