"""The module that PYTEST_PLUGINS names. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import json
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .recording import Recorder
from .selection import Names, Selection, adjust_options

_PLAN = "DEBUGLOOP_PLAN"


class Secrecy:
    """Takes our plugins out of the environment while tests run, so that a pytest inside a test is its own."""

    def __init__(self, plugins: list[str]) -> None:
        self._plugins = plugins
        self._hidden: dict[str, str] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if session.config.pluginmanager.has_plugin("dsession"):
            return  # An xdist controller runs no test, and its workers need the variables.
        self._hidden = {
            name: os.environ.pop(name) for name in (_PLAN, "PYTEST_PLUGINS") if name in os.environ
        }
        named = self._hidden.get("PYTEST_PLUGINS", "").split(",")
        if theirs := ",".join(name for name in named if name not in self._plugins):
            os.environ["PYTEST_PLUGINS"] = theirs

    def pytest_unconfigure(self) -> None:
        os.environ.update(self._hidden)


class Options:
    def __init__(self, alone: bool) -> None:
        self._alone = alone

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        adjust_options(config.option, self._alone)
        yield


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    options = early_config.known_args_namespace
    if _PLAN not in os.environ or options.version or options.help or options.collectonly:
        yield
        return
    plan = json.loads(Path(os.environ[_PLAN]).read_bytes())
    names = Names(plan)
    recorder = Recorder(plan, names)
    for plugin in (Options(plan["alone"]), Secrecy(plan["plugins"]), Selection(plan, names), recorder):
        early_config.pluginmanager.register(plugin, f"debugloop-{type(plugin).__name__.lower()}")
    adjust_options(options, plan["alone"])  # pytest-cov starts from these, before the options are final.
    recorder.begin()
    outcome = yield
    if outcome.excinfo and outcome.excinfo[0].__name__ == "ConftestImportFailure":
        recorder.record_broken_conftest(outcome.excinfo[1])
