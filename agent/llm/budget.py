"""The caps of one run, and waiting without outlasting them."""

import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Self, TypeVar

from ..domain.text import counted
from ..domain.usage import Usage
from ..errors import BudgetExhaustedError, CancelledError, OutOfTimeError
from ..host.settings import Settings
from .calls import Call

T = TypeVar("T")

POLL_SECONDS = 0.05
NAME_THE_PRICE = "set input_price and output_price, in dollars per million tokens (0 for a free model)"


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
        cap: CostCap,
        cancel: threading.Event | None,
        seconds_spent: Callable[[], float] | None = None,
    ) -> None:
        self._settings, self._usage, self.cap = settings, usage, cap
        self._cancel = cancel or threading.Event()
        began = time.monotonic()
        self._seconds_spent = seconds_spent or (lambda: time.monotonic() - began)
        self._calls = 0
        self._lock = threading.Lock()

    @property
    def seconds_left(self) -> float:
        return self._settings.max_time - self._seconds_spent()

    def count(self, call: Call) -> None:
        """Against the caps alone, for a call that `usage` already holds."""
        with self._lock:
            self._calls += 1
            self.cap.charge(call.cost_usd, max(1, call.prompt_tokens + call.completion_tokens))

    def charge(self, call: Call) -> None:
        self.count(call)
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

    def check(self, is_free: Callable[[], bool]) -> None:
        """Raises unless a further call may start. The cap on cost never stops a model that is free."""
        self.check_time()
        settings = self._settings
        if self._calls >= settings.max_calls:
            cap = counted(settings.max_calls, "model call")
            raise BudgetExhaustedError(f"reached the cap of {cap} (--max-calls)")
        if (objection := self.cap.objection()) and not is_free():
            raise BudgetExhaustedError(objection)

    def check_cost_so_far(self, cost: float | None) -> None:
        """Raises if a reply that is still arriving has used up what was left."""
        if cost and self.cap.spent + cost >= self.cap.dollars:
            raise BudgetExhaustedError(CostCap(self.cap.dollars, spent=self.cap.spent + cost).objection())

    def sleep(self, seconds: float) -> None:
        self._cancel.wait(max(0, min(seconds, self.seconds_left)))
        self.check_time()


def wait_for(work: Callable[[], T], check: Callable[[], None]) -> T:
    """Does the work on a thread, which is left behind when `check` raises: that is called all the while."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    # A pool's threads would keep the process from ending.
    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    while not wait([result], POLL_SECONDS).done:
        check()
    return result.result()
