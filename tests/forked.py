"""The command in a process of its own, forked from one that has it and its libraries loaded.

Loading them takes longer than most tests do. Tests of start-up and signals start the installed program.
"""

import multiprocessing
import multiprocessing.forkserver
import os
import sys
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from debugloop.agent.frameworks import registry

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["preloaded", __name__])
# The server is not told of our sys.path, and must not see what the first test happens to have set.
_SERVERS_VARIABLES = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}


def run(arguments, cwd, variables):
    """The exit status, standard output and standard error. It has the frameworks that this process has."""
    _start_server()
    with tempfile.TemporaryDirectory() as folder:
        given = (arguments, cwd, variables, folder, registry.FRAMEWORKS)
        process = _PROCESSES.Process(target=_main, args=given)
        process.start()
        process.join()
        return process.exitcode, Path(folder, "1").read_text(), Path(folder, "2").read_text()


@cache
def _start_server():
    with patch.dict(os.environ, _SERVERS_VARIABLES, clear=True):
        multiprocessing.forkserver.ensure_running()


def _main(arguments, cwd, variables, folder, frameworks):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir, sys.argv, registry.FRAMEWORKS = None, ["debugloop", *arguments], frameworks
    for number in (1, 2):
        os.dup2(os.open(f"{folder}/{number}", os.O_WRONLY | os.O_CREAT), number)
    import preloaded  # noqa: F401  (The server keeps quiet if it could not.)

    from debugloop.app.cli import main

    main()
