"""An evaluation under way: it hands attempts to the executor, and reads each result off its session."""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from ..batch.executor import Executor, WorkQueue
from ..batch.job import Drive, Job
from ..domain.diffs import lines_changed
from ..domain.text import clip
from ..domain.usage import Usage
from ..errors import UsageError
from ..host.temp import TempFolder, remove_tree
from ..llm.calls import Call, read_calls, spent_on
from ..session.session import Session
from ..session.store import SessionFolder, stored_in
from .analysis import analyse
from .checkout import Checkout, check_out
from .folder import EvaluationFolder
from .plan import Attempt, EvaluationOptions, Key
from .summary import Begun, Ending, Evaluation, Result, ResultStatus, refresh_status

PROVIDER_ERRORS_IN_A_ROW = 20
_SLOW_SAVE_SECONDS = 1
"""The summary follows every attempt, unless it is so large that this would slow the run."""

OnResult = Callable[[Result], None]

_REASON_LIMIT = 600


class EvaluationRun:
    """Can be opened at any step, since the folder holds all that has been done."""

    def __init__(
        self,
        request: EvaluationOptions,
        folder: EvaluationFolder,
        executor: Executor,
        on_result: OnResult | None,
    ) -> None:
        self.request, self.folder, self.executor = request, folder, executor
        self.ending: Ending = "complete"
        self._on_result = on_result
        self._queue = WorkQueue(folder.to_run(), executor)
        self._begun: dict[Key, Begun] = {}
        self._provider_errors = 0
        self._next_save = 0.0
        self._arguments = request.arguments(folder.plan)
        self._lock, self._building = threading.Lock(), threading.Lock()
        self._temporary = ExitStack()
        self._checkouts: dict[str, Checkout] = {}

    @classmethod
    @contextmanager
    def opened(
        cls, drive: Drive, request: EvaluationOptions, on_result: OnResult | None = None
    ) -> Iterator["EvaluationRun"]:
        """Validates everything first, then holds the output folder until the block is left."""
        folder = EvaluationFolder.of(request)
        executor = Executor(
            drive, folder.sessions, jobs=request.jobs, scheduler=request.scheduler, max_cost=request.max_cost
        )
        # The executor is left first, since its sessions need the folder and the checkouts until they end.
        with ExitStack() as stack, executor:
            stack.enter_context(folder.held(request.repo if request.is_listed else None))
            run = cls(request, folder, executor, on_result)
            stack.enter_context(run._temporary)
            yield run

    def work(self) -> bool:
        """For many threads: run attempts until none is left or the run must stop. True if all are done."""
        return self._queue.drain(self._attempt)

    def save(self, ending: Ending) -> Evaluation:
        began = time.monotonic()
        evaluation = analyse(self.folder, ending)
        evaluation.repo, evaluation.arguments = self.request.repo.resolve(), self._arguments
        evaluation.begun = list(self._begun.values())
        if ending != "running":  # One that a cap kept from starting has nothing to show.
            stored = stored_in(self.folder.sessions, evaluation.sessions)
            evaluation.begun = [each for each in evaluation.begun if each.session in stored]
        if refresh_status(evaluation, held=True).state == "model_unavailable":
            evaluation.ending = "model_unavailable"
        evaluation.save(self.folder.summary)
        took = time.monotonic() - began
        self._next_save = began + 20 * took * (took > _SLOW_SAVE_SECONDS)
        return evaluation

    def _attempt(self, attempt: Attempt) -> None:
        if self.ending != "complete":
            return
        with self._lock:
            case, variant, repeat = attempt.key
            self._begun[attempt.key] = Begun(
                case=case, variant=variant, repeat=repeat, session=attempt.session_id
            )
            self._save_if_due()
        if result := self._run(attempt):
            self._record(attempt, result)

    def _save_if_due(self) -> None:
        if time.monotonic() > self._next_save:
            self.save("running")

    def _run(self, attempt: Attempt) -> Result | None:
        """None if the attempt was stopped from outside; its session is resumed next time."""
        session = SessionFolder.named(self.folder.sessions, attempt.session_id)
        earlier = self.folder.earlier(attempt)
        # A session that never reached the model has finished, yet its set-up may have been mended since.
        if earlier and earlier.status == "setup_error" and earlier.outcome and not earlier.usage.calls:
            remove_tree(session.path)
        try:
            self._check_unedited(attempt)
            done = self.executor.run(self._job(attempt))
            self._check_unedited(attempt, session)
            if done.outcome == "interrupted" or (
                done.outcome == "budget_exhausted" and self.executor.exhausted
            ):
                self.ending = done.outcome
                return None
            if done.outcome is None:
                return _failed_set_up(attempt, done.error, done.usage)
            return _measure(attempt, session, done.check_passed)
        except UsageError as error:
            return _failed_set_up(attempt, str(error), Usage())

    def _check_unedited(self, attempt: Attempt, session: SessionFolder | None = None) -> None:
        """A session that may have seen the edit is put aside: its cost stays, and its result does not."""
        if self.folder.plan.suite.digest_of(attempt.case) != attempt.files:
            if session and session.path.exists():
                session.path.rename(session.path.with_name(f"{session.id}-edited-{time.time_ns()}"))
            raise UsageError(
                "its files were edited while the evaluation ran: undo that, or choose another --out"
            )

    def _job(self, attempt: Attempt) -> Job:
        case, suite, settings = attempt.case, self.folder.plan.suite, attempt.settings
        repo = suite.repo_of(case) if case.repo else None
        if case.rev:
            checkout = self._checkout(attempt)
            repo, settings = checkout.root, checkout.adapt(settings)
        worker_setup = case.worker_setup or self.request.worker_setup
        needs_suite = case.setup or "{suite}" in case.check + case.test_cmd + worker_setup
        return Job(
            id=attempt.session_id,
            repo=repo,
            setup=case.setup,
            worker_setup=worker_setup,
            tests=case.tests,
            bug=case.bug,
            settings=settings,
            check=case.check,
            check_dir=suite.folder if needs_suite else None,
        )

    def _checkout(self, attempt: Attempt) -> Checkout:
        case = attempt.case
        with self._building:
            if case.id not in self._checkouts:
                repo = self.folder.plan.suite.repo_of(case)
                temporary = TempFolder(repo)
                self._temporary.callback(temporary.remove)
                # A worker builds an environment of its own.
                settings = None if self.request.scheduler else attempt.settings
                self._checkouts[case.id] = check_out(
                    repo, case.rev, case.tests_from, temporary.path, settings
                )
            return self._checkouts[case.id]

    def _record(self, attempt: Attempt, result: Result) -> None:
        with self._lock:
            result = self.folder.append(attempt, result)
            self._provider_errors = self._provider_errors + 1 if result.status == "provider_error" else 0
            if self._provider_errors >= PROVIDER_ERRORS_IN_A_ROW:
                self.ending = "model_unavailable"
            del self._begun[attempt.key]
            self._save_if_due()
            if self._on_result:
                self._on_result(result)


