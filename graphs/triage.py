"""Batch triage as a LangGraph graph that fans out to the fix graph, and `triage` for calling it."""

import gc
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send
from pydantic import ValidationError
from pydantic.json_schema import SkipJsonSchema

from ..agent.errors import RunStoppedError, UsageError
from ..agent.settings import Settings, load_settings
from ..agent.text import problems_in
from ..agent.triage import combining, ending, explaining, summary, survey
from ..agent.triage.batch import Batch
from ..agent.triage.desk import Desk, Progress, Request
from .batch.triage_sessions import SessionDesk
from .running import invoke

__all__ = ["Batch", "graph", "triage"]

STEP_LIMIT = 12


class State(Request):
    """The request, and the batch as far as it has come."""

    key: str = ""
    """Finds the run's desk again when the caller gave none."""
    batch: Batch | None = None
    resumed: bool = False
    attempted: Annotated[list[str], operator.add] = []


class Assignment(TypedDict):
    key: str
    group: str


@dataclass
class Context:
    """`triage` brings a desk. Studio and other callers need not: the first node sets one up."""

    desk: SkipJsonSchema[Any] = None


class _Node(Protocol):
    def __call__(self, state: State, *, runtime: Runtime[Context]) -> dict[str, Any]: ...


_desks: dict[str, SessionDesk] = {}


def triage(
    repo: Path | str = ".",
    junit: Sequence[Path | str] = (),
    *,
    settings: Settings | None = None,
    run_suite: bool = False,
    explain: bool = False,
    baseline: Path | str = "",
    fix: bool = False,
    jobs: int = 1,
    scheduler: str = "",
    worker_setup: str = "",
    apply: bool = False,
    branch: str = "",
    on_progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> Batch:
    """Group the failures of the suite, or of the `junit` reports, by cause; with `fix`, patch each group.

    Wrong arguments and bad reports raise UsageError; every other ending is the batch's outcome. Setting
    `cancel` stops it, and the same call then resumes a batch that was being fixed.
    """
    if not Path(repo).is_dir():
        raise UsageError(f"{repo} is not a folder")
    try:
        state = State(
            repo=Path(repo),
            junit=[str(junit)] if isinstance(junit, str | Path) else list(map(str, junit)),
            run_suite=run_suite,
            explain=explain,
            baseline=str(baseline),
            fix=fix,
            jobs=jobs,
            scheduler=scheduler,
            worker_setup=worker_setup,
            apply=apply,
            branch=branch,
        )
    except ValidationError as error:
        raise UsageError(problems_in(error)) from error
    desk = SessionDesk(state, settings or load_settings(repo), on_progress)
    with desk.resources:
        if state.reads_reports_only and not explain and gc.isenabled():
            # A large report makes a million objects and no cycles; scanning them would double the time.
            gc.disable()
            desk.resources.callback(gc.enable)
        try:
            _drive(state, desk, cancel or desk.cancel)
        except RunStoppedError as stop:
            ending.stop(desk, stop)
    return desk.batch


def _drive(state: State, desk: SessionDesk, cancel: threading.Event) -> None:
    """On a thread of its own, because LangGraph answers Ctrl-C by waiting for every running node."""
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(invoke, graph, state, Context(desk), desk.settings, STEP_LIMIT, desk.slots())
        while not run.done():
            try:
                if cancel.is_set():
                    desk.stop_everything()
                wait([run], timeout=0.1)
            except KeyboardInterrupt:
                desk.stop_everything()
        run.result()


def build() -> CompiledStateGraph[State, Context, Request, State]:
    builder = StateGraph(State, context_schema=Context, input_schema=Request)
    builder.add_node("collect", _as_node(survey.collect), input_schema=State)
    builder.add_node("classify", _as_node(survey.classify))
    builder.add_node("group", _as_node(summary.group))
    builder.add_node("diagnose", _as_node(explaining.explain))
    builder.add_node("assign", _as_node(Desk.save))
    builder.add_node("fix_group", _fix_group)
    builder.add_node("combine", _as_node(combining.combine))
    builder.add_node("finish", _as_node(ending.finish, is_last=True))
    builder.add_edge(START, "collect")
    builder.add_conditional_edges("collect", _after_collect)
    builder.add_edge("classify", "group")
    builder.add_conditional_edges("group", _after_group)
    builder.add_conditional_edges("diagnose", _after_diagnose)
    builder.add_conditional_edges("assign", _fan_out, ["fix_group", "combine"])
    builder.add_edge("fix_group", "combine")
    builder.add_edge("combine", "finish")
    builder.add_edge("finish", END)
    return builder.compile(name="triage")


def _after_collect(state: State) -> Literal["classify", "diagnose", "assign", "finish"]:
    return _after_group(state) if state.resumed else "classify"


def _after_group(state: State) -> Literal["diagnose", "assign", "finish"]:
    return "diagnose" if state.explain and state.batch and state.batch.groups else _after_diagnose(state)


def _after_diagnose(state: State) -> Literal["assign", "finish"]:
    return "assign" if state.fix and state.batch and state.batch.groups else "finish"


def _fan_out(state: State) -> list[Send] | Literal["combine"]:
    assert state.batch
    waiting = [group for group in state.batch.groups if group.awaits_fix]
    return [Send("fix_group", Assignment(key=state.key, group=group.id)) for group in waiting] or "combine"


def _fix_group(state: Assignment, *, runtime: Runtime[Context]) -> dict[str, Any]:
    with _desk(state["key"], runtime) as desk:
        desk.fix_group(state["group"])
    return {"attempted": [state["group"]]}


def _as_node(step: Callable[[Desk], None], is_last: bool = False) -> _Node:
    def node(state: State, *, runtime: Runtime[Context]) -> dict[str, Any]:
        key = state.key
        if step is survey.collect and not (runtime.context and runtime.context.desk):
            made = SessionDesk(state, load_settings(state.repo))
            _desks[key := made.batch.id] = made
        with _desk(key, runtime) as desk:
            step(desk)
        if is_last:
            _close(key)
        return {"key": key, "batch": desk.batch, "resumed": desk.resumed}

    return node


@contextmanager
def _desk(key: str, runtime: Runtime[Context]) -> Iterator[SessionDesk]:
    desk = (runtime.context and runtime.context.desk) or _desks.get(key)
    if not desk:
        raise UsageError("this triage has ended: start it again, and it resumes where it can")
    try:
        yield desk
    except BaseException:
        desk.stop_everything()  # Or LangGraph would wait for the other sessions before it reports this.
        _close(key)
        raise


def _close(key: str) -> None:
    if desk := _desks.pop(key, None):
        desk.resources.close()


graph = build()
