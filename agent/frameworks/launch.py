"""Starting the test command once, in the copy, with every framework prepared to report."""

import os
import re
import shlex
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from ..domain.flaky import Conditions
from ..domain.results import WHOLE_COMMAND
from ..domain.text import headline
from ..errors import UnrunnableTestsError
from ..host.process import Execution
from ..host.relocation import aimed_at_copy
from ..host.sandbox.machine import installation_of
from ..host.shell import words_of
from .base import BUILD_FAILED, Framework, RunPlan, Suite
from .chains import Chain
from .events import Recording
from .sanitizer import Sanitizer
from .servers import ServerWatch
from .sparing import Sparing

CANNOT_WRITE = (
    "the test run cannot write its results: free some space in the temporary folder, or lift the cap on "
    "file size (ulimit -f)"
)
_RETRIES = 3
"""How often a run is made again because more of a cache had to be writable."""
_ABSOLUTE = re.compile(r"(?<![\w./~)}-])/[\w.@+/-]+")

_CACHES_OFF = {
    "TURBO_FORCE": "true",
    "NX_SKIP_NX_CACHE": "true",
    "NX_SKIP_REMOTE_CACHE": "true",
    "NX_DAEMON": "false",
    "WIREIT_CACHE": "none",
    "MOON_CACHE": "off",
}
# Told so, a package manager makes do with its cache, where it would else retry for a minute and then fail.
_OFFLINE = {
    "npm_config_offline": "true",
    "YARN_ENABLE_OFFLINE_MODE": "1",
    "UV_OFFLINE": "1",
    "PIP_RETRIES": "0",
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
}
_JAVA_CACHES_OFF = {
    "GRADLE_OPTS": "-Dorg.gradle.caching=false",
    "MAVEN_OPTS": "-Dmaven.build.cache.enabled=false",
}
# By the words that start a tool. A build that Gradle or make calls up to date is one: they see every edit.
_CACHE_HITS = {
    "turbo": r"cache hit(?: \(outputs already on disk\))?, (?:replaying|suppressing) logs|^ *Cached: +[1-9]",
    "nx|lerna": r"\[(?:local cache|remote cache|existing outputs match)|read the output from the cache",
    "gradlew?": r"^> Task \S*:(?:test|(?:integration|functional|jvm|test\w*Unit)Test) (?:UP-TO|FROM-CACHE)",
    "wireit": r"Ran \d+ scripts? and skipped [1-9]|\] (?:Already fresh|Restored from cache)",
    "bazel(?:isk)?": r"\(cached\) PASSED",
    "make": r"^make\S*: ['`](?:tests?|check)' is up to date",
}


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
        suite.sandbox.show(_named_by(self._command, suite.scripts_text))
        suite.sandbox.prepare()
        self._retries, self.sparing = 0, Sparing(suite)
        self._shell = "sh" if settings.wrapper else shutil.which("bash") or "sh"

    def launch(self, plan: RunPlan) -> tuple[Execution, Recording]:
        suite = self._suite
        recording = Recording(Path(mkdtemp(prefix="run-", dir=suite.environment.folder)), suite.sanitizer)
        variables = dict(suite.environment.variables)
        for framework in self._frameworks:
            variables |= framework.prepare(plan, recording.folder)
        variables |= _variables_against_caches(suite.environment.inherited | variables, suite.scripts_text)
        if not suite.workspace.runs.has_run:
            self.sparing.forget_tree()
        chain, servers = Chain(suite, self._command, recording.folder, plan, self.sparing), ServerWatch(suite)
        started = time.monotonic()

        def overdue() -> bool:
            recording.catch_up()
            servers.look()
            self._watch((now := time.monotonic()) - started, plan, recording)
            is_silent = now - max(started, recording.last_event) > plan.silence
            is_late = now - started > plan.seconds or recording.longest_silence() > plan.patience
            return is_late or is_silent or recording.has_broken_hook

        # No framework hears of our own build, whose checks are not the user's tests.
        build = (
            plan.build and f"{self.sparing.build_word(recording.folder)} - sh -c {shlex.quote(plan.build)}"
        )
        build = build and f"({self._script(suite.environment.variables, build)}) || exit {BUILD_FAILED}\n"
        script = self._script(variables | chain.variables, _under(plan.conditions) + chain.command)
        arguments = [self._shell, "-c", build + script]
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
        _refuse_cached_results(execution.output, suite.scripts_text, suite.sanitizer)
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
        if plan.only is None and not plan.done:
            self.sparing.learn(chain.reported(recording))
        elif chain.skips and execution.status is not None and not (recording.results or recording.collected):
            self.sparing.is_safe, recording.must_repeat = False, True
        if recording.must_repeat:
            return self.launch(plan)
        if recording.is_cut_among_threads and not plan.one_thread:
            named = self.launch(replace(plan, one_thread=True))
            if any(each.running not in ("", WHOLE_COMMAND) for each in named[1].processes.values()):
                named[1].add_all(each for each in recording.results.values() if each.id != WHOLE_COMMAND)
                return named
        return execution, recording

    def execute(self, command: str, overdue: Callable[[], bool], variables: Mapping[str, str]) -> Execution:
        """Any other command, offline. It finds the project's own programs by their bare names."""
        suite, workspace, environment = self._suite, self._suite.workspace, self._suite.environment
        command = aimed_at_copy(command, environment.relocate, workspace.original, workspace.root)
        programs = shlex.quote(f"{workspace.root}/node_modules/.bin")
        script = self._script(environment.variables | _OFFLINE, f'PATH={programs}:"$PATH"\n{command}')
        try:
            return suite.sandbox.execute(
                [self._shell, "-c", script],
                workspace.root,
                variables,
                environment.folder / "command",
                overdue,
                self._cancel,
                offline=True,
            )
        finally:
            workspace.runs.has_run = True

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


