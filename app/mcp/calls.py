"""Blocking work for an MCP request: on its own thread, reporting progress, and stopped with the request."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from typing import Self, TypeVar

from mcp.server.mcpserver import Context

from ...agent.session.session import Session
from .server import refusals_explained

T = TypeVar("T")
AT_A_TIME = 8
HEARTBEAT_SECONDS = 10


class ToolCall:
    def __init__(self, context: Context, pool: ThreadPoolExecutor) -> None:
        self.cancel = threading.Event()
        self._context, self._pool = context, pool
        self._loop = asyncio.get_running_loop()
        self._steps: asyncio.Queue[str | None] = asyncio.Queue()

    def say(self, step: str) -> None:
        """From any thread."""
        with suppress(RuntimeError):  # The client has gone, and the event loop with it.
            self._loop.call_soon_threadsafe(self._steps.put_nowait, step)

    def follow(self, session: Session) -> None:
        self.say(f"{session.dashboard.current_step} (session {session.loop.id})")

    async def run(self, work: Callable[[], T]) -> T:
        """If the request is cancelled, the work stops as at Ctrl-C: saved, with no process left."""
        future = self._loop.run_in_executor(self._pool, work)
        future.add_done_callback(lambda _: self._steps.put_nowait(None))
        try:
            await self._relay_steps()
        finally:
            self.cancel.set()
            future.cancel()
        with refusals_explained():
            return future.result()

    async def _relay_steps(self) -> None:
        """The last step is repeated during a long test run, since clients give up on a silent call."""
        numbers = count(1)
        step: str | None = "Starting"
        while step is not None:
            await self._context.report_progress(next(numbers), message=step)
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    step = await self._steps.get()


class ToolCalls:
    """Leaving it stops every job, and waits until each has saved its session and cleaned up."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(AT_A_TIME)
        self._cancels: list[threading.Event] = []

    def new(self, context: Context) -> ToolCall:
        job = ToolCall(context, self._pool)
        self._cancels = [job.cancel, *(cancel for cancel in self._cancels if not cancel.is_set())]
        return job

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        for cancel in self._cancels:
            cancel.set()
        self._pool.shutdown()
