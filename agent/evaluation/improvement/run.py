"""An improvement under way. Each trial is an evaluation in a folder of its own, so none is paid for twice."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from ...domain.text import dollars
from ...domain.usage import Usage, total
from ...errors import BudgetExhaustedError, ModelUnavailableError, UnrunnableTestsError, UsageError
from ...host.commands import as_options, command
from ...host.files import set_apart, write_atomically
from ...host.locks import sole_writer
from ...host.secrets.known import project_masker
from ...host.settings import load_settings
from ...llm.budget import CostCap
from ...llm.calls import spent_in
from ...llm.client import ContextOverflowError, ModelClient
from ...llm.prompts import Prompts
from ...session.schema import now
from ..folder import EvaluationFolder
from ..plan import EvaluationOptions
from ..summary import Ending, Evaluation, Result
from . import proposal
from .record import START, Candidate, Improvement, ImprovementOptions
from .split import split

Evaluate = Callable[[EvaluationOptions], Evaluation]

_MARGIN = 1.25
"""On what the held-out cases are likely to cost, which the search leaves unspent."""


class _StoppedError(Exception):
    def __init__(self, ending: Ending, warnings: Sequence[str] = ()) -> None:
        self.ending, self.warnings = ending, list(warnings)


class ImprovementRun:
    def __init__(
        self, request: ImprovementOptions, evaluate: Evaluate, announce: Callable[[str], None]
    ) -> None:
        """Validates everything, and neither writes nor spends."""
        self.out = out = request.out.expanduser().resolve()
        self._settings = request.settings or load_settings(request.repo)
        self._request, self._evaluate, self._announce = request, evaluate, announce
        self._plan = EvaluationFolder.of(request.evaluation(out=out / "learning" / START)).plan
        [self._start] = self._plan.variants
        self._given = request.variants[0] if request.variants else self._start.settings.prompts
        learning, held_out = split(self._plan.suite, request.seed)
        self.file = out / "improvement.json"
        self.record = Improvement(
            created_at=now(),
            suite=self._plan.suite.name,
            baseline=self._start.name,
            out=out,
            learning_cases=learning,
            held_out_cases=held_out,
            candidates=[Candidate(name=START)],
        )
        if out.exists() and not self.file.exists() and any(out.glob("[!.]*")):
            raise UsageError(f"{out} holds files but no improvement: choose another --out")
        self._results: dict[str, list[Result]] = {}
        self._proposals = 0
        self._stop: BaseException | None = None

    def run(self) -> Improvement:
        with self._held():
            try:
                if not self.record.best:
                    self._search()
                self._judge()
                self.record.ending = "complete"
            except _StoppedError as stop:
                self.record.ending, self.record.warnings = stop.ending, stop.warnings
            except KeyboardInterrupt:
                self.record.ending = "interrupted"
            self._save()
        return self.record

    def scores(self, candidate: str, cases: Sequence[str]) -> list[float]:
        with self._noting_stop():
            if not self._stop:
                self._try(candidate, cases)
                return [self._score(candidate, case) for case in cases]
        return [0.0] * len(cases)

    def propose(self, parent: str, cases: Sequence[str]) -> str:
        with self._noting_stop():
            if not self._stop:
                if len(self.record.candidates) <= self._proposals + 1:
                    self.record.candidates.append(self._proposed(parent, cases))
                    self._save()
                self._proposals += 1
                candidate = self.record.candidates[self._proposals]
                said = f"refused, since {candidate.refusal}" if candidate.refusal else candidate.idea
                self._announce(f"{candidate.name} of {self._request.candidates}: {said}")
                return parent if candidate.refusal else candidate.name
        return parent

    def is_over(self) -> bool:
        return bool(self._stop) or self._proposals >= self._request.candidates

    def _search(self) -> None:
        from .search import search

        record = self.record
        learning, held_out = len(record.learning_cases), len(record.held_out_cases)
        self._announce(f"Learning from {learning} cases; {held_out} are held out")
        self._try(START, record.learning_cases)
        search(self, record.learning_cases, self._request.seed)
        best = max(record.candidates, key=lambda each: -math.inf if each.score is None else each.score)
        is_spent = isinstance(self._stop, _StoppedError) and self._stop.ending == "budget_exhausted"
        if self._stop and not (is_spent and best.name != START):
            raise self._stop
        record.best = best.name
        self._save()

    def _judge(self) -> None:
        record = self.record
        if record.best == START:
            record.verdict = "same"
            record.explanation = f"No gain: no candidate beat {record.baseline} on the learning cases."
            return
        best, folder = Prompts.load(self._argument(record.best)), self.out / "improved"
        if not (record.variant and folder.exists()):
            proposal.write_variant(folder, best.sources, self._start, self._given)
            diff = proposal.difference(Prompts.load(self._start.settings.prompts), best)
            write_atomically(self.out / "improved.diff", diff.encode())
        record.variant = folder
        self._announce(f"Comparing {record.best} with {record.baseline} on the held-out cases")
        variants = [self._given, str(folder)]
        evaluation = self._evaluated(self.out / "held-out", variants, record.held_out_cases, self._left())
        [record.comparison], record.warnings = evaluation.comparisons, evaluation.warnings
        record.verdict = record.comparison.verdict
        opening = "On" if record.verdict == "b_better" else "No gain is shown on"
        record.explanation = f"{opening} the held-out cases: {record.comparison.explanation}"

    def _try(self, name: str, cases: Sequence[str]) -> None:
        if {result.case for result in self._results.get(name, [])}.issuperset(cases):
            return
        room = self._left() if name == START else self._room()
        evaluation = self._evaluated(self.out / "learning" / name, [self._argument(name)], cases, room)
        if name == START and not evaluation.done:
            raise UnrunnableTestsError(" ".join(evaluation.warnings))
        self._results[name], [summary] = evaluation.results, evaluation.variants
        candidate = next(each for each in self.record.candidates if each.name == name)
        candidate.attempts, candidate.fixed = summary.attempts, summary.fixed
        if {result.case for result in evaluation.results}.issuperset(self.record.learning_cases):
            candidate.score = fmean(self._score(name, case) for case in self.record.learning_cases)
        self._announce(f"{name} fixed {summary.fixed} of {summary.attempts}")
        self._save()

    def _score(self, name: str, case: str) -> float:
        """One more fix outweighs any saving in tokens, and giving up sooner saves nothing."""
        samples = [each for each in self._results[name] if each.case == case and each.is_sample]
        usual = max(1, fmean(each.usage.tokens for each in self._results[START]))
        weight = 1 / (2 * len(self._results[START]))
        scores = [each.fixed * (1 - weight / (1 + usual / max(1, each.usage.tokens))) for each in samples]
        return fmean(scores or [0])

    def _evaluated(
        self, out: Path, variants: list[str], cases: Sequence[str], room: float | None
    ) -> Evaluation:
        is_listed = len(variants) > 1
        evaluation = self._evaluate(
            self._request.evaluation(
                out=out, variants=variants, cases=cases, max_cost=room, is_listed=is_listed
            )
        )
        if evaluation.ending != "complete":
            raise _StoppedError(evaluation.ending, evaluation.warnings)
        if "provider_error" in evaluation.open_errors:
            raise _StoppedError("model_unavailable", evaluation.warnings)
        return evaluation

    def _proposed(self, parent: str, cases: Sequence[str]) -> Candidate:
        candidate = Candidate(name=f"candidate-{len(self.record.candidates)}", parent=parent)
        prompts = Prompts.load(self._start.settings.prompts if parent == START else self._argument(parent))
        samples = (each for each in self._results[parent] if each.case in cases and each.is_sample)
        worst_first = sorted(samples, key=lambda each: (not each.fixed, each.usage.tokens))
        results = list({each.case: each for each in worst_first}.values())[::-1]
        client, sessions = self._proposer(), self.out / "learning" / parent / "sessions"
        try:
            reply, seen = proposal.ask(client, prompts, results, sessions, self.record.candidates[1:])
            sources, candidate.idea = proposal.edited(prompts, reply, seen, client.is_small)
            for other in self.record.candidates[1:]:
                if not other.refusal and Prompts.load(self._argument(other.name)).sources == sources:
                    raise UsageError(f"it is the same as {other.name}")
            proposal.write_variant(Path(self._argument(candidate.name)), sources, self._start, self._given)
        except (UsageError, ContextOverflowError) as error:
            candidate.refusal = str(error).replace(f"{self._argument(candidate.name)}/", "")
        except (BudgetExhaustedError, ModelUnavailableError) as error:
            ending: Ending = (
                "budget_exhausted" if error.outcome == "budget_exhausted" else "model_unavailable"
            )
            raise _StoppedError(ending, [str(error)]) from error
        return candidate

    def _proposer(self) -> ModelClient:
        settings, room = self._start.settings, self._room()
        settings = settings.changed(model=settings.consult_model or settings.model, prompts="default")
        cap = CostCap(math.inf, math.inf) if room is None else CostCap(room)
        masker = project_masker(self._request.repo, self._settings)
        return ModelClient(settings, Usage(), self.out / "calls.jsonl", masker, cap=cap)

    def _argument(self, name: str) -> str:
        return self._given if name == START else str(self.out / "candidates" / name)

    def _left(self) -> float | None:
        self._count()
        cap = self._request.max_cost
        return None if cap is None else max(0, cap - (self.record.usage.cost_usd or 0))

    def _room(self) -> float | None:
        """What the search may still spend."""
        left, start = self._left(), self.record.candidates[0]
        share = len(self.record.held_out_cases) / len(self.record.learning_cases)
        reserve = _MARGIN * 2 * share * (start.usage.cost_usd or 0)
        if left is not None and reserve and left <= reserve:
            kept = f"The search has no room left: about {dollars(reserve)} is kept for the held-out cases."
            raise _StoppedError("budget_exhausted", [f"{kept} Raise --max-cost to go on."])
        return None if left is None else left - reserve

    def _count(self) -> None:
        def spent(pattern: str) -> Usage:
            return total(list(map(spent_in, self.out.glob(pattern))))

        for candidate in self.record.candidates:
            candidate.usage = spent(f"learning/{candidate.name}/sessions/*/calls.jsonl")
        others = spent("calls.jsonl"), spent("held-out/sessions/*/calls.jsonl")
        self.record.usage = total([*others, *(each.usage for each in self.record.candidates)])

    def _save(self) -> None:
        request, record = self._request, self.record
        own = request.model_dump(exclude_defaults=True, include={"seed", "candidates"})
        words = *request.arguments(self._plan), *as_options(own), "--out", str(self.out)
        record.next_steps = [command(request.repo.resolve(), "improve", *words)] * (
            record.ending != "complete"
        )
        self._count()
        record.save(self.file)

    @contextmanager
    def _noting_stop(self) -> Iterator[None]:
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            self._stop = error

    @contextmanager
    def _held(self) -> Iterator[None]:
        with sole_writer(self.out, UsageError(f"another improvement is writing to {self.out}: wait for it")):
            set_apart(self.out)
            if self.file.exists():
                earlier, ours = Improvement.load(self.file), self.record
                if (earlier.baseline, earlier.held_out_cases, earlier.learning_cases) != (
                    ours.baseline,
                    ours.held_out_cases,
                    ours.learning_cases,
                ):
                    raise UsageError(f"{self.out} is of another variant, seed or suite: choose another --out")
                # Until the held-out cases have been seen, the search may be taken further.
                best = earlier.best * (self.out / "held-out").exists()
                self.record = earlier.model_copy(update={"out": self.out, "best": best, "warnings": []})
                self.record.variant = earlier.variant if best else None
            self.record.ending, self.record.verdict, self.record.explanation = (
                "running",
                "too_little_data",
                "",
            )
            self._save()
            (self.out / "report.html").unlink(
                missing_ok=True
            )  # Each trial removes the page that it links to.
            yield
