"""The sessions in a folder: one line for each, and removing old ones."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from ..domain.status import STATES, Stage, State, Tone
from ..domain.text import headline
from ..domain.usage import Usage
from ..errors import Outcome, UsageError
from ..host.files import read_bytes
from .run import Delivered, Run
from .schema import FORMAT_VERSION, BugSummary, Dashboard
from .session import Session
from .status import status_of
from .store import SESSION_LIMIT, SessionFolder, SessionHeldError

_DAY = 86_400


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
    stage: Stage = "failed"
    label: str = STATES["unreadable"].label
    tone: Tone = Field(default="bad", exclude=True)
    next_steps: list[str] = []
    to_apply: bool = False
    keywords: str = Field(default="", exclude=True)
    """What a search looks through."""


class _RunHead(BaseModel, defer_build=True):
    outcome: Outcome | None = None
    delivery: Delivered = Field(default_factory=Delivered)


class _Version(BaseModel, defer_build=True):
    number: int = Field(default=FORMAT_VERSION, alias="formatVersion", le=FORMAT_VERSION)


class _Head(BaseModel, defer_build=True):
    """The little that a list needs; building the rest would take most of the time."""

    dashboard: Dashboard
    bug_summary: BugSummary = Field(alias="bugSummary")
    metadata: _Version
    usage: Usage
    run: _RunHead | None = None


def summaries(sessions: Path) -> list[SessionSummary]:
    """The one written last comes first."""
    found = []
    for file in sessions.glob("*/session.json"):
        folder = SessionFolder(file.parent)
        try:
            summary = summary_of(folder)
            if summary.state == "stopped":
                summary = summary_of(folder, held=folder.is_held())
        except FileNotFoundError:
            continue  # Pruned meanwhile.
        found.append(summary)
    return sorted(found, key=lambda summary: (summary.updated_at, summary.id), reverse=True)


def summary_of(folder: SessionFolder, held: bool = False) -> SessionSummary:
    status = folder.file.stat()
    return _summary(folder, held, status.st_mtime, (status.st_ino, status.st_size, Path.cwd()))


@lru_cache(maxsize=20_000)
def _summary(folder: SessionFolder, held: bool, modified: float, _identity: object) -> SessionSummary:
    updated_at = datetime.fromtimestamp(modified, UTC)
    try:
        head = _head(folder)
    except UsageError as error:
        return SessionSummary(id=folder.id, state="unreadable", updated_at=updated_at, error=str(error))
    status, board, bug = status_of(head, folder, held), head.dashboard, head.bug_summary
    return SessionSummary(
        id=folder.id,
        state=status.state,
        stage=status.stage,
        label=status.label,
        tone=status.tone,
        next_steps=status.next_steps,
        to_apply=status.to_apply,
        keywords=" ".join([board.title, board.ticket_id, bug.title, bug.ticket_id]),
        updated_at=updated_at,
        title=board.title or headline(bug.title),
        ticket_id=head.ticket or board.ticket_id,
        progress=board.progress,
        confidence=board.confidence,
        cost_usd=head.usage.cost_usd if head.run or head.usage.cost_usd else None,
    )


def _head(folder: SessionFolder) -> Session:
    """Just the head where the next step does not depend on the rest, as for most."""
    with suppress(ValidationError):  # `load` has the last word on what is valid, and says best what is wrong.
        head = _Head.model_validate_json(read_bytes(folder.file, SESSION_LIMIT))
        stored = head.run
        if not stored or (stored.outcome in ("resolved", "nothing_to_fix") and not stored.delivery.error):
            run = Run(id=folder.id, repo="", **dict(stored)) if stored else None
            return Session(dashboard=head.dashboard, bug_summary=head.bug_summary, usage=head.usage, run=run)
    return folder.load()


def old_sessions(sessions: Path, days: float, keep: int) -> list[SessionFolder]:
    """Those last written more than `days` ago, but for the newest `keep` and any that a run holds."""
    now = datetime.now(UTC)
    return [
        SessionFolder(sessions / summary.id)
        for summary in summaries(sessions)[keep:]
        if (now - summary.updated_at).total_seconds() > days * _DAY and summary.state != "running"
    ]


def has_undelivered_patch(folder: SessionFolder, in_triages: Mapping[str, int]) -> bool:
    """`in_triages` has the sessions whose patch went out with a triage's, and their model calls by then."""
    published = any(file.exists() for file in (folder.fix_patch, folder.partial_patch, folder.test_patch))
    try:
        session = folder.load()
    except UsageError:
        return published
    run = session.run
    if not run or run.delivery.is_done or in_triages.get(folder.id) == session.usage.calls:
        return False
    # A run that was stopped may not have published what it had kept.
    return published or (run.outcome != "escalated" and bool(run.trees.kept.patch))


def remove(folder: SessionFolder) -> bool:
    """False if a run has taken the session meanwhile. Of a link, only the link goes."""
    if folder.path.is_symlink():
        folder.path.unlink()
        return True
    try:
        with folder.held():
            shutil.rmtree(folder.path)
    except SessionHeldError:
        return False
    return True
