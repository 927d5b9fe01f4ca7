"""Telling a suite that cannot run here from one that fails because of a bug."""

import re

from ..errors import UnrunnableTestsError
from ..settings import Settings
from ..workspace.copy import Workspace
from .dependencies import dependency_check
from .endings import TIMEOUT
from .results import WHOLE_COMMAND, SuiteRun

_NO_SUCH_COMMAND = (126, 127)
_CANNOT_START = re.compile(
    r"No module named '?pytest'?$|No rule to make target|Missing script: |: can't open file '|"
    r"^error: Failed to spawn|^Command not found: |^ERROR: (?:usage|Missing required plugins)|"
    r"^make.*\] Error 127$|^make: .*: No such file or directory$",
    re.MULTILINE,
)
_NO_UNITTESTS = re.compile(r"^Ran 0 tests in ", re.MULTILINE)


def check_runnable(run: SuiteRun, workspace: Workspace, settings: Settings, interpreter: str) -> None:
    """Raise UnrunnableTestsError if this run of the user's own files gives the loop nothing to work on."""
    where = f" (interpreter: {interpreter})" if interpreter and run.kind != "junit" else ""
    failures = [failure for test in run.having("failed") if (failure := run.failure_of(test))]
    whole = run.failure_of(WHOLE_COMMAND)
    if whole and whole.type == TIMEOUT:
        raise UnrunnableTestsError(
            f"the tests were still making progress after {settings.test_timeout:g} s: "
            "raise --test-timeout, or narrow the suite with --test-cmd"
        )
    if _nothing_ran(run):
        reason = "every test was skipped" if run.having("skipped") else "no test ran"
        remedy = "" if settings.test_cmd else "\nIf the project is tested another way, give --test-cmd."
        raise UnrunnableTestsError(f"{reason} with `{run.command}`{where}:\n{_last_words(run)}{remedy}")
    missing = list(map(dependency_check(workspace), failures))
    if missing and all(missing):
        names = ", ".join(sorted(set(filter(None, missing))))
        raise UnrunnableTestsError(
            f"the tests need {names}, which is not installed{where}: "
            "install it there, or choose another interpreter with --python"
        )


def _nothing_ran(run: SuiteRun) -> bool:
    if set(run.having("passed", "failed", "flaky")) - {WHOLE_COMMAND}:
        return False
    whole = run.failure_of(WHOLE_COMMAND)
    if whole and (whole.kind == "hang" or any(frame.in_project for frame in whole.frames)):
        return False
    if run.kind != "plain" or (whole and whole.type == "BrokenReport"):
        return True
    if whole and (run.exit_status in _NO_SUCH_COMMAND or _CANNOT_START.search(run.output)):
        return True
    return _NO_UNITTESTS.search(run.output) is not None and run.output.count("\nRan ") == 1


def _last_words(run: SuiteRun) -> str:
    whole = run.failure_of(WHOLE_COMMAND)
    if whole and whole.type == "BrokenReport":
        return whole.message
    return "\n".join(line[:300] for line in [line for line in run.output.splitlines() if line.strip()][-6:])
