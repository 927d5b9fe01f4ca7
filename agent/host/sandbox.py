"""What goes in front of the test command: bubblewrap, the user's own wrapper, or nothing."""

import os
import pwd
import shlex
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from ..domain.errors import UnrunnableTestsError, UsageError
from ..domain.text import headline

# These hold other programs' sockets, which a read-only mount would leave open.
_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/run")


def wrapper_prefix(wrapper: str, project: Path, workspace: Path) -> list[str]:
    try:
        words = [word.replace("{workspace}", str(workspace)) for word in shlex.split(wrapper)]
    except ValueError as error:
        raise UsageError(f"the wrapper setting cannot be read ({str(error).lower()}): {wrapper}") from error
    if not words:
        return []
    program = shutil.which(project / words[0] if "/" in words[0] else words[0])
    if not program:
        raise UnrunnableTestsError(f"the wrapper {words[0]} was not found, and tests will not run without it")
    return [program, *words[1:]]


def sandbox_prefix(readable: Iterable[Path], writable: Iterable[Path], *, network: bool) -> list[str]:
    """Raises if there is no sandbox: tests never run with less isolation than was asked for."""
    program = shutil.which("bwrap")
    if not program:
        raise UnrunnableTestsError("the sandbox needs bubblewrap on Linux: install the package `bubblewrap`")
    hidden = sorted(_hidden_folders())
    arguments = [program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    arguments += ["--share-net"] if network else []
    arguments += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for folder in hidden:
        arguments += ["--tmpfs", str(folder)]
    for path in sorted({Path("/etc/resolv.conf").resolve(), *readable}):
        is_hidden = any(folder in path.parents for folder in hidden)
        if is_hidden and path.exists() and not any(folder.is_relative_to(path) for folder in hidden):
            arguments += ["--ro-bind", str(path), str(path)]
    for folder in writable:
        arguments += ["--bind", str(folder), str(folder)]
    arguments += ["--setenv", "TMPDIR", "/tmp", "--"]
    trial = subprocess.run([*arguments, "true"], capture_output=True, text=True, errors="replace")
    if trial.returncode:
        raise UnrunnableTestsError(f"the sandbox cannot start here: {headline(trial.stderr, 300)}")
    return arguments


def _hidden_folders() -> set[Path]:
    homes = [entry.pw_dir for entry in pwd.getpwall() if entry.pw_uid == os.getuid()]
    names = [*_SHARED_FOLDERS, *homes, *(os.environ.get(name, "/") for name in ("HOME", "XDG_RUNTIME_DIR"))]
    return {folder for name in names if (folder := Path("/", name).resolve()).is_dir() and folder.name}
