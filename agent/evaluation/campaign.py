"""An evaluation under way: it hands attempts to the executor and their results to the ledger."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ..batch.executor import Executor
from ..batch.job import Drive, Job
from ..domain.usage import Usage
from ..errors import UsageError
from ..host.temp import TempFolder, remove_tree
from ..session.store import SessionFolder
from .analysis import analyse
from .checkout import Checkout, check_out
from .ledger import Ledger
from .measure import failed_set_up, measure
from .options import EvaluationOptions
from .plan import Trial
from .status import settle
from .summary import Ending, Evaluation, Result

PROVIDER_ERRORS_IN_A_ROW = 20
_SLOW_SAVE_SECONDS = 1
"""The summary follows every result, unless it is so large that this would slow the run."""

OnResult = Callable[[Result], None]


class Campaign:
    def __init__(
        self, request: EvaluationOptions, ledger: Ledger, executor: Executor, on_result: OnResult | None
    ) -> None:
        self.request, self.ledger, self.executor = request, ledger, executor
        self.ending: Ending = "complete"
        self._on_result = on_result
        self._queue = deque(ledger.to_run())
        self._unfinished: list[Usage] = []
        self._provider_errors = 0
        self._next_save = 0.0
        self._arguments = request.arguments(ledger.plan)
        self._lock, self._building = threading.Lock(), threading.Lock()
        self._folders = ExitStack()
        self._checkouts: dict[str, Checkout] = {}

    @classmethod
    @contextmanager
    def opened(
        cls, drive: Drive, request: EvaluationOptions, on_result: OnResult | None = None
    ) -> Iterator["Campaign"]:
        """Validates everything first, then holds the output folder until the block is left."""
        ledger = request.ledger()
        with ExitStack() as stack:
            executor = Executor(
                drive,
                ledger.sessions,
                jobs=request.jobs,
                scheduler=request.scheduler,
                max_cost=request.max_cost,
            )
            stack.enter_context(executor)
            stack.enter_context(ledger.held(request.repo))
            campaign = cls(request, ledger, executor, on_result)
            stack.enter_context(campaign._folders)
            yield campaign

    def work(self) -> None:
        """Run attempts in the plan's order until none is left or the run must stop. For many threads."""
        try:
            while attempt := self._next():
                if result := self._run(attempt):
                    self._record(attempt, result)
        except BaseException:
            self.executor.cancel()
            raise

    def save(self, ending: Ending) -> Evaluation:
        began = time.monotonic()
        evaluation = analyse(self.ledger, ending, self._unfinished)
        evaluation.repo, evaluation.arguments = self.request.repo.resolve(), self._arguments
        if settle(evaluation, held=True).state == "model_unavailable":
            evaluation.ending = "model_unavailable"
        evaluation.save(self.ledger.summary)
        took = time.monotonic() - began
        self._next_save = began + 20 * took * (took > _SLOW_SAVE_SECONDS)
        return evaluation

    def _next(self) -> Trial | None:
        with self._lock:
            return self._queue.popleft() if self._queue and self.ending == "complete" else None

    def _run(self, attempt: Trial) -> Result | None:
        """None if the attempt was stopped from outside; its session is resumed next time."""
        folder = SessionFolder.named(self.ledger.sessions, attempt.session_id)
        earlier = self.ledger.earlier(attempt)
        # A session that never reached the model has finished, yet its set-up may have been mended since.
        if earlier and earlier.status == "setup_error" and earlier.outcome and not earlier.usage.calls:
            remove_tree(folder.path)
        try:
            done = self.executor.run(self._job(attempt))
            if done.outcome == "interrupted" or (
                done.outcome == "budget_exhausted" and self.executor.exhausted
            ):
                self.ending = done.outcome
                self._unfinished.append(done.usage)
                return None
            if done.outcome is None:
                return failed_set_up(attempt, done.error, done.usage)
            return measure(attempt, folder, done.check_passed)
        except UsageError as error:
            return failed_set_up(attempt, str(error), Usage())

    def _job(self, attempt: Trial) -> Job:
        case, suite, settings = attempt.case, self.ledger.plan.suite, attempt.settings
        repo = suite.repo_of(case) if case.repo else None
        if case.rev:
            checkout = self._checkout(attempt)
            repo, settings = checkout.root, checkout.adapt(settings)
        worker_setup = case.worker_setup or self.request.worker_setup
        return Job(
            id=attempt.session_id,
            repo=repo,
            setup=case.setup,
            worker_setup=worker_setup,
            tests=case.tests,
            bug=case.bug,
            settings=settings,
            check=case.check,
            check_dir=suite.folder
            if case.setup or "{suite}" in case.check + case.test_cmd + worker_setup
            else None,
        )

    def _checkout(self, attempt: Trial) -> Checkout:
        case = attempt.case
        with self._building:
            if case.id not in self._checkouts:
                repo = self.ledger.plan.suite.repo_of(case)
                temporary = TempFolder(repo)
                self._folders.callback(temporary.remove)
                # A worker builds an environment of its own.
                settings = None if self.request.scheduler else attempt.settings
                self._checkouts[case.id] = check_out(
                    repo, case.rev, case.tests_from, temporary.path, settings
                )
            return self._checkouts[case.id]

    def _record(self, attempt: Trial, result: Result) -> None:
        with self._lock:
            result = self.ledger.append(attempt, result)
            self._provider_errors = self._provider_errors + 1 if result.status == "provider_error" else 0
            if self._provider_errors >= PROVIDER_ERRORS_IN_A_ROW:
                self.ending = "model_unavailable"
            if time.monotonic() > self._next_save:
                self.save("running")
            if self._on_result:
                self._on_result(result)
