"""Testing a change, and deciding whether it stays."""

import re

from ..domain.results import SuiteRun
from ..frameworks.verdict import Verdict, compare
from ..session.run import Baseline, Located, Progress, Trees
from . import iterations, policy
from .journal import Journal
from .stability import Judge
from .step import Changes
from .toolkit import Toolkit
from .trees import outdated_marks

_UNDEFINED = re.compile(r"(NameError|UnboundLocalError|ImportError|ModuleNotFoundError|ReferenceError)$")


def test(
    tools: Toolkit,
    located: Located,
    baseline: Changes[Baseline],
    trees: Changes[Trees],
    progress: Changes[Progress],
    journal: Journal,
) -> None:
    judge = Judge(tools, baseline, trees, located, journal)
    tools.check_out(progress.draft.tree_patch)
    suite, verdict = judge.try_near()
    if verdict.result == "passed":
        progress.draft.passed = tools.tested_tree(
            suite, verdict.targets, [*trees.kept.changes, progress.draft.change_patch]
        )
    else:
        settle_miss(judge, progress, suite, verdict)


def settle_miss(judge: Judge, progress: Progress, suite: SuiteRun, verdict: Verdict) -> None:
    """Close an iteration whose change, which the copy holds, did not make the tests pass."""
    tools, trees, draft = judge.tools, judge.trees, progress.draft
    if warning := tools.runner.sandbox_warning(suite):
        judge.journal.warn("withheld", warning)
    # A planned change is there to be debugged, but a small one that is plainly wrong is not.
    is_own_fault = verdict.new_hang or (not draft.plan and _undefined_name(progress, suite))
    broken = list(filter(suite.cause_of, verdict.regressed))
    is_mendable = verdict.result != "regression" or (broken and not suite.altered and not verdict.new_hang)
    tree = None
    if is_mendable and policy.keeps_change(progress, verdict.result, self_inflicted=is_own_fault):
        targets = list(dict.fromkeys([*broken, *verdict.targets]))
        if mending := progress.mending:
            overall = compare(
                tools.report(mending.before), suite, mending.before.targets, judge.baseline.unstable
            )
            if overall.result != "regression":
                progress.mending, targets = None, overall.targets
        tree = tools.tested_tree(suite, targets, [*trees.kept.changes, draft.change_patch])
        if not progress.mending and not broken:
            progress.escalation = outdated_marks(suite, verdict.failing, tools)
    iterations.settle(tools, trees, progress, judge.journal, verdict, suite, tree)


def _undefined_name(progress: Progress, suite: SuiteRun) -> bool:
    """A test fails on one of the changed lines, for a name or module that does not exist."""
    for result in suite.results.values():
        if result.failure and _UNDEFINED.search(result.failure.type):
            last = [frame for frame in result.failure.frames if frame.in_project][-1:]
            if any(frame.line in progress.draft.new_lines.get(frame.file, ()) for frame in last):
                return True
    return False
