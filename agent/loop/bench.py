"""What a run works with besides its session: the copy, the test runner, the model and the prompts."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Self

from ..errors import CancelledError
from ..llm.client import ModelClient
from ..masking import Masker
from ..prompts import Prompts
from ..runners.results import SuiteRun
from ..runners.runner import Runner
from ..session.run import Tree
from ..session.session import Session
from ..session.store import SessionFolder
from ..settings import Settings
from ..workspace.copy import Workspace
from . import journal

Progress = Callable[[Session], None]
Step = Callable[[Session, "Bench"], None]


class Bench:
    """Nothing here outlives the process: the copy is rebuilt from the session's patches on demand."""

    def __init__(
        self,
        session: Session,
        folder: SessionFolder,
        settings: Settings,
        on_progress: Progress | None = None,
        cancel: threading.Event | None = None,
    ) -> None:
        """Raises UsageError for a model or prompts that cannot be used, before anything is written."""
        self.folder, self.settings, self.on_progress = folder, settings, on_progress
        self.repo = Path(session.loop.repo)
        self.cancel = cancel or threading.Event()
        self.masker = Masker.for_project(self.repo, settings)
        self._usage = session.usage.model_copy()
        self._adaptations = list(session.loop.adaptations)
        self._notices: list[str] = []
        self._clock_zero = time.monotonic() - session.usage.seconds
        self._early: Future[Session] | None = None
        self._resources = ExitStack()
        self.client = self._resources.enter_context(
            ModelClient(
                settings,
                self._usage,
                folder.calls,
                self.masker,
                adaptations=self._adaptations,
                notify=self._notices.append,
                cancel=self.cancel,
            )
        )
        self.prompts = Prompts.load(settings.prompts, embedded=self.client.embedded)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._early and not self._early.done():
            self.cancel.set()
            self._early.exception()
        self._resources.close()

    @cached_property
    def workspace(self) -> Workspace:
        return self._resources.enter_context(Workspace.create(self.repo, self.settings))

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.workspace, self.settings, self.folder.logs, self.masker, self.cancel)

    def start_early(self, step: Step, session: Session) -> None:
        """Begin the next step in the background, while the caller loads its libraries."""
        pool = self._resources.enter_context(ThreadPoolExecutor(1))
        self._early = pool.submit(self._performed, step, session)

    def perform(self, step: Step, session: Session) -> Session:
        """The session as `step` leaves it. The one given is not changed."""
        if self._early is None:
            return self._performed(step, session)
        done = self._early.result()
        self._early = None
        return done

    def _performed(self, step: Step, session: Session) -> Session:
        if self.cancel.is_set():
            raise CancelledError("stopped on request")
        session = session.model_copy(deep=True)
        step(session, self)
        return session

    def check_out(self, patch: str) -> None:
        """Make the copy the tree that this stored patch leads to."""
        self.workspace.restore(self.folder.patch(patch))

    def patch_text(self, tree: Tree) -> str:
        """The tree's patch for reading: decoded and masked."""
        return self.masker.mask(self.folder.patch(tree.patch).decode(errors="replace"))

    def report(self, tree: Tree) -> SuiteRun:
        return self.folder.report(tree.report)

    def save(self, session: Session) -> None:
        """Write the session with all that has been spent so far."""
        while self._notices:
            journal.note(session, self._notices.pop(0))
        self._usage.seconds = round(time.monotonic() - self._clock_zero, 2)
        session.usage = self._usage.model_copy()
        session.loop.adaptations, session.loop.model = list(self._adaptations), self.client.model
        self.folder.save(session)
