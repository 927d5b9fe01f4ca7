"""Deciding, call by call, what the kernel's rules cannot: seccomp stops the call, and we answer it.

Landlock tells no host from another, nor the tests' own server from the user's, and it guards neither a
file's mode nor its times. In namespaces the gate has less to refuse, and mainly notes what was missed.
"""

import _socket
import errno
import os
import struct

from . import Plan, kernel, landlock, watch
from .callers import Caller, held_by, is_ours, our_handles, servers_at
from .kernel import ALLOW, ASK, REFUSE, call, is_within

UNSEEN = "?"
"""Noted in place of addresses, where the gate cannot be set up."""

_LISTENER, _UNINTERRUPTED = 8, 32
_RECEIVE, _SEND, _GO_ON = 0xC0502100, 0xC0182101, 1
_SET_FLAGS, _TAKE_TURNS = 0x40082104, 1
_NO_FOLLOW, _FOLLOW = 0x100, 0x400
_NAME_SERVER = 53

Place = tuple[int | None, int | None]
"""Which arguments are the handle of a folder or a file, and a name within it."""
# For each call that changes a file unseen by Landlock: where it names the file, and where its flags are.
_CHANGES: dict[str, tuple[Place, int | None]] = {
    **dict.fromkeys(("chmod", "chown", "utime", "utimes", "setxattr", "removexattr"), ((None, 0), None)),
    **dict.fromkeys(("lchown", "lsetxattr", "lremovexattr", "truncate"), ((None, 0), None)),
    **dict.fromkeys(("fchmod", "fchown", "fsetxattr", "fremovexattr"), ((0, None), None)),
    **dict.fromkeys(("fchmodat", "futimesat"), ((0, 1), None)),
    **dict.fromkeys(("fchmodat2", "utimensat"), ((0, 1), 3)),
    "fchownat": ((0, 1), 4),
}
_MOVES: dict[str, tuple[Place, Place, int | None]] = {
    **dict.fromkeys(("rename", "link"), ((None, 0), (None, 1), None)),
    "renameat": ((0, 1), (2, 3), None),
    **dict.fromkeys(("renameat2", "linkat"), ((0, 1), (2, 3), 4)),
}
_NAMES = {number: name for name, number in kernel.NUMBERS.items()}


