"""A session's folder: the document, its lock, its patches and its test reports."""

import fcntl
import hashlib
import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from ..errors import UsageError
from ..files import MEGABYTE, read_bytes, write_atomically
from ..runners.results import SuiteRun
from ..text import headline, problems_in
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


def state_folder(repo: Path) -> Path:
    """`.debugloop` in the repository, made on first use; it hides itself from git."""
    folder = repo / ".debugloop"
    if not (folder / ".gitignore").exists():
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder


def sessions_folder(repo: Path) -> Path:
    """Where a repository's sessions are. It need not exist."""
    return repo / ".debugloop" / "sessions"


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
    def calls(self) -> Path:
        return self.path / "calls.jsonl"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Be the only writer. The lock ends with its process, however that ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock", thread_local=False)
        try:
            # Long enough to outwait `is_held` and a single update, but not a run.
            lock.acquire(timeout=1)
        except Timeout as error:
            raise SessionHeldError(f"session {self.id} is held by a run; wait for it or stop it") from error
        try:
            yield
        finally:
            lock.release()

    def is_held(self) -> bool:
        """Writes nothing, so that it also works on a read-only copy, such as a CI artifact."""
        try:
            with (self.path / ".lock").open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def load(self) -> Session:
        try:
            document = json.loads(read_bytes(self.file, SESSION_LIMIT))
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{self.file} is not valid JSON: {error}") from error
        match document:
            case {"metadata": {"formatVersion": int(version)}} if version > FORMAT_VERSION:
                raise UsageError(
                    f"{self.file} has format version {version}, and this debugloop reads up to "
                    f"{FORMAT_VERSION}: upgrade debugloop"
                )
        try:
            return Session.model_validate(document)
        except ValidationError as error:
            raise UsageError(f"{self.file} is not a valid session: {problems_in(error)}") from error

    def save(self, session: Session) -> None:
        data = json.dumps(session.document(), indent=1).encode()
        if len(data) > SESSION_LIMIT:
            raise UsageError(f"a session may hold at most {SESSION_LIMIT // MEGABYTE} MB")
        write_atomically(self.file, data)

    def put_patch(self, patch: bytes) -> str:
        """Keep a patch under a name that follows from its content; the empty patch is named ''."""
        return self._put(self.path / "patches", patch, ".patch") if patch else ""

    def patch(self, name: str) -> bytes:
        return self._get(self.path / "patches", name) if name else b""

    def put_report(self, run: SuiteRun) -> str:
        return self._put(self.logs, json.dumps(run.model_dump(exclude_defaults=True)).encode(), ".json")

    def report(self, name: str) -> SuiteRun:
        return SuiteRun.model_validate(json.loads(self._get(self.logs, name)))

    @staticmethod
    def _put(folder: Path, data: bytes, suffix: str) -> str:
        name = hashlib.sha256(data).hexdigest()[:16] + suffix
        if not (folder / name).exists():
            write_atomically(folder / name, data)
        return name

    @staticmethod
    def _get(folder: Path, name: str) -> bytes:
        return read_bytes(folder / Path(name).name, ARTIFACT_LIMIT)
