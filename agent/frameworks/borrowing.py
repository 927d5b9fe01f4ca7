"""Taking a report that CI has just made as the start, in place of a run of the whole suite."""

from collections.abc import Sequence
from pathlib import Path

from ..domain.results import SuiteRun
from .junit.sets import read_reports
from .registry import framework_of
from .runner import Runner


def borrowed_start(runner: Runner, patterns: Sequence[str]) -> tuple[SuiteRun | None, str]:
    """The suite as the reports have it, and a sentence on that; or no suite, and why not."""
    workspace = runner.suite.workspace
    reports = read_reports(patterns, workspace.original)
    made, own = (
        min(file.stat().st_mtime for file in reports.files),
        {file.resolve() for file in reports.files},
    )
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
    runner.pace(suite)
    return suite, "The report serves as the first run of the suite"


def _modified(file: Path) -> float:
    return file.lstat().st_mtime if file.exists() else 0
