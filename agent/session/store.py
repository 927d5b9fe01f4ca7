"""A session's folder: the document, its lock, its patches and its test reports."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ..domain.results import SuiteRun
from ..domain.text import headline
from ..errors import UsageError
from ..host.files import (
    MEGABYTE,
    read_bytes,
    read_stored,
    read_string_map,
    store_folder,
    validated,
    write_atomically,
)
from ..host.locks import has_writer, sole_writer
from .schema import FORMAT_VERSION
from .session import Session

SESSION_LIMIT = 32 * MEGABYTE
ARTIFACT_LIMIT = 512 * MEGABYTE
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")


class SessionHeldError(UsageError):
    """Another process is writing this session."""


def new_id() -> str:
    """An id that sorts by time and is safe as a folder name."""
    return f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def sessions_folder(repo: Path) -> Path:
    """Where a repository's sessions are. It need not exist."""
    return store_folder(repo, "sessions")


def stored_in(sessions: Path, ids: Iterable[str | None]) -> set[str]:
    """Those that are there now. One may have been pruned, or be on a worker until it ends."""
    return {
        name for name in ids if name and _ID.fullmatch(name) and SessionFolder(sessions / name).file.exists()
    }


@dataclass(frozen=True)
class SessionFolder:
    path: Path

    @classmethod
    def named(cls, sessions: Path, session_id: str) -> "SessionFolder":
        """The folder for that id, which need not exist yet."""
        if not _ID.fullmatch(session_id):
            raise UsageError(f"{headline(session_id)!r} is no session id: use letters, digits, '.', '_', '-'")
        return cls(sessions / session_id)

    @classmethod
    def find(cls, sessions: Path, session_id: str | None = None) -> "SessionFolder":
        """An existing session: the one with that id, else the one written last."""
        if session_id is None:
            files = list(sessions.glob("*/session.json"))
            if not files:
                raise UsageError(f"no sessions in {sessions}; start one with `debugloop fix`")
            return cls(max(files, key=lambda file: file.stat().st_mtime_ns).parent)
        folder = cls.named(sessions, session_id)
        if not folder.file.exists():
            raise UsageError(f"no session {session_id} in {sessions}; see `debugloop session list`")
        return folder

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def file(self) -> Path:
        return self.path / "session.json"

    @property
    def fix_patch(self) -> Path:
        return self.path / "fix.patch"

    @property
    def partial_patch(self) -> Path:
        return self.path / "partial.patch"

    @property
    def test_patch(self) -> Path:
        """The test that was written from a bug report, alone."""
        return self.path / "test.patch"

    @property
    def bug(self) -> Path:
        """Sessions that have it as Markdown keep it so."""
        return markdown if (markdown := self.path / "bug.md").exists() else self.path / "bug.txt"

    @property
    def calls(self) -> Path:
        return self.path / "calls.jsonl"

    @property
    def digests(self) -> Path:
        """Of the user's files, as they were tested."""
        return self.path / "files.json"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def held(self) -> AbstractContextManager[None]:
        """Be the only writer. It waits long enough for `is_held` or a single update, but not for a run."""
        busy = SessionHeldError(f"session {self.id} is held by a run; wait for it or stop it")
        return sole_writer(self.path, busy, patience=1)

    def is_held(self) -> bool:
        return has_writer(self.path)

    def load(self) -> Session:
        return validated(Session, read_stored(self.file, SESSION_LIMIT, FORMAT_VERSION), self.file, "session")

    def save(self, session: Session) -> None:
        data = json.dumps(session.document(), indent=1).encode()
        if len(data) > SESSION_LIMIT:
            raise UsageError(f"a session may hold at most {SESSION_LIMIT // MEGABYTE} MB")
        write_atomically(self.file, data)

    def put_patch(self, patch: bytes) -> str:
        """Keep a patch under a name that follows from its content; the empty patch is named ''."""
        return self._put(self.path / "patches", patch, ".patch") if patch else ""

    def patch(self, name: str) -> bytes:
        return read_bytes(self.path / "patches" / Path(name).name, ARTIFACT_LIMIT) if name else b""

    def tested_files(self) -> dict[str, str]:
        """Their digests; none in a session of format version 1."""
        return read_string_map(self.digests, ARTIFACT_LIMIT, "list of files")

    def put_report(self, run: SuiteRun) -> str:
        return self._put(self.logs, json.dumps(run.model_dump(exclude_defaults=True)).encode(), ".json")

    def report(self, name: str) -> SuiteRun:
        file = self.logs / Path(name).name
        return validated(SuiteRun, read_stored(file, ARTIFACT_LIMIT, FORMAT_VERSION), file, "test report")

    @staticmethod
    def _put(folder: Path, data: bytes, suffix: str) -> str:
        name = hashlib.sha256(data).hexdigest()[:16] + suffix
        if not (folder / name).exists():
            write_atomically(folder / name, data)
        return name
