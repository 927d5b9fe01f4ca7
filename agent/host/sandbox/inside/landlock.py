"""Holding a command to the rules with Landlock, which needs no privilege and can only refuse."""

import os
import struct

from . import Rule
from .kernel import call, is_within

_EXECUTE, _WRITE, _READ, _LIST = 1, 2, 4, 8
_MOVE, _TRUNCATE, _CONNECT = 1 << 13, 1 << 14, 1 << 16
_OF_FILES = _EXECUTE | _WRITE | _READ | _TRUNCATE | _CONNECT
_ABSTRACT_SOCKETS, _SIGNALS = 1, 2

MOVES_SINCE, TRUNCATION_SINCE, SCOPES_SINCE, SOCKETS_SINCE = 2, 3, 6, 9
"""The versions of Landlock that first guard these. Before them, the gate does."""


def version() -> int:
    return call("landlock_create_ruleset", None, 0, 1)


def restrict(rules: list[Rule], abi: int, network: bool) -> None:
    """For this thread and all that it starts."""
    rights = _MOVE - 1 | _MOVE * (abi >= MOVES_SINCE) | _TRUNCATE * (abi >= TRUNCATION_SINCE)
    rights |= _CONNECT * (abi >= SOCKETS_SINCE and not network)
    scopes = (_SIGNALS | _ABSTRACT_SOCKETS * (not network)) * (abi >= SCOPES_SINCE)
    ruleset = call("landlock_create_ruleset", struct.pack("QQQ", rights, 0, scopes), 24, 0)
    hidden = [path for kind, path, *_ in rules if kind == "hide"]

    def allow(path: str, granted: int) -> None:
        try:
            handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            return
        granted &= rights if os.path.isdir(path) else rights & _OF_FILES
        if not os.path.islink(path):
            call("landlock_add_rule", ruleset, 1, struct.pack("=Qi", granted, handle), 0)
        os.close(handle)

    def allow_reading(path: str) -> None:
        """No rule can take away what a folder's grants, so one that holds a hidden path gets none."""
        if not any(is_within(each, path) for each in hidden):
            allow(path, _EXECUTE | _READ)
        elif path not in hidden and os.access(path, os.R_OK):
            for name in os.listdir(path):
                allow_reading(os.path.join(path, name))

    # Runners list the folders above a project, and a grant for those holds for all beneath them.
    allow("/", _LIST)
    allow_reading("/")
    for kind, path, *_ in rules:
        if kind == "read":
            allow_reading(path)
        elif kind == "write":
            allow(path, rights)
    call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)
