"""Telling this user's own sessions from those that came with a clone or an archive."""

import hashlib
import hmac
import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from ..errors import UsageError
from ..host.git import git
from ..host.settings import NOT_FOR_REPOS, Settings
from ..host.user_key import user_key
from ..session.run import Run
from ..session.session import Session
from ..session.store import SessionFolder, sessions_folder

_POWERS = NOT_FOR_REPOS | {"test_cmd", "python", "junit", "allow_edits"}
_SECONDS_TO_RECORD = 2


def seal(run: Run) -> str:
    """Empty if there is no place to keep this user's key."""
    with suppress(OSError):
        content = json.dumps([run.repo, run.id, run.setup.settings, run.setup.flags], sort_keys=True).encode()
        return hmac.new(user_key(), content, hashlib.sha256).hexdigest()
    return ""


def is_own(session: Session) -> bool:
    run = session.loop
    if run.setup.seal:
        return hmac.compare_digest(run.setup.seal.encode(errors="replace"), seal(run).encode())
    return not run.setup.settings or _was_written_here(session)


def distrusted(session: Session) -> list[str]:
    """The stored settings that would choose where a key goes or what runs, unless the session is our own."""
    if is_own(session):
        return []
    defaults = Settings().model_dump(mode="json")
    return sorted(
        key
        for key, value in session.loop.setup.settings.items()
        if value != defaults.get(key)
        if key in _POWERS or str(value).startswith("local:") or (key == "prompts" and "/" in str(value))
    )


def _was_written_here(session: Session) -> bool:
    """For a session with no seal. No copy can keep the time at which the system saw a file being made."""
    run = session.loop
    recorded = [
        each.timestamp for each in session.timeline if (each.type, each.phase) == ("phase_complete", "0")
    ]
    with suppress(OSError, UsageError, IndexError):
        folder = SessionFolder.named(sessions_folder(Path(run.repo)), run.id)
        made = (folder.logs / Path(run.trees.start.report).name).stat().st_ctime
        is_tracked = git(folder.path, "ls-files", accept=(0, 128))
        return (
            -0.01 < datetime.fromisoformat(recorded[-1]).timestamp() - made < _SECONDS_TO_RECORD
            and not is_tracked
        )
    return False
