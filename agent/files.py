"""Reading users' files within a limit, and writing our own so that a crash never leaves half of one."""

import io
import os
from pathlib import Path
from typing import Literal
from uuid import uuid4

from .errors import UsageError

MEGABYTE = 2**20


def shipped(name: Literal["configs", "examples", "prompts"]) -> Path:
    """A folder of data that is installed with debugloop."""
    return Path(__file__).parent.with_name(name)


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content. A UsageError names the file if it is unreadable or over `limit` bytes."""
    data = io.BytesIO()
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # In pieces, since a pipe has no size and a read sets aside all the memory that it asks for.
            while max(size, data.tell()) <= limit and (piece := file.read(MEGABYTE)):
                data.write(piece)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    if max(size, data.tell()) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit / MEGABYTE:g} MB")
    return data.getvalue()


def read_text(path: Path, limit: int) -> str:
    """Like `read_bytes`, for UTF-8 text with or without a byte-order mark."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text: save it as UTF-8") from error


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old content or the new, whatever happens to this process or the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