def _under(conditions: Conditions) -> str:
    """The shell's lines for what needs no runner's help. The load takes one core, and ends with the shell."""
    lines = [f"export PYTHONHASHSEED={conditions.seed}"] * bool(conditions.seed)
    lines += [f"export TZ={shlex.quote(conditions.zone)}"] * bool(conditions.zone)
    if conditions.is_loaded:
        cores = sorted(os.sched_getaffinity(0))
        lines.append(f"taskset -cp {cores[os.getpid() % len(cores)]} $$ >/dev/null 2>&1")
        lines += ["( (while kill -0 $$; do :; done) >/dev/null 2>&1 & )"] * 2
    return "".join(f"{line}\n" for line in lines)


def _named_by(command: str, scripts: str) -> Iterator[Path]:
    """The files that the user's command and its scripts name, and what the programs among them need."""
    words = [word.rpartition("=")[2] for word in words_of(command)]
    for path in (Path(name) for name in {*words, *_ABSOLUTE.findall(scripts)} if name.startswith("/")):
        yield path
        for program in (path, path.resolve()) if os.access(path, os.R_OK) else ():
            if program.parent.name in ("bin", ".bin"):
                yield from installation_of(program.parent)


def _variables_against_caches(inherited: Mapping[str, str], scripts: str) -> dict[str, str]:
    options = {name: f"{inherited.get(name, '')} {off}".strip() for name, off in _JAVA_CACHES_OFF.items()}
    return _CACHES_OFF | (options if re.search(r"\b(?:gradle|mvn)", scripts) else {})


def _refuse_cached_results(output: str, scripts: str, sanitizer: Sanitizer) -> None:
    """What a task runner replays from its cache was not run on this code. `scripts` is all that may run."""
    for tool, pattern in _CACHE_HITS.items():
        if re.search(rf"\b(?:{tool})\b", scripts):
            for line in filter(re.compile(pattern).search, sanitizer.text(output).splitlines()):
                raise UnrunnableTestsError(
                    f"a task was not run, but replayed from a cache ({headline(line, 200)}), which shows "
                    "nothing about a change: make --test-cmd run it every time"
                )
