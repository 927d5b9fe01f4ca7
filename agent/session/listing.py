"""One line for each session in a folder. A file that cannot be read spoils its own line only."""

from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from ..errors import Outcome, UsageError
from ..files import read_bytes
from ..text import headline
from .schema import FORMAT_VERSION, BugSummary, Dashboard
from .session import Session
from .store import SESSION_LIMIT, SessionFolder
from .usage import Usage

State = Outcome | Literal["running", "stopped", "in_progress", "complete", "blocked", "unreadable"]
"""The loop's outcome; `running`, or `stopped` if its process died; the status of another agent's session."""


class SessionSummary(BaseModel, frozen=True, defer_build=True):
    id: str
    state: State
    updated_at: datetime
    title: str = ""
    ticket_id: str = ""
    progress: float = 0
    confidence: float = 0
    cost_usd: float | None = None
    error: str = ""
    """Why the session is unreadable."""


class _Ending(BaseModel, defer_build=True):
    outcome: Outcome | None = None


class _Version(BaseModel, defer_build=True):
    number: int = Field(default=FORMAT_VERSION, alias="formatVersion", le=FORMAT_VERSION)


class _Head(BaseModel, defer_build=True):
    """The little that a list needs; building the rest would take most of the time."""

    dashboard: Dashboard
    bug_summary: BugSummary = Field(alias="bugSummary")
    metadata: _Version
    usage: Usage
    run: _Ending | None = None


def state_of(session: Session | _Head, held: bool) -> State:
    """Ask whether it is held before loading it, or a run that ends in between looks stopped."""
    if session.run is None:
        return session.dashboard.status
    return session.run.outcome or ("running" if held else "stopped")


def summaries(sessions: Path) -> list[SessionSummary]:
    """The one written last comes first."""
    found = []
    for file in sessions.glob("*/session.json"):
        folder = SessionFolder(file.parent)
        try:
            summary = _summary_now(folder)
            if summary.state == "stopped":
                summary = _summary_now(folder, held=folder.is_held())
        except FileNotFoundError:
            continue  # Pruned meanwhile.
        found.append(summary)
    return sorted(found, key=lambda summary: (summary.updated_at, summary.id), reverse=True)


def _summary_now(folder: SessionFolder, held: bool = False) -> SessionSummary:
    status = folder.file.stat()
    return _summary(folder, held, status.st_mtime, (status.st_ino, status.st_size))


@lru_cache(maxsize=20_000)
def _summary(folder: SessionFolder, held: bool, modified: float, _identity: object) -> SessionSummary:
    updated_at = datetime.fromtimestamp(modified, UTC)
    try:
        head = _head(folder)
    except UsageError as error:
        return SessionSummary(id=folder.id, state="unreadable", updated_at=updated_at, error=str(error))
    return SessionSummary(
        id=folder.id,
        state=state_of(head, held),
        updated_at=updated_at,
        title=head.dashboard.title or headline(head.bug_summary.title),
        ticket_id=head.dashboard.ticket_id,
        progress=head.dashboard.progress,
        confidence=head.dashboard.confidence,
        cost_usd=head.usage.cost_usd if head.run else None,
    )


def _head(folder: SessionFolder) -> Session | _Head:
    try:
        return _Head.model_validate_json(read_bytes(folder.file, SESSION_LIMIT))
    except ValidationError:
        return folder.load()  # It has the last word on what is valid, and says best what is wrong.
