"""Where things go in the two drawings: the fix graph and the confidence chart."""

from collections.abc import Sequence
from typing import NamedTuple

from ...agent.session.run import Node
from ...agent.session.schema import ConfidenceStep
from ...agent.session.session import Session

NODES: dict[Node, tuple[int, int]] = {
    "reproduce": (180, 16),
    "locate": (180, 60),
    "consult": (50, 104),
    "analyze": (180, 104),
    "gather": (310, 104),
    "update_hypothesis": (180, 148),
    "re_hypothesize": (50, 148),
    "minimal_change": (180, 192),
    "test": (180, 236),
    "revert_all": (50, 280),
    "verify": (180, 280),
    "escalate": (310, 280),
    "conclude": (180, 324),
}
"""The centre of each box. Those in the middle column are 116 by 26, the others 96 by 26."""

EDGES: dict[tuple[Node, Node], str] = {
    ("reproduce", "locate"): "M180 29V47",
    ("reproduce", "escalate"): "M238 16H356q10 0 10 10V270q0 10-8 10",
    ("locate", "analyze"): "M180 73V91",
    ("consult", "analyze"): "M98 100H122",
    ("analyze", "update_hypothesis"): "M180 117V135",
    ("update_hypothesis", "gather"): "M238 142H300q10 0 10-10V117",
    ("gather", "analyze"): "M262 104H238",
    ("update_hypothesis", "re_hypothesize"): "M122 148H98",
    ("update_hypothesis", "minimal_change"): "M180 161V179",
    ("update_hypothesis", "escalate"): "M238 154H300q10 0 10 10V267",
    ("re_hypothesize", "consult"): "M30 135V117",
    ("re_hypothesize", "analyze"): "M70 135v-3q0-6 6-6H105q7 0 7-7q0-8 7-8h3",
    ("minimal_change", "test"): "M180 205V223",
    ("minimal_change", "escalate"): "M238 192H300q10 0 10 10V267",
    ("test", "analyze"): "M122 229h-2q-8 0-8-8V119q0-8 7-8h3",
    ("test", "re_hypothesize"): "M122 238H80q-10 0-10-10V161",
    ("test", "revert_all"): "M122 238H80q-10 0-10 10V267",
    ("test", "verify"): "M180 249V267",
    ("test", "escalate"): "M238 236H300q10 0 10 10V267",
    ("revert_all", "re_hypothesize"): "M30 267V161",
    ("verify", "conclude"): "M180 293V311",
    ("verify", "escalate"): "M238 280H262",
}
"""The main ways through the loop, as SVG paths."""


def current_node(session: Session) -> Node | None:
    """Where the loop is, or where it ended."""
    if session.run is None:
        return None
    match session.run.outcome:
        case "resolved":
            return "conclude"
        case "escalated":
            return "escalate"
        case "nothing_to_fix":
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