def _failed_set_up(attempt: Attempt, reason: str, usage: Usage) -> Result:
    return Result(
        case=attempt.case.id,
        variant=attempt.variant.name,
        repeat=attempt.repeat,
        status="setup_error",
        reason=clip(reason, _REASON_LIMIT),
        usage=usage,
    )


def _measure(attempt: Attempt, folder: SessionFolder, check_passed: bool | None) -> Result:
    """The result of a session that has ended."""
    session = folder.load()
    run = session.loop
    calls = read_calls(folder.calls)
    replies = [call for call in calls if not call.error]
    fixed = run.outcome == "resolved" and check_passed is not False
    return Result(
        case=attempt.case.id,
        variant=attempt.variant.name,
        repeat=attempt.repeat,
        status=_status(session),
        outcome=run.outcome,
        reason=clip(run.reason, _REASON_LIMIT),
        session=folder.id,
        model=run.setup.model,
        check_passed=check_passed,
        iterations=len(session.iterations),
        lines_changed=lines_changed(folder.fix_patch.read_bytes().decode(errors="replace")) if fixed else 0,
        refused_edits=sum(each.refusals for each in run.progress.attempts),
        regressions=sum(each.result == "regression" for each in run.progress.attempts),
        consults=int(run.progress.consult is not None),
        confidence=_stated_confidence(session, replies),
        usage=spent_on(calls, session.usage.seconds),
        reply_id=_first_reply(replies),
        replies_hash=_digest([call.reply for call in replies]),
    )


def _status(session: Session) -> ResultStatus:
    match session.loop.outcome:
        case "resolved":
            return "fixed"
        case "model_unavailable":
            return "provider_error"
        # With no call, the targets were flaky or too slow: that says nothing about the variant.
        case "escalated" | "not_reproduced" | "budget_exhausted" if session.usage.calls:
            return "not_fixed"
        case _:
            return "setup_error"


def _stated_confidence(session: Session, replies: Sequence[Call]) -> float | None:
    """The loop fills in a default when a model is not asked for its confidence, or gives none."""
    update = session.iterations[0].hypothesis_update if session.iterations else None
    stated = any('"confidence"' in call.reply for call in replies if call.purpose == "analyze")
    return update.new_confidence if update and stated else None


def _first_reply(replies: Sequence[Call]) -> str:
    """A cache gives back a reply's id with its text. Some servers give all replies one id, or none."""
    ids = {call.reply_id for call in replies}
    return _digest([replies[0].reply_id, replies[0].reply]) if len(ids) > 1 else ""


def _digest(texts: list[str]) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16]
