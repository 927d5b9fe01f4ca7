"""What a run works with besides its session: the copy, the test runner, the model and the prompts."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..domain.diffs import below
from ..domain.results import SuiteRun
from ..domain.text import clip
from ..errors import CancelledError, RunStoppedError
from ..frameworks.linters.stylist import Stylist
from ..frameworks.runner import Runner
from ..host.files import write_atomically
from ..host.phrases import worded_as
from ..host.settings import Settings
from ..llm.calls import read_calls, spent_on
from ..llm.client import ModelClient
from ..llm.prompts import Prompts
from ..project import Project, may_need_no_model
from ..session.run import GivenStart, Tree
from ..session.session import Session
from ..session.store import SessionFolder
from ..workspace.apply import is_applied
from ..workspace.copy import Workspace
from ..workspace.patches import PatchConflictError
from .journal import Journal

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

OnProgress = Callable[[Session], None]


class Toolkit:
    """Nothing here outlives the process: the copy is rebuilt from the session's patches on demand."""

    def __init__(
        self,
        session: Session,
        folder: SessionFolder,
        settings: Settings,
        on_progress: OnProgress | None = None,
        cancel: threading.Event | None = None,
        chat_model: "BaseChatModel | None" = None,
    ) -> None:
        """Raises UsageError for a model or prompts that cannot be used, before anything is written."""
        if chat_model is not None:
            from ..llm.providers.chat_model import settings_with

            settings = settings_with(chat_model, settings)
        self.folder, self.settings, self.on_progress = folder, settings, on_progress
        self.repo = Path(session.loop.repo)
        self.cancel = cancel or threading.Event()
        calls = read_calls(folder.calls)
        # A run that was killed has logged calls which its session had not yet counted.
        logged = spent_on(calls, session.usage.seconds)
        self._usage = logged if logged.calls > session.usage.calls else session.usage.model_copy()
        self._adaptations = list(session.loop.setup.adaptations)
        self._notices: list[str] = []
        self._step_began: float | None = None
        self._test_code = {path: set(names) for path, names in session.loop.setup.test_code.items()}
        self._stored_report = lru_cache(maxsize=4)(folder.report)  # Each is named after its content.
        self._start = session.loop.trees.start
        self.session = session
        """As it was last saved."""
        self._resources = ExitStack()
        self.project = self._resources.enter_context(
            Project(
                self.repo,
                settings,
                logs=folder.logs,
                session=folder.path,
                cancel=self.cancel,
                seconds_spent=self._seconds_spent,
            )
        )
        self.masker = self.project.masker
        self.client = ModelClient(
            settings,
            self._usage,
            folder.calls,
            self.masker,
            adaptations=self._adaptations,
            notify=self._notices.append,
            cancel=self.cancel,
            chat_model=chat_model,
            seconds_spent=self._seconds_spent,
            calls_made=calls[session.loop.setup.earlier_calls :],
            is_optional=lambda: not session.loop.task.bug and may_need_no_model(self.repo, settings),
        )
        self.prompts = Prompts.load(settings.prompts, embedded=self.client.embedded)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around each step: only then does time count, and code speaks in the prompt variant's phrases."""
        if self.cancel.is_set():
            raise CancelledError("stopped on request")
        self._step_began = began = time.monotonic()
        try:
            with worded_as(self.prompts.phrases):
                yield
        finally:
            self._step_began = None
            self._usage.seconds = round(self._usage.seconds + time.monotonic() - began, 3)

    def _seconds_spent(self) -> float:
        in_step = time.monotonic() - self._step_began if self._step_began else 0
        return self._usage.seconds + in_step - self.session.loop.setup.earlier_seconds

    @cached_property
    def workspace(self) -> Workspace:
        workspace = self.project.workspace
        workspace.test_code = self._test_code
        run, given = self.session.loop, self.session.loop.task.given_start
        below = self.folder.patch(run.reproduction.patch or (given.patch if given else ""))
        if below and not is_applied(self.repo, below):
            # Then the user's files have changed, so the run starts afresh, and writes any test again.
            with suppress(PatchConflictError):
                workspace.adopt(below)
        if fixes := self.folder.patch(run.style.autofix_patch):
            with suppress(PatchConflictError):
                workspace.restore(fixes)
                workspace.accept_edits(workspace.edited())
                workspace.restore()
        return workspace

    @cached_property
    def runner(self) -> Runner:
        self.workspace  # noqa: B018 (What was adopted is part of what the runner finds.)
        runner = self.project.runner
        runner.on_news, runner.traced_under = self.tell, self.session.loop.chance.failing_under
        if self._start.report:
            runner.learn_duration(self.report(self._start))
        return runner

    @cached_property
    def stylist(self) -> Stylist:
        return Stylist(self.runner)

    def tell(self, news: str) -> None:
        """The session stands where it was last saved, so that is what a watcher gets, with the news."""
        session = self.session.model_copy(deep=True)
        session.dashboard.current_step += f": {news}"
        self.folder.save(session)
        if self.on_progress:
            self.on_progress(session)

    def check_out(self, patch: str) -> None:
        """Make the copy the tree that this stored patch leads to."""
        self.workspace.restore(self.folder.patch(patch))

    def tested_tree(self, suite: SuiteRun, targets: Sequence[str], changes: Sequence[str] = ()) -> Tree:
        """The copy as it is now, on which `suite` was a run of the full command."""
        return Tree(
            patch=self.folder.put_patch(self.workspace.patch()),
            report=self.folder.put_report(suite),
            changes=list(changes),
            targets=list(targets),
            passing=sum(map(suite.passed, targets)),
        )

    def publish(self, tree: Tree, file: Path) -> None:
        """Write the tree's patch for the user. It holds any written test and earlier groups' patches too."""
        write_atomically(file, self.workspace.with_adopted(self.folder.patch(tree.patch)))

    def bounded(self, text: str, limit: int = 1500) -> str:
        """Text from outside, fit to be stored and shown."""
        return clip(self.masker.mask(text.strip()), limit)

    def patch_text(self, tree: Tree) -> str:
        return self.readable(self.folder.patch(tree.patch))

    def readable(self, patch: bytes) -> str:
        """Decoded and masked, and with paths from the project's folder, as a model and a report name them."""
        return self.masker.mask(below(patch.decode(errors="replace"), self.workspace.prefix))

    def report(self, tree: Tree) -> SuiteRun:
        return self._stored_report(tree.report)

    def earlier_run(self, given: GivenStart | None) -> SuiteRun | None:
        """Its results, if the user's files are still those that it was made on."""
        if not given or given.base != self.workspace.base:
            return None
        suite = self.folder.report(given.report)
        self.runner.learn_duration(suite)
        return suite

    def save(self, session: Session) -> None:
        """Write the session with all that has been spent so far."""
        while self._notices:
            Journal(session).note(self._notices.pop(0))
        session.usage = self._usage.model_copy()
        session.loop.setup.adaptations, session.loop.setup.model = list(self._adaptations), self.client.model
        session.loop.setup.test_code = {
            path: sorted(names) for path, names in sorted(self._test_code.items())
        }
        self.session = session
        self.folder.save(session)

    def announce(self, session: Session) -> None:
        """Save the session, and tell the watcher."""
        self.save(session)
        if self.on_progress:
            self.on_progress(session)

    def record_stop(self, stop: RunStoppedError | KeyboardInterrupt) -> None:
        """The saved session still stands before the step that was stopped, so `resume` repeats only that."""
        session = self.session.model_copy(deep=True)
        if isinstance(stop, KeyboardInterrupt):
            stop = CancelledError("stopped on request")
        if session.loop.outcome is None:
            Journal(session).finish(stop.outcome, self.masker.mask(str(stop)))
            session.loop.resume_flags = list(stop.flags)
        self.save(session)
