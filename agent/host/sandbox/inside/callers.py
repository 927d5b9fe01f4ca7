"""What /proc tells of a process that the gate has stopped, and of the sockets that it wants to reach."""

import os

_CURRENT_FOLDER = -100
_LISTENING = b"0A"


class Caller:
    """Raises OSError wherever the process has gone or cannot be read."""

    def __init__(self, pid: int, arguments: tuple[int, ...]) -> None:
        self.pid, self.arguments = pid, arguments

    def number(self, place: int) -> int:
        """An argument that is a C int."""
        return (self.arguments[place] + 2**31) % 2**32 - 2**31

    def memory(self, address: int, size: int) -> bytes:
        handle = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            return os.pread(handle, size, address)
        finally:
            os.close(handle)

    def text(self, place: int) -> str:
        address = self.arguments[place]
        return os.fsdecode(self.memory(address, 4096).partition(b"\0")[0]) if address else ""

    def path(self, folder: int | None, name: int | None, follow: bool = True) -> str:
        """The real path that a call means, given the places of its folder's handle and of the name."""
        handle = _CURRENT_FOLDER if folder is None else self.number(folder)
        return self.resolve("" if name is None else self.text(name), handle, follow)

    def resolve(self, name: str, handle: int = _CURRENT_FOLDER, follow: bool = True) -> str:
        own = f"/proc/{self.pid}"
        for alias, real in (("/proc/self/", own), ("/proc/thread-self/", own), ("/dev/fd/", f"{own}/fd")):
            if name.startswith(alias):
                name = f"{real}/{name.removeprefix(alias)}"
        path = os.path.join(f"{own}/cwd" if handle == _CURRENT_FOLDER else f"{own}/fd/{handle}", name)
        parent, last = os.path.split(path.rstrip("/"))
        if follow or not name or last in ("", ".", ".."):
            return os.path.realpath(path)
        return os.path.join(os.path.realpath(parent), last)

    def protocol(self) -> str:
        """Of the socket that is the call's first argument: `tcp`, `udp` or another."""
        name = os.getxattr(f"/proc/{self.pid}/fd/{self.number(0)}", "system.sockprotoname")
        return name.rstrip(b"\0").decode().lower().removesuffix("v6").removeprefix("mp")


def is_ours(pid: int) -> bool:
    """Whether it descends from this process, which adopts the orphans of the command."""
    try:
        while pid > 1:
            with open(f"/proc/{pid}/stat", "rb") as file:
                pid = int(file.read().rpartition(b")")[2].split()[1])
            if pid == os.getpid():
                return True
    except OSError:
        pass
    return False


def servers_at(protocol: str, name: str) -> set[str]:
    """The sockets that wait on this port, or under this abstract name, as a process's handles name them."""
    found = set()
    for table in (protocol, f"{protocol}6"):
        if not os.path.exists(f"/proc/net/{table}"):
            continue
        with open(f"/proc/net/{table}", "rb") as file:
            for row in map(bytes.split, file):
                if protocol == "unix":
                    if os.fsdecode(b" ".join(row[7:])) == name and row[6] != b"0":
                        found.add(f"socket:[{row[6].decode()}]")
                elif row[0] == b"sl":
                    continue
                elif protocol == "tcp" and row[3] != _LISTENING:
                    break  # Listeners come first, and the rest may be long.
                elif int(row[1].partition(b":")[2], 16) == int(name):
                    found.add(f"socket:[{row[9].decode()}]")
    return found


def our_handles() -> dict[str, str]:
    """For each socket that one of our processes holds, a link in /proc that leads to it."""
    found: dict[str, str] = {}
    for pid in filter(is_ours, map(int, filter(str.isdecimal, os.listdir("/proc")))):
        try:
            names = os.listdir(f"/proc/{pid}/fd")
        except OSError:
            continue
        found |= {held_by(link := f"/proc/{pid}/fd/{name}"): link for name in names}
    return found


def held_by(link: str) -> str:
    try:
        return os.readlink(link)
    except OSError:
        return ""
