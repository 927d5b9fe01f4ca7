"""Remembering the secrets of a bug report with its session, in a form that only this user can read."""

import hashlib
import json
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ...errors import UsageError
from ..files import MEGABYTE, PRIVATE, read_bytes, write_atomically
from ..user_key import user_key

FILE = "masked.bin"
_NONCE_BYTES = 16


def keep(folder: Path, secrets: Collection[str]) -> None:
    """Add to those of this session's folder. Without a place for the user's key, nothing is kept."""
    if secrets:
        with suppress(OSError):
            data, nonce = json.dumps(sorted({*kept(folder), *secrets})).encode(), os.urandom(_NONCE_BYTES)
            write_atomically(folder / FILE, nonce + _enciphered(data, nonce), PRIVATE)


def kept(folder: Path) -> list[str]:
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
