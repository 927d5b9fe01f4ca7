"""Taking a report that CI has just made as the start, in place of a run of the whole suite."""

from pathlib import Path

from ..domain.ids import parse_id
from ..domain.results import SuiteRun
from ..errors import UnrunnableTestsError
from .junit.ids import as_the_runner_names_it
from .junit.sets import Reports
from .registry import framework_of
from .runner import Runner


def start_from_reports(runner: Runner, reports: Reports) -> tuple[SuiteRun | None, str]:
    """The suite as the reports have it, and a sentence on that; or no suite, and why not."""
    workspace = runner.suite.workspace
    made = min(file.stat().st_mtime for file in reports.files)
    own = {file.resolve() for file in reports.files}
    for file in (workspace.original_top / path for path in workspace.digests):
        if file not in own and _modified(file) > made and file.suffix not in (".log", ".xml"):
            return None, f"The suite is run afresh, since {file.name} is newer than the report"
    failed = [test for test, result in reports.results.items() if result.status == "failed"]
    if not failed:
        return None, "The suite is run afresh, since nothing fails in the report"
    # The failing tests are run here: for their own errors, and to see that the report names them as we do.
    here = runner.run(failed)
    if not framework_of(here).selects or not all(map(here.failure_of, failed)):
        return None, "The suite is run afresh, since the report's failures are not those seen here"
    results = {test: result.model_copy(update={"failure": None}) for test, result in reports.results.items()}
    facts = {name: getattr(here, name) for name in SuiteRun.model_fields}
    facts |= {"results": results | here.results, "is_borrowed": True}
    suite = SuiteRun.model_validate(
        facts | {"seconds": here.seconds + sum(each.seconds for each in results.values())}
    )
    runner.learn_duration(suite)
    return suite, "The report serves as the first run of the suite"


def stands_in(before: SuiteRun, after: SuiteRun) -> bool:
    """Whether a whole run can be judged by `before`. A report serves only while nothing speaks against it.

    So it must hold every test that ran, and each that does not pass must be as the report has it.
    """
    if not before.is_borrowed:
        return True
    return set(before.having("passed")) <= after.results.keys() and all(
        test in before.results and result.status in ("passed", before.results[test].status)
        for test, result in after.results.items()
    )


def check_reported_run(reports: Reports, suite: SuiteRun) -> None:
    """Raises UnrunnableTestsError if a failure in the reports is of a test that does not run here."""
    results = reports.results
    # Some runners name a test otherwise in a report, and then its absence says nothing.
    misses_count = not suite.having("failed") or not results.keys().isdisjoint(suite.results)
    for reported in (test for test, result in results.items() if result.status == "failed"):
        test = reported if reported in suite.results else as_the_runner_names_it(reported)
        here = suite.within(test) or suite.within(parse_id(test).function)
        if all(suite.results[each].status == "skipped" for each in here) and (
            here or (misses_count and not suite.cause_of(test))
        ):
            state = "is skipped" if here else f"is not among the tests of `{suite.command}`"
            raise UnrunnableTestsError(
                f"{test} fails in the report but cannot run here: it {state}. Fix it where the report was "
                "made" + ", or name the other failing tests as targets" * bool(suite.having("failed"))
            )


def _modified(file: Path) -> float:
    return file.lstat().st_mtime if file.exists() else 0
