"""Turning a step of the loop into a graph node that saves the session."""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from langgraph.runtime import Runtime
from pydantic.json_schema import SkipJsonSchema

from ..agent.loop import starting
from ..agent.loop.step import Route, Step, advance
from ..agent.loop.toolkit import Toolkit
from ..agent.session.run import Node
from ..agent.session.session import Session
from ..agent.session.store import SessionFolder, sessions_folder

_under_way: dict[SessionFolder, Toolkit] = {}
"""For callers who embed the graph, and bring no toolkit: their nodes share one copy and one budget."""


@dataclass
class Context:
    """What a caller of the graph may give."""

    repo: str = "."
    """The project, when the graph is started with an empty session."""
    tools: SkipJsonSchema[Any] = None


class GraphNode(Protocol):
    def __call__(self, state: Session, *, runtime: Runtime[Context]) -> dict[str, Any]: ...


def entry(session: Session) -> Node:
    return session.run.node if session.run else "reproduce"


def as_node(step: Step, route: Route) -> GraphNode:
    def node(state: Session, *, runtime: Runtime[Context]) -> dict[str, Any]:
        context = runtime.context or Context()
        session = state if state.run else starting.new_session(context.repo)
        with _toolkit(session, context) as tools:
            session = advance(step, route, session, tools)
            if session.loop.node == "end":
                _close(tools.folder)
        return dict(session)

    return node


@contextmanager
def _toolkit(session: Session, context: Context) -> Iterator[Toolkit]:
    if context.tools:
        yield context.tools
        return
    folder = SessionFolder.named(sessions_folder(Path(session.loop.repo)), session.loop.id)
    # The session is held only while a node runs, so that one paused between nodes can be resumed elsewhere.
    with starting.held(session, folder):
        if folder not in _under_way:
            _under_way[folder] = Toolkit(session, folder, starting.settings_for(session))
            starting.record_setup(session, _under_way[folder])
        try:
            yield _under_way[folder]
        except BaseException:
            _close(folder)
            raise


def _close(folder: SessionFolder) -> None:
    if tools := _under_way.pop(folder, None):
        tools.__exit__()


@atexit.register
def _close_all() -> None:
    for folder in list(_under_way):
        _close(folder)
