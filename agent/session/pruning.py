"""Removing old sessions."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from .listing import summaries
from .store import SessionFolder, SessionHeldError

_DAY = 86_400


def old_sessions(sessions: Path, days: float, keep: int) -> list[SessionFolder]:
    """Those last written more than `days` ago, but for the newest `keep` and any that a run holds."""
    now = datetime.now(UTC)
    return [
        SessionFolder(sessions / summary.id)
        for summary in summaries(sessions)[keep:]
        if (now - summary.updated_at).total_seconds() > days * _DAY and summary.state != "running"
    ]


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
