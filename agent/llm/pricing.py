"""What a model costs and how much it can read, from the settings or an offline table."""

import re
from contextlib import suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ..errors import UsageError
from ..host.settings import Settings
from .endpoint import choose_model, embedded_source

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

EMBEDDED_WINDOW = 4096
ASSUMED_WINDOW = 32_768
CACHE_WRITE_FACTOR = 1.25
"""Of a stated input price. Anthropic and OpenAI both ask this much."""
CACHE_READ_FACTOR = 0.1
"""Of a stated input price, unless `cached_input_price` is stated too; and of a token at no known price."""
# Nobody but their makers can run these, so a server nearby that offers one passes the request on.
_CLOSED_WEIGHTS = re.compile(r"(?:^|[/.:])(?:gpt-[0-9]|o[0-9]|claude-|gemini-|grok-)")
_BEDROCK = re.compile(r"(?:[a-z-]+\.)?(?:amazon|anthropic|deepseek|meta|mistral|openai|qwen)\.")


def price(
    settings: Settings,
    prompt_tokens: int,
    completion_tokens: int,
    cached_tokens: int = 0,
    cache_write_tokens: int = 0,
    model: str = "",
    reported: float | None = None,
) -> float | None:
    """Dollars, or None if the price is unknown. Both kinds of cache tokens are a part of the prompt's.

    What the server has `reported` beats the table, and stated prices too unless they come to more.
    """
    model = model or settings.model
    if not model:
        with suppress(UsageError):
            model = choose_model(settings)
    if embedded_source(model):
        return 0.0
    listed = _listed(settings, model, prompt_tokens, completion_tokens, cached_tokens, cache_write_tokens)
    if listed and _is_self_hosted(settings, model):
        listed = None
    stated = settings.input_price, settings.output_price
    # The stated prices are those of the main model; a consultant has its own if it is listed.
    if stated == (None, None) or (listed and model == settings.consult_model != settings.model):
        return float(listed.total_price) if listed and reported is None else reported
    if None in stated and not listed:
        return reported  # Half a price would count the other half as free.
    counts = prompt_tokens - cached_tokens + cache_write_tokens * (CACHE_WRITE_FACTOR - 1), completion_tokens
    looked_up = (float(listed.input_price), float(listed.output_price)) if listed else (0.0, 0.0)
    halves = zip(counts, stated, looked_up, strict=True)
    cost = sum(table if rate is None else count * rate / 1e6 for count, rate, table in halves)
    if (full := settings.input_price) is not None:
        rate = (
            full * CACHE_READ_FACTOR if settings.cached_input_price is None else settings.cached_input_price
        )
        cost += cached_tokens * rate / 1e6
    return max(cost, reported or 0)


def context_window(settings: Settings, model: str) -> int:
    if settings.context_window:
        return settings.context_window
    if embedded_source(model):
        return EMBEDDED_WINDOW
    listed = _listed(settings, model)
    return (listed and listed.model.context_window) or ASSUMED_WINDOW


def _is_self_hosted(settings: Settings, model: str) -> bool:
    if _CLOSED_WEIGHTS.search(model):
        return False
    host = urlsplit(settings.base_url.strip()).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_private
    return host == "localhost" or host.endswith((".localhost", ".local", ".internal"))


def _listed(
    settings: Settings, model: str, read: int = 0, written: int = 0, cached: int = 0, stored: int = 0
) -> "PriceCalculation | None":
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=read, output_tokens=written, cache_read_tokens=cached, cache_write_tokens=stored
    )
    with suppress(LookupError):
        if settings.base_url:
            return calc_price(usage, model, provider_api_url=settings.base_url)
    with suppress(LookupError):
        # A tag such as ":8b" marks weights that the user serves, not the publisher's paid API.
        if model and (":" not in model or _CLOSED_WEIGHTS.search(model)):
            return calc_price(usage, model.rpartition("/")[2])
    with suppress(LookupError):
        if _BEDROCK.match(model):
            return calc_price(usage, model, provider_id="aws")
    return None
