"""The caps of one run, and what each call is charged against them."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..domain.text import counted
from ..domain.usage import Usage
from ..errors import BudgetExhaustedError, CancelledError, OutOfTimeError, UsageError
from ..host.settings import Settings
from .calls import Call, read_calls
from .pricing import CACHE_READ_FACTOR, price
from .provider import Completion, Request

NAME_THE_PRICE = "set input_price and output_price, in dollars per million tokens (0 for a free model)"
_LONG_REPLY_TOKENS = 2000
"""A shorter reply is let finish past the cap on cost, since little is saved by losing it."""
_TOKENS_PER_SECOND = 40
"""What a model is taken to have spent on reasoning that it does not show, when no bill comes."""


@dataclass
class CostCap:
    """What one run or one batch may spend: dollars, and tokens where no price is known."""

    dollars: float
    unpriced_tokens: float = 0
    spent: float = 0
    unpriced_spent: int = 0

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.max_cost, settings.unpriced_allowance)

    def charge(self, cost: float | None, tokens: int) -> None:
        self.spent += cost or 0
        self.unpriced_spent += tokens if cost is None else 0

    def refuse_unpriced(self) -> None:
        """For when a model is known to have no price, though it has not been charged here."""
        self.unpriced_tokens, self.unpriced_spent = 0, self.unpriced_spent or 1

    def objection(self) -> str:
        """Why no more may be spent; empty while there is room."""
        if self.spent >= self.dollars:
            return f"spent ${self.spent:.4f}, reaching the cap of ${self.dollars:g} (--max-cost)"
        if not self.unpriced_spent or self.unpriced_spent < self.unpriced_tokens:
            return ""
        if not self.unpriced_tokens:
            return f"a model's price is unknown, so the cap on cost cannot be kept: {NAME_THE_PRICE}"
        return (
            f"used {self.unpriced_spent:,} tokens at an unknown price, reaching the cap of "
            f"{self.unpriced_tokens:,} (max_unpriced_tokens): raise it, or {NAME_THE_PRICE}"
        )


class Budget:
    """Adds every charge to `usage` too. Without `seconds_spent`, time counts from its construction."""

    def __init__(
        self,
        settings: Settings,
        usage: Usage,
        log: Path,
        cap: CostCap,
        cancel: threading.Event | None,
        seconds_spent: Callable[[], float] | None,
        calls_made: Sequence[Call],
    ) -> None:
        self._settings, self._usage, self.cap = settings, usage, cap
        self._cancel = cancel or threading.Event()
        began = time.monotonic()
        self._seconds_spent = seconds_spent or (lambda: time.monotonic() - began)
        self._calls = 0
        self._lock = threading.Lock()
        self._served_by: dict[str, str] = {}
        self._billed: set[str] = set()
        self._never_priced = _never_priced(log) if usage.cost_usd is None else set()
        for call in calls_made:
            if call.prompt_tokens:  # The log also has the attempts that were refused, and cost nothing.
                self._count(call)

    @property
    def seconds_left(self) -> float:
        return self._settings.max_time - self._seconds_spent()

    def _count(self, call: Call) -> None:
        """Against the caps alone."""
        saved = round(call.cached_tokens * (1 - CACHE_READ_FACTOR))
        with self._lock:
            self._calls += 1
            self.cap.charge(call.cost_usd, max(1, call.prompt_tokens - saved + call.completion_tokens))

    def charge(self, call: Call, request: Request, completion: Completion) -> None:
        """Fills in the call's tokens and cost."""
        _count_tokens(call, request, completion)
        call.cost_usd = self._cost_of(call, completion)
        if call.cost_usd:
            self._billed.add(call.model)
        self._count(call)
        with self._lock:
            usage = self._usage
            usage.calls += 1
            usage.prompt_tokens += call.prompt_tokens
            usage.cached_tokens += call.cached_tokens
            usage.completion_tokens += call.completion_tokens
            known = usage.cost_usd is not None and call.cost_usd is not None
            usage.cost_usd = (usage.cost_usd or 0) + (call.cost_usd or 0) if known else None

    def check_time(self) -> None:
        """Raises once the run is cancelled or its time is up."""
        if self._cancel.is_set():
            raise CancelledError("the run was cancelled")
        if self.seconds_left <= 0:
            raise OutOfTimeError(self._settings.max_time)

    def check(self, model: str) -> None:
        """Raises unless a further call may go to it. The cap on cost never stops a model that is free."""
        self.check_time()
        if self._calls >= self._settings.max_calls:
            cap = counted(self._settings.max_calls, "model call")
            raise BudgetExhaustedError(f"reached the cap of {cap} (--max-calls)")
        if not self.cap.unpriced_tokens and model in self._never_priced and self._rate(model) is None:
            self.cap.refuse_unpriced()  # Its first reply came in an earlier run.
        if (objection := self.cap.objection()) and (model in self._billed or self._rate(model) != 0):
            raise BudgetExhaustedError(objection)

    def check_arriving(self, request: Request, completion: Completion) -> None:
        """Raises if a reply that is still arriving has used up what was left."""
        self.check_time()
        if (written := completion.characters // 4) > _LONG_REPLY_TOKENS and not completion.is_whole:
            read = completion.prompt_tokens or request.estimated_tokens
            cost = price(self._settings, read, written, completion.cached_tokens, model=request.model)
            if cost and self.cap.spent + cost >= self.cap.dollars:
                raise BudgetExhaustedError(CostCap(self.cap.dollars, spent=self.cap.spent + cost).objection())

    def sleep(self, seconds: float) -> None:
        self._cancel.wait(max(0, min(seconds, self.seconds_left)))
        self.check_time()

    def _rate(self, model: str) -> float | None:
        return price(self._settings, 1000, 1000, model=model)

    def _cost_of(self, call: Call, completion: Completion) -> float | None:
        counts = call.prompt_tokens, call.completion_tokens, call.cached_tokens, call.cache_write_tokens
        # A deployment or an alias has any name, but its reply tells the model behind it.
        self._served_by[call.model] = completion.model or self._served_by.get(call.model, "")
        for name in filter(None, (call.model, self._served_by[call.model])):
            if (cost := price(self._settings, *counts, name, completion.cost_usd)) is not None:
                return cost
        # The price may have been in the part of the reply that is lost, so the run is not stopped for it.
        return None if completion.is_whole or self.cap.unpriced_spent else 0


def _count_tokens(call: Call, request: Request, completion: Completion) -> None:
    """As the server counted them, or else by estimate."""
    call.prompt_tokens = completion.prompt_tokens or request.estimated_tokens
    call.completion_tokens = completion.completion_tokens or completion.characters // 4
    if not completion.is_whole:
        # A server bills what the model wrote until the line was lost, whether or not it arrived.
        probable = max(completion.characters // 4, int(call.seconds * _TOKENS_PER_SECOND))
        call.completion_tokens = max(call.completion_tokens, min(probable, request.max_tokens or probable))
    call.cached_tokens = min(completion.cached_tokens, call.prompt_tokens)
    call.cache_write_tokens = min(completion.cache_write_tokens, call.prompt_tokens - call.cached_tokens)


def _never_priced(log: Path) -> set[str]:
    """The models that have replied, and never with a price."""
    with suppress(UsageError):
        calls = read_calls(log)
        priced = {call.model for call in calls if call.cost_usd or (call.cost_usd == 0 and not call.error)}
        return {call.model for call in calls if call.cost_usd is None} - priced
    return set()