class Gate:
    """What the command is kept from is written to `notes`."""

    def __init__(self, plan: Plan, notes: int) -> None:
        rules, self._abi, self._network, self._is_possible, self._watches_reads = plan
        self._writable, self._notes = [path for kind, path, *_ in rules if kind == "write"], notes
        self._watch = watch.Watch(rules, bool(self._abi))
        self._missed: set[str] = set()
        self._servers: dict[tuple[str, str], tuple[str, str]] = {}

    def install(self) -> int | None:
        """For this thread and all that it starts. Gives the handle to `serve`, if any call will ask."""
        rules, foreign = self._filter(), REFUSE + errno.ENOSYS if self._abi else ALLOW
        if not self._is_possible:
            if self._abi < landlock.TRUNCATION_SINCE:
                unasked = [rule for rule in rules if rule[2] != ASK]
                kernel.install_filter([("truncate", None, REFUSE + errno.EACCES), *unasked], foreign)
            return None
        for flags in (_LISTENER | _UNINTERRUPTED, _LISTENER):  # The first is unknown before Linux 5.19.
            try:
                return kernel.install_filter(rules, foreign, flags) if rules else None
            except OSError:
                if self._abi and flags == _LISTENER:
                    raise
        self._note(UNSEEN, True)
        return None

    def serve(self, listener: int) -> None:
        """Never returns."""
        try:  # From Linux 6.6 we can take the caller's place on its core, which halves its wait.
            call("ioctl", listener, _SET_FLAGS, _TAKE_TURNS)
        except OSError:
            pass
        while True:
            request = bytearray(80)
            try:
                call("ioctl", listener, _RECEIVE, request)
                key, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", request)
                try:
                    is_made = self._answer(_NAMES[number], Caller(pid, tuple(arguments)))
                    error, flags = 0, 0 if is_made else _GO_ON
                except (OSError, ValueError, OverflowError, struct.error) as refusal:
                    error, flags = getattr(refusal, "errno", None) or errno.EINVAL, 0
                call("ioctl", listener, _SEND, struct.pack("QqiI", key, 0, -error, flags))
            except (FileNotFoundError, InterruptedError):
                continue  # The caller was interrupted, or has gone.

    def _filter(self) -> kernel.Filter:
        rules: kernel.Filter = [] if self._network else [("connect", None, ASK)]
        watched = watch.READING if self._watches_reads else watch.WRITING * bool(self._abi)
        if not self._abi:
            return rules + watched
        if not self._network:
            rules += [("sendto", (5, 2**32 - 1, 0), ALLOW)]  # It has no address.
            rules += [(name, None, ASK) for name in ("sendto", "sendmsg", "sendmmsg")]
        rules += [(name, None, ASK) for name in _CHANGES]
        rules += [("io_uring_setup", None, REFUSE + errno.ENOSYS)]  # It does all of this with no system call.
        if self._abi < landlock.MOVES_SINCE:
            rules += [(name, None, ASK) for name in _MOVES]
        if self._abi < landlock.TRUNCATION_SINCE:
            for name, place in (("open", 1), ("openat", 2)):
                rules += [(name, (place, os.O_ACCMODE | os.O_TRUNC, os.O_TRUNC), REFUSE + errno.EACCES)]
        if self._abi < landlock.SCOPES_SINCE:
            rules += [("kill", None, ASK), ("pidfd_send_signal", None, REFUSE + errno.ENOSYS)]
        return rules + watched

    def _answer(self, name: str, caller: Caller) -> bool:
        """Raises the error that the caller is to get. Gives whether we have made the call in its place."""
        if name in watch.CALLS:
            try:
                for note in self._watch.blocked(name, caller):
                    self._note(note, True)
            except (OSError, ValueError, OverflowError):
                pass  # The kernel will answer it, with or without our note.
            return False
        if name in _MOVES:
            return self._move(name, caller)
        if name in _CHANGES:
            place, flags = _CHANGES[name]
            follows = not (name.startswith("l") or (flags and caller.arguments[flags] & _NO_FOLLOW))
            path = caller.path(*place, follows)
            if os.path.lexists(path) and not self._may_write(path):
                self._note(f"write {path}", True)
                raise OSError(errno.EACCES, path)
        elif name == "kill":
            pid = abs(caller.number(0))
            if pid and caller.number(1) and os.path.exists(f"/proc/{pid}") and not is_ours(pid):
                raise OSError(errno.EPERM, name)
        else:
            try:
                for address in _addresses(name, caller):
                    self._reach(address, caller)
            except OSError as refusal:
                if self._abi or refusal.errno == errno.ECONNREFUSED:
                    raise
        return False

    def _may_write(self, path: str) -> bool:
        return any(is_within(path, folder) for folder in self._writable)

    def _move(self, name: str, caller: Caller) -> bool:
        """The first Landlock forbids every move between folders, without which compilers fail."""
        old, new, place = _MOVES[name]
        flags = caller.number(place) if place else 0
        is_link = name.startswith("link")
        source, target = caller.path(*old, is_link and bool(flags & _FOLLOW)), caller.path(*new, False)
        if not (self._may_write(source) and self._may_write(target) and os.path.lexists(source)):
            return False
        call("linkat" if is_link else "renameat2", 0, source, 0, target, 0 if is_link else flags)
        return True

    def _reach(self, address: bytes, caller: Caller) -> None:
        family = struct.unpack_from("H", address)[0]
        if family == _socket.AF_UNIX and address[2:3] != b"\0":
            self._reach_file(caller.resolve(os.fsdecode(address[2:].partition(b"\0")[0])))
        elif family == _socket.AF_UNIX:
            name = os.fsdecode(address[2:].replace(b"\0", b"@"))
            self._reach_server("unix", name, name)
        elif family in (_socket.AF_INET, _socket.AF_INET6):
            raw = address[4:8] if family == _socket.AF_INET else address[8:24]
            host = _socket.inet_ntop(family, raw).removeprefix("::ffff:")
            port, protocol = int.from_bytes(address[2:4], "big"), caller.protocol()
            where = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            is_local = host.startswith("127.") or host in ("0.0.0.0", "::", "::1")
            if not is_local or protocol not in ("tcp", "udp"):
                self._note(f"remote {where}", True)
                raise OSError(errno.ENETUNREACH, where)
            self._reach_server(protocol, str(port), where)
        elif family not in (_socket.AF_UNSPEC, _socket.AF_NETLINK):
            raise OSError(errno.ENETUNREACH, "another kind of network")

    def _reach_file(self, path: str) -> None:
        is_there = os.path.exists(path)
        is_own = is_there and (self._may_write(path) or (not self._abi and bool(servers_at("unix", path))))
        self._note(f"file {path}", not is_own)
        # In namespaces the machine's sockets are hidden, or dead behind an overlay, or on a read-only mount.
        if is_there and not is_own and (self._abi or os.statvfs(path).f_flag & os.ST_RDONLY):
            raise OSError(errno.ECONNREFUSED, path)

    def _reach_server(self, protocol: str, name: str, where: str) -> None:
        known = self._servers.get((protocol, name))
        if known and held_by(known[1]) == known[0]:
            return
        servers = servers_at(protocol, name)
        handles = our_handles() if servers else {}
        is_own = bool(servers) and (not self._abi or servers <= handles.keys())
        self._note(f"{protocol} {where}", not is_own)
        if is_own:
            for server in servers & handles.keys():
                self._servers[protocol, name] = server, handles[server]
        # A datagram that nobody waits for is no error. Docker's name server has no socket on its port.
        elif self._abi and (servers or protocol != "udp" or name == str(_NAME_SERVER)):
            raise OSError(errno.ECONNREFUSED, where)

    def _note(self, address: str, is_missed: bool) -> None:
        """Tests knock at their own server until it is up, so an address that is reached is taken back."""
        if is_missed != (address in self._missed):
            self._missed ^= {address}
            os.write(self._notes, os.fsencode(f"{address}\0"))


def _addresses(name: str, caller: Caller) -> list[bytes]:
    given = caller.arguments
    if name in ("connect", "sendto"):
        spans = [(given[1], caller.number(2)) if name == "connect" else (given[4], caller.number(5))]
    else:
        count = min(caller.number(2), 1024) if name == "sendmmsg" else 1
        spans = [struct.unpack("QI", caller.memory(given[1] + 64 * each, 12)) for each in range(count)]
    return [caller.memory(start, min(size, 128)) for start, size in spans if start and size >= 2]
