"""Running many sessions at once, on this machine or a cluster, under one budget."""

import math
import signal
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from types import FrameType
from typing import Generic, Protocol, Self, TypeVar

from ..domain.usage import Usage
from ..errors import BudgetExhaustedError, UsageError
from ..host.secrets.known import project_masker
from ..host.settings import Settings
from ..llm.budget import CostCap
from ..llm.pricing import price
from ..loop.toolkit import OnProgress
from ..session.session import Session
from ..session.store import SessionFolder
from .job import Builds, Drive, Job, JobResult, is_about_to_spend, is_finished, run_job

T = TypeVar("T")


class _Place(Protocol):
    """Where jobs run."""

    slots: int

    def run(
        self, job: Job, folder: SessionFolder, on_progress: OnProgress, cancel: threading.Event
    ) -> JobResult:
        """Stops the session, resumably, when `cancel` is set or `on_progress` raises BudgetExhaustedError."""

    def close(self) -> None: ...


class _Here:
    def __init__(self, drive: Drive, slots: int) -> None:
        self._drive, self.slots = drive, slots
        self._builds = Builds()

    def run(
        self, job: Job, folder: SessionFolder, on_progress: OnProgress, cancel: threading.Event
    ) -> JobResult:
        return run_job(
            self._drive, job, lambda: self._builds.repo_of(job, cancel), folder, on_progress, cancel
        )

    def close(self) -> None:
        self._builds.close()


class Executor:
    """Runs at most `slots` jobs at a time. Leaving its `with` block, or Ctrl-C in it, stops them all.

    With a `scheduler`, `jobs=1` means one job for each of the cluster's threads. `max_cost` caps what
    this executor spends; `on_progress` gets a job's id and its session after every step.
    """

    def __init__(
        self,
        drive: Drive,
        sessions: Path,
        *,
        jobs: int = 1,
        scheduler: str = "",
        max_cost: float | CostCap | None = None,
        on_progress: Callable[[str, Session], None] | None = None,
    ) -> None:
        self._place = _connect(drive, scheduler, jobs) if scheduler else _Here(drive, jobs)
        self.slots = self._place.slots
        self.exhausted = False
        """Whether the total budget has stopped a job, as opposed to a session's own caps."""
        self._sessions, self._on_progress = sessions, on_progress
        if max_cost is None:
            max_cost = CostCap(math.inf, math.inf)
        self._cap = max_cost if isinstance(max_cost, CostCap) else CostCap(max_cost)
        self._cancelled = False
        self._running: dict[str, threading.Event] = {}
        self._changed = threading.Condition()
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        # A graph waits for its threads before it lets KeyboardInterrupt out, so `__exit__` comes too late.
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                self._cancel_on(number)
        return self

    def __exit__(self, *_: object) -> None:
        with self._exits:
            self._exits.callback(self._place.close)
            self.cancel()
            with self._changed:
                self._changed.wait_for(lambda: not self._running)

    def cancel(self) -> None:
        """Running jobs end as `interrupted`, and no other starts."""
        with self._changed:
            self._cancelled = True
            for cancel in self._running.values():
                cancel.set()
            self._changed.notify_all()

    def run(self, job: Job) -> JobResult:
        """Blocks until the job is over. An unfinished session is resumed; a finished one is only checked."""
        cancel = threading.Event()
        with self._changed:
            self._changed.wait_for(
                lambda: self._cancelled or (len(self._running) < self.slots and job.id not in self._running)
            )
            if self._cancelled:
                return JobResult(id=job.id, outcome="interrupted")
            self._running[job.id] = cancel
        try:
            return self._run(job, cancel)
        finally:
            with self._changed:
                del self._running[job.id]
                self._changed.notify_all()

    def _run(self, job: Job, cancel: threading.Event) -> JobResult:
        try:
            folder = SessionFolder.named(self._sessions, job.id)
            earlier = folder.load() if folder.file.exists() else None
            result = JobResult.of(earlier, folder.path) if earlier else JobResult(id=job.id)
        except UsageError as error:
            return JobResult(id=job.id, error=str(error))
        if earlier and is_finished(earlier):
            if not (job.check and result.outcome == "resolved"):
                return result
        elif self._is_stopped_by_budget():
            return result.model_copy(update={"outcome": "budget_exhausted", "error": ""})
        counted, model = result.usage, ""

        def count(usage: Usage) -> None:
            nonlocal counted
            with self._changed:
                self._cap.charge(*_spent_between(counted, usage, job.settings, model))
                counted = usage.model_copy()

        def on_progress(session: Session) -> None:
            nonlocal model
            model = session.loop.setup.model
            count(session.usage)
            if self._on_progress:
                self._on_progress(job.id, session)
            if is_about_to_spend(session) and self._is_stopped_by_budget():
                raise BudgetExhaustedError(f"for the whole batch, {self._cap.objection()}")

        if not self._cap.unpriced_tokens:
            # Only the client knows whether a model is free, and only it can stop in the middle of a step.
            caps = job.settings.changed(max_unpriced_tokens=0, max_cost=None if self._cap.dollars else 0)
            job = job.model_copy(update={"settings": caps})
        result = self._place.run(job, folder, on_progress, cancel)
        count(result.usage)
        if result.error and (project := job.repo or job.check_dir):
            result.error = project_masker(project, job.settings).mask(result.error)
        if result.outcome == "budget_exhausted":
            if result.usage.cost_usd is None and _cannot_keep_its_cap(job.settings, model):
                self._cap.refuse_unpriced()  # Every further job would stop in the same way.
            self.exhausted |= bool(self._cap.objection())
        return result

    def _is_stopped_by_budget(self) -> bool:
        if self._cap.dollars and self._cap.objection():
            self.exhausted = True
        return self.exhausted

    def _cancel_on(self, number: signal.Signals) -> None:
        previous = signal.getsignal(number)
        if callable(previous):

            def handler(received: int, frame: FrameType | None) -> None:
                self.cancel()
                previous(received, frame)

            signal.signal(number, handler)
            self._exits.callback(signal.signal, number, previous)


