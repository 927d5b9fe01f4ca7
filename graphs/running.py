"""How every graph is run: with a context that owns what the run opens, and with no tracing unasked."""

import asyncio
import os
import threading
import weakref
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langsmith import tracing_context
from pydantic import BaseModel

from ..agent.host.settings import Settings

MOST_BRANCHES = 4096
"""The executor limits how many sessions run. LangGraph's own limit would follow the number of cores."""


@dataclass
class Resources:
    """The base of a context. One that is given to a graph as an object is for its maker to close."""

    def __post_init__(self) -> None:
        self._exits, self.lock = ExitStack(), threading.RLock()
        self._close = weakref.finalize(self, _close_if_in, os.getpid(), self._exits)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()


def _close_if_in(process: int, exits: ExitStack) -> None:
    """A forked child must leave its parent's copy and locks alone."""
    if process == os.getpid():
        exits.close()


class ClosingGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """Makes each run's context, from a dict or from nothing, and closes it when the run ends.

    A pause, an error and a dropped stream end a run too. No node could see the first or the last of these,
    and the lock on the batch's folder would then keep it from being resumed.
    """

    def stream(self, *arguments: Any, context: Any = None, **options: Any) -> Iterator[Any]:
        with ExitStack() as stack:
            yield from super().stream(*arguments, context=self._context(context, stack), **options)

    async def astream(self, *arguments: Any, context: Any = None, **options: Any) -> AsyncIterator[Any]:
        stack = ExitStack()
        try:
            async for chunk in super().astream(*arguments, context=self._context(context, stack), **options):
                yield chunk
        finally:
            await asyncio.to_thread(stack.close)

    def _context(self, given: Any, stack: ExitStack) -> Any:
        assert self.context_schema
        return (
            given if isinstance(given, Resources) else stack.enter_context(self.context_schema(**given or {}))
        )


class Builder(StateGraph[Any, Any, Any, Any]):
    def compile(self, *arguments: Any, **options: Any) -> ClosingGraph:
        compiled = super().compile(*arguments, **options).with_config(max_concurrency=MOST_BRANCHES)
        return ClosingGraph(**vars(compiled))


def changed(state: BaseModel, **values: Any) -> dict[str, Any]:
    """Those of the values that the state does not hold already."""
    return {key: value for key, value in values.items() if getattr(state, key) != value}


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
