"""What a caller asks to have evaluated, the attempts that this takes, and what they are likely to cost."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..domain.text import problems_in
from ..domain.usage import total_cost
from ..errors import UsageError
from ..host.commands import as_flags, as_options, from_anywhere, given_for
from ..host.secrets.known import project_masker
from ..host.settings import Settings, load_settings
from ..llm.pricing import price
from .checkout import commit_id
from .conditions import Conditions
from .suite import Case, Suite
from .variants import Variant

NOT_FLAGS = ("test_cmd", "allow_edits", "prompts", "max_cost")

ATTEMPT_LIMIT = 100_000

_FROM_THE_REPO = ("test_cmd", "format_cmd", "lint_cmd", "python", "junit", "allow_edits", "test_timeout")

_INSTRUCTION_TOKENS = 700
_REPLY_TOKENS = 300

Key = tuple[str, str, int]
"""Case, variant and repeat."""


class EvaluationOptions(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    suite: str = "example"
    variants: list[str] = []
    repeats: int = Field(default=1, ge=1, le=100)
    cases: list[str] = []
    """Ids; empty means all."""
    out: Path | None = None
    max_cost: float | None = Field(default=None, ge=0)
    """For the whole run; each attempt also has the cap of its settings."""
    jobs: int = Field(default=1, ge=1, le=256)
    scheduler: str = ""
    worker_setup: str = ""
    repo: Path = Path()
    """The project whose settings apply, and whose dashboard lists the evaluation."""
    settings: Settings | None = None
    is_listed: bool = True
    """Whether the dashboard shows it."""

    @classmethod
    def checked(cls, **values: Any) -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            raise UsageError(f"bad argument: {problems_in(error)}") from error

    def arguments(self, plan: "Plan") -> list[str]:
        """Of a command that runs what is missing of the plan."""
        variants = list(map(from_anywhere, self.variants))
        cases = [case.id for case in plan.suite.cases if self.cases]
        chosen = self.model_dump(
            exclude_defaults=True, include={"repeats", "jobs", "scheduler", "worker_setup"}
        )
        chosen |= {"max_cost": self.max_cost} if self.max_cost else {}
        words = [from_anywhere(self.suite), *as_options({"variant": variants, "case": cases, **chosen})]
        given = given_for(self.repo, self.settings) if self.settings else {}
        flags = as_flags({name: value for name, value in given.items() if name not in NOT_FLAGS})
        return list(map(project_masker(self.repo, self.settings).mask, [*words, *flags]))


@dataclass(frozen=True)
class Attempt:
    case: Case
    variant: Variant
    repeat: int
    settings: Settings
    files: str
    """The digest of those that the case is made from."""

    @property
    def key(self) -> Key:
        return self.case.id, self.variant.name, self.repeat

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions.of(self.case, self.files, self.variant, self.settings)

    @property
    def session_id(self) -> str:
        """The same on every run, so that a stopped session is resumed, but only under the same conditions."""
        identity = json.dumps([self.key, self.conditions.model_dump()], sort_keys=True)
        digest = hashlib.sha256(identity.encode()).hexdigest()
        words = re.findall(r"[A-Za-z0-9]+", f"{self.case.id[:60]} {self.variant.name[:40]}")
        return "-".join([*words, str(self.repeat), digest[:8]])


class Estimate(BaseModel):
    """From every attempt succeeding at once to every attempt using all its iterations."""

    planned: int
    to_run: int
    tokens: tuple[int, int]
    cost_usd: tuple[float, float] | None
    """None if a model's price is unknown."""


@dataclass(frozen=True)
class Plan:
    suite: Suite
    variants: list[Variant]
    repeats: int
    attempts: list[Attempt]
    """In running order: variants take turns to go first, so that a provider's bad hour hits them alike."""

    @classmethod
    def of(cls, suite: Suite, variants: list[Variant], repeats: int) -> "Plan":
        """A UsageError names the first case whose commits or settings are wrong."""
        if not 1 <= len(suite.cases) * len(variants) * repeats <= ATTEMPT_LIMIT:
            raise UsageError(f"cases times variants times repeats must be from 1 to {ATTEMPT_LIMIT:,}")
        settings_of = cache(load_settings)
        rows, digests = [], dict[tuple[str, ...], str]()
        for case in suite.cases:
            try:
                project = settings_of(suite.repo_of(case)) if case.repo else None
                pinned = _pinned(case, suite)
                sources = case.repo * (not case.rev), case.setup, case.test_cmd, case.check
                files = digests[sources] = digests.get(sources) or suite.digest_of(case)
            except UsageError as error:
                raise UsageError(f"case {case.id!r}: {error}") from error
            rows.append([(pinned, variant, _settings(case, variant, project), files) for variant in variants])
        attempts = []
        for repeat in range(1, repeats + 1):
            for number, row in enumerate(rows):
                first = (number + repeat - 1) % len(row)
                for case, variant, settings, files in row[first:] + row[:first]:
                    attempts.append(Attempt(case, variant, repeat, settings, files))
        return cls(suite, variants, repeats, attempts)

    def estimate(self, to_run: Sequence[Attempt]) -> Estimate:
        counts = Counter(attempt.variant.name for attempt in to_run)
        low, high = (self._spend(counts, every_iteration) for every_iteration in (False, True))
        costs = None if low[1] is None or high[1] is None else (low[1], high[1])
        return Estimate(
            planned=len(self.attempts), to_run=len(to_run), tokens=(low[0], high[0]), cost_usd=costs
        )

    def _spend(self, counts: Counter[str], every_iteration: bool) -> tuple[int, float | None]:
        tokens, costs = 0, []
        for variant in self.variants:
            settings = variant.settings
            iterations = settings.max_iterations if every_iteration else 1
            calls = min(2 * iterations + 1, settings.max_calls) if every_iteration else 1
            # The evidence widens after each miss.
            evidence = settings.evidence_tokens * (2 if iterations > 1 else 1)
            read, written = calls * (evidence + _INSTRUCTION_TOKENS), calls * _REPLY_TOKENS
            tokens += counts[variant.name] * (read + written)
            cost = price(settings, read, written)
            costs.append(None if cost is None else counts[variant.name] * min(cost, settings.max_cost))
        return tokens, total_cost(costs)


def _pinned(case: Case, suite: Suite) -> Case:
    """Branches move; a result belongs to the commits that they named."""
    revs = {"rev": case.rev, "tests_from": case.tests_from}
    return case.model_copy(
        update={key: commit_id(suite.repo_of(case), rev) for key, rev in revs.items() if rev}
    )


def _settings(case: Case, variant: Variant, project: Settings | None) -> Settings:
    """The variant's, with what the case's own repository says about its tests and its private files."""
    settings = variant.settings
    if project:
        defaults = Settings()
        unset = [key for key in _FROM_THE_REPO if getattr(settings, key) == getattr(defaults, key)]
        ignore = list(dict.fromkeys(settings.ignore + project.ignore))
        settings = settings.changed(ignore=ignore, **{key: getattr(project, key) for key in unset})
    return settings.changed(test_cmd=case.test_cmd or None)
