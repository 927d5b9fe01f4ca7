"""The first two steps: finding what fails, and of which kind each failure is."""

from ..domain.results import WHOLE_COMMAND, SuiteRun
from ..domain.text import counted
from ..errors import UnrunnableTestsError, UsageError
from ..frameworks.borrowing import borrowed_start
from ..frameworks.junit.ids import as_the_runner_names_it
from ..frameworks.junit.sets import Reports, files_matching, missing_by_report, read_reports
from ..frameworks.registry import framework_of
from ..host.masking import Masker
from . import history
from .kinds import kind_shown
from .reruns import Reruns
from .state import Triage

_CHECKOUT_MARKS = (".git", "pyproject.toml", "package.json", "pom.xml", "go.mod", "Cargo.toml")


def collect(triage: Triage) -> None:
    """Read the reports or run the suite. With `fix`, a stopped batch of the same failures is taken up."""
    request = triage.request
    if not request.fix and (any(request.destination) or request.scheduler or request.worker_setup):
        raise UsageError("--apply, --branch, --pr, --scheduler and --worker-setup need --fix")
    request.destination.check(triage.repo)
    if request.baseline:
        triage.baseline = history.find_baseline(triage.repo, request.baseline)
    # A report that the command itself writes may not be there yet.
    is_written = any(pattern in triage.settings.test_cmd for pattern in request.junit)
    if request.junit and (
        not request.run_suite or (request.fix and not is_written and all(map(files_matching, request.junit)))
    ):
        results = _read_reports(triage).results
        triage.failed = {test: each for test, each in results.items() if each.status in ("failed", "flaky")}
    if not request.reads_reports_only:
        _run_suite(triage)
    if request.fix:
        stopped = history.stopped_batch(triage.repo, triage.batch, triage.failed)
        triage.hold(stopped or triage.batch)
        if stopped:
            triage.resumed, stopped.outcome, stopped.reason = True, None, ""
            triage.save()
            triage.announce(f"Resuming triage {stopped.id}")


def classify(triage: Triage) -> None:
    """Give each failure a kind: from what it says and, where the suite can run, from rerunning it."""
    missing = triage.runner.missing if triage.suite else missing_by_report(triage.failed.values())
    triage.findings = {
        test: kind_shown(result, missing) for test, result in triage.failed.items()
    } | triage.findings
    if triage.suite is None:
        return
    doubtful = [
        test
        for test, result in triage.failed.items()
        if triage.findings[test][0] == "bug" and result.failure and result.failure.kind == "error"
    ]
    if doubtful:
        reruns = Reruns(triage.runner, triage.suite, triage.settings.reruns, triage.announce)
        reruns.examine(doubtful)
        triage.findings |= reruns.findings
        triage.polluters = reruns.polluters


def _read_reports(triage: Triage) -> Reports:
    triage.announce("Reading reports")
    root = triage.repo if any((triage.repo / mark).exists() for mark in _CHECKOUT_MARKS) else None
    reports = triage.reports = read_reports(triage.request.junit, root)
    triage.batch.reports, triage.batch.total = [str(file) for file in reports.files], len(reports.results)
    _mask_ids(reports, triage.masker)
    if reports.empty:
        triage.warn(f"No test cases in {counted(len(reports.empty), 'report')}, such as {reports.empty[0]}")
    return reports


def _mask_ids(reports: Reports, masker: Masker) -> None:
    """Those of failures, as a run here would have them: a test's parameter can be a secret."""
    for test in [test for test, each in reports.results.items() if each.status in ("failed", "flaky")]:
        if (masked := masker.mask_parameters(test)) != test:
            reports.results[masked] = reports.results.pop(test).model_copy(update={"id": masked})
            reports.runners[masked] = reports.runners.pop(test)
            reports.passes_elsewhere |= {masked} if test in reports.passes_elsewhere else set()


def _run_suite(triage: Triage) -> None:
    triage.announce("Running the suite")
    request, batch = triage.request, triage.batch
    written = [pattern for pattern in request.junit if pattern in triage.settings.test_cmd]
    if written:
        triage.settings = triage.settings.changed(junit=written)
    suite = None
    if triage.reports and request.fix:
        suite, said = borrowed_start(triage.runner, request.junit)
        triage.announce(said)
    suite = triage.suite = suite or triage.runner.run()
    batch.command, batch.base = suite.command, triage.workspace.base
    triage.failed = {test: suite.results[test] for test in suite.having("failed", "flaky")}
    _check_runnable(triage, suite)
    # A framework that we drive needs no report of its own, so one that is given comes from elsewhere.
    if framework_of(suite).selects and not written and any(map(files_matching, request.junit)):
        _add_failures_from_elsewhere(triage, suite)
    batch.total = len(suite.results)
    if not framework_of(suite).itemizes:
        triage.warn("The command writes no test report, so it counts as one test: make it write JUnit XML")
    if suite.unreached:
        triage.warn(f"The run ended before {counted(suite.unreached, 'test')}, so more may fail")
    for warning in triage.workspace.warnings:
        triage.warn(warning)


def _check_runnable(triage: Triage, suite: SuiteRun) -> None:
    try:
        triage.runner.check_runnable(suite)
    except UnrunnableTestsError as error:
        if not triage.failed or WHOLE_COMMAND in triage.failed:
            raise
        triage.stop = error.outcome, str(error)  # Dependencies are missing: the groups show which.


def _add_failures_from_elsewhere(triage: Triage, suite: SuiteRun) -> None:
    for test, result in (triage.reports or _read_reports(triage)).results.items():
        plain = as_the_runner_names_it(test)
        if result.status == "failed" and test not in triage.failed and plain not in triage.failed:
            here = "passes here" if suite.passed(test) or suite.passed(plain) else "does not run here"
            triage.failed[test] = result
            triage.findings[test] = "environment", f"It fails in the report and {here}."
