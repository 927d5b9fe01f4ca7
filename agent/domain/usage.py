"""What a session has spent."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict


class Usage(BaseModel):
    """Totals over every run and resume. `cost_usd` is None when the model's price is unknown."""

    model_config = ConfigDict(extra="forbid")

    calls: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    cost_usd: float | None = 0
    seconds: float = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


def total(usages: Sequence[Usage]) -> Usage:
    sums = {name: sum(getattr(each, name) or 0 for each in usages) for name in Usage.model_fields}
    return Usage.model_validate(sums | {"cost_usd": total_cost([each.cost_usd for each in usages])})


def total_cost(costs: Sequence[float | None]) -> float | None:
    """Unknown if any of them is."""
    return None if None in costs else sum(filter(None, costs))
