"""The debug loop as a LangGraph graph. Its state is the session; every branch asks `policy.py`."""

from collections.abc import Hashable, Iterable
from typing import get_args

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from ..agent.loop import (
    analyze,
    bisect,
    change,
    conclude,
    escalate,
    hypothesize,
    locate,
    policy,
    reproduce,
    test,
    verify,
    write_test,
)
from ..agent.loop.step import Route, Step
from ..agent.session.run import Node
from ..agent.session.session import Session
from .nodes import Context, as_node, entry

STEP_LIMIT = 400
"""Far above what ten iterations can take."""

_ANALYSIS: list[Node] = ["analyze", "consult"]
_AFTER_A_MISS: list[Node] = [*_ANALYSIS, "revert_all", "re_hypothesize", "escalate"]


def build() -> CompiledStateGraph[Session, Context, Session, Session]:
    builder = StateGraph(Session, context_schema=Context)

    def branch(name: Node, step: Step, route: Route, to: list[Node]) -> None:
        builder.add_node(name, as_node(step, route))
        builder.add_conditional_edges(name, route, _paths(to))

    def edge(name: Node, step: Step, to: Node) -> None:
        builder.add_node(name, as_node(step, lambda _: to))
        builder.add_edge(name, _paths([to])[to])

    branch("write_test", write_test.write_test, policy.after_write_test, ["write_test", "reproduce", "end"])
    branch(
        "reproduce",
        reproduce.reproduce,
        policy.after_reproduce,
        ["write_test", "bisect", "locate", "conclude", "escalate", "end"],
    )
    edge("bisect", bisect.bisect, "locate")
    branch("locate", locate.find_suspects, policy.into_analysis, _ANALYSIS)
    edge("consult", analyze.consult, "analyze")
    edge("analyze", analyze.analyze, "update_hypothesis")
    branch(
        "update_hypothesis",
        hypothesize.update_hypothesis,
        policy.after_hypothesis,
        ["minimal_change", "gather", "re_hypothesize", "escalate"],
    )
    branch("gather", analyze.gather, policy.after_gather, ["analyze", "minimal_change"])
    branch(
        "minimal_change",
        change.minimal_change,
        policy.after_change,
        ["test", "minimal_change", *_ANALYSIS, "revert_all", "escalate"],
    )
    branch("test", test.test, policy.after_test, ["verify", *_AFTER_A_MISS])
    branch("verify", verify.verify, policy.after_test, ["conclude", *_AFTER_A_MISS])
    edge("revert_all", hypothesize.revert_all, "re_hypothesize")
    branch("re_hypothesize", hypothesize.re_hypothesize, policy.into_analysis, _ANALYSIS)
    edge("conclude", conclude.conclude, "end")
    edge("escalate", escalate.escalate, "end")
    # A session enters at the node that it records, whether it is new or resumed.
    builder.add_conditional_edges(START, entry, _paths(get_args(Node)))
    return builder.compile(name="fix")


def _paths(nodes: Iterable[Node]) -> dict[Hashable, str]:
    return {node: END if node == "end" else node for node in nodes}


graph = build()
