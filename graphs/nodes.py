"""Turning a step of the loop into a graph node that saves the session."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from langgraph.runtime import Runtime
from pydantic.json_schema import SkipJsonSchema

from ..agent.loop import journal, starting
from ..agent.loop.bench import Bench, Step
from ..agent.session.run import Node
from ..agent.session.session import Session
from ..agent.session.store import SessionFolder, sessions_folder

Route = Callable[[Session], Node]


@dataclass
class Context:
    """What a caller of the graph may give. With no bench, each node sets one up for itself."""

    repo: str = "."
    """The project, when the graph is started with an empty session."""
    bench: SkipJsonSchema[Any] = None


class GraphNode(Protocol):
    def __call__(self, state: Session, *, runtime: Runtime[Context]) -> dict[str, Any]: ...


def entry(session: Session) -> Node:
    return session.run.node if session.run else "reproduce"


def as_node(step: Step, route: Route) -> GraphNode:
    """If the step raises, the saved session still stands at this node, and `resume` repeats only it."""

    def node(state: Session, *, runtime: Runtime[Context]) -> dict[str, Any]:
        context = runtime.context or Context()
        session = state if state.run else starting.new_session(context.repo)
        with _bench(session, context) as bench:
            session = bench.perform(step, session)
            journal.enter(session, route(session))
            bench.save(session)
            if bench.on_progress:
                bench.on_progress(session)
        return dict(session)

    return node


@contextmanager
def _bench(session: Session, context: Context) -> Iterator[Bench]:
    if context.bench:
        yield context.bench
        return
    run = session.loop
    folder = SessionFolder.named(sessions_folder(Path(run.repo)), run.id)
    settings = starting.settings_for(session)
    with Bench(session, folder, settings) as bench, starting.held(session, folder):
        starting.record_setup(session, bench)
        yield bench
