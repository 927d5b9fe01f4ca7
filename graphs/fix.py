"""The debug loop as a LangGraph graph. Its state is the session, and its edges are the decision tree."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from langgraph.channels import EphemeralValue, LastValue
from langgraph.graph import END, START
from langgraph.runtime import Runtime
from langgraph.types import Send
from pydantic import BaseModel

from ..agent.errors import CancelledError, RunStoppedError, UsageError
from ..agent.loop import (
    analysis,
    change,
    conclusion,
    decision,
    handover,
    hypotheses,
    own_fixes,
    policy,
    reproduction,
    resuming,
    starting,
    suspects,
    trial,
    verification,
    written_test,
)
from ..agent.loop.journal import Journal
from ..agent.loop.stored_settings import settings_for
from ..agent.loop.toolkit import Toolkit
from ..agent.session.run import Node
from ..agent.session.session import Session
from ..agent.session.store import SessionFolder, sessions_folder
from .running import Builder, ClosingGraph, Resources, changed

STEP_LIMIT = 1000
"""Far above what ten iterations can take."""

Update = dict[str, Any]
"""The sections of the session that a node changed."""


class Branch(NamedTuple):
    choose: Callable[[Session], Node]
    among: list[Node]


EDGES: dict[Node, Node | Branch] = {
    "write_test": Branch(policy.after_write_test, ["write_test", "reproduce", "end"]),
    "reproduce": Branch(
        policy.after_reproduce, ["autofix", "bisect", "locate", "write_test", "conclude", "escalate", "end"]
    ),
    "autofix": Branch(policy.after_autofix, ["test", "bisect", "locate"]),
    "bisect": "locate",
    "locate": Branch(policy.into_analysis, ["analyze", "consult"]),
    "consult": "analyze",
    "analyze": Branch(policy.after_analysis, ["update_hypothesis", "gather"]),
    "update_hypothesis": Branch(policy.after_hypothesis, ["minimal_change", "decide"]),
    "gather": Branch(policy.after_gather, ["analyze", "minimal_change"]),
    "minimal_change": Branch(policy.after_change, ["test", "gather", "minimal_change", "decide"]),
    "test": Branch(policy.after_test, ["verify", "decide"]),
    "verify": "decide",
    "decide": Branch(
        policy.after_decision,
        [
            "conclude",
            "minimal_change",
            "analyze",
            "consult",
            "revert_all",
            "re_hypothesize",
            "escalate",
            "bisect",
            "locate",
        ],
    ),
    "revert_all": "re_hypothesize",
    "re_hypothesize": Branch(policy.into_analysis, ["analyze", "consult"]),
    "conclude": Branch(policy.after_conclusion, ["minimal_change", "end"]),
    "escalate": "end",
}


class Request(BaseModel):
    """What to fix. With neither key, every test that fails."""

    tests: Annotated[list[str], EphemeralValue] = []
    """Test files or ids."""
    bug: Annotated[str | None, EphemeralValue] = None
    """A bug report, from which the model first writes a test."""


class Start(Session, Request):
    """What the first node reads."""


@dataclass
class Context(Resources):
    """Owns the private copy and the model client. After a pause they are rebuilt from the session."""

    repo: str = "."
    """The project in which a new session starts."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.tools: Toolkit | None = None
        """The API brings its own, with a session that it made or loaded. Else the first node opens one."""

    def open(self, session: Session) -> Toolkit:
        """Hold the session until the run ends or pauses. After a pause, much may have happened to it."""
        folder = SessionFolder.named(sessions_folder(Path(session.loop.repo)), session.loop.id)
        self._exits.enter_context(starting.held(session, folder))
        if folder.file.exists():
            session = resuming.after_pause(session, folder.load())
        tools = self._exits.enter_context(Toolkit(session, folder, settings_for(session)))
        if resuming.is_outdated(session, tools):
            raise UsageError(
                "the project or its test command changed during the pause: "
                f"`debugloop resume {folder.id}` tests it afresh"
            )
        starting.record_setup(session, tools)
        tools.save(session)
        self._exits.callback(_leave, tools, self.lock)
        self.tools = tools
        return tools


