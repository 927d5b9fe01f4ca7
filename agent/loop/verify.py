"""Verifying a pass: trimmed to what it needs, on the whole suite, and more than once."""

from dataclasses import replace

from ..domain.text import counted, listed
from ..frameworks.identity import is_another_case, new_ids
from ..host.phrases import say
from ..session.run import Baseline, Located, Progress, Task, Trees
from . import iterations
from .journal import Journal
from .stability import Judge
from .step import Changes
from .test import settle_miss
from .toolkit import Toolkit
from .trim import trimmed


def verify(
    tools: Toolkit,
    task: Task,
    located: Located,
    baseline: Changes[Baseline],
    trees: Changes[Trees],
    progress: Changes[Progress],
    journal: Journal,
) -> None:
    passed, judge = progress.draft.passed, Judge(tools, baseline, trees, located, journal)
    assert passed is not None
    plans = [*journal.session.planned_changes, *filter(None, [progress.draft.plan])]
    smaller, untested = trimmed(judge, passed, {file for plan in plans for file in plan.files})
    in_batch = bool(task.given_start and task.given_start.in_batch)
    for tree in {each.patch: each for each in (smaller, passed)}.values():
        tools.check_out(tree.patch)
        # The pass must not rest on anything that an earlier run, or an earlier change, wrote into the files.
        (tools.workspace.sweep if progress.attempts else tools.workspace.repair)()
        suite = tools.report(tree)
        suite, verdict = judge.try_whole() if suite.part and not in_batch else (suite, judge.judge(suite))
        if verdict.result == "passed":
            break
    else:
        settle_miss(judge, progress, suite, verdict)
        return
    tree = tools.tested_tree(suite, verdict.targets, tree.changes)
    if failing := judge.repeat_pass(tree):
        verdict = replace(verdict, result="same_error", detail=say("pass_not_repeated", test=failing[0]))
        iterations.settle(tools, trees, progress, journal, verdict, suite, None)
        return
    if dropped := len(passed.changes) - len(tree.changes):
        journal.record(f"Dropped {counted(dropped, 'change')} that the pass does not need", "milestone")
    elif tree.patch != passed.patch:
        journal.record("Trimmed the planned change of what the pass does not need", "milestone")
    if untested and tree.patch == smaller.patch:
        plans[-1].untested = untested
        journal.warn(f"The patch has changes that belong to the fix but are untested: {listed(untested, 20)}")
    renamed = new_ids(tools.report(trees.start), suite, baseline.unstable)
    for old, new in list(renamed.items())[:3]:
        journal.note(f"The test {old} is now called {new}")
    if swapped := [
        old for old in trees.start.targets if old in renamed and is_another_case(old, renamed[old])
    ]:
        journal.warn(f"The patch changes which cases are tested: {listed(swapped)} gave way to others")
    progress.mending = None
    iterations.settle(tools, trees, progress, journal, verdict, suite, tree)
