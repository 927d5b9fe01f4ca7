"""Testing a change, and verifying a pass."""

import re
from dataclasses import replace

from .. import policy
from ..evidence.source import source_of_test
from ..runners.compare import Verdict, compare
from ..runners.results import SuiteRun
from ..session.run import Run, Tree
from ..session.session import Session
from ..text import counted
from ..workspace.overfit import special_cased_values
from ..workspace.patches import PatchConflictError
from . import iterations, journal, stability, trees
from .bench import Bench

_UNDEFINED = re.compile(r"(NameError|UnboundLocalError|ImportError|ModuleNotFoundError|ReferenceError)$")


def test(session: Session, bench: Bench) -> None:
    """The targets run first, since most misses show there; the full command runs before anything is kept."""
    run = session.loop
    bench.check_out(run.draft.tree_patch)
    before = bench.report(run.kept)
    if before.kind == "pytest" and not run.needs_order and _has_much_else(before, run.targets):
        suite = bench.runner.run(run.targets)
        verdict = compare(before, suite, run.targets, run.unstable, partial=True)
        if not _keeps(run, verdict, suite):
            iterations.settle(session, bench, verdict, suite, None)
            return
    suite, verdict = stability.judge_change(session, bench)
    tree = None
    if _keeps(run, verdict, suite):
        tree = trees.tested_tree(bench, suite, verdict.targets, [*run.kept.changes, run.draft.change_patch])
    if verdict.result == "passed":
        run.draft.passed = tree
    else:
        iterations.settle(session, bench, verdict, suite, tree)


def verify(session: Session, bench: Bench) -> None:
    """Repeat the pass, drop the changes that it does not need, and look for special-casing."""
    run = session.loop
    assert run.draft.passed is not None
    tree = _without_needless_changes(session, bench, run.draft.passed)
    bench.check_out(tree.patch)
    bench.workspace.repair()  # The pass must not rest on anything that an earlier run wrote into the files.
    suite = bench.report(tree)
    verdict = compare(bench.report(run.kept), suite, run.targets, run.unstable)
    if failing := stability.repeat_pass(session, bench, tree):
        detail = f"{failing[0]} passed with this change but failed when run again."
        iterations.settle(session, bench, replace(verdict, result="same_error", detail=detail), suite, None)
        return
    if dropped := len(run.draft.passed.changes) - len(tree.changes):
        journal.record(
            session, f"Dropped {counted(dropped, 'change')} that the pass does not need", "milestone"
        )
    _warn_of_special_casing(session, bench, tree)
    iterations.settle(session, bench, verdict, suite, tree)


def _has_much_else(suite: SuiteRun, targets: list[str]) -> bool:
    """Otherwise the whole suite costs no more than the targets alone, and one run does for both."""
    others = [suite.results[test].seconds for test in suite.results.keys() - targets]
    return len(others) > 20 or sum(others) > 1


def _keeps(run: Run, verdict: Verdict, suite: SuiteRun) -> bool:
    return policy.keeps_change(
        run, verdict.result, self_inflicted=verdict.new_hang or _undefined_name(run, suite)
    )


def _undefined_name(run: Run, suite: SuiteRun) -> bool:
    """A test fails on one of the changed lines, for a name or module that does not exist."""
    for result in suite.results.values():
        if result.failure and _UNDEFINED.search(result.failure.type):
            last = [frame for frame in result.failure.frames if frame.in_project][-1:]
            if any(
                frame.file == run.draft.change.file and frame.line in run.draft.new_lines for frame in last
            ):
                return True
    return False


def _without_needless_changes(session: Session, bench: Bench, tree: Tree) -> Tree:
    """Each smaller patch is held to the same standard: the full command, against the kept tree."""
    for change in tree.changes[:-1]:
        others = [each for each in tree.changes if each != change]
        try:
            bench.workspace.restore(*map(bench.folder.patch, others))
        except PatchConflictError:
            continue
        if not session.loop.needs_order and not all(map(bench.runner.run(tree.targets).passed, tree.targets)):
            continue
        suite, verdict = stability.judge_change(session, bench)
        if verdict.result == "passed":
            tree = trees.tested_tree(bench, suite, verdict.targets, others)
    return tree


def _warn_of_special_casing(session: Session, bench: Bench, tree: Tree) -> None:
    start = bench.report(session.loop.start)
    tests = {test.partition("[")[0]: test for test in tree.targets}.values()
    sources = [source_of_test(bench.workspace, test, start.failure_of(test)) for test in list(tests)[:20]]
    diff = bench.patch_text(tree)
    if values := special_cased_values(diff, "\n".join(sources)):
        listed = ", ".join(values[:3])
        journal.warn(session, f"The patch seems to special-case a value from the test ({listed}): review it")