def _leave(tools: Toolkit, node_running: AbstractContextManager[object]) -> None:
    """A cancelled task leaves its node running on a thread, so that is stopped and waited for."""
    tools.cancel.set()
    with node_running:
        tools.record_stop(CancelledError("its caller paused or left the graph"))


def write_test(state: Start, runtime: Runtime[Context]) -> Update:
    return _perform(written_test.write_test, state, runtime)


def reproduce(state: Start, runtime: Runtime[Context]) -> Update:
    return _perform(reproduction.reproduce, state, runtime)


def autofix(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(own_fixes.apply_fixes, state, runtime)


def bisect(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(suspects.bisect, state, runtime)


def locate(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(suspects.locate, state, runtime)


def consult(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(analysis.consult, state, runtime)


def analyze(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(analysis.analyze, state, runtime)


def update_hypothesis(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(hypotheses.update_hypothesis, state, runtime)


def gather(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(analysis.gather, state, runtime)


def minimal_change(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(change.minimal_change, state, runtime)


def test(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(trial.test, state, runtime)


def verify(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(verification.verify, state, runtime)


def decide(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(decision.decide, state, runtime)


def revert_all(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(hypotheses.revert_all, state, runtime)


def re_hypothesize(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(hypotheses.re_hypothesize, state, runtime)


def conclude(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(conclusion.conclude, state, runtime)


def escalate(state: Session, runtime: Runtime[Context]) -> Update:
    return _perform(handover.escalate, state, runtime)


_NODES: tuple[Callable[..., Update], ...] = (
    *(write_test, reproduce, autofix, bisect, locate, consult, analyze, update_hypothesis, gather),
    *(minimal_change, test, verify, decide, revert_all, re_hypothesize, conclude, escalate),
)


def _perform(step: Callable[[Session, Toolkit], None], state: Session, runtime: Runtime[Context]) -> Update:
    """Let the step work on a copy of the session, and save that with the name of the node that comes next."""
    context = runtime.context
    with context.lock:
        tools = context.tools or context.open(_session_for(step.__name__, state, context.repo))
        session = tools.session.model_copy(deep=True)
        try:
            with tools.working(), conclusion.unless_a_pass_stands(session):
                step(session, tools)
        except (RunStoppedError, KeyboardInterrupt) as stop:
            tools.record_stop(stop)
            raise
        edge = EDGES[session.loop.node]
        Journal(session).enter(edge.choose(session) if isinstance(edge, Branch) else edge)
        tools.announce(session)
    return changed(state, **dict(session))


def _session_for(node: str, state: Session, repo: str) -> Session:
    """The one that was paused; or a new one for a request, even on a thread that has had another."""
    if isinstance(state, Start) and (state.tests or state.bug or not state.run or state.run.node != node):
        return starting.new_session(repo, state.tests, bug=state.bug)
    return Session(**{key: getattr(state, key) for key in Session.model_fields}).model_copy(deep=True)


def _entry(state: Request, runtime: Runtime[Context]) -> str | Send:
    """A session that the API brings, new or stored, enters at the node that it records."""
    if tools := runtime.context.tools:
        return Send(tools.session.loop.node, Session())
    return "reproduce" if state.bug is None else "write_test"


class _Section(LastValue[Any]):
    """Reads as its default until a node changes it, so that the graph's output is a whole session."""

    def get(self) -> Any:
        return super().get() if self.is_available() else getattr(Session(), self.key)


def build() -> ClosingGraph:
    builder = Builder(Session, context_schema=Context, input_schema=Request)
    for node in _NODES:
        builder.add_node(node)
    for name, edge in EDGES.items():
        if isinstance(edge, Branch):
            paths: dict[Hashable, str] = {to: END if to == "end" else to for to in edge.among}
            builder.add_conditional_edges(name, edge.choose, paths)
        else:
            builder.add_edge(name, END if edge == "end" else edge)
    builder.add_conditional_edges(START, _entry, ["write_test", "reproduce"])
    builder.channels |= {key: _Section(field.annotation, key) for key, field in Session.model_fields.items()}
    return builder.compile(name="fix")


graph = build()
