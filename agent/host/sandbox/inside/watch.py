"""Noting the files that a command looks for and the rules block, so that a failure can be explained."""

import os

from . import Rule, kind_at
from .callers import Caller
from .kernel import ALLOW, ASK, Filter

_CHANGES = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_OF_A_HANDLE = 0x1000
_READS, _WRITES = -1, -2
# Which arguments are a folder's handle and a name, and which holds the flags that say whether it writes.
CALLS: dict[str, tuple[int | None, int, int]] = {
    "open": (None, 0, 1),
    "openat": (0, 1, 2),
    **dict.fromkeys(("stat", "lstat", "access", "execve", "chdir"), (None, 0, _READS)),
    **dict.fromkeys(("newfstatat", "statx", "faccessat", "faccessat2"), (0, 1, _READS)),
    **dict.fromkeys(("mkdir", "unlink", "rmdir"), (None, 0, _WRITES)),
    **dict.fromkeys(("mkdirat", "unlinkat"), (0, 1, _WRITES)),
}
READING: Filter = [
    ("newfstatat", (3, _OF_A_HANDLE, _OF_A_HANDLE), ALLOW),
    ("statx", (2, _OF_A_HANDLE, _OF_A_HANDLE), ALLOW),
    *((name, None, ASK) for name in CALLS),
]
"""This stops so many calls that it doubles the time of a short run."""
WRITING: Filter = [
    *((name, (place, _CHANGES, 0), ALLOW) for name, (*_, place) in CALLS.items() if place >= 0),
    *((name, None, ASK) for name, (*_, place) in CALLS.items() if place != _READS),
]


class Watch:
    def __init__(self, rules: list[Rule], is_landlock: bool) -> None:
        self._rules = {rule[1]: rule for rule in rules}
        self._is_landlock = is_landlock
        self._home = f"{os.environ.get('HOME')}/"

    def blocked(self, name: str, caller: Caller) -> list[str]:
        """Notes of a kind and a path. Whether the user has such a file is for the reader to find out."""
        folder, place, flags = CALLS[name]
        path, notes = caller.text(place), []
        writes = flags == _WRITES or (flags >= 0 and bool(caller.arguments[flags] & _CHANGES))
        if writes and self._is_landlock:
            real = caller.path(folder, place, follow=flags >= 0)
            if kind_at(real, self._rules) != "write" and not (
                name.startswith("mkdir") and os.path.lexists(real)
            ):
                notes.append(f"write {path if path.startswith(self._home) else real}")
        if path.startswith("/") and self._is_hidden(path):
            notes += [f"read {each}" for each in (path, os.path.dirname(path))[: 1 + writes]]
        return notes

    def _is_hidden(self, path: str) -> bool:
        if self._is_landlock and path.startswith(self._home):
            return not os.path.lexists(path)
        spellings = os.path.normpath, os.path.realpath
        return all(kind_at(spelled(path), self._rules) == "hide" for spelled in spellings)
