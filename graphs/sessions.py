"""Sessions from Python: create, read, update, list and prune. Every refusal is a UsageError."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..agent.errors import UsageError
from ..agent.host.files import project_folder, state_folder
from ..agent.host.secrets import stored
from ..agent.host.secrets.known import project_masker
from ..agent.session import listing
from ..agent.session.listing import SessionSummary, summaries
from ..agent.session.schema import Metadata
from ..agent.session.session import Session, session_schema
from ..agent.session.store import SessionFolder, new_id, sessions_folder
from ..agent.session.updates import read, updated


@dataclass(frozen=True)
class Pruned:
    sessions: list[str]
    workspaces: list[Path]
    kept: list[str]
    """Old sessions that stay, since they hold a patch that was never delivered."""


def create_session(
    session_id: str | None = None,
    data: Mapping[str, Any] | None = None,
    *,
    repo: Path | str = ".",
    workflow_id: str = "bug-investigation",
) -> str:
    """Start a session that the caller keeps, and return its id. `data` is a first group of updates."""
    folder = SessionFolder.named(_sessions_of(repo), new_id() if session_id is None else session_id)
    masker, empty = project_masker(Path(repo)), Session(metadata=Metadata(workflow_id=workflow_id))
    session = updated(empty, {} if data is None else data, masker)
    state_folder(Path(repo))
    with folder.held():
        if folder.file.exists():
            raise UsageError(f"session {folder.id} exists already; update it, or choose another id")
        folder.save(session)
        stored.add(folder.path, masker.reported)
    return folder.id


def read_session(session_id: str | None = None, path: str = "", *, repo: Path | str = ".") -> Any:
    """The JSON value at `path`, None if it is unset; by default all of the latest session.

    The path `$schema` gives the JSON Schema, and needs no session.
    """
    if path == "$schema":
        return session_schema()
    value = read(SessionFolder.find(_sessions_of(repo), session_id).load(), path)
    return project_masker(Path(repo)).mask_all(value)


def update_session(session_id: str, updates: Mapping[str, Any], *, repo: Path | str = ".") -> None:
    """Set each path to its value: all of them or none. SessionHeldError while a run holds the session."""
    folder = SessionFolder.find(_sessions_of(repo), session_id)
    masker = project_masker(Path(repo))
    with folder.held():
        session = updated(folder.load(), updates, masker)
        if session.run:
            session.run.updates += 1
        folder.save(session)
        stored.add(folder.path, masker.reported)


def list_sessions(repo: Path | str = ".") -> list[SessionSummary]:
    """The one written last comes first. A file that cannot be read has the state `unreadable`."""
    found = summaries(_sessions_of(repo))
    return project_masker(Path(repo)).mask_all(found) if found else []


def prune(
    repo: Path | str = ".",
    *,
    days: float = 30,
    keep: int = 0,
    undelivered: bool = False,
    dry_run: bool = False,
) -> Pruned:
    """Remove sessions last written more than `days` ago, and workspaces whose process has died.

    The newest `keep` sessions stay, and so does any that a run holds. One with a patch that was never
    applied, committed or proposed goes only with `undelivered`.
    """
    from ..agent.host.temp import abandoned, remove_abandoned
    from ..agent.triage.history import delivered_sessions

    if not (days >= 0 and keep >= 0):
        raise UsageError("the number of days, and of sessions to keep, must be 0 or more")
    old, in_triages = listing.old_sessions(_sessions_of(repo), days, keep), delivered_sessions(Path(repo))
    removed, kept = [], []
    for folder in old:
        if not undelivered and listing.has_undelivered_patch(folder, in_triages):
            kept.append(folder.id)
        elif dry_run or listing.remove(folder):
            removed.append(folder.id)
    return Pruned(removed, (abandoned if dry_run else remove_abandoned)(any_host=True), kept)


def _sessions_of(repo: Path | str) -> Path:
    return sessions_folder(project_folder(repo))
