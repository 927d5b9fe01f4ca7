"""The context of the fix graph: it owns the private copy and the model client while a run lasts."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from ..agent.loop import starting
from ..agent.loop.stored_settings import settings_for
from ..agent.loop.toolkit import Toolkit
from ..agent.session.session import Session
from ..agent.session.store import SessionFolder, sessions_folder


class Context(BaseModel):
    """LangGraph makes one for each call of the graph. All that a later call needs is in the session."""

    repo: str = "."
    """The project in which a new session starts."""

    _lent: Toolkit | None = None
    _own: Toolkit | None = None

    @classmethod
    def lending(cls, tools: Toolkit) -> Self:
        """For the API, which holds the session and closes the toolkit itself."""
        context = cls()
        context._lent = tools
        return context

    @property
    def given_session(self) -> Session | None:
        return self._lent.session if self._lent else None

    @contextmanager
    def toolkit(self, session: Session) -> Iterator[Toolkit]:
        """For one node. Between nodes the session is not held, so a paused run can be resumed elsewhere."""
        if self._lent:
            yield self._lent
            return
        folder = SessionFolder.named(sessions_folder(Path(session.loop.repo)), session.loop.id)
        with starting.held(session, folder):
            try:
                yield self._own or self._open(session, folder)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        if self._own:
            self._own.close()
            self._own = None

    def _open(self, session: Session, folder: SessionFolder) -> Toolkit:
        self._own = tools = Toolkit(session.model_copy(deep=True), folder, settings_for(session))
        weakref.finalize(self, _close_if_made_by, os.getpid(), tools)  # A paused run reaches no last node.
        starting.record_setup(session, tools)
        tools.save(session.model_copy(deep=True))
        return tools


def _close_if_made_by(process: int, tools: Toolkit) -> None:
    """A forked child must leave its parent's copy alone."""
    if process == os.getpid():
        tools.close()
