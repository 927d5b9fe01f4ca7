"""The first two steps: finding what fails, and of which kind each failure is."""

from ..errors import UnrunnableTestsError, UsageError
from ..runners.dependencies import dependency_check
from ..runners.results import WHOLE_COMMAND, SuiteRun
from ..runners.runnable import check_runnable
from ..text import counted
from ..workspace.delivery import check_branch
from . import history
from .desk import Desk
from .kinds import kind_shown, missing_by_report
from .reports import Reports, files_matching, read_reports
from .reruns import Reruns

_CHECKOUT_MARKS = (".git", "pyproject.toml", "package.json", "pom.xml", "go.mod", "Cargo.toml")


def collect(desk: Desk) -> None:
    """Read the reports or run the suite. With `fix`, a stopped batch of the same failures is taken up."""
    request = desk.request
    if not request.fix and (request.apply or request.branch or request.scheduler or request.worker_setup):
        raise UsageError("--apply, --branch, --scheduler and --worker-setup need --fix")
    if request.branch:
        check_branch(desk.repo, request.branch)
    if request.baseline:
        desk.baseline = history.find_baseline(desk.repo, request.baseline)
    if request.junit and not request.run_suite:
        results = _read_reports(desk).results
        desk.failed = {test: each for test, each in results.items() if each.status in ("failed", "flaky")}
    if not request.reads_reports_only:
        _run_suite(desk)
    if request.fix:
        stopped = history.stopped_batch(desk.repo, desk.batch, desk.failed)
        desk.hold(stopped or desk.batch)
        if stopped:
            desk.resumed, stopped.outcome, stopped.reason = True, None, ""
            desk.announce(f"Resuming triage {stopped.id}")


def classify(desk: Desk) -> None:
    """Give each failure a kind: from what it says and, where the suite can run, from rerunning it."""
    if desk.suite is None:
        missing = missing_by_report(desk.failed.values())
    else:
        missing = dependency_check(desk.workspace)
    desk.findings = {
        test: kind_shown(result, missing) for test, result in desk.failed.items()
    } | desk.findings
    if desk.suite is None:
        return
    doubtful = [
        test
        for test, result in desk.failed.items()
        if desk.findings[test][0] == "bug" and result.failure and result.failure.kind == "error"
    ]
    if doubtful:
        reruns = Reruns(desk.runner, desk.suite, desk.settings.reruns, desk.announce)
        reruns.examine(doubtful)
        desk.findings |= reruns.findings
        desk.polluters = reruns.polluters


def _read_reports(desk: Desk) -> Reports:
    desk.announce("Reading reports")
    root = desk.repo if any((desk.repo / mark).exists() for mark in _CHECKOUT_MARKS) else None
    reports = desk.reports = read_reports(desk.request.junit, root)
    desk.batch.reports, desk.batch.total = [str(file) for file in reports.files], len(reports.results)
    if reports.empty:
        desk.warn(f"No test cases in {counted(len(reports.empty), 'report')}, such as {reports.empty[0]}")
    return reports


def _run_suite(desk: Desk) -> None:
    desk.announce("Running the suite")
    request, batch = desk.request, desk.batch
    written = [pattern for pattern in request.junit if pattern in desk.settings.test_cmd]
    if written:
        desk.settings = desk.settings.changed(junit=written)
    suite = desk.suite = desk.runner.run()
    batch.command, batch.base = suite.command, desk.workspace.base
    desk.failed = {test: suite.results[test] for test in suite.having("failed", "flaky")}
    _check_runnable(desk, suite)
    # pytest needs no report of its own, so one that is given comes from elsewhere.
    if suite.kind == "pytest" and not written and any(map(files_matching, request.junit)):
        _add_failures_from_elsewhere(desk, suite)
    batch.total = len(suite.results)
    if suite.kind == "plain":
        desk.warn("The command writes no test report, so it counts as one test: make it write JUnit XML")
    if suite.unreached:
        desk.warn(f"The run ended before {counted(suite.unreached, 'test')}, so more may fail")
    for warning in desk.workspace.warnings:
        desk.warn(warning)


def _check_runnable(desk: Desk, suite: SuiteRun) -> None:
    try:
        check_runnable(suite, desk.workspace, desk.settings, desk.runner.interpreter)
    except UnrunnableTestsError as error:
        if not desk.failed or WHOLE_COMMAND in desk.failed:
            raise
        desk.stop = error.outcome, str(error)  # Dependencies are missing: the groups show which.


def _add_failures_from_elsewhere(desk: Desk, suite: SuiteRun) -> None:
    for test, result in (desk.reports or _read_reports(desk)).results.items():
        if result.status == "failed" and test not in desk.failed:
            here = "passes here" if suite.passed(test) else "does not run here"
            desk.failed[test] = result
            desk.findings[test] = "environment", f"It fails in the report and {here}."
