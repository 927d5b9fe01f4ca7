"""One writer at a time. A lock ends with its process, however that ends."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def sole_writer(folder: Path, busy: Exception, patience: float = 0) -> Iterator[None]:
    """Raises `busy` if another writer still has the folder after `patience` seconds."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", thread_local=False)
    try:
        lock.acquire(timeout=patience)
    except Timeout as error:
        raise busy from error
    try:
        yield
    finally:
        lock.release()


def has_writer(folder: Path, name: str = ".lock") -> bool:
    """Writes nothing, so that it also works on a read-only copy, such as a CI artifact."""
    try:
        with (folder / name).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
