"""An evaluation under way: it hands attempts to the executor and their results to the ledger."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ...agent.errors import UsageError
from ...agent.evaluation.analysis import analyse
from ...agent.evaluation.checkout import Checkout, check_out
from ...agent.evaluation.ledger import Ledger
from ...agent.evaluation.measure import failed_set_up, measure
from ...agent.evaluation.plan import Attempt
from ...agent.evaluation.request import Request
from ...agent.evaluation.summary import Ending, Evaluation, Result
from ...agent.jobs.job import Job
from ...agent.session.store import SessionFolder
from ...agent.session.usage import Usage
from ...agent.workspace.home import Home, remove_tree
from .executor import Executor

PROVIDER_ERRORS_IN_A_ROW = 20
_SAVE_SECONDS = 10

OnResult = Callable[[Result], None]


class Campaign:
    def __init__(
        self, request: Request, ledger: Ledger, executor: Executor, on_result: OnResult | None
    ) -> None:
        self.request, self.ledger, self.executor = request, ledger, executor
        self.ending: Ending = "complete"
        self._on_result = on_result
        self._queue = deque(ledger.to_run())
        self._unfinished: list[Usage] = []
        self._provider_errors = 0
        self._saved_at = time.monotonic()
        self._lock, self._building = threading.Lock(), threading.Lock()
        self._homes = ExitStack()
        self._checkouts: dict[str, Checkout] = {}

    @classmethod
    @contextmanager
    def opened(cls, request: Request, on_result: OnResult | None = None) -> Iterator["Campaign"]:
        """Validates everything first, then holds the output folder until the block is left."""
        ledger = request.ledger()
        with ExitStack() as stack:
            executor = Executor(
                ledger.sessions, jobs=request.jobs, scheduler=request.scheduler, max_cost=request.max_cost
            )
            stack.enter_context(executor)
            stack.enter_context(ledger.held(request.repo))
            campaign = cls(request, ledger, executor, on_result)
            stack.enter_context(campaign._homes)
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
        evaluation = analyse(self.ledger, ending, self._unfinished)
        evaluation.save(self.ledger.summary)
        self._saved_at = time.monotonic()
        return evaluation

    def _next(self) -> Attempt | None:
        with self._lock:
            return self._queue.popleft() if self._queue and self.ending == "complete" else None

    def _run(self, attempt: Attempt) -> Result | None:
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

    def _job(self, attempt: Attempt) -> Job:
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
            settings=settings,
            check=case.check,
            check_dir=suite.folder
            if case.setup or "{suite}" in case.check + case.test_cmd + worker_setup
            else None,
        )

    def _checkout(self, attempt: Attempt) -> Checkout:
        case = attempt.case
        with self._building:
            if case.id not in self._checkouts:
                repo = self.ledger.plan.suite.repo_of(case)
                home = Home(repo)
                self._homes.callback(home.remove)
                # A worker builds an environment of its own.
                settings = None if self.request.scheduler else attempt.settings
                self._checkouts[case.id] = check_out(repo, case.rev, case.tests_from, home.path, settings)
            return self._checkouts[case.id]

    def _record(self, attempt: Attempt, result: Result) -> None:
        with self._lock:
            result = self.ledger.append(attempt, result)
            self._provider_errors = self._provider_errors + 1 if result.status == "provider_error" else 0
            if self._provider_errors >= PROVIDER_ERRORS_IN_A_ROW:
                self.ending = "model_unavailable"
            if self._on_result:
                self._on_result(result)
            if time.monotonic() - self._saved_at > _SAVE_SECONDS:
                self.save("running")
