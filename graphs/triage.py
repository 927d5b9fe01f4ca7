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

from ..agent.domain.text import problems_in
from ..agent.errors import RunStoppedError, UsageError
from ..agent.host.settings import Settings, load_settings
from ..agent.triage import combine, explain, finish, groups, survey
from ..agent.triage.batch import Batch
from ..agent.triage.fix import FixingTriage
from ..agent.triage.state import OnProgress, Triage, TriageOptions
from ..agent.workspace.delivery import Destination
from .jobs import drive
from .running import invoke

__all__ = ["Batch", "apply_triage", "graph", "triage"]

STEP_LIMIT = 12


class State(TriageOptions):
    """The request, and the batch as far as it has come."""

    key: str = ""
    """Finds the triage again when the caller gave none."""
    batch: Batch | None = None
    resumed: bool = False
    attempted: Annotated[list[str], operator.add] = []


class Assignment(TypedDict):
    key: str
    group: str


@dataclass
class Context:
    """`triage` brings its own. Studio and other callers need not: the first node sets one up."""

    current: SkipJsonSchema[Any] = None


class _Node(Protocol):
    def __call__(self, state: State, *, runtime: Runtime[Context]) -> dict[str, Any]: ...


_under_way: dict[str, FixingTriage] = {}


def triage(
    repo: Path | str = ".",
    junit: Sequence[Path | str] = (),
    *,
    settings: Settings | None = None,
    run_suite: bool = False,
    explain: bool = False,
    bisect: bool = False,
    since: str = "",
    baseline: Path | str = "",
    fix: bool = False,
    jobs: int = 1,
    scheduler: str = "",
    worker_setup: str = "",
    apply: bool = False,
    branch: str = "",
    pr: bool = False,
    on_progress: OnProgress | None = None,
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
            bisect=bisect,
            since=since,
            baseline=str(baseline),
            fix=fix,
            jobs=jobs,
            scheduler=scheduler,
            worker_setup=worker_setup,
            apply=apply,
            branch=branch,
            pr=pr,
        )
    except ValidationError as error:
        raise UsageError(problems_in(error)) from error
    current = FixingTriage(drive, state, settings or load_settings(repo), on_progress)
    with current.resources:
        if state.reads_reports_only and not explain and gc.isenabled():
            # A large report makes a million objects and no cycles; scanning them would double the time.
            gc.disable()
            current.resources.callback(gc.enable)
        try:
            _drive(state, current, cancel or current.cancel)
        except RunStoppedError as stop:
            finish.stop(current, stop)
    return current.batch


def apply_triage(repo: Path | str, triage_id: str, *, branch: str = "", pr: bool = False) -> Batch:
    """Deliver a triage's combined patch: to the working tree, a new branch or a pull request."""
    return finish.deliver_stored(Path(repo).resolve(), triage_id, Destination(not (branch or pr), branch, pr))


def _drive(state: State, current: FixingTriage, cancel: threading.Event) -> None:
    """On a thread of its own, because LangGraph answers Ctrl-C by waiting for every running node."""
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(
            invoke, graph, state, Context(current), current.settings, STEP_LIMIT, current.slots()
        )
        while not run.done():
            try:
                if cancel.is_set():
                    current.stop_everything()
                wait([run], timeout=0.1)
            except KeyboardInterrupt:
                current.stop_everything()
        run.result()


def build() -> CompiledStateGraph[State, Context, TriageOptions, State]:
    builder = StateGraph(State, context_schema=Context, input_schema=TriageOptions)
    builder.add_node("collect", _as_node(survey.collect), input_schema=State)
    builder.add_node("classify", _as_node(survey.classify))
    builder.add_node("group", _as_node(groups.group))
    builder.add_node("diagnose", _as_node(explain.explain))
    builder.add_node("assign", _as_node(Triage.save))
    builder.add_node("fix_group", _fix_group)
    builder.add_node("combine", _as_node(combine.combine))
    builder.add_node("finish", _as_node(finish.finish, is_last=True))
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
    with _triage(state["key"], runtime) as current:
        current.fix_group(state["group"])
    return {"attempted": [state["group"]]}


def _as_node(step: Callable[[Triage], None], is_last: bool = False) -> _Node:
    def node(state: State, *, runtime: Runtime[Context]) -> dict[str, Any]:
        key = state.key
        if step is survey.collect and not (runtime.context and runtime.context.current):
            made = FixingTriage(drive, state, load_settings(state.repo))
            _under_way[key := made.batch.id] = made
        with _triage(key, runtime) as current:
            step(current)
        if is_last:
            _close(key)
        return {"key": key, "batch": current.batch, "resumed": current.resumed}

    return node


@contextmanager
def _triage(key: str, runtime: Runtime[Context]) -> Iterator[FixingTriage]:
    current = (runtime.context and runtime.context.current) or _under_way.get(key)
    if not current:
        raise UsageError("this triage has ended: start it again, and it resumes where it can")
    try:
        yield current
    except BaseException:
        current.stop_everything()  # Or LangGraph would wait for the other sessions before it reports this.
        _close(key)
        raise


def _close(key: str) -> None:
    if current := _under_way.pop(key, None):
        current.resources.close()


graph = build()
