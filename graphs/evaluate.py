"""Comparing variants on a suite: a graph that fans out to the fix graph, and its Python API."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from langgraph.graph import END, START
from langgraph.runtime import Runtime
from langgraph.types import Send
from pydantic.json_schema import SkipJsonSchema

from ..agent.batch.executor import newest
from ..agent.evaluation.plan import Estimate, EvaluationOptions
from ..agent.evaluation.run import EvaluationRun, OnResult
from ..agent.evaluation.summary import Ending, Evaluation
from ..agent.host.settings import Settings, load_settings
from .jobs import drive
from .running import MOST_BRANCHES, Builder, ClosingGraph, Resources, changed, invoke

STEP_LIMIT = 10


class State(EvaluationOptions):
    """The results are in the folder `out`, from which an evaluation goes on however it was stopped."""

    estimate: Estimate | None = None
    slots: int = 1
    """How many attempts run at once."""
    ending: Annotated[Ending | None, newest] = None
    evaluation: Evaluation | None = None


@dataclass
class Context(Resources):
    """Owns the executor, the cases' checkouts and the lock on the folder. Any node can open them."""

    on_start: SkipJsonSchema[Callable[[Estimate], None] | None] = None
    on_result: SkipJsonSchema[OnResult | None] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.run: EvaluationRun | None = None

    def open(self, state: State) -> EvaluationRun:
        with self.lock:
            self.run = self.run or self._exits.enter_context(
                EvaluationRun.opened(drive, state, self.on_result)
            )
            return self.run


def plan(state: State, runtime: Runtime[Context]) -> dict[str, Any]:
    run = runtime.context.open(state)
    estimate = run.folder.estimate()
    if runtime.context.on_start:
        runtime.context.on_start(estimate)
    run.save("running")
    return changed(state, out=run.folder.out, estimate=estimate, slots=run.executor.slots)


def attempt(state: State, runtime: Runtime[Context]) -> dict[str, Any]:
    """The last branch to end says how the attempts ended."""
    run = runtime.context.open(state)
    is_last = run.work()
    return changed(state, ending=run.ending) if is_last else {}


def summarise(state: State, runtime: Runtime[Context]) -> dict[str, Any]:
    assert state.ending
    evaluation = runtime.context.open(state).save(state.ending)
    return changed(state, ending=evaluation.ending, evaluation=evaluation)


def fan_out(state: State) -> list[Send]:
    """One branch per slot, all drawing on one queue: a branch per attempt would lose the interleaving."""
    return [Send("attempt", state)] * state.slots


def build() -> ClosingGraph:
    builder = Builder(State, context_schema=Context, input_schema=EvaluationOptions)
    for node in (plan, attempt, summarise):
        builder.add_node(node)
    builder.add_edge(START, "plan")
    builder.add_conditional_edges("plan", fan_out, ["attempt"])
    builder.add_edge("attempt", "summarise")
    builder.add_edge("summarise", END)
    return builder.compile(name="evaluate")


graph = build()


def evaluate(
    suite: Path | str,
    variants: Sequence[Path | str] = (),
    *,
    repeats: int = 1,
    cases: Sequence[str] = (),
    out: Path | str | None = None,
    max_cost: float | None = None,
    jobs: int = 1,
    scheduler: str = "",
    worker_setup: str = "",
    repo: Path | str = ".",
    settings: Settings | None = None,
    on_start: Callable[[Estimate], None] | None = None,
    on_result: OnResult | None = None,
) -> Evaluation:
    """Run every case with every variant, `repeats` times, and compare the variants.

    Wrong arguments raise UsageError before any model call. A spent budget or Ctrl-C is the result's
    `ending`; calling again with the same `out` does only what is missing or errored.
    """
    request = EvaluationOptions.checked(
        suite=str(suite),
        variants=[str(variant) for variant in variants],
        repeats=repeats,
        cases=cases,
        out=out,
        max_cost=max_cost,
        jobs=jobs,
        scheduler=scheduler,
        worker_setup=worker_setup,
        repo=repo,
        settings=settings,
    )
    return run_evaluation(request, on_start, on_result)


def run_evaluation(
    request: EvaluationOptions,
    on_start: Callable[[Estimate], None] | None = None,
    on_result: OnResult | None = None,
) -> Evaluation:
    settings = request.settings or load_settings(request.repo)
    with Context(on_start, on_result) as context:
        try:
            final = invoke(graph, request, context, settings, STEP_LIMIT, MOST_BRANCHES)
        except KeyboardInterrupt:
            if not context.run:
                raise
            return context.run.save("interrupted")
    evaluation: Evaluation = final["evaluation"]
    return evaluation
