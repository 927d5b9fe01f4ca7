"""A cautious count of causes, from the failures alone."""

from collections.abc import Mapping

from ..runners.results import Failure
from .grouping import Cluster, group_failures
from .symptoms import holds_tests


def distinct_causes(failures: Mapping[str, Failure]) -> int:
    """How many plainly different causes there are. It errs towards fewer, and runs nothing.

    Groups count once if their stacks share a function, or if they are wrong values in one test file.
    """
    claimed: set[str] = set()
    causes = 0
    for cluster in group_failures(failures):
        footprint = _footprint(cluster)
        causes += claimed.isdisjoint(footprint)
        claimed |= footprint
    return causes


def _footprint(cluster: Cluster) -> set[str]:
    marks: set[str] = set()
    for symptom in cluster.members:
        ran = [frame for frame in symptom.frames if not holds_tests(frame.file)]
        marks.update(frame.function.rpartition(".")[2] or frame.file for frame in ran)
        if not ran:
            marks.update(filter(None, (symptom.file, symptom.called)))
    return marks
