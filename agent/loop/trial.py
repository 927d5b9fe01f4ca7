"""Testing a change. This only observes: `decide` says what becomes of it."""

import re

from ..domain.results import SuiteRun
from ..frameworks.verdict import Verdict
from ..host.phrases import say
from ..session.run import Progress, Trial
from ..session.session import Session
from .judge import Judge
from .toolkit import Toolkit

_UNDEFINED = re.compile(r"(NameError|UnboundLocalError|ImportError|ModuleNotFoundError|ReferenceError)$")


def test(session: Session, tools: Toolkit) -> None:
    judge, draft = Judge(session, tools), session.loop.progress.draft
    tools.check_out(draft.tree_patch)
    draft.trial = trial_of(judge, *judge.try_nearest(), [*judge.trees.kept.changes, draft.change_patch])


def trial_of(judge: Judge, suite: SuiteRun, verdict: Verdict, changes: list[str]) -> Trial:
    """What a run showed of the copy, which these changes make up. The tests that it broke become targets."""
    tools, progress = judge.tools, judge.session.loop.progress
    if verdict.result != "passed" and (warning := tools.runner.sandbox_warning(suite)):
        judge.journal.warn("withheld", warning)
    if suite.unhooked:
        judge.journal.warn("unhooked", ", ".join(suite.unhooked))
    broken = list(filter(suite.cause_of, verdict.regressed))
    if verdict.result == "regression":
        is_hopeless = not broken or bool(suite.altered)
    else:  # A planned change is there to be debugged, but a small one that is plainly wrong is not.
        is_hopeless = not progress.draft.plan and _undefined_name(progress, suite)
    tree = tools.tested_tree(suite, list(dict.fromkeys([*broken, *verdict.targets])), changes)
    endings = [each.ending for each in judge.chance.streaks.get(tree.patch, {}).values() if each.ending]
    is_still_flaky = endings and verdict.result == "same_error"
    return Trial(
        tree=tree,
        result=verdict.result,
        detail=say("still_flaky", ending=endings[0]) if is_still_flaky else verdict.detail,
        progress=verdict.progress,
        failing=verdict.failing,
        is_hopeless=is_hopeless or verdict.new_hang,
        changes_snapshots=bool(verdict.snapshots) and not progress.draft.extends,
    )


def _undefined_name(progress: Progress, suite: SuiteRun) -> bool:
    """A test fails on one of the changed lines, for a name or module that does not exist."""
    for result in suite.results.values():
        if result.failure and _UNDEFINED.search(result.failure.type):
            last = [frame for frame in result.failure.frames if frame.in_project][-1:]
            if any(frame.line in progress.draft.new_lines.get(frame.file, ()) for frame in last):
                return True
    return False
