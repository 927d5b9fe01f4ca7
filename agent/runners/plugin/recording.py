"""Writes what happens as it happens, one JSON object a line, so that a hang or a crash loses nothing."""

from __future__ import annotations

import faulthandler
import os
import signal
import sys
from collections.abc import Generator
from json import dumps
from typing import Any

import pytest

from .failures import clip, describe, describe_doctest
from .selection import Names

_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT
_DETAIL = "debugloop_failure"


class _Case:
    """The worst of one test's set-up, call, subtests and teardown, in its last attempt."""

    def __init__(self) -> None:
        self.status = ""
        self.failure: dict[str, Any] | None = None
        self.has_failed_once = False
        self.seconds = 0.0

    def add(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        self.seconds += 0 if is_subtest else max(0, report.duration)
        if report.outcome == "rerun":
            self.status, self.has_failed_once, self.failure = "", True, _failure_in(report)
        elif self.status == "failed":
            return
        elif report.failed:
            self.status, self.failure = "failed", _failure_in(report)
        elif report.skipped and not is_subtest:
            self.status = "skipped"
        elif report.passed and report.when == "call" and not self.status:
            self.status = "flaky" if self.has_failed_once else "passed"


class Recorder:
    """Each process records the tests that it runs; an xdist controller records only its start and end."""

    def __init__(self, plan: dict[str, Any], names: Names) -> None:
        self._plan, self._names = plan, names
        self._process = os.urandom(6).hex()
        # A file object keeps working while a test fakes the file system, which os.write does not.
        self._events = os.fdopen(os.open(f"{plan['folder']}/events", _APPEND, 0o600), "ab", 0, closefd=False)
        self._stacks = os.open(f"{plan['folder']}/{self._process}.stack", _APPEND, 0o600)
        self._case: _Case | None = None
        self._modules: set[str] = set()
        self._seen_modules: set[str] = set()

    def write(self, event: str, **fields: Any) -> None:
        record = {"event": event, "process": self._process, **fields}
        self._events.write(f"{dumps(record, ensure_ascii=False)}\n".encode(errors="replace"))

    def begin(self) -> None:
        # SIGURG is ignored by default, so it can be sent to every process of a run that hangs.
        faulthandler.register(signal.SIGURG, self._stacks)
        faulthandler.enable(self._stacks)
        self.write("begin", id=sys.executable)

    def record_broken_conftest(self, error: Any) -> None:
        name = self._names.of_path(error.path)
        self.write("result", id=name, status="failed", failure={**describe(error), "kind": "collection"})
        self._check_origins()
        self.write("finish")

    def pytest_sessionstart(self) -> None:
        faulthandler.enable(self._stacks)  # pytest has turned it towards the terminal by now.

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        name = self._names.of(collector)
        is_module = isinstance(collector, pytest.File)
        if is_module:
            self.write("start", id=name)
        outcome = yield
        if outcome.excinfo:
            self._record_stop(outcome.excinfo[1])
            return
        report = outcome.get_result()
        if report.failed:
            call = getattr(report, "call", None)
            failure = describe(call.excinfo.value) if call and call.excinfo else _undescribed(report)
            self.write("result", id=name, status="failed", failure={**failure, "kind": "collection"})
            if type(collector) is pytest.Module:
                self.write("test_files", ids=[name])
        elif report.skipped:
            self.write("result", id=name, status="skipped")
        elif is_module:
            self._modules.add(name)
        if is_module:
            self.write("end", id=name)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.write("collected", ids=[self._names.of(item) for item in session.items])
        self.write("imported", ids=sorted(self._modules))
        files = {self._names.of_path(item.path) for item in session.items if _is_in_test_file(item)}
        self.write("test_files", ids=sorted(files))
        self._check_origins()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        test = self._names.of(item)
        case = self._case = _Case()
        self.write("start", id=test)
        outcome = yield
        self._case = None
        if outcome.excinfo:
            self._record_stop(outcome.excinfo[1])
        else:
            status = case.status or "skipped"
            self.write("result", id=test, status=status, failure=case.failure, seconds=round(case.seconds, 4))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and call.excinfo:
            if _is_doctest(item):
                failure = describe_doctest(call.excinfo.value, report.longreprtext)
            else:
                failure = describe(call.excinfo.value)
            if not failure["frames"]:
                failure["text"] = clip(report.longreprtext)
            # On the report, it also gets back from a test that was run in a forked process.
            setattr(report, _DETAIL, failure)
            if self._case:
                self._case.has_failed_once = True  # Some retry plugins never log the failed attempt.

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._case:
            report.sections = [(title, clip(text)) for title, text in report.sections]
            self._case.add(report)

    def pytest_sessionfinish(self) -> None:
        self._check_origins()
        self.write("finish")

    def _record_stop(self, error: BaseException) -> None:
        """pytest.exit(), KeyboardInterrupt and the like end the whole session."""
        self.write("stopped", failure={**describe(error), "kind": "crash"})

    def _check_origins(self) -> None:
        """Name the modules that came from the user's own folder."""
        original = self._plan["original"] + os.sep
        libraries = tuple(prefix + os.sep + "lib" for prefix in (sys.prefix, sys.base_prefix))
        files = []
        for name, module in list(sys.modules.items()):
            if name not in self._seen_modules:
                self._seen_modules.add(name)
                file = _file_of(module)
                if file and not file.startswith(libraries):
                    files.append(os.path.realpath(file))
        if strays := [file for file in files if file.startswith(original)]:
            self.write("original", ids=strays)


def _is_doctest(item: pytest.Item) -> bool:
    return hasattr(item, "dtest")  # pytest 7.0 does not export the class.


def _is_in_test_file(item: pytest.Item) -> bool:
    """A doctest or a linter's check belongs to a source file, which has to stay open to edits."""
    if _is_doctest(item):
        return item.path.suffix != ".py"
    return isinstance(item, pytest.Function)


def _file_of(module: object) -> str:
    # Plain attribute access would wake a lazy module.
    try:
        return str(object.__getattribute__(module, "__dict__").get("__file__") or "")
    except AttributeError:
        return ""


def _failure_in(report: Any) -> dict[str, Any]:
    failure = getattr(report, _DETAIL, None) or _undescribed(report)
    heading = f"In subtest {report.head_line}\n" if hasattr(report, "context") else ""
    captured = "".join(f"\n--- {title} ---\n{text}" for title, text in report.sections)
    return {**failure, "text": heading + failure["text"] + clip(captured)}


def _undescribed(report: Any) -> dict[str, Any]:
    """A failure with no exception, such as a strict xfail that passed."""
    text = clip(report.longreprtext)
    return {"type": "Failed", "message": text, "frames": [], "text": text}
