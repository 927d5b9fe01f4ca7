"""Reading a server's answer, of which nothing can be taken for granted."""

from ...domain.text import printable
from ..provider import Completion

_LARGEST = 10**9


def at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def name(value: object) -> str:
    return printable(value[:200]) if isinstance(value, str) else ""


def amount(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < _LARGEST**2 else None


def count(value: object, *keys: str) -> int:
    number = amount(at(value, *keys)) or 0
    return int(number) if number < _LARGEST else 0


def read_bill(body: object, read: str, written: str, reply: Completion) -> None:
    """Takes in what is owed, from usage in OpenAI's shape under these names."""
    reply.id, reply.model = name(at(body, "id")) or reply.id, name(at(body, "model")) or reply.model
    if not (usage := at(body, "usage")):
        return
    prompt, completion = count(usage, read), count(usage, written)
    reasoning = count(usage, f"{written}_details", "reasoning_tokens") or count(usage, "reasoning_tokens")
    # xAI and Gemini count reasoning in the total only. Without a total, its size may give that away.
    if prompt and (total := count(usage, "total_tokens")):
        completion = max(completion, total - prompt)
    if reasoning > completion:
        completion += reasoning
    reply.prompt_tokens, reply.completion_tokens = prompt, completion
    reply.cached_tokens = count(usage, f"{read}_details", "cached_tokens")
    stored = count(usage, f"{read}_details", "cache_write_tokens")
    reply.cache_write_tokens = stored or count(usage, "cache_creation_input_tokens")
    reply.cost_usd = reported_cost(usage)


def reported_cost(usage: object) -> float | None:
    """In dollars, as xAI, Perplexity or OpenRouter gives it."""
    if (ticks := amount(at(usage, "cost_in_usd_ticks"))) is not None:
        return ticks / 1e10
    cost = amount(at(usage, "cost", "total_cost") or at(usage, "cost"))
    if cost is not None and at(usage, "is_byok"):
        # With the user's own key behind a router, `cost` is the router's fee alone.
        cost += amount(at(usage, "cost_details", "upstream_inference_cost")) or 0
    return cost
