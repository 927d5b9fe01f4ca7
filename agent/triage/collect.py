"""The first step: finding what fails."""

from ..batch.job import SharedStart
from ..domain.results import WHOLE_COMMAND, SuiteRun
from ..domain.text import counted
from ..errors import UnrunnableTestsError, UsageError
from ..frameworks.ci_reports import start_from_reports
from ..frameworks.junit.finding import files_matching
from ..frameworks.junit.ids import as_the_runner_names_it
from ..frameworks.registry import framework_of
from ..host.commands import as_flags, given_for
from ..llm.endpoint import NoKeyError, choose_model
from ..llm.prompts import Prompts
from ..project import may_need_no_model
from . import against, history
from .run import Triage, failures_among
from .state import TriageState


def collect(triage: Triage) -> TriageState:
    """Read the reports or run the suite. With `fix`, a stopped batch of the same failures is taken up."""
    found = triage.state.model_copy()
    _check_request(triage)
    triage.batch.fix_flaky = found.fix and triage.settings.flaky
    if found.against:
        triage.batch.merge_base = against.find_merge_base(triage.repo, found.against)
    if found.baseline:
        found.earlier = history.find_baseline(triage.repo, found.baseline)
        found.baseline = found.earlier.id if found.baseline == "last" else found.baseline
    flags = as_flags(given_for(triage.repo, triage.settings))
    triage.batch.arguments = list(map(triage.masker.mask, [*found.arguments(triage.own_reports), *flags]))
    # A report that the command itself writes may not be there yet.
    if found.junit and (
        not found.run_suite
        or (found.fix and not triage.own_reports and all(map(files_matching, found.junit)))
    ):
        _read_reports(triage)
        found.failing = list(failures_among(triage.reports.results))
    if not found.reads_reports_only:
        suite = _run_suite(triage)
        found.start = SharedStart(suite=suite, base=triage.workspace.base, test_code=triage.test_code)
        found.classifications = {
            test: ("environment", evidence) for test, evidence in _failures_elsewhere(triage, suite).items()
        }
        found.failing = [*failures_among(suite.results), *found.classifications]
        _describe_run(triage, suite)
    if found.fix and (why := found.destination.objection(triage.repo, triage.settings.max_request_updates)):
        found.fix, triage.stop = False, triage.stop or ("escalated", why)
    if found.fix:
        found.resumed = _hold_batch(triage, found)
    found.batch, found.stop = triage.batch, triage.stop
    return found


def _check_request(triage: Triage) -> None:
    """Raises UsageError, before any test runs, if what was asked for could not be done afterwards."""
    request = triage.state
    if request.explain or (request.fix and not request.scheduler):
        try:
            choose_model(triage.settings)
        except NoKeyError:
            if request.explain or not may_need_no_model(triage.repo, triage.settings):
                raise
        Prompts.load(triage.settings.prompts)
    if not request.fix and (any(request.destination) or request.scheduler or request.worker_setup):
        raise UsageError("--apply, --branch, --pr, --scheduler and --worker-setup need --fix")
    request.destination.check(triage.repo)
    if request.scheduler:
        triage.executor  # noqa: B018 (It connects.)


def _read_reports(triage: Triage) -> None:
    triage.announce("Reading reports")
    reports = triage.reports
    triage.batch.reports, triage.batch.total = [str(file) for file in reports.files], len(reports.results)
    if reports.empty:
        triage.warn(f"No test cases in {counted(len(reports.empty), 'report')}, such as {reports.empty[0]}")


def _run_suite(triage: Triage) -> SuiteRun:
    triage.batch.command = triage.masker.mask(triage.runner.command)
    triage.announce("Running the suite")
    suite = None
    if triage.batch.reports and (triage.state.fix or triage.state.against):
        suite, said = start_from_reports(triage.runner, triage.reports)
        triage.announce(said)
    suite = suite or triage.runner.first_run()
    triage.batch.command, triage.batch.base = suite.command, triage.workspace.base
    try:
        triage.runner.check_runnable(suite)
    except UnrunnableTestsError as error:
        if not (failed := failures_among(suite.results)) or WHOLE_COMMAND in failed:
            raise
        triage.stop = error.outcome, str(error)  # Dependencies are missing: the groups show which.
    return suite


def _failures_elsewhere(triage: Triage, suite: SuiteRun) -> dict[str, str]:
    """The tests that fail in a report and not here, each with a sentence on that."""
    # A framework that we drive needs no report of its own, so one that is given comes from elsewhere.
    is_foreign = framework_of(suite).selects and not triage.own_reports
    if not (is_foreign and any(map(files_matching, triage.state.junit))):
        return {}
    if not triage.batch.reports:
        _read_reports(triage)
    failed, found = failures_among(suite.results), {}
    for test, result in triage.reports.results.items():
        plain = as_the_runner_names_it(test)
        if result.status == "failed" and failed.keys().isdisjoint((test, plain)) and plain not in found:
            here = "passes here" if suite.passed(test) or suite.passed(plain) else "does not run here"
            found[test] = f"It fails in the report and {here}."
    return found


def _describe_run(triage: Triage, suite: SuiteRun) -> None:
    triage.batch.total = len(suite.results)
    if not framework_of(suite).itemizes:
        triage.warn("The command writes no test report, so it counts as one test: make it write JUnit XML")
    if suite.unreached:
        triage.warn(f"The run ended before {counted(suite.unreached, 'test')}, so more may fail")
    for warning in triage.workspace.warnings:
        triage.warn(warning)


def _hold_batch(triage: Triage, found: TriageState) -> bool:
    """Whether it is a stopped one."""
    fresh = triage.batch
    if stopped := history.stopped_batch(triage.repo, fresh, found.failing):
        asked = fresh.model_dump(include={"arguments", "fix", "fix_flaky", "outcome", "reason"})
        triage.batch = stopped.model_copy(update=asked)
    triage.hold()
    if stopped:
        triage.save()
        triage.announce(f"Resuming triage {stopped.id}")
        if found.suite and fresh.merge_base not in ("", stopped.merge_base):
            triage.batch.merge_base = fresh.merge_base
            against.mark_groups(triage, found.suite)
    return bool(stopped)
