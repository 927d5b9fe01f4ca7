"""Comparing a triage's failures with those of an earlier one."""

import re

from ..domain.ids import holders, parse_id
from ..domain.results import SuiteRun, blocks_everything
from ..workspace.copy import Workspace
from .batch import Batch, Changes
from .run import Triage


def compare_with(triage: Triage, baseline: Batch) -> None:
    """A group is still failing if any of its tests failed then."""
    batch, suite = triage.batch, triage.state.suite
    then, now = dict.fromkeys(baseline.tests), dict.fromkeys(batch.tests)
    runs = [suite] if suite else []
    if batch.reports:
        runs.append(SuiteRun(command="", kind="", results=triage.reports.results))
    over = [test for test in then if test not in now]
    gone = {test for test in over if any(_passes(test, run) for run in runs)}
    if suite and suite.command == baseline.command:
        gone.update(test for test in set(over) - gone if _was_removed(test, suite, triage.workspace))
    batch.changes = Changes(
        baseline=baseline.id,
        new=[test for test in now if test not in then],
        still_failing=[test for test in now if test in then],
        gone=[test for test in over if test in gone],
        not_run=[test for test in over if test not in gone],
    )
    for group in batch.groups:
        group.trend = "still_failing" if any(test in then for test in group.tests) else "new"


def _passes(test: str, run: SuiteRun) -> bool:
    """A file, package or build that failed as a whole is mended once tests in it have run."""
    if test in run.results or run.passed(test):
        return run.passed(test)
    inner = run.within("." if blocks_everything(test) else test)
    is_reached = any(run.results[each].status != "skipped" for each in inner)
    return test in run.completed or (is_reached and not run.cause_of(test))


def _was_removed(test: str, run: SuiteRun, workspace: Workspace) -> bool:
    """Having no result is not enough: nothing may have kept it from running, and its name must be gone."""
    if not run.finished or run.cause_of(test) or not run.results.keys().isdisjoint(holders(test)):
        return False
    parts, files = parse_id(test), workspace.files()
    own = [file for file in files if file == parts.module or file.startswith(f"{parts.module}/")]
    if parts.is_module and (own or blocks_everything(test)):
        return False
    # The name of a subtest, after a slash, is often made at run time.
    name = parts.own_name.partition("/")[0] if parts.name else test
    named = re.compile(rf"(?<!\w){re.escape(name.rpartition(' > ')[2])}(?!\w)")
    return not any(named.search(workspace.text(file)) for file in own or files)
