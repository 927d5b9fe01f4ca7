"""Waiting for slow work in a way that a cancel or the end of the run's time can break off."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")
POLL_SECONDS = 0.05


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
