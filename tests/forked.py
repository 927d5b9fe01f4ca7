"""The command in a process of its own, forked from one that has it and its libraries loaded.

Loading them takes longer than most tests do. Tests of start-up run the installed program.
"""

import multiprocessing
import multiprocessing.forkserver
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

from debugloop.agent.frameworks import registry
from debugloop.agent.frameworks.junit.framework import LISTED

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["preloaded", __name__])
# The server is not told of our sys.path, and must not see what the first test happens to have set.
_SERVERS_VARIABLES = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
_STARTING = threading.Lock()

_BY_NAME = {each.name: each for each in LISTED}
"""These are made from a table, so they cannot be pickled."""


class Command:
    """It is used as a `Popen` is, and has the frameworks that this process has. Its `with` block ends it."""

    def __init__(self, arguments, cwd, variables, before=None):
        """The new process first calls `before`, which must be fit to pickle."""
        self._folder, self._waiting = tempfile.TemporaryDirectory(), threading.Lock()
        frameworks = [each.name if each in LISTED else each for each in registry.FRAMEWORKS]
        given = (arguments, cwd, dict(variables), self._folder.name, frameworks, before)
        self._process = _PROCESSES.Process(target=_main, args=given)
        with _STARTING:
            _start_server()
            self._process.start()
        self.returncode = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.wait()
        self._folder.cleanup()

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def wait(self, timeout=None):
        with self._waiting:
            self._process.join(timeout)
            self.returncode = self._process.exitcode
        if self.returncode is None:
            raise subprocess.TimeoutExpired("debugloop", timeout)
        return self.returncode

    def output(self):
        """Standard output and standard error."""
        return [Path(self._folder.name, name).read_text() for name in "12"]


@cache
def _start_server():
    with patch.dict(os.environ, _SERVERS_VARIABLES, clear=True):
        multiprocessing.forkserver.ensure_running()


def _main(arguments, cwd, variables, folder, frameworks, before):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir, sys.argv = None, ["debugloop", *arguments]
    registry.FRAMEWORKS = [_BY_NAME.get(each, each) for each in frameworks]
    for number in (1, 2):
        os.dup2(os.open(f"{folder}/{number}", os.O_WRONLY | os.O_CREAT), number)
    import preloaded  # noqa: F401  (The server keeps quiet if it could not.)

    from debugloop.app.cli import main

    if before:
        before()
    main()
