"""Comparing variants on a suite: a graph that fans out to the fix graph, and its Python API."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send
from pydantic.json_schema import SkipJsonSchema

from ..agent.evaluation.campaign import Campaign, OnResult
from ..agent.evaluation.options import EvaluationOptions
from ..agent.evaluation.plan import Estimate
from ..agent.evaluation.summary import Ending, Evaluation
from ..agent.host.settings import Settings, load_settings
from .jobs import drive
from .running import invoke

__all__ = ["Estimate", "Evaluation", "evaluate", "graph"]

_STEP_LIMIT = 10


class State(EvaluationOptions):
    estimate: Estimate | None = None
    ending: Ending = "complete"
    evaluation: Evaluation | None = None


@dataclass
class Context:
    """With no campaign, as in Studio, each node opens one for itself and attempts run one at a time."""

    campaign: SkipJsonSchema[Any] = None


@contextmanager
def _campaign(state: State, runtime: Runtime[Context]) -> Iterator[Campaign]:
    if shared := _shared(runtime):
        yield shared
    else:
        with Campaign.opened(drive, state) as campaign:
            campaign.ending = state.ending
            yield campaign


def _shared(runtime: Runtime[Context]) -> Campaign | None:
    return runtime.context.campaign if runtime.context else None


def plan(state: State, runtime: Runtime[Context]) -> dict[str, Any]:
    with _campaign(state, runtime) as campaign:
        campaign.save("running")
        return {"out": campaign.ledger.out, "estimate": campaign.ledger.estimate(), "ending": "complete"}


def fan_out(state: State, runtime: Runtime[Context]) -> list[Send]:
    """One branch per slot, all drawing on one queue: a branch per attempt would lose the interleaving."""
    shared = _shared(runtime)
    return [Send("attempt", state)] * (shared.executor.slots if shared else 1)


def attempt(state: State, runtime: Runtime[Context]) -> dict[str, Any]:
    with _campaign(state, runtime) as campaign:
        campaign.work()
        return {} if _shared(runtime) else {"ending": campaign.ending}


def summarise(state: State, runtime: Runtime[Context]) -> dict[str, Any]:
    with _campaign(state, runtime) as campaign:
        evaluation = campaign.save(campaign.ending)
        return {"ending": evaluation.ending, "evaluation": evaluation}


def build() -> CompiledStateGraph[State, Context, EvaluationOptions, State]:
    builder = StateGraph(State, context_schema=Context, input_schema=EvaluationOptions)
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
    with Campaign.opened(drive, request, on_result) as campaign:
        if on_start:
            on_start(campaign.ledger.estimate())
        try:
            final = invoke(graph, request, Context(campaign), settings, _STEP_LIMIT, campaign.executor.slots)
        except KeyboardInterrupt:
            return campaign.save("interrupted")
        evaluation: Evaluation = final["evaluation"]
        return evaluation
