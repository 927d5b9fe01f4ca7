"""Tool calls that outlive their request: each runs on a thread, under an id that can be polled."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from ...agent.errors import CancelledError, DebugloopError, UsageError
from ...agent.host.files import (
    parse_json,
    read_bytes,
    state_folder,
    store_folder,
    validated,
    write_atomically,
)
from ...agent.session.session import Session
from ...agent.session.store import ARTIFACT_LIMIT, SessionFolder, new_id, sessions_folder

Answer = dict[str, Any]
AT_A_TIME = 8
KEPT_SECONDS = 7 * 24 * 3600
CHECK_SECONDS = 0.05


class Ending(BaseModel):
    answer: Answer = {}
    error: str = ""
    at: float = Field(default_factory=time.time)


class Call:
    ending: Future[Ending]

    def __init__(self, call_id: str, request: object) -> None:
        self.id, self.request, self.began = call_id, request, time.monotonic()
        self.cancel = threading.Event()
        self.steps = ["Starting"]
        self.is_lost = False
        """Whether the client gave up on the request before it had the id."""

    def say(self, step: str) -> None:
        if step != self.steps[-1]:
            self.steps.append(step)

    def follow(self, session: Session) -> None:
        self.say(session.dashboard.current_step)


class Calls:
    """Leaving it stops every call, and waits until each has saved its session and cleaned up."""

    def __init__(self, repo: Path) -> None:
        self.repo = repo
        self._calls: dict[str, Call] = {}
        # A call waits for its turn on a thread of its own, where a cancel reaches it at once.
        self._pool, self._turns = ThreadPoolExecutor(1024), threading.Semaphore(AT_A_TIME)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for call in list(self._calls.values()):
            call.cancel.set()
        self._pool.shutdown()

    def start(self, work: Callable[[Call], Answer], request: object, session_id: str | None) -> Call:
        """A client that repeats a request which timed out gets the call that is still at work on it."""
        for call in self._calls.values():
            if call.is_lost and call.request == request and not (call.ending.done() or call.cancel.is_set()):
                call.is_lost = False
                return call
        call = Call(self.session_of(session_id or new_id()).id, request)
        if self.running(call.id):
            raise UsageError(f"session {call.id} is running: poll it, or cancel it first")
        call.ending = self._pool.submit(self._run, call, work)
        self._calls[call.id] = call
        return call

    def running(self, call_id: str) -> Call | None:
        call = self._calls.get(call_id)
        return call if call and not call.ending.done() else None

    def session_of(self, call_id: str) -> SessionFolder:
        """It need not exist: `locate` and `triage` have none."""
        return SessionFolder.named(sessions_folder(self.repo), call_id)

    def ending_of(self, call_id: str) -> Ending | None:
        """Of a call that is not running, here or on an earlier server. None if its session knows better."""
        session, file = self.session_of(call_id).file, self._record_of(call_id)
        if call_id in self._calls:
            ending = self._calls[call_id].ending.result()
        elif file.exists():
            ending = validated(Ending, parse_json(read_bytes(file, ARTIFACT_LIMIT), file), file, "result")
        else:
            return None
        return None if session.exists() and session.stat().st_mtime > ending.at else ending

    def _run(self, call: Call, work: Callable[[Call], Answer]) -> Ending:
        self._keep(call, _interrupted(call, "the server ended before this call did"))
        while not ((has_turn := self._turns.acquire(timeout=CHECK_SECONDS)) or call.cancel.is_set()):
            call.say("Waiting for other calls to end")
        try:
            ending = Ending(answer={"session_id": call.id} | work(call))
        except CancelledError as stop:
            ending = _interrupted(call, str(stop))
        except (DebugloopError, OSError) as error:
            ending = Ending(error=str(error))
        finally:
            if has_turn:
                self._turns.release()
        self._keep(call, ending)
        return ending

    def _record_of(self, call_id: str) -> Path:
        return store_folder(self.repo, "calls") / f"{call_id}.json"

    def _keep(self, call: Call, ending: Ending) -> None:
        with suppress(OSError):  # `locate` and `triage` work on a project that cannot be written.
            state_folder(self.repo)
            write_atomically(file := self._record_of(call.id), ending.model_dump_json().encode())
            for other in file.parent.glob("*.json"):
                if ending.at - other.stat().st_mtime > KEPT_SECONDS:
                    other.unlink()


def _interrupted(call: Call, reason: str) -> Ending:
    return Ending(answer={"session_id": call.id, "outcome": "interrupted", "reason": reason})
