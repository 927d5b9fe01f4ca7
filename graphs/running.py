"""Running a compiled graph without sending anything anywhere."""

import os
from typing import Any

from langgraph.graph.state import CompiledStateGraph
from langsmith import tracing_context

from ..agent.host.settings import Settings


def invoke(
    graph: CompiledStateGraph[Any, Any, Any, Any],
    state: object,
    context: object,
    settings: Settings,
    recursion_limit: int,
    max_concurrency: int | None = None,
) -> dict[str, Any]:
    """An inherited LANGSMITH_TRACING would upload the user's code, so only our own setting turns it on."""
    for retired in ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER"):  # langchain-core refuses to run under these.
        if retired in os.environ:
            os.environ[retired] = "false"
    with tracing_context(enabled=settings.tracing):
        final: dict[str, Any] = graph.invoke(
            state, {"recursion_limit": recursion_limit, "max_concurrency": max_concurrency}, context=context
        )
    return final
