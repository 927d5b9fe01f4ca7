"""Waiting for a provider no longer than allowed.

Providers run on an event loop because only a task can be stopped in the middle of a read: an HTTP library's
own timeout applies to each read, which a trickling server never exceeds.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import wait
from typing import TypeVar

from .budget import POLL_SECONDS
from .faults import RequestFailedError

T = TypeVar("T")

# Started on import, which happens once, so that two threads never race to start one each.
_LOOP = asyncio.new_event_loop()
threading.Thread(target=_LOOP.run_forever, name="model requests", daemon=True).start()


def result_of(work: Coroutine[None, None, T], seconds: float, check: Callable[[], None]) -> T:
    """Raises RequestFailedError, or whatever `check` raises: it is called all the while."""
    future = asyncio.run_coroutine_threadsafe(asyncio.wait_for(work, seconds), _LOOP)
    try:
        while not wait([future], POLL_SECONDS).done:
            check()
        return future.result()
    except TimeoutError:
        raise RequestFailedError("stalled", f"no whole reply within {seconds:g} s") from None
    finally:
        future.cancel()
