"""What a command reached for and did not get, of the things that this machine really has."""

import os
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import psutil

from ..process import Blocked
from .inside.gate import UNSEEN

NAME_SERVER = ":53"
# The C library tries these for every look-up of a name, and does without them.
_OPTIONAL_SERVICES = re.compile(r"/nscd/|/systemd/|/sss/|/dev/log|dbus|/bus$|avahi|\.X11|wayland|pulse")
# Tools look for these, or make them, and do without.
_OPTIONAL_PATHS = re.compile(
    r"__pycache__|/pytest-of-[^/]*(?:/pytest-\d+/test_|/[^/]*$|$)|/\.?git(?:config|/|$)|^/(?:dev|proc|sys)/"
)


def read_notes(file: Path, as_users: Callable[[str], str], is_blocked: Callable[[Path], bool]) -> Blocked:
    """`as_users` gives the path that one in a private folder stands for."""
    noted = Counter(os.fsdecode(file.read_bytes()).split("\0")[:-1] if file.exists() else ())
    found = Blocked()
    standing = [note.partition(" ")[::2] for note, times in noted.items() if times % 2]
    served = {NAME_SERVER}
    if any(kind == "tcp" for kind, _ in standing):
        served |= {
            f":{at.laddr[1]}" for at in psutil.net_connections("tcp") if at.status == "LISTEN" and at.laddr
        }
    for kind, where in standing:
        if kind in ("read", "write") and not _OPTIONAL_PATHS.search(where):
            path = Path(os.path.normpath(as_users(where)))
            if kind == "write" and os.access(path if os.path.lexists(path) else path.parent, os.W_OK):
                found.read_only.add(path)
            elif kind == "read" and os.access(path, os.R_OK) and is_blocked(path):
                found.hidden.add(path)
        elif kind == "file" and not _OPTIONAL_SERVICES.search(where):
            found.services.update([where] * (os.access(where, os.F_OK) and Path(where).is_socket()))
        elif kind in ("tcp", "udp") and where.endswith(tuple(served)):
            (found.network if where.endswith(NAME_SERVER) else found.services).add(where)
        elif kind in ("remote", UNSEEN):
            found.network.add(where or NAME_SERVER)
    return found
