"""A user's project, opened: the one way to run its code, so that none forgets the sandbox or the masker."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from .domain.file_names import is_secret_file
from .errors import DebugloopError
from .frameworks.linters.fixes import fixable_checks
from .frameworks.runner import Runner
from .host.masking import Masker
from .host.sandbox.sandbox import Sandbox, can_overlay
from .host.secrets.known import project_masker
from .host.settings import Settings
from .workspace.copy import Workspace, Written


class Project:
    """Each part is made on first use, so reading a report needs no copy. All of it goes on `close`."""

    def __init__(
        self,
        repo: Path,
        settings: Settings,
        *,
        logs: Path | None = None,
        session: Path | None = None,
        cancel: threading.Event | None = None,
        seconds_spent: Callable[[], float] | None = None,
    ) -> None:
        """Without `logs`, the runs' output goes with the copy. `seconds_spent` counts against `max_time`.

        The masker knows the secrets of the project's own sessions, and of a `session` that lies elsewhere.
        """
        self.repo, self.settings, self.cancel = repo, settings, cancel or threading.Event()
        self._logs, self._session, self._seconds_spent = logs, session, seconds_spent
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    @cached_property
    def masker(self) -> Masker:
        return project_masker(self.repo, self.settings, self._session)

    @cached_property
    def workspace(self) -> Workspace:
        return self._resources.enter_context(Workspace.create(self.repo, self.settings))

    @cached_property
    def sandbox(self) -> Sandbox:
        """Raises UnrunnableTestsError if this machine has none."""
        workspace = self.workspace
        sandbox, top = Sandbox(self.settings, workspace.folder, workspace.original), workspace.original_top
        sandbox.show([*workspace.outside, *workspace.uncopied, *workspace.environments])
        if can_overlay(self.settings, workspace.folder, top):
            sandbox.redirect(top, workspace.top)
            if (typed := Path(os.environ.get("PWD", "/"))).resolve().is_relative_to(top):
                sandbox.show([typed])  # The user may know the project by way of a link.
            for folder in workspace.uncopied:
                if folder.is_relative_to(top):
                    sandbox.overlay(folder)
        else:
            # The copy's repository has been cleared of logins, and the user's has not.
            sandbox.show([top])
            sandbox.hide([top / ".git", workspace.original / ".debugloop"])
        if workspace.is_blind:
            sandbox.withhold(_private_places(workspace, sandbox), but=workspace.environments)
        return sandbox

    @cached_property
    def runner(self) -> Runner:
        """Of the test command in the settings."""
        return self.runner_with(self.settings)

    @contextmanager
    def disposable(self, edits: Written | None = None, *, is_blind: bool = False) -> Iterator["Project"]:
        """Another copy of the tree as it is now, with these edits. Nothing done there reaches the tests."""
        granted = [] if is_blind else self.settings.sandbox_read
        settings = self.settings.model_copy(update={"test_cmd": self.runner.command, "sandbox_read": granted})
        with Project(self.repo, settings, cancel=self.cancel, seconds_spent=self._seconds_spent) as spare:
            copy = spare._resources.enter_context(Workspace.create(self.repo, settings, is_blind=is_blind))
            copy.follow(self.workspace, edits or {})
            spare.workspace, spare.masker = copy, self.masker
            yield spare

    def runner_with(self, settings: Settings) -> Runner:
        """In place of `runner`, for a command or reports that were not known on opening."""
        logs = self._logs or self.workspace.scratch / "logs"
        return Runner(
            self.workspace, self.sandbox, settings, logs, self.masker, self.cancel, self._seconds_spent
        )


def _private_places(workspace: Workspace, sandbox: Sandbox) -> Iterator[Path]:
    """Where else a command could read what a blind copy lacks: the user's files, history, and neighbours."""
    yield from workspace.history
    if not sandbox.overlays:
        yield workspace.original_top
    for folder in (*workspace.outside, *workspace.original_top.parents):
        with suppress(OSError):
            yield from (at for at in folder.iterdir() if at.name == ".git" or is_secret_file(at.name))


def may_need_no_model(repo: Path, settings: Settings) -> bool:
    """Whether the test command has a check whose tool can fix what it objects to. No test is run."""
    with suppress(DebugloopError), Project(repo, settings) as project:
        return bool(fixable_checks(project.workspace, project.runner.command, settings))
    return False
