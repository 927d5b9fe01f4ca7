"""Improving a variant's prompts: the Python API. Each trial is a run of the evaluation graph."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from ..agent.errors import UsageError
from ..agent.evaluation.improvement.record import Improvement, ImprovementOptions
from ..agent.evaluation.improvement.run import ImprovementRun
from ..agent.evaluation.run import OnResult
from ..agent.host.settings import Settings
from .evaluate import run_evaluation


def improve(
    suite: Path | str,
    variant: Path | str = "",
    *,
    out: Path | str,
    max_cost: float | None = None,
    candidates: int = 8,
    seed: int = 0,
    repeats: int = 1,
    jobs: int = 1,
    scheduler: str = "",
    worker_setup: str = "",
    repo: Path | str = ".",
    settings: Settings | None = None,
    on_progress: Callable[[str], None] = lambda _: None,
    on_result: OnResult | None = None,
) -> Improvement:
    """Learn better prompts on half of the cases, and compare the best with `variant` on the other half.

    Wrong arguments and too few cases raise UsageError before any model call. A spent budget or Ctrl-C is
    the result's `ending`; calling again with the same `out` goes on.
    """
    request = ImprovementOptions.checked(
        suite=str(suite),
        variants=[str(variant)] * bool(variant),
        out=out,
        max_cost=max_cost,
        candidates=candidates,
        seed=seed,
        repeats=repeats,
        jobs=jobs,
        scheduler=scheduler,
        worker_setup=worker_setup,
        repo=repo,
        settings=settings,
    )
    run = ImprovementRun(request, partial(run_evaluation, on_result=on_result), on_progress)
    if not find_spec("gepa"):
        raise UsageError('improve needs gepa: in debugloop\'s checkout, run `pip install ".[improve]"`')
    return run.run()
