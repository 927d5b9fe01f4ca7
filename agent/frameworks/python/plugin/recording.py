"""Recording what pytest collects and runs."""

from __future__ import annotations

import faulthandler
import os
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

from .channel import Channel
from .compared import HELD
from .failures import clip, describe, describe_doctest
from .origins import code_of_module, code_of_plugins, code_of_tests, place_of
from .selection import Names
from .snapshots import Snapshots, excuse_unreached_snapshots, finds_unused_snapshots

_DETAIL = "debugloop_failure"


class _Case:
    """The worst of one test's set-up, call, subtests and teardown, in its last attempt."""

    def __init__(self) -> None:
        self.status = ""
        self.failure: dict[str, Any] | None = None
        self.has_failed_once = False
        self.seconds = 0.0
        self.subtests: dict[str, str] = {}
        self._namesakes: Counter[str] = Counter()

    def add(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        self.seconds += 0 if is_subtest else max(0, report.duration)
        if is_subtest:
            name = clip(report.head_line.partition(" ")[2], 200)
            self._namesakes[name] += 1
            number = self._namesakes[name]
            self.subtests[f"{name} #{number}" if number > 1 else name] = report.outcome
        if report.outcome == "rerun":
            self.subtests.clear()
            self._namesakes.clear()
            self.status, self.has_failed_once, self.failure = "", True, _failure_in(report)
        elif self.status == "failed":
            return
        elif report.failed:
            self.status, self.failure = "failed", _failure_in(report)
        elif report.skipped and not is_subtest:
            self.status = "skipped"
        elif report.passed and report.when == "call" and not self.status:
            self.status = "flaky" if self.has_failed_once else "passed"


class Recorder(Channel):
    """Each process records the tests that it runs; an xdist controller records only its start and end."""

    def __init__(self, plan: dict[str, Any], names: Names) -> None:
        super().__init__(plan, "pytest")
        self._names, self._snapshots = names, Snapshots(plan, self)
        self._case: _Case | None = None
        self._modules: set[str] = set()
        self._has_failures = False

    def record_broken_conftest(self, error: Any) -> None:
        name = self._names.of_path(error.path)
        self.write("result", id=name, status="failed", failure={**describe(error), "kind": "collection"})
        self.finish()

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if report := getattr(session.config.option, "xmlpath", None):
            self.write("own_report", id=os.path.realpath(os.path.expanduser(os.path.expandvars(report))))  # noqa: PTH111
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
        elif report.skipped:
            self.write("result", id=name, status="skipped")
        elif is_module:
            self._modules.add(name)
        if type(collector) is pytest.Module:
            self.write("test_code", code={name: [code_of_module(collector)]})
        if is_module:
            self.write("end", id=name)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.write("collected", ids=[self._names.of(item) for item in session.items])
        self.write("imported", ids=sorted(self._modules))
        self.record_code([*code_of_tests(session.items), *code_of_plugins(session)])
        self.check_origins()

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> None:
        """A test may ask for a fixture while it runs."""
        self.record_code(place_of(fixturedef.func, depth=2))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        test = self._names.of(item)
        case = self._case = _Case()
        self.write("start", id=test)
        with self._snapshots.watching(test, item.config):
            outcome = yield
        self._case = None
        if case.status == "failed":
            excuse_unreached_snapshots(item)
        if outcome.excinfo:
            self._record_stop(outcome.excinfo[1])
        else:
            facts = {"failure": case.failure, "seconds": round(case.seconds, 4), "subtests": case.subtests}
            self.write("result", id=test, status=case.status or "skipped", **facts)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and (mark := _stale_mark(item, report)):
            setattr(report, _DETAIL, {"type": "UnexpectedPass", "message": mark, "frames": [], "text": mark})
        elif report.failed and call.excinfo:
            if _is_doctest(item):
                failure = describe_doctest(call.excinfo.value, report.longreprtext)
            else:
                failure = {**describe(call.excinfo.value), **self._snapshots.facts(call.excinfo.value)}
            if not failure["frames"]:
                failure["text"] = clip(report.longreprtext)
            # On the report, it also gets back from a test that was run in a forked process.
            setattr(report, _DETAIL, failure)
            if self._case:
                self._case.has_failed_once = True  # Some retry plugins never log the failed attempt.

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        self._has_failures |= report.failed
        if self._case:
            report.sections = [(title, clip(text)) for title, text in report.sections]
            self._case.add(report)

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        if op == "==":
            HELD.note_assertion(left, right)

    def pytest_collectreport(self, report: Any) -> None:
        self._has_failures |= report.failed

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, None]:
        """Before other plugins, so that a status which one of them sets stands for a failure of its own."""
        self._record_coverage(session.config)
        is_excused = self._has_failures and session.exitstatus == pytest.ExitCode.TESTS_FAILED
        if is_excused:
            self.write("excused")
            session.exitstatus = pytest.ExitCode.OK
        self.finish()
        yield
        # syrupy puts back the status that the session had before.
        if is_excused and hasattr(session.config, "_syrupy") and not finds_unused_snapshots(session.config):
            session.exitstatus &= ~int(pytest.ExitCode.TESTS_FAILED)

    def _record_coverage(self, config: pytest.Config) -> None:
        """pytest-cov counts a missed threshold as one more failed test."""
        plugin = config.pluginmanager.get_plugin("_cov")
        total, options = getattr(plugin, "cov_total", None), getattr(plugin, "options", None)
        least = getattr(options, "cov_fail_under", None)
        if total is not None and least and round(total, getattr(options, "cov_precision", 0) or 0) < least:
            said = f"the coverage is {total:.2f}%, and {least:g}% is required"
            failure = {"type": "CoverageTooLow", "message": said, "frames": [], "text": said}
            self.write("stray_error", id="pytest-cov", failure=failure)

    def _record_stop(self, error: BaseException) -> None:
        """pytest.exit(), KeyboardInterrupt and the like end the whole session."""
        self.write("stopped", failure={**describe(error), "kind": "crash"})


def _is_doctest(item: pytest.Item) -> bool:
    return hasattr(item, "dtest")  # pytest 7.0 does not export the class.


def _stale_mark(item: pytest.Item, report: Any) -> str:
    """The mark that makes a test fail for passing, if that is why it failed."""
    said = report.longrepr if isinstance(report.longrepr, str) else ""
    if said.startswith("[XPASS(strict)]"):
        reason = said.removeprefix("[XPASS(strict)]").strip()
        return clip(f"it passes, but has a strict xfail mark{f' ({reason})' if reason else ''}", 400)
    expects_failure = getattr(getattr(item, "obj", None), "__unittest_expecting_failure__", False)
    if expects_failure and "Unexpected success" in report.longreprtext:
        return "it passes, but has the mark unittest.expectedFailure"
    return ""


def _failure_in(report: Any) -> dict[str, Any]:
    failure = getattr(report, _DETAIL, None) or _undescribed(report)
    heading = f"In subtest {report.head_line}\n" if hasattr(report, "context") else ""
    captured = "".join(f"\n--- {title} ---\n{text}" for title, text in report.sections)
    return {**failure, "text": heading + failure["text"] + clip(captured)}


def _undescribed(report: Any) -> dict[str, Any]:
    """A failure with no exception."""
    text = clip(report.longreprtext)
    return {"type": "Failed", "message": text, "frames": [], "text": text}
