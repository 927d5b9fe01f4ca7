"""Telling a suite that cannot run here, for want of a package or a program, from one that has a bug."""

import re
from collections.abc import Callable, Sequence

from ..domain.results import WHOLE_COMMAND, Failure, SuiteRun, blocks_everything, linter_of, own_tests
from ..errors import UnrunnableTestsError
from .base import Suite
from .blame import TIMEOUT
from .registry import framework_of

_NO_SUCH_COMMAND = (126, 127)
_CANNOT_START = re.compile(
    r"No module named '?pytest'?$|No rule to make target|Missing script: |: can't open file '|"
    r"^error: Failed to spawn|^Command not found: |^ERROR: (?:usage|Missing required plugins)|"
    r"^make.*\] Error 127$|^make: .*: No such file or directory$",
    re.MULTILINE,
)
_NO_UNITTESTS = re.compile(r"^Ran 0 tests in ", re.MULTILINE)


Missing = Callable[[Failure], str | None]


def check_runnable(run: SuiteRun, suite: Suite, missing: Missing) -> None:
    """Raise UnrunnableTestsError if this run of the user's own files gives the loop nothing to work on."""
    settings, tools, where = suite.settings, suite.tools, _where(run, suite)
    whole = run.failure_of(WHOLE_COMMAND)
    if whole and whole.type == TIMEOUT:
        raise UnrunnableTestsError(
            f"the tests were still making progress after {settings.test_timeout:g} s: "
            "raise --test-timeout, or narrow the suite with --test-cmd"
        )
    if program := tools.missing_from(suite.command, run):
        raise UnrunnableTestsError(
            f"the test command needs {program}, which is not installed{where}: "
            "install it, or leave it out of --test-cmd"
            + (f"\n{_last_words(run)}" if _nothing_ran(run) else "")
        )
    if _nothing_ran(run):
        if plugin := missing(Failure(type="UsageError", message=run.output)):
            raise _not_installed(plugin, where, f"\n{_last_words(run)}")
        reason = "every test was skipped" if run.having("skipped") else "no test ran"
        remedy = "" if settings.test_cmd else "\nIf the project is tested another way, give --test-cmd."
        raise UnrunnableTestsError(f"{reason} with `{run.command}`{where}:\n{_last_words(run)}{remedy}")
    check_installed(run, run.having("failed"), suite, missing)


def check_installed(run: SuiteRun, tests: Sequence[str], suite: Suite, missing: Missing) -> None:
    """Raise UnrunnableTestsError if each of these tests fails for want of a package or a program."""
    names = [missing(failure) for test in own_tests(tests) if (failure := run.failure_of(test))]
    if names and all(names):
        raise _not_installed(", ".join(sorted(set(filter(None, names)))), _where(run, suite))


def check_whole(run: SuiteRun, unreached_steps: Sequence[str]) -> None:
    """Raise UnrunnableTestsError if the tests were parted by a step that failed, and that later ones need.

    One that fails before any test has run is a target, like any build error.
    """
    failures = filter(None, map(run.failure_of, run.results))
    is_cut = any(each.kind in ("hang", "crash") for each in failures)
    if unreached_steps and has_tests(run) and not is_cut:
        raise UnrunnableTestsError(
            f"`{run.command}` stops before `{unreached_steps[0]}`, so a change that harms that part would go "
            f"unseen: mend the step that fails before it, or leave both out of --test-cmd\n{_last_words(run)}"
        )


def has_tests(run: SuiteRun) -> bool:
    return any(
        not (linter_of(test) or blocks_everything(test) or test.startswith("(")) for test in run.results
    )


def _where(run: SuiteRun, suite: Suite) -> str:
    framework, interpreter = framework_of(run), suite.tools.interpreter
    is_telling = framework.project_type == "python" or not framework.itemizes
    return f" (interpreter: {interpreter})" if interpreter and is_telling else ""


def _not_installed(names: str, where: str, detail: str = "") -> UnrunnableTestsError:
    remedy = "install it there, or choose another interpreter with --python" if where else "install it"
    return UnrunnableTestsError(f"the tests need {names}, which is not installed{where}: {remedy}{detail}")


def _nothing_ran(run: SuiteRun) -> bool:
    if set(run.having("passed", "failed", "flaky")) - {WHOLE_COMMAND}:
        return False
    whole = run.failure_of(WHOLE_COMMAND)
    if whole and (whole.kind == "hang" or any(frame.in_project for frame in whole.frames)):
        return False
    if framework_of(run).itemizes or (whole and whole.type == "BrokenReport"):
        return True
    if whole and (run.exit_status in _NO_SUCH_COMMAND or _CANNOT_START.search(run.output)):
        return True
    return _NO_UNITTESTS.search(run.output) is not None and run.output.count("\nRan ") == 1


def _last_words(run: SuiteRun) -> str:
    whole = run.failure_of(WHOLE_COMMAND)
    if whole and whole.type == "BrokenReport":
        return whole.message
    return "\n".join(line[:300] for line in [line for line in run.output.splitlines() if line.strip()][-6:])
