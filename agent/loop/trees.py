"""Moving between tested states of the copy."""

from collections.abc import Sequence

from ..files import write_atomically
from ..runners.results import Failure, SuiteRun
from ..session.run import Run, Tree
from ..text import headline
from .bench import Bench

FAILURES_KEPT = 8


def tested_tree(bench: Bench, suite: SuiteRun, targets: Sequence[str], changes: Sequence[str] = ()) -> Tree:
    """The copy as it is now, on which `suite` was a run of the full command."""
    return Tree(
        patch=bench.folder.put_patch(bench.workspace.patch()),
        report=bench.folder.put_report(suite),
        changes=list(changes),
        targets=list(targets),
        passing=sum(map(suite.passed, targets)),
    )


def failing_targets(tree: Tree, suite: SuiteRun) -> list[str]:
    return [test for test in tree.targets if not suite.passed(test)]


def error_line(test: str, failure: Failure | None) -> str:
    return f"{test}: {failure.type}: {headline(failure.message, 200)}" if failure else test


def keep(run: Run, bench: Bench, tree: Tree) -> None:
    """Make `tree` the one that the next change starts from and is compared with."""
    suite = bench.report(tree)
    run.kept, run.targets = tree, tree.targets
    failures = [(test, failure) for test in tree.targets if (failure := suite.failure_of(test))]
    # One of each kind first, so that a parametrised test does not crowd out the other errors.
    kinds = {(test.partition("[")[0], failure.type): test for test, failure in reversed(failures)}
    leading = set(kinds.values())
    run.failures = dict(sorted(failures, key=lambda pair: pair[0] not in leading)[:FAILURES_KEPT])


def gain_foothold(run: Run, bench: Bench, tree: Tree) -> bool:
    """Record `tree` as a foothold if more targets pass on it than on the last one."""
    if tree.passing <= (run.foothold or run.start).passing:
        return False
    run.foothold = tree
    if run.best is None or tree.passing > run.best.passing:
        run.best = tree
        write_atomically(bench.folder.partial_patch, bench.folder.patch(tree.patch))
    return True
