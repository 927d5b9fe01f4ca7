"""The system calls for which Python has no function."""

import ctypes
import os
import struct

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long

# x86-64's number, then that of the table which arm64 and RISC-V share.
# fmt: off
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "connect": (42, 203), "sendto": (44, 206), "sendmsg": (46, 211), "sendmmsg": (307, 269),
    "kill": (62, 129), "pidfd_send_signal": (424, 424), "io_uring_setup": (425, 425),
    "open": (2, None), "openat": (257, 56), "truncate": (76, 45),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276),
    "link": (86, None), "linkat": (265, 37),
    "stat": (4, None), "lstat": (6, None), "newfstatat": (262, 79), "statx": (332, 291),
    "access": (21, None), "faccessat": (269, 48), "faccessat2": (439, 439), "execve": (59, 221),
    "clone": (56, 220), "chdir": (80, 49), "mkdir": (83, None), "mkdirat": (258, 34),
    "unlink": (87, None), "unlinkat": (263, 35), "rmdir": (84, None),
    "unshare": (272, 97), "mount": (165, 40), "umount2": (166, 39), "pivot_root": (155, 41),
    "prctl": (157, 167), "ioctl": (16, 29), "socket": (41, 198), "seccomp": (317, 277),
    "capget": (125, 90), "capset": (126, 91),
    "landlock_create_ruleset": (444, 444), "landlock_add_rule": (445, 445),
    "landlock_restrict_self": (446, 446),
}
# fmt: on
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7), "riscv64": (1, 0xC00000F3)}
_COLUMN, _ARCHITECTURE = _MACHINES.get(os.uname().machine, (0, 0))
NUMBERS = {name: number for name, row in _NUMBERS.items() if (number := row[_COLUMN]) is not None}

ALLOW, ASK, REFUSE = 0x7FFF0000, 0x7FC00000, 0x00050000
"""What a seccomp filter does with a call. The number of the error is added to REFUSE."""
Condition = tuple[int, int, int]
"""The place of an argument, a mask, and the value that the two must give."""
Filter = list[tuple[str, Condition | None, int]]

# What root needs for its own files and processes: owners, modes, signals, users and low ports.
_HARMLESS_CAPABILITIES = 0b100_1111_1011
_NO_NEW_PRIVILEGES = 38


def call(name: str, *arguments: int | str | bytes | bytearray | None) -> int:
    """A bytearray is for the kernel to fill. Raises OSError."""
    if os.uname().sysname != "Linux" or not _ARCHITECTURE:
        raise OSError(f"it is not made for {os.uname().sysname} on {os.uname().machine}")
    result = _libc.syscall(ctypes.c_long(NUMBERS[name]), *map(_as_c, arguments))
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return int(result)


def _as_c(value: int | str | bytes | bytearray | None) -> object:
    if isinstance(value, bytearray):
        return (ctypes.c_char * len(value)).from_buffer(value)
    if isinstance(value, int):
        return ctypes.c_long(value)
    return os.fsencode(value) if isinstance(value, str) else value


def give_up_privileges() -> None:
    """For this thread and all that it starts, root's and setuid programs included."""
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    header, held = struct.pack("Ii", 0x20080522, 0), bytearray(24)
    call("capget", header, held)
    kept = struct.unpack_from("I", held)[0] & _HARMLESS_CAPABILITIES
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def install_filter(rules: Filter, foreign: int, flags: int = 0) -> int:
    """The first rule that fits a call decides. `foreign` is for 32-bit calls, which have other numbers."""
    load, conjoin, if_equal, if_above, answer = 0x20, 0x54, 0x15, 0x25, 0x06
    steps = [(load, 0, 0, 4), (if_equal, 1, 0, _ARCHITECTURE), (answer, 0, 0, foreign)]
    steps += [(load, 0, 0, 0), (if_above, 0, 1, 2**30 - 1), (answer, 0, 0, foreign)]
    for name, condition, action in rules:
        body = [(answer, 0, 0, action)]
        if condition:
            place, mask, value = condition
            test = [(load, 0, 0, 16 + 8 * place), (conjoin, 0, 0, mask), (if_equal, 0, 1, value)]
            body = [*test, *body, (load, 0, 0, 0)]
        if name in NUMBERS:
            steps += [(if_equal, 0, len(body), NUMBERS[name]), *body]
    steps.append((answer, 0, 0, ALLOW))
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    return call("seccomp", 1, flags, struct.pack("HP", len(steps), ctypes.addressof(program)))


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
