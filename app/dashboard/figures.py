"""Where things go in what a page draws: the fix graph and the confidence chart."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ...agent.session.run import Node
from ...agent.session.schema import ConfidenceStep
from ...agent.session.session import Session

ROW = 27
"""The boxes stand in one column, this far apart. Each is 116 by 18, around x = 184."""


class Picture(NamedTuple):
    nodes: dict[str, int]
    """The middle of each box."""
    edges: dict[tuple[str, str], str]
    """SVG paths: ways forward arch to the right, and ways back to the left."""


@cache
def picture() -> Picture:
    from ...graphs.fix import graph

    drawn = graph.get_graph()
    names = [name for name in drawn.nodes if not name.startswith("__")]
    nodes = {name: 10 + ROW * at for at, name in enumerate(names)}
    pairs = [(edge.source, edge.target) for edge in drawn.edges if {edge.source, edge.target} <= nodes.keys()]
    return Picture(nodes, {(source, target): _path(nodes[source], nodes[target]) for source, target in pairs})


def _path(start: int, end: int) -> str:
    if end - start == ROW:
        return f"M184 {start + 9}V{end - 9}"
    side = 1 if end > start else -1
    x, bend = 184 + 58 * side, 184 + side * (76 + round(abs(end - start) / 3))
    return f"M{x} {start + 3}C{bend} {start + 3} {bend} {end - 3} {x} {end - 3}"


def current_node(session: Session) -> Node | None:
    """Where the loop is, or where it ended."""
    if session.run is None:
        return None
    match session.run.outcome:
        case "resolved":
            return "conclude"
        case "escalated":
            return "escalate"
        case "not_reproduced":
            return "write_test"
        case "nothing_to_fix" | "reproduced":
            return "reproduce"
    return session.run.node


class Point(NamedTuple):
    x: float
    y: float
    step: ConfidenceStep


def chart_points(journey: Sequence[ConfidenceStep]) -> list[Point]:
    """Evenly spaced from x = 36 to 352; a confidence of 10 is at y = 16, and 0 at y = 116."""
    gaps = len(journey) - 1
    return [
        Point(
            round(36 + 316 * (index / gaps if gaps else 0.5), 1), round(116 - 10 * step.confidence, 1), step
        )
        for index, step in enumerate(journey)
    ]
