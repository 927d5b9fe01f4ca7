"""What a session has spent."""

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
