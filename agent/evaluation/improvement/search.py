"""GEPA's search: it picks a parent that is best on some case, and keeps a child that beats it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from .record import START

CASES_PER_PROPOSAL = 4


class Subject(Protocol):
    """Candidates are known by name. Nothing here raises: gepa would swallow it."""

    def scores(self, candidate: str, cases: Sequence[str]) -> list[float]: ...

    def propose(self, parent: str, cases: Sequence[str]) -> str:
        """A new candidate, or the parent if none came."""

    def is_over(self) -> bool: ...


class _Adapter:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._shown = Counter[int]()

    def evaluate(
        self, batch: list[str], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[str, str]:
        return EvaluationBatch(batch, self._subject.scores(candidate["name"], batch), batch)

    def make_reflective_dataset(
        self,
        candidate: dict[str, str],
        eval_batch: EvaluationBatch[str, str],
        components_to_update: list[str],
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        return {"name": [{"case": case} for case in eval_batch.outputs]}

    def propose_new_texts(
        self, candidate: dict[str, str], dataset: Mapping[str, Sequence[Mapping[str, Any]]], _: list[str]
    ) -> dict[str, str]:
        return {"name": self._subject.propose(candidate["name"], [each["case"] for each in dataset["name"]])}

    def next_minibatch_ids(self, loader: Any, state: Any) -> list[int]:
        """The cases that no candidate has fixed take turns. Then come those that cost most."""
        best = state.pareto_front_valset
        hardest = sorted(loader.all_ids(), key=lambda at: (best[at] > 0.5, self._shown[at], best[at]))
        self._shown.update(chosen := hardest[:CASES_PER_PROPOSAL])
        return chosen


class _Silence:
    log: Callable[[str], None] = staticmethod(lambda _: None)


def search(subject: Subject, cases: list[str], seed: int) -> None:
    """The same seed and the same scores give the same steps, which is how a search is resumed."""
    adapter: Any = _Adapter(subject)
    silence: Any = _Silence()
    optimize(
        {"name": START},
        cases,
        adapter=adapter,
        batch_sampler=adapter,
        skip_perfect_score=False,
        stop_callbacks=lambda gepa_state: subject.is_over(),
        logger=silence,
        seed=seed,
    )
