"""Batch triage as a LangGraph graph that fans out to the fix graph, and `triage` for calling it."""

import gc
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from langgraph.graph import END, START
from langgraph.runtime import Runtime
from langgraph.types import Send
from pydantic import ValidationError
from pydantic.json_schema import SkipJsonSchema

from ..agent.domain.text import problems_in
from ..agent.errors import RunStoppedError, UsageError
from ..agent.host.files import project_folder
from ..agent.host.settings import Settings, load_settings
from ..agent.triage import classify as classifying
from ..agent.triage import collect as collecting
from ..agent.triage import combine as combining
from ..agent.triage import finish as finishing
from ..agent.triage import groups as grouping
from ..agent.triage.batch import Batch
from ..agent.triage.explain import explain
from ..agent.triage.fix import Fixer
from ..agent.triage.run import OnProgress, Triage
from ..agent.triage.state import TriageOptions, TriageState
from ..agent.workspace.delivery import Destination
from .jobs import drive
from .running import MOST_BRANCHES, Builder, ClosingGraph, Resources, changed, invoke

STEP_LIMIT = 12


@dataclass
class Context(Resources):
    """Owns the project's copy, the executor and the lock on the batch. Any node can open them."""

    settings: SkipJsonSchema[Settings | None] = None
    """By default, those of the repository."""
    on_progress: SkipJsonSchema[OnProgress | None] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.triage: Triage | None = None
        self._fixer: Fixer | None = None
        self._cancel = threading.Event()

    def open(self, state: TriageState) -> Triage:
        """The triage, ready for a step that begins with this state."""
        if self.triage:
            self.triage.begin_step(state)
            return self.triage
        triage = Triage(
            state, self.settings or load_settings(state.repo), drive, self._cancel, self.on_progress
        )
        self._exits.callback(triage.close)
        triage.check_after_pause()
        self.triage = triage
        return triage

    def stop(self) -> None:
        """From any thread."""
        self._cancel.set()
        if self.triage:
            self.triage.stop_sessions()

    def fixer(self, state: TriageState) -> Fixer:
        """The one that all branches share."""
        with self.lock:
            self._fixer = self._fixer or Fixer(self.open(state))
            return self._fixer


def collect(state: TriageState, runtime: Runtime[Context]) -> dict[str, Any]:
    # A checkpointer's thread may still hold what an earlier triage found.
    request = TriageState(**{key: getattr(state, key) for key in TriageOptions.model_fields})
    return changed(state, **dict(collecting.collect(runtime.context.open(request))))


def classify(state: TriageState, runtime: Runtime[Context]) -> dict[str, Any]:
    classifications, polluters = classifying.classify(runtime.context.open(state))
    return changed(state, classifications=classifications, polluters=polluters)


def group(state: TriageState, runtime: Runtime[Context]) -> dict[str, Any]:
    triage = runtime.context.open(state)
    bisected, evidence = grouping.group(triage)
    return changed(state, batch=triage.batch, bisected=bisected, evidence=evidence)


def diagnose(state: TriageState, runtime: Runtime[Context]) -> dict[str, Any]:
    triage = runtime.context.open(state)
    explain(triage)
    return changed(state, batch=triage.batch, stop=triage.stop, cap=replace(triage.cap))


def assign(state: TriageState, runtime: Runtime[Context]) -> dict[str, Any]:
    triage = runtime.context.open(state)
    triage.save()
    return changed(state, slots=triage.executor.slots)


def fix_groups(state: TriageState, runtime: Runtime[Context]) -> dict[str, Any]:
    """One session can clear another's group, so the branches share a batch. The last to end returns it."""
    fixer = runtime.context.fixer(state)
    attempted, is_last = fixer.work()
    done = changed(state, batch=fixer.triage.batch, stop=fixer.triage.stop) if is_last else {}
    return done | ({"attempted": attempted} if attempted else {})


def combine(state: TriageState, runtime: Runtime[Context]) -> dict[str, Any]:
    triage = runtime.context.open(state)
    combined = combining.combine(triage)
    return changed(state, batch=triage.batch, combined=combined)


def finish(state: TriageState, runtime: Runtime[Context]) -> dict[str, Any]:
    triage = runtime.context.open(state)
    finishing.finish(triage)
    return changed(state, batch=triage.batch)