class WorkQueue(Generic[T]):
    """Work for an executor, taken in its order by as many threads as the executor has slots.

    An item is passed over while it `must_wait` for one that is being worked on, or is ahead of it.
    """

    def __init__(
        self, items: Iterable[T], executor: Executor, must_wait: Callable[[T, T], bool] = lambda *_: False
    ) -> None:
        self._items, self._executor, self._must_wait = list(items), executor, must_wait
        self._working: list[T] = []
        self._changed = threading.Condition()

    def drain(self, work: Callable[[T], None]) -> bool:
        """Returns when no item is left: True if no other thread is still at work, so that all is done."""
        while True:
            with self._changed:
                while (place := self._first_ready()) is None:
                    if not self._items:
                        return not self._working
                    self._changed.wait()
                self._working.append(item := self._items.pop(place))
            try:
                work(item)
            except BaseException:
                # A graph would wait for the other threads before it reports this.
                with self._changed:
                    self._items.clear()
                    self._changed.notify_all()
                self._executor.cancel()
                raise
            with self._changed:
                self._working.remove(item)
                self._changed.notify_all()

    def _first_ready(self) -> int | None:
        ahead = list(self._working)
        for place, item in enumerate(self._items):
            if not any(self._must_wait(item, other) for other in ahead):
                return place
            ahead.append(item)
        return None


def newest(_: T, written: T) -> T:
    """For a key of a graph's state that several threads of one queue may write, all with the same value."""
    return written


def _spent_between(before: Usage, after: Usage, settings: Settings, model: str) -> tuple[float | None, int]:
    """Dollars and tokens. A lower figure means that a worker died and the job began again."""
    read = max(0, after.prompt_tokens - before.prompt_tokens)
    written = max(0, after.completion_tokens - before.completion_tokens)
    if after.cost_usd is not None:
        return max(0, after.cost_usd - (before.cost_usd or 0)), read + written
    # One unpriced call leaves a session's total unknown for good, though the price may be known by now.
    return price(settings, read, written, model=model) if read + written else 0, read + written


def _cannot_keep_its_cap(settings: Settings, model: str) -> bool:
    prices = (price(settings, 1, 1, model=name) for name in (model, settings.consult_model or model))
    return not settings.unpriced_allowance and None in prices


def _connect(drive: Drive, scheduler: str, jobs: int) -> _Place:
    try:
        from .cluster import Cluster
    except ModuleNotFoundError as error:
        raise UsageError(
            f'--scheduler needs {error.name}: in debugloop\'s checkout, run `pip install ".[cluster]"`'
        ) from error
    return Cluster(drive, scheduler, jobs)
