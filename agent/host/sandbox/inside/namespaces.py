"""Giving a command a view of the machine of its own: its files, its processes and its network."""

import os
import struct

from . import Rule
from .kernel import call, is_within

_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_PIDS, _NEW_NETWORK = 1 << 17, 1 << 27, 1 << 28, 1 << 29, 1 << 30
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 1 << 12, 1 << 14, 1 << 18
_OPTIONS = {"nosuid": 2, "nodev": 4, "noexec": 8}
_DETACH, _SET_INTERFACE_FLAGS, _UP = 2, 0x8914, 1
_FEW_MOUNTS, _FEW_ENTRIES = 4, 40
_DEVICE_LINKS = {
    "fd": "/proc/self/fd",
    "stdin": "fd/0",
    "stdout": "fd/1",
    "stderr": "fd/2",
    "ptmx": "pts/ptmx",
}


def enter(network: bool) -> bool:
    """The next child is the first process of the new view. Gives whether that took a user namespace."""
    spaces = _NEW_MOUNTS | _NEW_IPC | _NEW_PIDS | _NEW_NETWORK * (not network)
    user, group, is_mapped = os.getuid(), os.getgid(), False
    try:
        call("unshare", spaces)
    except PermissionError:
        call("unshare", spaces | _NEW_USER)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
        is_mapped = True
    if not network:
        handle = call("socket", 2, 2, 0)
        call("ioctl", handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        os.close(handle)
    return is_mapped


class View:
    """The machine's files as the rules have them, put together in `stage`."""

    def __init__(self, rules: list[Rule], stage: str, is_mapped: bool) -> None:
        self._rules, self._stage, self._root = rules, stage, f"{stage}/memory/root"
        self._options = "index=off,volatile" + ",userxattr" * is_mapped
        self._mounts = _mounts()
        self._replaced = {"/proc", "/sys", *(path for kind, path, *_ in rules if kind in ("hide", "link"))}
        # Links that stand where the machine has a folder.
        self._aliases = {
            path: to for kind, path, to, _ in rules if kind == "link" and not os.path.islink(path)
        }
        self._layers = 0

    def become_root(self) -> None:
        folder = os.getcwd()
        call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None)
        for path in (f"{self._stage}/memory", self._root):
            os.mkdir(path)
            call("mount", "tmpfs", path, "tmpfs", 0, "mode=755")
        self._show("/")
        for rule in self._rules:
            self._try(rule)
        self._add_system()
        os.chdir(self._root)
        call("pivot_root", ".", ".")
        call("umount2", ".", _DETACH)
        os.chdir(folder)

    def _try(self, rule: Rule) -> None:
        try:
            self._follow(*rule)
        except FileNotFoundError:
            if os.path.lexists(rule[1]):  # Otherwise another program has just removed it.
                raise

    def _follow(self, kind: str, path: str, source: str, upper: str) -> None:
        if kind == "link":
            self._link(path, source)
        elif kind == "overlay":
            if os.path.realpath(upper) != upper:
                raise OSError(f"the tests have put a link in the place of {upper}")
            os.makedirs(upper, exist_ok=True)
            self._overlay(source, path, upper)
        elif path == "/dev/pts":
            call("mount", "devpts", self._folder(path), "devpts", 0, "newinstance,ptmxmode=666")
        elif kind == "hide" and source:
            self._bind(source, path)
        elif (kind == "hide" and os.path.isdir(path)) or path == "/dev/shm":
            mode = f"mode={os.stat(path).st_mode & 0o1777:o}"
            call("mount", "tmpfs", self._folder(path), "tmpfs", 0, mode)
        elif kind == "hide":
            if os.path.lexists(self._root + path):
                self._bind(os.devnull, path)
        elif kind == "read":
            self._show(path)
        elif os.path.exists(path):
            self._bind(path, path)

    def _show(self, path: str) -> None:
        """Under a layer that is thrown away, or else read-only."""
        if os.path.islink(path):
            self._link(path, os.readlink(path))
        elif os.path.isfile(path):
            self._bind_read_only(path)
        elif os.path.isdir(path):
            # An overlay does not reach across mounts, so a folder that holds some is shown entry by entry.
            beneath = [each for each in self._mounts if each != path and is_within(each, path)]
            if not beneath:
                try:
                    return self._overlay(path, path)
                except OSError:
                    pass
            names = os.listdir(path) if os.access(path, os.R_OK) else []
            is_small = 0 < len(beneath) <= _FEW_MOUNTS and 0 < len(names) <= _FEW_ENTRIES
            if not (path == "/" or is_small or any(is_within(each, path) for each in self._aliases)):
                return self._bind_read_only(path)
            self._folder(path)
            for entry in (os.path.join(path, name) for name in names):
                if entry not in self._replaced:
                    self._try(("read", entry, "", ""))
        return None

    def _overlay(self, lower: str, path: str, upper: str = "") -> None:
        self._layers += 1
        work = f"{self._stage}/{'' if upper else 'memory/'}work-{self._layers}"
        os.mkdir(work)
        if not upper:
            os.mkdir(upper := f"{work}-upper")
            for alias, to in self._aliases.items():
                if is_within(alias, path):
                    os.makedirs(os.path.dirname(link := upper + alias[len(path) :]), exist_ok=True)
                    os.symlink(to, link)
        # Mount options cannot hold every path, so the folders are named by their handles.
        handles = [os.open(each, os.O_PATH) for each in (lower, upper, work)]
        try:
            layers = "lowerdir=/proc/self/fd/{},upperdir=/proc/self/fd/{},workdir=/proc/self/fd/{}"
            options = f"{layers.format(*handles)},{self._options}"
            call("mount", "overlay", self._folder(path), "overlay", 0, options)
        finally:
            for handle in handles:
                os.close(handle)

    def _bind(self, source: str, path: str) -> None:
        if os.path.isdir(source):
            self._folder(path)
        elif not os.path.lexists(self._root + path):
            self._folder(os.path.dirname(path))
            os.close(os.open(self._root + path, os.O_CREAT, 0o600))
        call("mount", source, self._root + path, None, _BIND | _RECURSIVE, None)

    def _bind_read_only(self, path: str) -> None:
        self._bind(path, path)
        holder = max((each for each in self._mounts if is_within(path, each)), key=len, default="")
        for each, flags in ({path: self._mounts.get(holder, 0)} | self._mounts).items():
            # One that cannot be reached from here, as another user's cannot, needs no guard.
            if is_within(each, path) and os.path.lexists(self._root + each):
                self._seal(self._root + each, flags)

    def _seal(self, mount: str, flags: int) -> None:
        call("mount", None, mount, None, _REMOUNT | _BIND | _READ_ONLY | flags, None)

    def _link(self, path: str, to: str) -> None:
        if not os.path.lexists(self._root + path):
            self._folder(os.path.dirname(path))
            os.symlink(to, self._root + path)

    def _folder(self, path: str) -> str:
        os.makedirs(self._root + path, exist_ok=True)
        return self._root + path

    def _add_system(self) -> None:
        for name, to in _DEVICE_LINKS.items():
            self._link(f"/dev/{name}", to)
        self._bind_read_only("/sys")
        flags = sum(_OPTIONS.values())
        call("mount", "proc", self._folder("/proc"), "proc", flags, None)
        # Root could change the machine's kernel through these.
        for path in (f"{self._root}/proc/{name}" for name in ("sys", "sysrq-trigger", "irq", "bus", "fs")):
            if os.path.exists(path):
                call("mount", path, path, None, _BIND, None)
                self._seal(path, flags)


def _mounts() -> dict[str, int]:
    """Each with the flags that a remount must repeat."""
    found = {}
    with open("/proc/self/mountinfo", "rb") as table:
        for row in table:
            path, options = row.split()[4:6]
            for escape in (b"040", b"011", b"012", b"134"):
                path = path.replace(b"\\" + escape, bytes([int(escape, 8)]))
            found[os.fsdecode(path)] = sum(_OPTIONS.get(each, 0) for each in options.decode().split(","))
    return found