def after_collect(state: TriageState) -> Literal["classify", "diagnose", "assign", "finish"]:
    return after_group(state) if state.resumed else "classify"


def after_group(state: TriageState) -> Literal["diagnose", "assign", "finish"]:
    return "diagnose" if state.explain and state.batch and state.batch.groups else after_diagnose(state)


def after_diagnose(state: TriageState) -> Literal["assign", "finish"]:
    return "assign" if state.fix and state.batch and state.batch.groups else "finish"


def fan_out(state: TriageState) -> list[Send] | Literal["combine"]:
    """One branch per slot, all drawing on one queue: a branch per group would lose their order."""
    assert state.batch
    return [Send("fix_groups", state)] * min(state.slots, len(state.batch.waiting)) or "combine"


def build() -> ClosingGraph:
    builder = Builder(TriageState, context_schema=Context, input_schema=TriageOptions)
    for node in (collect, classify, group, diagnose, assign, fix_groups, combine, finish):
        builder.add_node(node)
    builder.add_edge(START, "collect")
    builder.add_conditional_edges("collect", after_collect)
    builder.add_edge("classify", "group")
    builder.add_conditional_edges("group", after_group)
    builder.add_conditional_edges("diagnose", after_diagnose)
    builder.add_conditional_edges("assign", fan_out, ["fix_groups", "combine"])
    builder.add_edge("fix_groups", "combine")
    builder.add_edge("combine", "finish")
    builder.add_edge("finish", END)
    return builder.compile(name="triage")


graph = build()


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
    against: str = "",
    fix: bool = False,
    jobs: int = 1,
    scheduler: str = "",
    worker_setup: str = "",
    apply: bool = False,
    branch: str = "",
    pr: bool = False,
    signoff: bool = False,
    on_progress: OnProgress | None = None,
    cancel: threading.Event | None = None,
) -> Batch:
    """Group the failures of the suite, or of the `junit` reports, by cause; with `fix`, patch each group.

    Wrong arguments and bad reports raise UsageError; every other ending is the batch's outcome. Setting
    `cancel` stops it, and the same call then resumes a batch that was being fixed.
    """
    try:
        request = TriageOptions(
            repo=project_folder(repo),
            junit=[str(junit)] if isinstance(junit, str | Path) else list(map(str, junit)),
            run_suite=run_suite,
            explain=explain,
            bisect=bisect,
            since=since,
            baseline=str(baseline),
            against=against,
            fix=fix,
            jobs=jobs,
            scheduler=scheduler,
            worker_setup=worker_setup,
            apply=apply,
            branch=branch,
            pr=pr,
            signoff=signoff,
        )
    except ValidationError as error:
        raise UsageError(problems_in(error)) from error
    settings = settings or load_settings(repo)
    with Context(settings, on_progress) as context, ExitStack() as stack:
        if request.reads_reports_only and not explain and gc.isenabled():
            # A large report makes a million objects and no cycles; scanning them would double the time.
            gc.disable()
            stack.callback(gc.enable)
        try:
            return _run(request, context, settings, cancel or threading.Event())
        except RunStoppedError as stop:
            assert context.triage
            finishing.stop(context.triage, stop)
            return context.triage.batch


def apply_triage(
    repo: Path | str, triage_id: str, *, branch: str = "", pr: bool = False, signoff: bool = False
) -> Batch:
    """Deliver a triage's combined patch: to the working tree, a new branch or a pull request."""
    return finishing.deliver_stored(
        Path(repo).resolve(), triage_id, Destination(not (branch or pr), branch, pr, signoff)
    )


def _run(request: TriageOptions, context: Context, settings: Settings, cancel: threading.Event) -> Batch:
    """On a thread of its own, because LangGraph answers Ctrl-C by waiting for every running node."""
    is_interrupted = False
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(invoke, graph, request, context, settings, STEP_LIMIT, MOST_BRANCHES)
        while not run.done():
            try:
                if is_interrupted or cancel.is_set():
                    context.stop()
                wait([run], timeout=0.1)
            except KeyboardInterrupt:
                is_interrupted = True
        batch: Batch = run.result()["batch"]
        return batch
