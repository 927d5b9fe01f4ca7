"""The attempts that an evaluation is made of, and what they are likely to cost."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from pydantic import BaseModel

from ..errors import UsageError
from ..host.settings import Settings, load_settings
from ..llm.pricing import price
from .basis import Basis
from .checkout import commit_id
from .suite import Case, Suite
from .variants import Variant

ATTEMPT_LIMIT = 100_000

_FROM_THE_REPO = ("test_cmd", "python", "junit", "allow_edits", "test_timeout")

_INSTRUCTION_TOKENS = 700
_REPLY_TOKENS = 300

Key = tuple[str, str, int]
"""Case, variant and repeat."""


@dataclass(frozen=True)
class Trial:
    case: Case
    variant: Variant
    repeat: int
    settings: Settings

    @property
    def key(self) -> Key:
        return self.case.id, self.variant.name, self.repeat

    @cached_property
    def basis(self) -> Basis:
        return Basis.of(self.case, self.variant, self.settings)

    @property
    def session_id(self) -> str:
        """The same on every run, so that a stopped session is resumed, but only on the same basis."""
        identity = json.dumps([self.key, self.basis.model_dump()], sort_keys=True)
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
    attempts: list[Trial]
    """In running order: variants take turns to go first, so that a provider's bad hour hits them alike."""

    @classmethod
    def of(cls, suite: Suite, variants: list[Variant], repeats: int) -> "Plan":
        """A UsageError names the first case whose commits or settings are wrong."""
        if not 1 <= len(suite.cases) * len(variants) * repeats <= ATTEMPT_LIMIT:
            raise UsageError(f"cases times variants times repeats must be from 1 to {ATTEMPT_LIMIT:,}")
        settings_of = cache(load_settings)
        rows = []
        for case in suite.cases:
            try:
                project = settings_of(suite.repo_of(case)) if case.repo else None
                pinned = _pinned(case, suite)
            except UsageError as error:
                raise UsageError(f"case {case.id!r}: {error}") from error
            rows.append([(pinned, variant, _settings(case, variant, project)) for variant in variants])
        attempts = []
        for repeat in range(1, repeats + 1):
            for number, row in enumerate(rows):
                first = (number + repeat - 1) % len(row)
                for case, variant, settings in row[first:] + row[:first]:
                    attempts.append(Trial(case, variant, repeat, settings))
        return cls(suite, variants, repeats, attempts)

    def estimate(self, to_run: Sequence[Trial]) -> Estimate:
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
            calls = min(2 * iterations + 1, settings.max_calls)
            # The evidence widens after each miss.
            evidence = settings.evidence_tokens * (2 if iterations > 1 else 1)
            read, written = calls * (evidence + _INSTRUCTION_TOKENS), calls * _REPLY_TOKENS
            tokens += counts[variant.name] * (read + written)
            cost = price(settings, read, written)
            costs.append(None if cost is None else counts[variant.name] * min(cost, settings.max_cost))
        return tokens, None if None in costs else sum(filter(None, costs))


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
