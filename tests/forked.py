"""The command in a process of its own, forked from one that has the libraries loaded.

Loading them takes longer than most tests do. Tests of start-up and signals start the installed program.
"""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        *("langgraph.graph", "langgraph.runtime", "langsmith.run_helpers", "genai_prices.data"),
        *(
            "jinja2.sandbox",
            "typer",
            "rich.console",
            "rich.table",
            "psutil",
            "git",
            "filelock",
            "tenacity",
            "httpx2",
        ),
        __name__,
    ]
)


def run(arguments, cwd, variables):
    """The exit status, standard output and standard error."""
    with tempfile.TemporaryDirectory() as folder:
        process = _PROCESSES.Process(target=_main, args=(arguments, cwd, variables, folder))
        process.start()
        process.join()
        return process.exitcode, Path(folder, "1").read_text(), Path(folder, "2").read_text()


def _main(arguments, cwd, variables, folder):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir, sys.argv = None, ["debugloop", *arguments]
    for number in (1, 2):
        os.dup2(os.open(f"{folder}/{number}", os.O_WRONLY | os.O_CREAT), number)
    from debugloop.app.cli import main

    main()
