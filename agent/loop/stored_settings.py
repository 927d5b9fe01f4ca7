"""The settings that a session stores, and how far they are trusted if it came with a clone or an archive."""

import hashlib
import hmac
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pydantic import JsonValue

from ..domain.text import headline
from ..errors import UsageError
from ..host.git import git
from ..host.masking import MASK, Masker
from ..host.secrets.stored import user_key
from ..host.settings import NOT_FOR_REPOS, Settings, has_own_key, load_settings, openai_url
from ..session.run import Run
from ..session.session import Session
from ..session.store import SessionFolder, sessions_folder

_POWERS = NOT_FOR_REPOS | {
    "test_cmd",
    "format_cmd",
    "lint_cmd",
    "python",
    "junit",
    "allow_edits",
    "update_snapshots",
}
_SECONDS_TO_RECORD = 2


def storable(settings: Settings, masker: Masker) -> dict[str, JsonValue]:
    """The settings, with any secret in a URL or a command masked."""
    values = settings.model_dump(mode="json")
    return {key: masker.mask(value) if isinstance(value, str) else value for key, value in values.items()}


def settings_for(session: Session, /, **overrides: object) -> Settings:
    """The session's settings; over them what files and variables now say, unless a flag had set it."""
    run = session.loop
    present = load_settings(run.repo).model_dump()
    ignored, flags = distrusted(session), run.setup.flags if is_own(session) else []
    stored = {key: value for key, value in run.setup.settings.items() if key not in ignored}
    configured = {key: present[key] for key in _differing(present, Settings()) if key not in flags}
    if present["base_url"] == openai_url() and has_own_key((stored | configured).get("profile")):
        configured.pop("base_url", None)
    if "sandbox" not in flags:
        configured["sandbox"] = present["sandbox"]
    # Over the defaults, so that a stored `max_cost` is not taken for a given one because it stands alone.
    values = Settings().model_dump() | stored | configured
    settings = Settings().changed(f"session {run.id}", **values).changed(**overrides)
    for key in ("base_url", "wrapper"):  # Without these, code would go further than its owner meant it to.
        if key in ignored and not getattr(settings, key) and not settings.profile:
            raise UsageError(
                f"session {run.id} was not made here, so its {key} "
                f"({headline(str(run.setup.settings[key]))}) "
                "is not trusted: give the one that you want"
            )
    for key, value in settings:
        if isinstance(value, str) and MASK in value:
            raise UsageError(
                f"the {key} of session {run.id} held a secret, which was not stored: give it again"
            )
    return settings


def _differing(values: Mapping[str, object], settings: Settings) -> list[str]:
    return [key for key, value in settings if values[key] != value]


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
