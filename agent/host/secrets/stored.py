"""Secrets that outlast a run: the user's own key, and a bug report's, which are stored under that key."""

import hashlib
import json
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from platformdirs import user_state_path

from ...errors import UsageError
from ..files import MEGABYTE, PRIVATE, read_bytes, write_atomically

FILE = "masked.bin"
_NONCE_BYTES = 16


def user_key() -> bytes:
    """A random one, outside every project, made on first use. OSError if there is no place for it."""
    file = user_state_path("debugloop") / "session.key"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        # A link gives the name to one whole key, however many runs start at once.
        with NamedTemporaryFile(dir=file.parent, buffering=0) as new, suppress(FileExistsError):
            new.write(os.urandom(32))
            os.link(new.name, file)
    return file.read_bytes()


def add(folder: Path, secrets: Collection[str]) -> None:
    """Add to those of this session's folder. Without a place for the user's key, nothing is stored."""
    if secrets:
        with suppress(OSError):
            data, nonce = json.dumps(sorted({*read(folder), *secrets})).encode(), os.urandom(_NONCE_BYTES)
            write_atomically(folder / FILE, nonce + _enciphered(data, nonce), PRIVATE)


def read(folder: Path) -> list[str]:
    """None from a session that was made elsewhere."""
    with suppress(UsageError, OSError, ValueError):
        data = read_bytes(folder / FILE, 4 * MEGABYTE)
        match json.loads(_enciphered(data[_NONCE_BYTES:], data[:_NONCE_BYTES])):
            case list(secrets):
                return list(map(str, secrets))
    return []


def _enciphered(data: bytes, nonce: bytes) -> bytes:
    """A stream cipher, so it is its own inverse."""
    stream = hashlib.shake_256(user_key() + nonce).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
