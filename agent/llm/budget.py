"""The caps of one run, and waiting without outlasting them."""

import threading
import time

from ..domain.errors import BudgetExhaustedError, CancelledError, OutOfTimeError
from ..domain.text import counted
from ..domain.usage import Usage
from ..host.settings import Settings
from .calls import Call

POLL_SECONDS = 0.05


class Budget:
    """Counts from its construction, and adds every charge to `usage` too."""

    def __init__(self, settings: Settings, usage: Usage, cancel: threading.Event | None) -> None:
        self._settings, self._usage = settings, usage
        self._cancel = cancel or threading.Event()
        self._deadline = time.monotonic() + settings.max_time
        self._calls, self._cost = 0, 0.0
        self._lock = threading.Lock()

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def charge(self, call: Call) -> None:
        with self._lock:
            self._calls += 1
            self._cost += call.cost_usd or 0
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

    def check(self, *, free: bool) -> None:
        """Raises unless a further call may start. The cap on cost never stops a model that is `free`."""
        self.check_time()
        settings = self._settings
        if self._calls >= settings.max_calls:
            cap = counted(settings.max_calls, "model call")
            raise BudgetExhaustedError(f"reached the cap of {cap} (--max-calls)")
        if self._cost >= settings.max_cost and not free:
            raise BudgetExhaustedError(
                f"spent ${self._cost:.4f}, reaching the cap of ${settings.max_cost:g} (--max-cost)"
            )

    def sleep(self, seconds: float) -> None:
        self._cancel.wait(max(0, min(seconds, self.seconds_left)))
        self.check_time()
