"""What tracing the failing tests adds to their errors: suspects, and steps that only they take."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from ..evidence.clues import Clues
from ..evidence.locate import TRIAGED_TESTS, examine, readings, varied
from ..evidence.model import Suspect
from ..evidence.rank import rank
from ..evidence.trace import Mark
from .desk import Desk
from .grouping import LEADING_SUSPECTS, Lead

NEAR_THE_BEST = 0.5
STEPS_PER_FUNCTION = 8


def find_leads(desk: Desk, tests: Sequence[str]) -> dict[str, Lead]:
    """From one traced run. Past the limit, a test has no lead and is grouped by its error alone."""
    assert desk.suite
    chosen = varied(desk.suite, tests)[:TRIAGED_TESTS]
    failures, traced = examine(desk.workspace, desk.runner, desk.suite, chosen, desk.settings)
    passing = Counter(chain.from_iterable(traced.passing))
    leads = {}
    for clues, reading in zip(failures, readings(failures, traced, ""), strict=True):
        suspects = list(rank([reading]).values())
        leads[clues.test] = Lead(suspects, list(_unexplained(clues, suspects, passing)))
    return leads


def _unexplained(clues: Clues, suspects: Sequence[Suspect], passing: Counter[Mark]) -> Iterator[Mark]:
    """Steps from line to line in the leading suspects that no passing test takes."""
    if not clues.execution or not suspects:
        return
    floor = NEAR_THE_BEST * suspects[0].score
    leading = {(each.file, each.function) for each in suspects[:LEADING_SUSPECTS] if each.score >= floor}
    last = set(clues.execution.steps[-1][1])
    for unit, marks in clues.marks.items():
        if (unit.file, unit.name) in leading:
            # A function that no passing test runs may be mere set-up, unless the test ended on it.
            telling = marks if any(passing[mark] for mark in marks) else marks & last
            steps = sorted(mark for mark in telling if isinstance(mark[2], int) and not passing[mark])
            yield from steps[:STEPS_PER_FUNCTION]
