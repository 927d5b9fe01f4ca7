"""Moving between tested states of the copy."""

from collections.abc import Sequence

from ..domain.escalation import Escalation
from ..domain.ids import parse_id
from ..domain.results import Failure, SuiteRun
from ..domain.text import headline
from ..frameworks.verdict import stale_marks
from ..session.run import Tree, Trees
from .toolkit import Toolkit

FAILURES_KEPT = 8


def failing_targets(tree: Tree, suite: SuiteRun) -> list[str]:
    return [test for test in tree.targets if not suite.passed(test)]


def error_line(test: str, failure: Failure | None) -> str:
    return f"{test}: {failure.type}: {headline(failure.message, 200)}" if failure else test


def outdated_marks(suite: SuiteRun, failing: Sequence[str], tools: Toolkit) -> Escalation | None:
    """A person is needed if all that still fails are marks that say that a passing test must fail."""
    stale = stale_marks(suite, failing)
    if not stale or len(stale) < len(failing):
        return None
    file = suite.results[stale[0]].file
    marks = (f"{test}: {failure.message}" for test in stale[:3] if (failure := suite.failure_of(test)))
    escalation = Escalation(kind="outdated_mark", said="; ".join(marks), tests=stale, file=file)
    return None if tools.workspace.is_allowed(file) else escalation


def keep(trees: Trees, tools: Toolkit, tree: Tree) -> None:
    """Make `tree` the one that the next change starts from and is compared with."""
    suite = tools.report(tree)
    trees.kept = tree
    failures = [(test, failure) for test in tree.targets if (failure := suite.failure_of(test))]
    # One of each kind first, so that a parametrised test does not crowd out the other errors.
    kinds = {(parse_id(test).function, failure.type): test for test, failure in reversed(failures)}
    leading = set(kinds.values())
    trees.failures = dict(sorted(failures, key=lambda pair: pair[0] not in leading)[:FAILURES_KEPT])


def record_gain(trees: Trees, tools: Toolkit, tree: Tree) -> bool:
    """Whether more targets pass on `tree` than at the last gain. If so, it takes that one's place."""
    if tree.passing <= (trees.last_gain or trees.autofixed or trees.start).passing:
        return False
    trees.last_gain = tree
    if trees.best is None or tree.passing > trees.best.passing:
        trees.best = tree
        tools.publish(tree, tools.folder.partial_patch)
    return True
