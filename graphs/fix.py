"""The debug loop as a LangGraph graph. Its state is the session; every branch asks `agent/policy.py`."""

from collections.abc import Hashable, Iterable
from typing import get_args

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from ..agent import policy
from ..agent.loop import changing, ending, reasoning, reproduce, testing
from ..agent.loop.bench import Step
from ..agent.session.run import Node
from ..agent.session.session import Session
from .nodes import Context, Route, as_node, entry

STEP_LIMIT = 400
"""Far above what ten iterations can take."""

_ANALYSIS: list[Node] = ["analyze", "consult"]
_AFTER_A_MISS: list[Node] = [*_ANALYSIS, "re_hypothesize", "escalate"]


def build() -> CompiledStateGraph[Session, Context, Session, Session]:
    builder = StateGraph(Session, context_schema=Context)

    def branch(name: Node, step: Step, route: Route, to: list[Node]) -> None:
        builder.add_node(name, as_node(step, route))
        builder.add_conditional_edges(name, route, _paths(to))

    def edge(name: Node, step: Step, to: Node) -> None:
        builder.add_node(name, as_node(step, lambda _: to))
        builder.add_edge(name, _paths([to])[to])

    branch(
        "reproduce", reproduce.reproduce, policy.after_reproduce, ["locate", "conclude", "escalate", "end"]
    )
    branch("locate", reproduce.find_suspects, policy.into_analysis, _ANALYSIS)
    edge("consult", reasoning.consult, "analyze")
    edge("analyze", reasoning.analyze, "update_hypothesis")
    branch(
        "update_hypothesis",
        reasoning.update_hypothesis,
        policy.after_hypothesis,
        ["minimal_change", "gather", "re_hypothesize", "escalate"],
    )
    edge("gather", reasoning.gather, "analyze")
    branch(
        "minimal_change",
        changing.minimal_change,
        policy.after_change,
        ["test", "minimal_change", *_ANALYSIS, "escalate"],
    )
    branch("test", testing.test, policy.after_test, ["verify", "revert_all", *_AFTER_A_MISS])
    branch("verify", testing.verify, policy.after_test, ["conclude", *_AFTER_A_MISS])
    edge("revert_all", reasoning.revert_all, "re_hypothesize")
    branch("re_hypothesize", reasoning.re_hypothesize, policy.into_analysis, _ANALYSIS)
    edge("conclude", ending.conclude, "end")
    edge("escalate", ending.escalate, "end")
    # A new session starts at `reproduce`, a resumed one at the node that it recorded.
    builder.add_conditional_edges(START, entry, _paths(get_args(Node)))
    return builder.compile(name="fix")


def _paths(nodes: Iterable[Node]) -> dict[Hashable, str]:
    return {node: END if node == "end" else node for node in nodes}


graph = build()
