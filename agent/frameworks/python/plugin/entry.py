"""The module that PYTEST_PLUGINS names. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .recording import Recorder
from .selection import Names, Selection, adjust_options

_PLAN = "DEBUGLOOP_PLAN"
_MOST_TRACEBACKS = 200

if sys.version_info[:2] < (3, 9) or int(pytest.__version__.partition(".")[0]) < 7:
    raise ImportError("it needs Python 3.9 and pytest 7")


class NestedRuns:
    """Takes our plugin out of the environment while tests run, so that a pytest inside a test is its own."""

    def __init__(self) -> None:
        self._hidden: dict[str, str] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if session.config.pluginmanager.has_plugin("dsession"):
            return  # An xdist controller runs no test, and its workers need the variables.
        self._hidden = {
            name: os.environ.pop(name) for name in (_PLAN, "PYTEST_PLUGINS") if name in os.environ
        }
        named = self._hidden.get("PYTEST_PLUGINS", "").split(",")
        if theirs := ",".join(name for name in named if name != __name__):
            os.environ["PYTEST_PLUGINS"] = theirs

    def pytest_unconfigure(self) -> None:
        os.environ.update(self._hidden)


class Options:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan, self._failures = plan, 0

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        self._options = config.option
        adjust_options(config.option, self._plan)
        yield

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Printing tracebacks takes pytest the square of their number, and our log has room for few."""
        self._failures += report.failed
        if self._failures == _MOST_TRACEBACKS:
            self._options.tbstyle = "no"


class Tracing:
    def __init__(self, probe: str) -> None:
        from .tracing import Tracer

        self._tracer = Tracer(Path(probe))

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._tracer.begin(
            getattr(item, "debugloop_id", item.nodeid), getattr(item, "originalname", item.name)
        )
        with self._tracer.tracing():
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        with self._tracer.tracing():
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, None, None]:
        yield  # Only then does the call hold the error of a unittest case.
        if call.excinfo:
            self._tracer.fail(call.excinfo.tb)
        if call.when == "teardown":
            self._tracer.end()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    options = early_config.known_args_namespace
    plan = json.loads(Path(os.environ[_PLAN]).read_bytes()) if _PLAN in os.environ else None
    if not plan or not _tests_the_project(options, plan):
        yield
        return
    _import_from_copy(plan)
    names = Names(plan)
    recorder = Recorder(plan, names)
    tracing = [Tracing(plan["probe"])] if plan["probe"] else []
    for plugin in (Options(plan), NestedRuns(), Selection(plan, names), recorder, *tracing):
        early_config.pluginmanager.register(plugin, f"debugloop-{type(plugin).__name__.lower()}")
    adjust_options(options, plan)  # pytest-cov starts from these, before the options are final.
    recorder.begin()
    outcome = yield
    if outcome.excinfo and outcome.excinfo[0].__name__ == "ConftestImportFailure":
        recorder.record_broken_conftest(outcome.excinfo[1])


def _tests_the_project(options: Any, plan: dict[str, Any]) -> bool:
    """A test under another runner may start pytest too, on files that it has made elsewhere."""
    if options.version or options.help or options.collectonly:
        return False
    named = [word.partition("::")[0] for word in options.file_or_dir]
    paths = [Path(name).resolve() for name in named if os.path.lexists(name)] or [Path.cwd()]
    return any(path.is_relative_to(plan[folder]) for path in paths for folder in ("top", "original"))


def _import_from_copy(plan: dict[str, Any]) -> None:
    """For an interpreter that the command chose out of our sight, as `conda run` does."""
    moved = []
    for index, entry in enumerate(map(Path, sys.path)):
        is_library = "site-packages" in entry.parts or entry.is_relative_to(Path(sys.base_prefix, "lib"))
        if entry.is_relative_to(plan["original"]) and not is_library:
            copy = plan["top"] / entry.relative_to(plan["original"])
            if copy.exists():
                sys.path[index] = str(copy)
                moved.append(str(copy))
    if moved:
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*moved, os.environ.get("PYTHONPATH")]))
