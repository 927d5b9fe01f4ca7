"""With --bisect: find the commit that broke the targets, and make it the change to be debugged."""

from ..evidence import bisection
from ..session.run import Baseline, Task, Trees
from .journal import Journal
from .step import Changes
from .toolkit import Toolkit


def bisect(tools: Toolkit, task: Task, trees: Trees, baseline: Changes[Baseline], journal: Journal) -> None:
    found = bisection.bisect(
        tools.runner, tools.report(trees.start), trees.start.targets, task.since, tools.tell
    )
    journal.session.guilty_commit = found.commit
    if found.commit:
        journal.record(found.summary, "milestone")
        baseline.previous_change, baseline.guilty_lines = found.change, found.lines
    else:
        journal.warn("no_guilty_commit", found.summary)
