"""What a model costs and how much it can read, from the settings or an offline table."""

from contextlib import suppress
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..settings import Settings
from .endpoint import choose_model, embedded_source

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

EMBEDDED_WINDOW = 4096
ASSUMED_WINDOW = 32_768


def price(
    settings: Settings, prompt_tokens: int, completion_tokens: int, cached_tokens: int = 0, model: str = ""
) -> float | None:
    """Dollars, or None if the price is unknown. Cached tokens are a part of the prompt's."""
    model = model or settings.model
    if not model:
        with suppress(UsageError):
            model = choose_model(settings)
    if embedded_source(model):
        return 0.0
    listed = _listed(settings, model, prompt_tokens, completion_tokens, min(cached_tokens, prompt_tokens))
    stated = settings.input_price is not None or settings.output_price is not None
    # The stated prices are those of the main model; a consultant has its own if it is listed.
    if listed and (not stated or model == settings.consult_model != settings.model):
        return float(listed.total_price)
    if not stated:
        return None
    return (
        prompt_tokens * (settings.input_price or 0) + completion_tokens * (settings.output_price or 0)
    ) / 1e6


def context_window(settings: Settings, model: str) -> int:
    if settings.context_window:
        return settings.context_window
    if embedded_source(model):
        return EMBEDDED_WINDOW
    listed = _listed(settings, model, 0, 0, 0)
    return (listed and listed.model.context_window) or ASSUMED_WINDOW


def _listed(
    settings: Settings, model: str, read: int, written: int, cached: int
) -> "PriceCalculation | None":
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=read, output_tokens=written, cache_read_tokens=cached)
    with suppress(LookupError):
        if settings.base_url:
            return calc_price(usage, model, provider_api_url=settings.base_url)
    with suppress(LookupError):
        # A tag such as ":8b" marks weights that the user serves, not the publisher's paid API.
        if model and ":" not in model.removeprefix("ft:"):
            return calc_price(usage, model.rpartition("/")[2])
    return None
