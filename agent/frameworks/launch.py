"""Starting the test command once, in the copy, with every framework prepared to report."""

import os
import re
import shlex
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from ..domain.results import WHOLE_COMMAND
from ..errors import UnrunnableTestsError
from ..host.process import Execution
from ..host.relocation import aimed_at_copy
from ..host.sandbox.machine import installation_of
from ..host.shell import words_of
from .base import BUILD_FAILED, Framework, RunPlan, Suite
from .chains import Chain
from .declarations import Scripts
from .events import Recording
from .replays import refuse_replay, variables_against_caches
from .servers import ServerWatch

CANNOT_WRITE = (
    "the test run cannot write its results: free some space in the temporary folder, or lift the cap on "
    "file size (ulimit -f)"
)
_RETRIES = 3
"""How often a run is made again because more of a cache had to be writable."""
_ABSOLUTE = re.compile(r"(?<![\w./~)}-])/[\w.@+/-]+")


class Launcher:
    def __init__(
        self,
        suite: Suite,
        frameworks: Sequence[Framework],
        cancel: threading.Event,
        watch: Callable[[float, RunPlan, Recording], None],
    ) -> None:
        """`watch` is given a run's seconds so far, all the while, and may raise to end it."""
        self._suite, self._frameworks, self._cancel, self._watch = suite, frameworks, cancel, watch
        workspace, settings = suite.workspace, suite.settings
        self._command = aimed_at_copy(
            suite.command, suite.environment.relocate, workspace.original, workspace.root
        )
        self._scripts = Scripts(workspace).text_behind(suite.command)
        suite.sandbox.show(_named_by(self._command, self._scripts))
        suite.sandbox.prepare()
        self._retries = 0
        self._shell = "sh" if settings.wrapper else shutil.which("bash") or "sh"

    def launch(self, plan: RunPlan) -> tuple[Execution, Recording]:
        suite = self._suite
        recording = Recording(Path(mkdtemp(prefix="run-", dir=suite.environment.folder)), suite.sanitizer)
        variables = dict(suite.environment.variables)
        prepared = [framework.prepare(plan, recording.folder) for framework in self._frameworks]
        for added in prepared:
            variables |= added
        # Several have a hook to load into Node.
        if hooks := dict.fromkeys(filter(None, (added.get("NODE_OPTIONS") for added in prepared))):
            variables["NODE_OPTIONS"] = " ".join(hooks)
        variables |= variables_against_caches(suite.environment.inherited | variables, self._scripts)
        chain, servers = Chain(suite, self._command, recording.folder), ServerWatch(suite)
        started = time.monotonic()

        def overdue() -> bool:
            recording.catch_up()
            servers.look()
            self._watch((now := time.monotonic()) - started, plan, recording)
            is_silent = now - max(started, recording.last_event) > plan.silence
            return now - started > plan.seconds or is_silent or recording.longest_silence() > plan.patience

        # No framework hears of our own build, whose checks are not the user's tests.
        build = plan.build and (
            f"({self._script(suite.environment.variables, plan.build)}) || exit {BUILD_FAILED}\n"
        )
        arguments = [self._shell, "-c", build + self._script(variables | chain.variables, chain.command)]
        root, inherited = suite.workspace.root, suite.environment.inherited
        execution = suite.sandbox.execute(
            arguments, root, inherited, recording.folder, overdue, self._cancel, watches=plan.watches
        )
        suite.workspace.runs.has_run = True
        recording.catch_up()
        if recording.is_unwritable or execution.status in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ):
            raise UnrunnableTestsError(CANNOT_WRITE)
        execution = chain.read(execution, recording)
        servers.check(execution)
        refuse_replay(execution.output, self._scripts, suite.sanitizer)
        for framework in self._frameworks:
            framework.read(plan, replace(execution, status=recording.status_after(execution)), recording)
            recording.failed_under = (
                dict.fromkeys(recording.failures, framework.name) | recording.failed_under
            )
        if (
            recording.status_after(execution)
            and self._retries < _RETRIES
            and suite.sandbox.make_writable(execution.blocked.read_only)
        ):
            self._retries += 1
            return self.launch(plan)
        if recording.is_void:
            return self.launch(plan)
        if recording.is_cut_among_threads and not plan.one_thread:
            named = self.launch(replace(plan, one_thread=True))
            if any(each.running not in ("", WHOLE_COMMAND) for each in named[1].processes.values()):
                named[1].add_all(each for each in recording.results.values() if each.id != WHOLE_COMMAND)
                return named
        return execution, recording

    def _script(self, variables: dict[str, str], command: str) -> str:
        """The variables are set in the script itself, since a wrapper may not pass any on."""
        environment = self._suite.environment
        lines = [f"cd {shlex.quote(str(self._suite.workspace.root))} || exit 126"]
        lines += [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
        (environment.folder / "variables.sh").write_text("\n".join(lines[1:]), errors="surrogateescape")
        for name, first in (("PATH", environment.path), ("PYTHONPATH", [str(environment.plugins)])):
            if first:
                lines.append(f'export {name}={shlex.quote(os.pathsep.join(first))}"${{{name}:+:${name}}}"')
        return "\n".join([*lines, command])


def _named_by(command: str, scripts: str) -> Iterator[Path]:
    """The files that the user's command and its scripts name, and what the programs among them need."""
    words = [word.rpartition("=")[2] for word in words_of(command)]
    for path in (Path(name) for name in {*words, *_ABSOLUTE.findall(scripts)} if name.startswith("/")):
        yield path
        for program in (path, path.resolve()) if os.access(path, os.R_OK) else ():
            if program.parent.name in ("bin", ".bin"):
                yield from installation_of(program.parent)
